#include "scheduler/gpu/topology_manager.h"

#include "scheduler/gpu/subsets.h"

enum {
    MOST_OFFERS = 70,        /* the ways to take 4 of 8 NUMA nodes */
    MOST_SETS_TRIED = 20000, /* more than 16 GPUs have of any one size */
};

static const char *const policies[SNUG_POLICIES] = {
    [SNUG_POLICY_NONE] = "none",
    [SNUG_POLICY_BEST_EFFORT] = "best-effort",
    [SNUG_POLICY_RESTRICTED] = "restricted",
    [SNUG_POLICY_SINGLE_NUMA_NODE] = "single-numa-node",
};

const char *snug_numa_policy_name(snug_numa_policy policy)
{
    return policies[policy];
}

bool snug_numa_policy_parse(const char *name, snug_numa_policy *policy)
{
    for (snug_numa_policy each = 0; each < SNUG_POLICIES; each++) {
        if (snug_equal(name, policies[each])) {
            *policy = each;
            return true;
        }
    }
    return false;
}

/* NUMA nodes, by their place in the manager's list. */
typedef snug_gpu_mask numa_set;

/* In the kubelet's order: the lowest first. */
#define EACH_NUMA_SET(walk, manager, width) \
    SNUG_EACH_SUBSET (walk, snug_gpu_first((unsigned)(manager)->count), width)

static snug_numa_node sum_of(const snug_topology_manager *manager, numa_set nodes)
{
    snug_numa_node sum = { 0 };
    SNUG_EACH_GPU (node, nodes) {
        sum.gpus |= manager->nodes[node].gpus;
        sum.cpus += manager->nodes[node].cpus;
        sum.free_cpus += manager->nodes[node].free_cpus;
    }
    return sum;
}

/* How many NUMA nodes of an empty machine have so much; 0 if all of them do not. */
static unsigned least_width(const snug_topology_manager *manager, unsigned gpus, int32_t cpus)
{
    for (unsigned width = 1; width <= manager->count; width++) {
        EACH_NUMA_SET(nodes, manager, width)
        {
            const snug_numa_node sum = sum_of(manager, nodes.current);
            if (snug_gpu_count(sum.gpus) >= gpus && sum.cpus >= cpus)
                return width;
        }
    }
    return 0;
}

/* What is aligned in one go. */
struct need {
    snug_gpu_mask free, reused;
    unsigned size;
    int32_t cpus;
};

/* Sets of NUMA nodes of one width that would do. */
struct offers {
    size_t count;
    uint8_t nodes[MOST_OFFERS];
    bool are_preferred;
};

static struct offers offers_of_width(const snug_topology_manager *manager, struct need need,
                                     unsigned width)
{
    struct offers offers = { 0 };
    EACH_NUMA_SET(nodes, manager, width)
    {
        const snug_numa_node sum = sum_of(manager, nodes.current);
        if ((need.reused & ~sum.gpus) == 0 && sum.free_cpus >= need.cpus &&
            snug_gpu_count(sum.gpus & (need.free | need.reused)) >= need.size)
            offers.nodes[offers.count++] = (uint8_t)nodes.current;
    }
    return offers;
}

static struct offers offers_for(const snug_topology_manager *manager, struct need need)
{
    struct offers offers = { 0 };
    const unsigned width = least_width(manager, need.size, 0);
    /* The hints for GPUs and for CPUs must name the same nodes, and each must be preferred. */
    if (width != 0 && (width == 1 || manager->policy != SNUG_POLICY_SINGLE_NUMA_NODE) &&
        (need.cpus == 0 || least_width(manager, 0, need.cpus) == width))
        offers = offers_of_width(manager, need, width);
    offers.are_preferred = offers.count > 0;
    need.cpus = 0;
    for (unsigned wider = 1;
         manager->policy == SNUG_POLICY_BEST_EFFORT && offers.count == 0 && wider <= manager->count;
         wider++)
        offers = offers_of_width(manager, need, wider);
    return offers;
}

snug_gpu_mask snug_topology_manager_available(const snug_topology_manager *manager,
                                              snug_gpu_mask free, snug_gpu_mask reused,
                                              unsigned size)
{
    const struct offers offers = offers_for(manager, (struct need){ free, reused, size });
    return offers.count > 0 ? free & sum_of(manager, offers.nodes[0]).gpus : 0;
}

static int32_t pinned(const snug_topology_manager *manager, int32_t cpus)
{
    return manager->nodes[0].cpus > 0 ? cpus : 0;
}

static bool is_aligned_once(const snug_topology_manager *manager, snug_gpu_steps steps)
{
    return manager->is_pod_scope || steps.count == 1;
}

static struct need need_of_pod(const snug_topology_manager *manager, snug_gpu_mask free,
                               snug_gpu_steps steps)
{
    const int32_t cpus = manager->is_pod_scope ? steps.pod_cpus : snug_gpu_steps_cpus(steps);
    return (struct need){ free, 0, snug_gpu_steps_total(steps), pinned(manager, cpus) };
}

