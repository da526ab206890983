#include "scheduler/simulate/baseline.h"

#include "scheduler/model/cluster/pod_class.h"
#include "scheduler/model/node/node.h"
#include <math.h>
#include <stdlib.h>

#define COVERAGE 0.95 /* of the list's pods, by the groups that FGD takes as typical */

enum {
    TOP_SCORE = 100,
    MOST_MEMOS = 256, /* FGD remembers a node's scores for so many of the commonest groups */
};

/* What is free on a node. */
struct free_room {
    int64_t cpu;
    unsigned whole;           /* GPUs */
    unsigned remainder_count; /* of shared ones */
    uint8_t remainders[SNUG_MAX_GPUS];
};

static struct free_room free_room_of(const snug_node *node)
{
    const int64_t whole = snug_node_gpu_room(node);
    struct free_room room = { .cpu = snug_node_room(node, SNUG_SLOT_CPU),
                              .whole = whole < UINT16_MAX ? (unsigned)whole : UINT16_MAX };
    SNUG_EACH_GPU (gpu, node->shared & snug_node_working_gpus(node))
        room.remainders[room.remainder_count++] = (uint8_t)(SNUG_WHOLE_GPU - node->percent[gpu]);
    return room;
}

/* In percent of one GPU. */
static int64_t free_percent(const struct free_room *room)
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
    const struct free_room room = free_room_of(node);
    const double cpu = part_of(room.cpu - pod->request.items[SNUG_SLOT_CPU].value, largest.cpu);
    const double gpu = part_of(free_percent(&room) - snug_gpu_demand(&pod->gpu), largest.percent);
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

/* Pods with the same cpu, GPUs and choice of nodes. */
struct group {
    snug_entry entry;
    struct {
        int64_t cpu;
        uint64_t class;
    } key;
    const snug_listed_pod *example;
    size_t pods, place;
    snug_bitset accepted; /* the nodes, for a typical group */
};

struct memo {
    bool known;
    int8_t score;
    uint8_t gpu; /* of a share */
};

struct snug_fgd {
    struct group **groups; /* the commonest first */
    size_t group_count, typical_count, typical_pods;
    struct group **group_of; /* by place in the list */
    struct memo *memos;      /* by node, then by group */
};

static unsigned percent_of_each(const snug_gpu_ask *ask)
{
    return ask->percent != 0 ? ask->percent : ask->count > 0 ? SNUG_WHOLE_GPU : 0;
}

static int commonest_first(const void *first, const void *second)
{
    const struct group *a = *(struct group *const *)first, *b = *(struct group *const *)second;
    const snug_gpu_ask *x = &a->example->ask, *y = &b->example->ask;
    const uint64_t keys[][2] = { { a->pods, b->pods },
                                 { (uint64_t)a->key.cpu, (uint64_t)b->key.cpu },
                                 { percent_of_each(x), percent_of_each(y) },
                                 { (uint64_t)x->count, (uint64_t)y->count },
                                 { a->key.class, b->key.class } };
    for (size_t i = 0; i < SNUG_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] > keys[i][1] ? -1 : 1;
    return 0;
}

static snug_gpu_ask without_demand(snug_gpu_ask ask)
{
    ask.demand = 0;
    return ask;
}

static snug_result form_groups(snug_fgd *fgd, snug_listed_pods list, snug_arena *arena)
{
    snug_table by_key = { .arena = arena };
    SNUG_NEW(arena, fgd->group_of, list.count);
    for (size_t i = 0; i < list.count; i++) {
        const snug_listed_pod *listed = &list.items[i];
        const snug_gpu_ask ask = without_demand(listed->ask);
        struct group wanted = { .key.cpu = listed->cpu, .example = listed };
        if (ask.resource != NULL)
            wanted.key.class = snug_pod_class_fingerprint(snug_pod_spec(listed->message), &ask);
        struct group *group = snug_table_find(&by_key, &wanted.key, sizeof wanted.key);
        if (group == NULL) {
            SNUG_NEW(arena, group, 1);
            *group = wanted;
            SNUG_TRY(snug_table_add(&by_key, &group->entry, &group->key, sizeof group->key));
            SNUG_PUSH(arena, fgd->groups, fgd->group_count, group);
        }
        group->pods++;
        fgd->group_of[i] = group;
    }
    if (fgd->group_count > 0)
        qsort(fgd->groups, fgd->group_count, sizeof(void *), commonest_first);
    for (size_t i = 0; i < fgd->group_count; i++)
        fgd->groups[i]->place = i;
    return SNUG_OK;
}

/* A pod without GPUs can use none anywhere. */
static snug_result find_accepted(struct group *group, snug_cluster *cluster, snug_arena *arena)
{
    const snug_listed_pod *example = group->example;
    SNUG_TRY(snug_bitset_init(&group->accepted, arena, cluster->node_count));
    if (example->ask.resource == NULL)
        return SNUG_OK;
    snug_pod_class *class;
    SNUG_KEEP(class, snug_pod_class_new(&cluster->symbols, snug_pod_spec(example->message),
                                        &example->ask));
    SNUG_EACH_BIT (id, &cluster->columns.known)
        if (snug_pod_class_accepts(class, cluster->nodes[id]->machine))
            snug_bitset_add(&group->accepted, id);
    snug_pod_class_free(class);
    return SNUG_OK;
}

