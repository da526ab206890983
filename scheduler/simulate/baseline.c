#include "scheduler/simulate/baseline.h"

#include "scheduler/model/node/node.h"

enum {
    TOP_SCORE = 100
};

snug_free_room snug_free_room_of(const snug_node *node)
{
    const int64_t whole = snug_node_gpu_room(node);
    snug_free_room room = { .cpu = snug_node_room(node, SNUG_SLOT_CPU),
                            .whole = whole < UINT16_MAX ? (unsigned)whole : UINT16_MAX };
    SNUG_EACH_GPU (gpu, node->shared & snug_node_working_gpus(node))
        room.remainders[room.remainder_count++] = (uint8_t)(SNUG_WHOLE_GPU - node->percent[gpu]);
    return room;
}

int64_t snug_free_percent(const snug_free_room *room)
{
    int64_t percent = (int64_t)SNUG_WHOLE_GPU * room->whole;
    for (unsigned i = 0; i < room->remainder_count; i++)
        percent += room->remainders[i];
    return percent;
}

snug_gpu_mask snug_lowest_gpus(const snug_node *node, const snug_gpu_ask *ask)
{
    if (!snug_machine_places(node->machine, ask))
        return 0;
    snug_gpu_mask rest = snug_node_free_gpus(node);
    for (int64_t i = 0; i < ask->count && rest != 0; i++)
        rest &= rest - 1;
    return snug_node_free_gpus(node) & ~rest;
}

static double part_of(int64_t part, int64_t all)
{
    return all > 0 && part > 0 ? (double)part / (double)all : 0;
}

snug_baseline_score snug_score_best_fit(snug_largest largest, const snug_node *node,
                                        const snug_pod *pod)
{
    const snug_free_room room = snug_free_room_of(node);
    const double cpu = part_of(room.cpu - pod->request.items[SNUG_SLOT_CPU].value, largest.cpu);
    const double gpu =
        part_of(snug_free_percent(&room) - snug_gpu_demand(&pod->gpu), largest.percent);
    return (snug_baseline_score){
        (int)(TOP_SCORE * (1 - cpu / 2 - gpu / 2)),
        pod->gpu.percent != 0 ? snug_share_fullest(node, snug_share_places(node, pod->gpu.percent))
                              : snug_lowest_gpus(node, &pod->gpu)
    };
}

static snug_gpu_mask emptiest(const snug_node *node, snug_gpu_mask among)
{
    unsigned best = snug_gpu_lowest(among);
    SNUG_EACH_GPU (gpu, among)
        if (snug_node_percent_taken(node, gpu) < snug_node_percent_taken(node, best))
            best = gpu;
    return snug_gpu_bit(best);
}

snug_baseline_score snug_score_spread(const snug_node *node, const snug_pod *pod)
{
    int sum = 0;
    for (size_t slot = SNUG_SLOT_CPU; slot <= SNUG_SLOT_MEMORY; slot++)
        sum +=
            (int)(TOP_SCORE * part_of(snug_node_room(node, slot) - pod->request.items[slot].value,
                                      node->machine->allocatable.items[slot].value));
    return (snug_baseline_score){ sum / 2,
                                  pod->gpu.percent != 0
                                      ? emptiest(node, snug_share_places(node, pod->gpu.percent))
                                      : snug_lowest_gpus(node, &pod->gpu) };
}