/* How the kubelet's admission of a pod would go. */
struct admission {
    snug_gpu_mask held;    /* none if it is refused */
    snug_gpu_mask offered; /* to any of its containers */
    bool is_uncertain;     /* what snug cannot see may lead the kubelet to other NUMA nodes */
};

/* Adds the lowest GPUs of `among` that are offered, and gives all that the container has. */
static snug_gpu_mask admit_step(snug_topology_manager *manager, struct need need,
                                snug_gpu_mask among, struct admission *admission)
{
    const struct offers offers = offers_for(manager, need);
    const numa_set nodes = offers.count > 0 ? offers.nodes[0] : 0;
    const snug_gpu_mask offered = need.free & sum_of(manager, nodes).gpus;
    const snug_gpu_mask gpus =
        need.reused | snug_gpu_lowest_few(offered & among, need.size - snug_gpu_count(need.reused));
    SNUG_EACH_GPU (node, nodes)
        manager->nodes[node].free_cpus -=
            need.cpus < manager->nodes[node].free_cpus ? need.cpus : manager->nodes[node].free_cpus;
    admission->held |= gpus;
    admission->offered |= offered;
    admission->is_uncertain |=
        (!offers.are_preferred && need.cpus > 0) ||
        (manager->prefers_closest && offers.count > 1 && snug_gpu_count(nodes) > 1);
    return snug_gpu_count(gpus) == need.size ? gpus : 0;
}

static bool is_on_one_node(const snug_topology_manager *manager, snug_gpu_mask gpus)
{
    for (size_t node = 0; node < manager->count; node++)
        if ((gpus & ~manager->nodes[node].gpus) == 0)
            return true;
    return false;
}

/* Whether something that snug cannot follow has a say in the pod's NUMA nodes. */
static bool has_hidden_needs(const snug_topology_manager *manager, snug_gpu_steps steps)
{
    return (manager->aligns_memory && steps.is_guaranteed) ||
           (manager->aligns_devices && steps.has_other_devices) ||
           (!manager->is_pod_scope && steps.has_uneven_cpus && pinned(manager, 1) != 0);
}

/*
 * After a container on several NUMA nodes, what is left for the next depends on the device plugin's
 * pick. And one that reuses fewer of its GPUs must span as many nodes, which is not preferred.
 */
static bool endangers_later_containers(const snug_topology_manager *manager, snug_gpu_steps steps,
                                       size_t index, snug_gpu_mask gpus)
{
    const snug_gpu_step step = steps.items[index];
    if (manager->is_pod_scope || !manager->has_hints || is_on_one_node(manager, gpus))
        return false;
    return index + 1 < steps.count ||
           (step.next_size != 0 && manager->policy != SNUG_POLICY_BEST_EFFORT &&
            least_width(manager, step.next_size, 0) != least_width(manager, step.size, 0));
}

static struct admission admit(const snug_topology_manager *manager, snug_gpu_mask free,
                              snug_gpu_mask among, snug_gpu_steps steps)
{
    snug_topology_manager state = *manager;
    struct admission admission = { .is_uncertain = has_hidden_needs(manager, steps) };
    const bool is_once = is_aligned_once(manager, steps);
    snug_gpu_mask last = 0;
    for (size_t i = 0; i < (is_once ? 1 : steps.count); i++) {
        const snug_gpu_step step = steps.items[i];
        const struct need need =
            is_once ? need_of_pod(manager, free, steps)
                    : (struct need){ free & ~admission.held, snug_gpu_lowest_few(last, step.reused),
                                     step.size, pinned(manager, step.cpus) };
        last = admit_step(&state, need, among, &admission);
        const bool is_risky = last != 0 && endangers_later_containers(manager, steps, i, last);
        if (last == 0 || (is_risky && manager->policy != SNUG_POLICY_BEST_EFFORT))
            return (struct admission){ 0 };
        admission.is_uncertain |= is_risky;
    }
    return admission;
}

bool snug_topology_manager_admits(const snug_topology_manager *manager, snug_gpu_mask free,
                                  snug_gpu_steps steps)
{
    return manager->policy == SNUG_POLICY_BEST_EFFORT || steps.count == 0 ||
           admit(manager, free, free, steps).held != 0;
}

/* The device plugin's pick. */
static snug_gpu_choice pick_from(const snug_aligned_request *request, snug_gpu_mask gpus)
{
    if (request->nvidia_picks)
        return snug_best_effort_predict(request->memo, request->topology, request->scores, gpus,
                                        request->steps, request->demand);
    return snug_gpu_choose(request->memo, request->topology, gpus,
                           snug_gpu_steps_total(request->steps), request->demand);
}