snug_result snug_fgd_prepare(snug_cluster *cluster, snug_listed_pods list, snug_arena *arena,
                             snug_fgd **result)
{
    snug_fgd *fgd;
    SNUG_NEW(arena, fgd, 1);
    SNUG_TRY(form_groups(fgd, list, arena));
    while (fgd->typical_count < fgd->group_count &&
           (double)fgd->typical_pods < COVERAGE * (double)list.count) {
        struct group *group = fgd->groups[fgd->typical_count++];
        fgd->typical_pods += group->pods;
        SNUG_TRY(find_accepted(group, cluster, arena));
    }
    SNUG_NEW(arena, fgd->memos, cluster->node_count * MOST_MEMOS);
    *result = fgd;
    return SNUG_OK;
}

/* Of `free`, the percent that such a pod could not use. */
static int64_t unusable(const struct group *group, uint32_t node, const struct free_room *room,
                        int64_t free)
{
    if (room->cpu < group->key.cpu || !snug_bitset_has(&group->accepted, node))
        return free;
    const snug_gpu_ask *ask = &group->example->ask;
    int64_t holders = room->whole, too_small = 0;
    for (unsigned i = 0; i < room->remainder_count; i++) {
        if (room->remainders[i] >= percent_of_each(ask))
            holders++;
        else
            too_small += room->remainders[i];
    }
    return holders < ask->count ? free : too_small;
}

/* In GPUs. */
static double fragmentation(const snug_fgd *fgd, uint32_t node, const struct free_room *room)
{
    const int64_t free = free_percent(room);
    int64_t sum = 0;
    for (size_t i = 0; i < fgd->typical_count; i++)
        sum += (int64_t)fgd->groups[i]->pods * unusable(fgd->groups[i], node, room, free);
    return (double)sum / (double)fgd->typical_pods / SNUG_WHOLE_GPU;
}

static int8_t score_of(double before, double after)
{
    return (int8_t)(TOP_SCORE / (1 + exp(after - before)));
}

static struct free_room with_share(struct free_room room, const snug_node *node, unsigned gpu,
                                   uint8_t percent)
{
    const snug_gpu_mask shared = node->shared & snug_node_working_gpus(node);
    if (shared & snug_gpu_bit(gpu)) {
        room.remainders[snug_gpu_count(shared & snug_gpu_first(gpu))] -= percent;
    } else {
        room.whole--;
        room.remainders[room.remainder_count++] = (uint8_t)(SNUG_WHOLE_GPU - percent);
    }
    return room;
}

static struct memo judge(const snug_fgd *fgd, const snug_node *node, const snug_pod *pod)
{
    struct free_room room = free_room_of(node);
    const double before = fragmentation(fgd, node->id, &room);
    room.cpu -= pod->request.items[SNUG_SLOT_CPU].value;
    if (pod->gpu.percent == 0) {
        room.whole -= pod->gpu.count < room.whole ? (unsigned)pod->gpu.count : room.whole;
        return (struct memo){ true, score_of(before, fragmentation(fgd, node->id, &room)) };
    }
    const snug_gpu_mask places = snug_share_places(node, pod->gpu.percent);
    const snug_gpu_mask first_free = snug_gpu_bit(snug_gpu_lowest(places & ~node->shared));
    struct memo best = { true, -1, SNUG_MAX_GPUS };
    SNUG_EACH_GPU (gpu, (places & node->shared) | first_free) {
        const struct free_room after = with_share(room, node, gpu, pod->gpu.percent);
        const int8_t score = score_of(before, fragmentation(fgd, node->id, &after));
        if (score > best.score)
            best = (struct memo){ true, score, (uint8_t)gpu };
    }
    return best;
}

snug_baseline_score snug_fgd_score(snug_fgd *fgd, size_t index, const snug_node *node,
                                   const snug_pod *pod)
{
    const size_t group = fgd->group_of[index]->place;
    struct memo passing = { 0 };
    struct memo *memo =
        group < MOST_MEMOS ? &fgd->memos[(size_t)node->id * MOST_MEMOS + group] : &passing;
    if (!memo->known)
        *memo = judge(fgd, node, pod);
    return (snug_baseline_score){ memo->score, pod->gpu.percent != 0
                                                   ? snug_gpu_bit(memo->gpu)
                                                   : snug_lowest_gpus(node, &pod->gpu) };
}

void snug_fgd_forget(snug_fgd *fgd, uint32_t node)
{
    memset(&fgd->memos[(size_t)node * MOST_MEMOS], 0, MOST_MEMOS * sizeof *fgd->memos);
}
