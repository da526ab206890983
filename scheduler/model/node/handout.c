#include "scheduler/model/node/handout.h"

bool snug_awaits_admission(const snug_assignment *assignment)
{
    return assignment->state != SNUG_ASSIGNMENT_NOMINATED && assignment->gpus != 0 &&
           assignment->seen == 0 && assignment->pod->started == INT64_MAX;
}

static bool share_a_step(snug_gpu_steps a, snug_gpu_steps b)
{
    for (size_t i = 0; i < a.count; i++)
        for (size_t j = 0; j < b.count; j++)
            if (a.items[i].size == b.items[j].size && a.items[i].reused == b.items[j].reused)
                return true;
    return false;
}

static bool could_be_mistaken(const snug_gpu_ask *ask, const snug_assignment *assignment)
{
    const snug_gpu_ask *other = &assignment->pod->gpu;
    return snug_awaits_admission(assignment) && other->resource == ask->resource &&
           (snug_gpu_ask_demand(ask) | snug_gpu_ask_demand(other)) != 0 &&
           share_a_step(ask->steps, other->steps);
}

/* An enforcing agent withholds its hints while a pod has a share. */
bool snug_kubelet_picks_numa(const snug_node *node)
{
    const snug_topology_manager *manager = snug_node_topology_manager(node);
    if (manager == NULL || !snug_node_is(node, SNUG_AGENT_ENFORCE))
        return manager != NULL;
    for (size_t i = 0; manager->has_hints && i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if (assignment->pod->gpu.percent != 0 && assignment->state != SNUG_ASSIGNMENT_NOMINATED &&
            !snug_awaits_admission(assignment))
            return false;
    }
    return manager->has_hints;
}

/* A pod on several NUMA nodes may have all its CPUs on any one of them, so each is charged. */
static snug_topology_manager topology_manager_now(const snug_node *node)
{
    snug_topology_manager manager = *snug_node_topology_manager(node);
    manager.has_hints = snug_kubelet_picks_numa(node);
    for (size_t i = 0; manager.nodes[0].cpus > 0 && i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        const int32_t cpus =
            assignment->pod->gpu.percent ? 0 : snug_gpu_steps_cpus(assignment->pod->gpu.steps);
        for (snug_numa_node *numa = manager.nodes; numa < manager.nodes + manager.count; numa++)
            if ((numa->gpus & assignment->gpus) != 0)
                numa->free_cpus -= cpus < numa->free_cpus ? cpus : numa->free_cpus;
    }
    return manager;
}

bool snug_handout_is_admitted(const snug_node *node, const snug_gpu_ask *ask)
{
    if (snug_node_topology_manager(node) == NULL)
        return true;
    const snug_topology_manager manager = topology_manager_now(node);
    return snug_topology_manager_admits(&manager, snug_node_free_gpus(node), ask->steps);
}

/* The kubelet knows of no nominee, and frees a pod's GPUs before the pod has gone. */
static snug_gpu_mask maybe_free_to_kubelet(const snug_node *node)
{
    snug_gpu_mask unsure = 0, held = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if (assignment->state == SNUG_ASSIGNMENT_NOMINATED || assignment->pod->terminating)
            unsure |= assignment->gpus;
        else
            held |= assignment->gpus;
    }
    return unsure & ~held & snug_node_working_gpus(node);
}

static snug_gpu_choice choose(snug_gpu_memo *memo, const snug_node *node, const snug_gpu_ask *ask,
                              snug_gpu_mask free, snug_demand demand)
{
    const snug_topology *topology = node->machine->gpus.topology;
    const bool nvidia_picks = snug_node_is(node, SNUG_AGENT_OBSERVE);
    if (snug_node_topology_manager(node) != NULL) {
        const snug_topology_manager manager = topology_manager_now(node);
        const snug_aligned_request request = {
            &manager, topology, memo, nvidia_picks, node->report->scores, free, ask->steps, demand
        };
        snug_aligned_request early = request;
        early.free |= manager.has_hints && demand != 0 ? maybe_free_to_kubelet(node) : 0;
        if (early.free != free && snug_aligned_choice(early).gpus == 0)
            return (snug_gpu_choice){ 0 };
        return snug_aligned_choice(request);
    }
    if (nvidia_picks)
        return snug_best_effort_predict(memo, topology, node->report->scores, free, ask->steps,
                                        demand);
    return snug_gpu_choose(memo, topology, free, (unsigned)ask->count, demand);
}

/* The best set that suits the pod and every pod that it could be mistaken for. */
static snug_gpu_choice choose_for_all(snug_gpu_memo *memo, const snug_node *node,
                                      const snug_gpu_ask *ask, snug_gpu_mask free)
{
    snug_demand demand = snug_gpu_ask_criteria(ask);
    for (size_t i = 0; i < node->assignments.count; i++)
        if (could_be_mistaken(ask, node->assignments.items[i]))
            demand |= snug_gpu_ask_demand(&node->assignments.items[i]->pod->gpu);
    return choose(memo, node, ask, free, demand);
}

