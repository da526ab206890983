#include "scheduler/simulate/job_baseline.h"

/* A node or a rack. */
struct candidate {
    size_t id;
    int64_t room; /* 0 for no candidate */
};

static void consider(const snug_job_baseline *baseline, struct candidate *best,
                     struct candidate other)
{
    const bool is_better = other.room == best->room
                               ? baseline->precedence[other.id] < baseline->precedence[best->id]
                               : (other.room > best->room) == baseline->spreads;
    if (best->room == 0 || is_better)
        *best = other;
}

snug_result snug_job_baseline_narrow(const snug_job_baseline *baseline, size_t pods,
                                     int64_t gpus_each, snug_arena *arena, snug_bitset *nodes)
{
    const uint32_t rack_count = snug_label_column_range(baseline->racks);
    int64_t *room; /* in pods; the first is that of the nodes in no rack */
    SNUG_NEW(arena, room, rack_count);
    SNUG_EACH_BIT (id, nodes)
        room[snug_label_column_get(baseline->racks, id)] +=
            snug_node_gpu_room(baseline->cluster->nodes[id]) / gpus_each;
    if (pods == 1 && !baseline->picks_rack_first)
        return SNUG_OK;
    struct candidate best = { 0 };
    for (uint32_t rack = pods == 1 ? 0 : 1; rack < rack_count; rack++)
        if (room[rack] >= (int64_t)pods)
            consider(baseline, &best, (struct candidate){ rack, room[rack] });
    SNUG_EACH_BIT (id, nodes)
        if (best.room == 0 || snug_label_column_get(baseline->racks, id) != best.id)
            snug_bitset_remove(nodes, id);
    return SNUG_OK;
}

const snug_node *snug_job_baseline_node(const snug_job_baseline *baseline, int64_t gpus_each,
                                        const snug_bitset *nodes)
{
    struct candidate best = { 0 };
    SNUG_EACH_BIT (id, nodes) {
        const int64_t room = snug_node_gpu_room(baseline->cluster->nodes[id]);
        if (room >= gpus_each)
            consider(baseline, &best, (struct candidate){ id, room });
    }
    return best.room > 0 ? baseline->cluster->nodes[best.id] : NULL;
}
