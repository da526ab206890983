/* The node that a pod misses by the least. */
#include "scheduler/explain/draft.h"

/* A change may uncover another obstacle, so several nodes are tried before one is named. */
enum {
    CONTENDERS = 4
};

struct contender {
    const snug_node *node;
    int64_t distance;
};

/* How much it asks of a person to remove the obstacle. What the pod states is taken as meant. */
static const int64_t efforts[SNUG_REASON_COUNT] = {
    [SNUG_GPUS_BUSY] = 100,         [SNUG_RESOURCE_BUSY] = 100,    [SNUG_CORDONED] = 120,
    [SNUG_GPUS_NOT_LINKED] = 130,   [SNUG_SPREAD] = 150,           [SNUG_HOST_PORT] = 150,
    [SNUG_POD_ANTI_AFFINITY] = 160, [SNUG_REPELLED] = 170,         [SNUG_LINKS_UNKNOWN] = 220,
    [SNUG_POD_AFFINITY] = 230,      [SNUG_SPREAD_LABEL] = 230,     [SNUG_NODE_TOO_SMALL] = 240,
    [SNUG_GPUS_ABSENT] = 240,       [SNUG_LINKS_ABSENT] = 260,     [SNUG_NODE_SELECTOR] = 400,
    [SNUG_NODE_AFFINITY] = 400,     [SNUG_VOLUME_AFFINITY] = 2000, [SNUG_NODE_NAME] = 4000,
    [SNUG_ADMISSION_PENDING] = 10,  [SNUG_GPUS_SHARED] = 100,      [SNUG_NO_GPU_FOR_SHARE] = 100,
    [SNUG_NO_DEVICE_PLUGIN] = 20,   [SNUG_NUMA_NOT_ALIGNED] = 110, [SNUG_NUMA_TOO_SMALL] = 500,
};

enum {
    EFFORT_TOLERATING = 110,
    EFFORT_UNWELCOME = 500, /* the node is unwell, or kept for the control plane */
    EFFORT_SHORTFALL = 100, /* more for lacking all of an amount, and in proportion for less */
    EFFORT_HARDWARE = 1000, /* the node offers none of the resource */
};

static int64_t effort_of_taints(const snug_candidate *candidate, const snug_machine *machine)
{
    int64_t effort = 0;
    for (size_t i = 0; i < machine->taints.count; i++) {
        snug_taint *taint = &machine->taints.items[i];
        if (!snug_taints_forbidding((snug_taints){ taint, 1 }, candidate->tolerations) ||
            snug_taint_is_cordon(taint))
            continue;
        const bool unwelcome = snug_taint_is_condition(taint) ||
                               snug_equal(taint->key->text, "node-role.kubernetes.io/master") ||
                               snug_ends_with(taint->key->text, "kubernetes.io/control-plane");
        effort += unwelcome ? EFFORT_UNWELCOME : EFFORT_TOLERATING;
    }
    return effort;
}

static int64_t effort_of(const snug_candidate *candidate, const snug_machine *machine,
                         snug_refusal why)
{
    const int64_t effort = efforts[why.reason];
    if (why.reason == SNUG_TAINT || why.reason == SNUG_CORDONED)
        return effort + effort_of_taints(candidate, machine);
    snug_symbol resource = snug_resource_lacking(candidate, why);
    if (resource == NULL)
        return effort;
    if (why.reason == SNUG_GPUS_ABSENT && candidate->pod.gpu.percent != 0)
        return machine->gpus.all != 0 ? effort : EFFORT_HARDWARE;
    if (why.have == 0 && !snug_reason_yields_to_eviction(why.reason))
        return snug_resource_like(machine, resource) ? effort : EFFORT_HARDWARE;
    return effort + (int64_t)(EFFORT_SHORTFALL * (1 - (double)why.have / (double)why.need));
}