static snug_gpu_mask nearest_to_nics(const snug_topology *topology, snug_gpu_mask gpus)
{
    snug_gpu_mask at[SNUG_NIC_FAR + 1] = { 0 };
    SNUG_EACH_GPU (gpu, gpus)
        at[snug_gpu_rate_for(topology, snug_gpu_bit(gpu), SNUG_PREFER_NIC).nic] |=
            snug_gpu_bit(gpu);
    for (size_t distance = 0; distance < SNUG_COUNT(at); distance++)
        if (at[distance] != 0)
            return at[distance];
    return 0;
}

snug_gpu_mask snug_handout_share_options(snug_gpu_memo *memo, const snug_node *node,
                                         const snug_gpu_ask *ask, snug_gpu_mask with_room)
{
    const snug_topology *topology = node->machine->gpus.topology;
    with_room = snug_gpu_eligible(topology, with_room, ask->demand);
    if (ask->wants_nic)
        with_room = nearest_to_nics(topology, with_room);
    const snug_gpu_mask free = with_room & ~node->shared;
    if (free == 0)
        return with_room;
    return (with_room & node->shared) | snug_gpu_choose(memo, topology, free, 1, 0).gpus;
}

snug_gpu_choice snug_handout(snug_gpu_memo *memo, const snug_node *node, const snug_gpu_ask *ask,
                             snug_gpu_mask free)
{
    snug_gpu_choice choice = { 0 };
    if (ask->count > snug_gpu_count(free))
        return choice;
    if (ask->percent != 0)
        return snug_gpu_rate_for(
            node->machine->gpus.topology,
            snug_share_fullest(node, snug_handout_share_options(memo, node, ask, free)),
            snug_gpu_ask_criteria(ask));
    if (snug_node_is(node, SNUG_AGENT_ENFORCE))
        choice = choose_for_all(memo, node, ask, free);
    return choice.gpus ? choice : choose(memo, node, ask, free, snug_gpu_ask_criteria(ask));
}

/* Whether each is admitted, and content, whichever of the two the kubelet takes first. */
static bool can_go_in_any_order(const snug_topology_manager *manager, const snug_gpu_ask *a,
                                const snug_gpu_ask *b)
{
    if (b->percent != 0 || (snug_gpu_ask_demand(a) | snug_gpu_ask_demand(b)) != 0)
        return false;
    return manager->policy == SNUG_POLICY_BEST_EFFORT ||
           (snug_gpu_steps_equal(a->steps, b->steps) &&
            (manager->nodes[0].cpus == 0 || a->steps.pod_cpus == b->steps.pod_cpus));
}

static const snug_assignment *rival_for_numa(const snug_node *node, const snug_gpu_ask *ask)
{
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if (snug_awaits_admission(assignment) &&
            !can_go_in_any_order(snug_node_topology_manager(node), ask, &assignment->pod->gpu))
            return assignment;
    }
    return NULL;
}

/*
 * Equal shares can swap GPUs without harm, unless a later container has to follow the first, or
 * only one of them demands a NIC.
 */
static const snug_assignment *rival_of_share(const snug_node *node, const snug_gpu_ask *ask)
{
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        const snug_gpu_ask *other = &assignment->pod->gpu;
        const bool swap_harms = ask->steps.count > 1 || other->steps.count > 1 ||
                                snug_gpu_ask_demand(ask) != snug_gpu_ask_demand(other);
        if (other->percent != 0 && swap_harms && snug_awaits_admission(assignment) &&
            share_a_step(ask->steps, other->steps))
            return assignment;
    }
    return NULL;
}

const snug_assignment *snug_handout_rival(snug_gpu_memo *memo, const snug_node *node,
                                          const snug_gpu_ask *ask)
{
    if (ask->percent == 0 && snug_kubelet_picks_numa(node))
        return rival_for_numa(node, ask);
    if (!snug_node_is(node, SNUG_AGENT_ENFORCE))
        return NULL;
    if (ask->percent != 0)
        return rival_of_share(node, ask);
    const snug_assignment *exacting = NULL;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if (!could_be_mistaken(ask, assignment))
            continue;
        if (!snug_gpu_steps_equal(ask->steps, assignment->pod->gpu.steps) ||
            !snug_gpu_meets(node->machine->gpus.topology, assignment->gpus, ask->demand))
            return assignment;
        if (snug_gpu_ask_demand(&assignment->pod->gpu) & ~ask->demand)
            exacting = assignment;
    }
    if (exacting == NULL || choose_for_all(memo, node, ask, snug_node_free_gpus(node)).gpus != 0)
        return NULL;
    return exacting;
}

/* Of the shares that wait for one GPU, as many are displaced as have come to it unbooked. */
bool snug_handout_displaced(const snug_node *node, const snug_assignment *share)
{
    if (!snug_node_is(node, SNUG_AGENT_ENFORCE) || share->pod->started != INT64_MAX)
        return false;
    int surplus = 0;
    bool is_earlier = true;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *other = node->assignments.items[i];
        is_earlier &= other != share;
        if (other->pod->gpu.percent != share->pod->gpu.percent || other->stated == 0)
            continue;
        if (other->seen != 0)
            surplus += (other->seen == share->stated) - (other->stated == share->stated);
        else
            surplus -=
                is_earlier && other->stated == share->stated && other->pod->started == INT64_MAX;
    }
    return surplus > 0;
}