static bool any_set_meets(const snug_aligned_request *request, snug_gpu_mask gpus)
{
    return snug_best_effort_predict(request->memo, request->topology, NULL, gpus, request->steps,
                                    request->demand)
               .gpus != 0;
}

/* Without hints, a set is within the policy if the kubelet would admit the pod to just that set. */
static bool can_get(const snug_aligned_request *request, snug_gpu_mask set)
{
    const snug_gpu_mask free = request->manager->has_hints ? request->free : set;
    return admit(request->manager, free, set, request->steps).held == set;
}

static bool is_better(snug_gpu_choice a, snug_gpu_choice b)
{
    return a.gpus != 0 && (b.gpus == 0 || snug_links_compare(a, b) < 0);
}

/* For a pod whose containers are aligned one by one, and may end up on several NUMA nodes. */
static snug_gpu_choice try_every_set(const snug_aligned_request *request)
{
    snug_gpu_choice best = { 0 };
    unsigned tried = 0;
    SNUG_EACH_SUBSET (set, request->free, snug_gpu_steps_total(request->steps)) {
        if (++tried > MOST_SETS_TRIED)
            break;
        if (!snug_gpu_meets(request->topology, set.current, request->demand))
            continue;
        const snug_gpu_choice next =
            snug_gpu_rate_for(request->topology, set.current, request->demand);
        if (is_better(next, best) && can_get(request, set.current))
            best = next;
    }
    return best;
}

/* Of equally good sets, the one on the fullest NUMA nodes. */
static snug_gpu_choice choose_preferred(const snug_aligned_request *request)
{
    const snug_topology_manager *manager = request->manager;
    snug_gpu_choice best = pick_from(request, request->free);
    if (best.gpus == 0 || can_get(request, best.gpus))
        return best;
    best = (snug_gpu_choice){ 0 };
    unsigned least_free = 0;
    const struct offers offers =
        offers_for(manager, need_of_pod(manager, request->free, request->steps));
    for (size_t i = 0; i < offers.count; i++) {
        const snug_gpu_mask gpus = request->free & sum_of(manager, offers.nodes[i]).gpus;
        const snug_gpu_choice next = pick_from(request, gpus);
        const bool is_tighter = !is_better(best, next) && snug_gpu_count(gpus) < least_free;
        if ((is_better(next, best) || is_tighter) && can_get(request, next.gpus)) {
            best = next;
            least_free = snug_gpu_count(gpus);
        }
    }
    return best.gpus != 0 || is_aligned_once(manager, request->steps) ? best
                                                                      : try_every_set(request);
}

/* Under best-effort, a demand outranks the alignment. */
static snug_gpu_choice choose_without_hints(snug_aligned_request request)
{
    if (request.manager->policy != SNUG_POLICY_BEST_EFFORT)
        return choose_preferred(&request);
    snug_topology_manager strict = *request.manager;
    strict.policy = SNUG_POLICY_RESTRICTED;
    request.manager = &strict;
    const snug_gpu_choice choice = choose_preferred(&request);
    return choice.gpus != 0 ? choice : pick_from(&request, request.free);
}

static bool meets_on_any_nodes(const snug_aligned_request *request)
{
    const snug_topology_manager *manager = request->manager;
    const struct offers offers =
        offers_for(manager, need_of_pod(manager, request->free, request->steps));
    /* Under best-effort, hints that disagree can leave the pod anywhere. */
    if (!is_aligned_once(manager, request->steps) || manager->policy == SNUG_POLICY_BEST_EFFORT)
        return any_set_meets(request, request->free);
    for (size_t i = 0; i < offers.count; i++)
        if (pick_from(request, request->free & sum_of(manager, offers.nodes[i]).gpus).gpus == 0)
            return false;
    return true;
}

snug_gpu_choice snug_aligned_choice(snug_aligned_request request)
{
    const snug_topology_manager *manager = request.manager;
    if (request.steps.count == 0)
        return (snug_gpu_choice){ 0 };
    if (!manager->has_hints)
        return choose_without_hints(request);
    const struct admission admission = admit(manager, request.free, request.free, request.steps);
    /* Only GPUs that have no NUMA node can make up the number. */
    if (admission.held == 0 && manager->policy == SNUG_POLICY_BEST_EFFORT)
        return snug_best_effort_predict(request.memo, request.topology, NULL, request.free,
                                        request.steps, request.demand);
    if (admission.held == 0 || (admission.is_uncertain && !meets_on_any_nodes(&request)))
        return (snug_gpu_choice){ 0 };
    if (is_aligned_once(manager, request.steps) || is_on_one_node(manager, admission.offered))
        return pick_from(&request, admission.offered);
    if (!request.nvidia_picks && !admission.is_uncertain)
        return try_every_set(&request);
    return snug_gpu_rate_for(request.topology,
                             any_set_meets(&request, admission.offered) ? admission.held : 0,
                             request.demand);
}