/* Too little installed is also too little free, which is not worth saying twice. */
static bool follows_from(const snug_candidate *candidate, snug_refusal why, snug_refusal earlier)
{
    if (why.reason == SNUG_GPUS_NOT_LINKED)
        return earlier.reason == SNUG_LINKS_ABSENT;
    if (why.reason == SNUG_NUMA_NOT_ALIGNED)
        return earlier.reason == SNUG_NUMA_TOO_SMALL;
    snug_symbol resource = snug_resource_lacking(candidate, why);
    return resource != NULL && resource == snug_resource_lacking(candidate, earlier);
}

static snug_result find_obstacles(const snug_hearing *hearing, const snug_node *node,
                                  snug_refusal obstacles[SNUG_MAX_RULES], size_t *count)
{
    size_t found;
    SNUG_TRY(snug_fit_obstacles(hearing->fit, node, obstacles, &found));
    *count = 0;
    for (size_t i = 0; i < found; i++) {
        size_t earlier = 0;
        while (earlier < *count &&
               !follows_from(&hearing->candidate, obstacles[i], obstacles[earlier]))
            earlier++;
        if (earlier == *count)
            obstacles[(*count)++] = obstacles[i];
    }
    return SNUG_OK;
}

/* Beside preemption, only a change that stops no pod and keeps the pod's GPUs is worth naming. */
static bool spares_pods(const snug_refusal *obstacles, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (snug_reason_yields_to_eviction(obstacles[i].reason) ||
            obstacles[i].reason == SNUG_GPUS_ABSENT || obstacles[i].reason == SNUG_LINKS_ABSENT ||
            obstacles[i].reason == SNUG_NODE_TOO_SMALL)
            return false;
    return true;
}

static snug_result shortlist(const snug_hearing *hearing, struct contender nearest[CONTENDERS + 1],
                             size_t *count)
{
    const snug_roster roster = hearing->docket->roster;
    for (size_t i = 0; i < roster.count; i++) {
        struct contender contender = { roster.nodes[i] };
        snug_refusal obstacles[SNUG_MAX_RULES];
        size_t obstacle_count;
        SNUG_TRY(find_obstacles(hearing, contender.node, obstacles, &obstacle_count));
        if (hearing->verdict->preemption_count > 0 && !spares_pods(obstacles, obstacle_count))
            continue;
        for (size_t o = 0; o < obstacle_count; o++)
            contender.distance +=
                effort_of(&hearing->candidate, contender.node->machine, obstacles[o]);
        size_t at = *count;
        for (; at > 0 && contender.distance < nearest[at - 1].distance; at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = contender;
        *count += *count < CONTENDERS;
    }
    return SNUG_OK;
}

static snug_result describe_miss(snug_hearing *hearing, const snug_node *node,
                                 Snug__V1__NearestMiss **result)
{
    snug_arena *arena = hearing->docket->arena;
    Snug__V1__NearestMiss *miss;
    SNUG_REPLY(arena, miss, nearest_miss);
    SNUG_TRY(snug_docket_name(hearing->docket, node, &miss->node));
    snug_refusal obstacles[SNUG_MAX_RULES];
    SNUG_TRY(find_obstacles(hearing, node, obstacles, &miss->n_obstacles));
    SNUG_NEW(arena, miss->obstacles, miss->n_obstacles);
    for (size_t i = 0; i < miss->n_obstacles; i++)
        SNUG_TRY(snug_hearing_reject(hearing, node, obstacles[i], &miss->obstacles[i]));
    *result = miss;
    return snug_draft_changes(hearing, node, miss);
}

snug_result snug_hearing_find_nearest(snug_hearing *hearing)
{
    struct contender nearest[CONTENDERS + 1];
    size_t count = 0;
    SNUG_TRY(shortlist(hearing, nearest, &count));
    for (size_t i = 0; i < count; i++) {
        Snug__V1__NearestMiss *miss;
        SNUG_TRY(describe_miss(hearing, nearest[i].node, &miss));
        if (miss->verified || (i == 0 && hearing->verdict->preemption_count == 0))
            hearing->verdict->nearest_miss = miss;
        if (miss->verified)
            break;
    }
    return SNUG_OK;
}
