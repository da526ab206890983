#include "server/agent/preference.h"

#include "scheduler/gpu/subsets.h"

enum {
    EVERY_DEMAND = SNUG_DEMAND_NVLINK | SNUG_DEMAND_PCIE_SWITCH | SNUG_DEMAND_NUMA,
    MOST_SETS_TRIED = 20000, /* more than 16 GPUs have of any one size */
};

struct request {
    const snug_topology *topology;
    snug_tenants tenants;
    snug_container_ask ask;
    snug_gpu_mask open; /* offered and not reused */
};

/* The pod as it would stand if the container were its own. */
struct requester {
    const snug_tenant *tenant;
    snug_gpu_mask promised, held;
    snug_demand doubt; /* the demands of every pod that it could just as well be */
};

static const snug_tenant *usurper_of(snug_tenants tenants, const snug_tenant *tenant,
                                     snug_gpu_mask set)
{
    for (size_t i = 0; i < tenants.count; i++)
        if (&tenants.items[i] != tenant && (tenants.items[i].seen & set) != 0)
            return &tenants.items[i];
    return NULL;
}

/* The set that snug chose for the pod or, if another pod was given that, the set that one left. */
static snug_gpu_mask promised_to(snug_tenants tenants, const snug_tenant *tenant)
{
    snug_gpu_mask set = tenant->stated;
    for (size_t hops = 0; hops < tenants.count && snug_gpu_count(set) == tenant->count; hops++) {
        const snug_tenant *usurper = usurper_of(tenants, tenant, set);
        if (usurper == NULL)
            return set;
        set = usurper->stated;
    }
    return 0;
}

/* Without the kubelet's word on what a pod got, its own set may still be there for another. */
static bool is_admitted(const snug_tenant *tenant)
{
    return tenant->started && tenant->listed;
}

/* Whether the pod's next step is this very request. */
static bool could_be_asking(const struct request *request, struct requester *requester)
{
    const snug_container_ask *ask = &request->ask;
    const snug_tenant *tenant = requester->tenant;
    requester->promised = promised_to(request->tenants, tenant);
    /* Where the kubelet does not show how far it has got, what it no longer offers does. */
    requester->held =
        ask->reused | (tenant->listed ? tenant->seen : requester->promised & ~ask->offered);
    unsigned before = 0;
    for (size_t i = 0; i < tenant->step_count && !is_admitted(tenant); i++) {
        const snug_gpu_step step = tenant->steps[i];
        if (step.size == ask->size && step.reused == snug_gpu_count(ask->reused) &&
            before == snug_gpu_count(requester->held))
            return true;
        before += step.size - step.reused;
    }
    return false;
}

static bool can_complete(const struct request *request, snug_gpu_mask held, snug_gpu_mask set)
{
    return set != 0 && (set & ~request->open) == held;
}

/*
 * The kubelet lists a pod from the moment it turns to it, and admits one at a time, so its listing
 * nearly always leaves a single requester. No API promises that, and nothing below depends on it.
 */
static unsigned certainty(const struct requester *requester)
{
    return 2U * requester->tenant->listed + (requester->held != 0);
}

static bool is_likelier(const struct request *request, struct requester a, struct requester b)
{
    if (certainty(&a) != certainty(&b))
        return certainty(&a) > certainty(&b);
    const bool a_intact = can_complete(request, a.held, a.promised);
    const bool b_intact = can_complete(request, b.held, b.promised);
    /* A pod that lost its set may have been admitted unseen. One that never had any is as likely.
     */
    if (a_intact != b_intact && a.tenant->stated != 0 && b.tenant->stated != 0)
        return a_intact;
    return a.tenant->created < b.tenant->created;
}

static struct requester find_requester(const struct request *request)
{
    struct requester best = { 0 };
    for (size_t i = 0; i < request->tenants.count; i++) {
        struct requester next = { &request->tenants.items[i] };
        if (!could_be_asking(request, &next))
            continue;
        next.doubt = next.tenant->demand;
        if (best.tenant != NULL && certainty(&next) == certainty(&best))
            best.doubt = next.doubt |= best.doubt;
        if (best.tenant == NULL || is_likelier(request, next, best))
            best = next;
    }
    return best;
}

/* The best `count` GPUs that meet the demand: all of `held`, and the rest from the pool. */
static snug_gpu_mask best_around(const snug_topology *topology, snug_gpu_mask held,
                                 snug_gpu_mask pool, unsigned count, snug_demand demand)
{
    if (held == 0)
        return snug_gpu_choose(NULL, topology, pool, count, demand).gpus;
    snug_gpu_choice best = { 0 };
    unsigned tried = 0;
    SNUG_EACH_SUBSET (added, pool & ~held, count - snug_gpu_count(held)) {
        if (++tried > MOST_SETS_TRIED)
            break;
        if (!snug_gpu_meets(topology, held | added.current, demand))
            continue;
        const snug_gpu_choice next = snug_gpu_rate(topology, held | added.current);
        if (best.gpus == 0 || next.tier > best.tier ||
            (next.tier == best.tier && next.weakest > best.weakest))
            best = next;
    }
    return best.gpus;
}

/* Another pod's set, on which this one was started by mistake. */
static snug_gpu_mask begun_set(const struct request *request, const struct requester *requester)
{
    const snug_tenant *tenant = requester->tenant;
    for (size_t i = 0; i < request->tenants.count && requester->held != 0; i++) {
        const snug_gpu_mask set = request->tenants.items[i].stated;
        if (snug_gpu_count(set) == tenant->count && can_complete(request, requester->held, set) &&
            snug_gpu_meets(request->topology, set, tenant->demand))
            return set;
    }
    return 0;
}

static bool is_waiting(const snug_tenant *tenant)
{
    return !is_admitted(tenant) && tenant->seen == 0;
}

/* Whether a demand rests on the pod's set: its own, or that of a pod it could be mistaken for. */
static bool is_relied_on(snug_tenants tenants, const snug_tenant *tenant)
{
    for (size_t i = 0; i < tenants.count; i++) {
        const snug_tenant *other = &tenants.items[i];
        if (other->demand != 0 && is_waiting(other) &&
            other->steps[0].size == tenant->steps[0].size)
            return true;
    }
    return false;
}

/* A set of the agent's own choosing. It takes nothing from a set that a demand rests on. */
static snug_gpu_mask fresh_set(const struct request *request, const struct requester *requester,
                               unsigned count, snug_demand demand)
{
    snug_gpu_mask booked = 0, unpromised = request->open, undemanded = request->open;
    for (size_t i = 0; i < request->tenants.count; i++) {
        const snug_tenant *other = &request->tenants.items[i];
        booked |= other->stated;
        if (other == requester->tenant || !is_waiting(other))
            continue;
        const snug_gpu_mask promised = promised_to(request->tenants, other);
        unpromised &= ~promised;
        undemanded &= is_relied_on(request->tenants, other) ? ~promised : undemanded;
    }
    /* snugd may be giving away whatever it has not booked. */
    const bool is_booked = requester->tenant != NULL && requester->tenant->stated != 0;
    const struct {
        snug_gpu_mask pool;
        snug_demand demand;
    } tries[] = {
        { request->ask.manager && !is_booked ? unpromised : 0,
          requester->doubt | SNUG_DEMAND_NUMA },
        { is_booked ? unpromised & booked : 0, requester->doubt },
        { unpromised, requester->doubt },
        { unpromised, demand },
        { undemanded, demand },
        { unpromised, 0 },
        { undemanded, 0 },
    };
    snug_gpu_mask set = 0;
    for (size_t i = 0; i < SNUG_COUNT(tries) && set == 0; i++)
        set =
            best_around(request->topology, requester->held, tries[i].pool, count, tries[i].demand);
    return set;
}

/* All the GPUs that the pod is to end up with; none if so many are not to be had. */
static snug_gpu_mask whole_set(const struct request *request, const struct requester *requester)
{
    const snug_tenant *tenant = requester->tenant;
    if (can_complete(request, requester->held, requester->promised) &&
        snug_gpu_meets(request->topology, requester->promised, tenant->demand))
        return requester->promised;
    const snug_gpu_mask begun = begun_set(request, requester);
    return begun ? begun : fresh_set(request, requester, tenant->count, tenant->demand);
}

/* Where the container's GPUs are to come from. */
static snug_gpu_mask pool_for(const struct request *request, const struct requester *requester)
{
    const snug_gpu_mask whole = requester->tenant ? whole_set(request, requester) : 0;
    if (whole != 0)
        return whole;
    /* Of an unknown pod's demand nothing is known, so a set that meets every demand comes first. */
    const struct requester container = { requester->tenant, .held = request->ask.reused,
                                         .doubt = EVERY_DEMAND };
    const snug_demand demand = requester->tenant ? requester->tenant->demand : SNUG_DEMAND_NVLINK;
    const snug_gpu_mask own = fresh_set(request, &container, request->ask.size, demand);
    return own ? own : request->open;
}

/* Leaves in `tenants` those with whole GPUs, and gives the GPUs of the others. */
static snug_gpu_mask set_shares_aside(snug_tenants *tenants)
{
    snug_gpu_mask shared = 0;
    size_t kept = 0;
    for (size_t i = 0; i < tenants->count; i++) {
        const snug_tenant tenant = tenants->items[i];
        if (tenant.percent != 0) {
            /* The place that a share left is kept for the one that it displaced. */
            shared |= tenant.seen | tenant.stated;
        } else {
            tenants->items[i] = tenants->items[kept];
            tenants->items[kept++] = tenant;
        }
    }
    tenants->count = kept;
    return shared;
}

snug_preference snug_prefer(const snug_topology *topology, snug_tenants tenants,
                            snug_container_ask ask)
{
    const snug_gpu_mask shared = ask.shared | set_shares_aside(&tenants);
    const snug_gpu_mask unshared = ask.offered & (ask.reused | ~shared);
    const struct request request = {
        topology, tenants, ask,
        (snug_gpu_count(unshared) >= ask.size ? unshared : ask.offered) & ~ask.reused
    };
    if (ask.size == 0 || ask.size < snug_gpu_count(ask.reused))
        return (snug_preference){ 0 };
    const struct requester requester = find_requester(&request);
    const snug_gpu_mask pool = pool_for(&request, &requester) & request.open;
    /* The pod's set is divided among its containers as the Topology Manager would divide it. */
    const snug_gpu_mask aligned =
        ask.manager ? snug_topology_manager_available(ask.manager, pool, ask.reused, ask.size) : 0;
    return (snug_preference){
        best_around(topology, ask.reused, aligned ? aligned : pool, ask.size, 0), requester.tenant
    };
}
