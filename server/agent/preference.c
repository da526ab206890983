#include "server/agent/preference.h"

#include "scheduler/gpu/subsets.h"

enum {
    MOST_SETS_TRIED = 20000, /* more than 16 GPUs have of any one size */
};

struct request {
    const snug_topology *topology;
    snug_gpu_pods pods;
    snug_container_ask ask;
    snug_gpu_mask open; /* offered and not reused */
};

/* The pod as it would stand if the container were its own. */
struct requester {
    const snug_gpu_pod *pod;
    snug_gpu_mask promised, held;
    snug_demand doubt; /* the demands of every pod that it could just as well be */
};

static const snug_gpu_pod *holder_of(snug_gpu_pods pods, const snug_gpu_pod *pod, snug_gpu_mask set)
{
    for (size_t i = 0; i < pods.count; i++)
        if (&pods.items[i] != pod && (pods.items[i].seen & set) != 0)
            return &pods.items[i];
    return NULL;
}

/* The set that snug chose for the pod or, if another pod was given that, the set that one left. */
static snug_gpu_mask promised_to(snug_gpu_pods pods, const snug_gpu_pod *pod)
{
    snug_gpu_mask set = pod->stated;
    for (size_t hops = 0; hops < pods.count && snug_gpu_count(set) == pod->count; hops++) {
        const snug_gpu_pod *holder = holder_of(pods, pod, set);
        if (holder == NULL)
            return set;
        set = holder->stated;
    }
    return 0;
}

/* Without the kubelet's word on what a pod got, its own set may still be there for another. */
static bool is_admitted(const snug_gpu_pod *pod)
{
    return pod->started && pod->listed;
}

/* Whether the pod's next step is this very request. */
static bool could_be_asking(const struct request *request, struct requester *requester)
{
    const snug_container_ask *ask = &request->ask;
    const snug_gpu_pod *pod = requester->pod;
    requester->promised = promised_to(request->pods, pod);
    /* Where the kubelet does not show how far it has got, what it no longer offers does. */
    requester->held = ask->reused | (pod->listed ? pod->seen : requester->promised & ~ask->offered);
    unsigned before = 0;
    for (size_t i = 0; i < pod->step_count && !is_admitted(pod); i++) {
        const snug_gpu_step step = pod->steps[i];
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
    return 2U * requester->pod->listed + (requester->held != 0);
}

static bool is_likelier(const struct request *request, struct requester a, struct requester b)
{
    if (certainty(&a) != certainty(&b))
        return certainty(&a) > certainty(&b);
    const bool a_intact = can_complete(request, a.held, a.promised);
    const bool b_intact = can_complete(request, b.held, b.promised);
    /* A pod that lost its set may have been admitted unseen. One that had none is as likely. */
    if (a_intact != b_intact && a.pod->stated != 0 && b.pod->stated != 0)
        return a_intact;
    return a.pod->created < b.pod->created;
}

static struct requester find_requester(const struct request *request)
{
    struct requester best = { 0 };
    for (size_t i = 0; i < request->pods.count; i++) {
        struct requester next = { &request->pods.items[i] };
        if (!could_be_asking(request, &next))
            continue;
        next.doubt = next.pod->demand;
        if (best.pod != NULL && certainty(&next) == certainty(&best))
            best.doubt = next.doubt |= best.doubt;
        if (best.pod == NULL || is_likelier(request, next, best))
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
        const snug_gpu_choice next = snug_gpu_rate_for(topology, held | added.current, demand);
        if (best.gpus == 0 || snug_links_compare(next, best) < 0)
            best = next;
    }
    return best.gpus;
}

/* Another pod's set, on which this one was started by mistake. */
static snug_gpu_mask begun_set(const struct request *request, const struct requester *requester)
{
    const snug_gpu_pod *pod = requester->pod;
    for (size_t i = 0; i < request->pods.count && requester->held != 0; i++) {
        const snug_gpu_mask set = request->pods.items[i].stated;
        if (snug_gpu_count(set) == pod->count && can_complete(request, requester->held, set) &&
            snug_gpu_meets(request->topology, set, pod->demand))
            return set;
    }
    return 0;
}

static bool is_waiting(const snug_gpu_pod *pod)
{
    return !is_admitted(pod) && pod->seen == 0;
}

/* Whether a demand rests on the pod's set: its own, or that of a pod it could be mistaken for. */
static bool is_relied_on(snug_gpu_pods pods, const snug_gpu_pod *pod)
{
    for (size_t i = 0; i < pods.count; i++) {
        const snug_gpu_pod *other = &pods.items[i];
        if (other->demand != 0 && is_waiting(other) && other->steps[0].size == pod->steps[0].size)
            return true;
    }
    return false;
}

/* A set of the agent's own choosing. It takes nothing from a set that a demand rests on. */
static snug_gpu_mask fresh_set(const struct request *request, const struct requester *requester,
                               unsigned count, snug_demand demand)
{
    snug_gpu_mask booked = 0, unpromised = request->open, undemanded = request->open;
    for (size_t i = 0; i < request->pods.count; i++) {
        const snug_gpu_pod *other = &request->pods.items[i];
        booked |= other->stated;
        if (other == requester->pod || !is_waiting(other))
            continue;
        const snug_gpu_mask promised = promised_to(request->pods, other);
        unpromised &= ~promised;
        undemanded &= is_relied_on(request->pods, other) ? ~promised : undemanded;
    }
    /* snugd may be giving away whatever it has not booked. */
    const bool is_booked = requester->pod != NULL && requester->pod->stated != 0;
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
    const snug_demand preference = requester->pod ? requester->pod->preference : 0;
    snug_gpu_mask set = 0;
    for (size_t i = 0; i < SNUG_COUNT(tries) && set == 0; i++)
        set = best_around(request->topology, requester->held, tries[i].pool, count,
                          tries[i].demand | preference);
    return set;
}

/* All the GPUs that the pod is to end up with; none if so many are not to be had. */
static snug_gpu_mask whole_set(const struct request *request, const struct requester *requester)
{
    const snug_gpu_pod *pod = requester->pod;
    if (can_complete(request, requester->held, requester->promised) &&
        snug_gpu_meets(request->topology, requester->promised, pod->demand))
        return requester->promised;
    const snug_gpu_mask begun = begun_set(request, requester);
    return begun ? begun : fresh_set(request, requester, pod->count, pod->demand);
}

/* Where the container's GPUs are to come from. */
static snug_gpu_mask pool_for(const struct request *request, const struct requester *requester)
{
    const snug_gpu_mask whole = requester->pod ? whole_set(request, requester) : 0;
    if (whole != 0)
        return whole;
    /* Of an unknown pod's demand nothing is known, so a set that meets every demand comes first. */
    const struct requester container = { requester->pod, .held = request->ask.reused,
                                         .doubt = SNUG_LINK_DEMANDS };
    const snug_demand demand = requester->pod ? requester->pod->demand : SNUG_DEMAND_NVLINK;
    const snug_gpu_mask own = fresh_set(request, &container, request->ask.size, demand);
    return own ? own : request->open;
}

/* Leaves in `pods` those with whole GPUs, and gives the GPUs of the others. */
static snug_gpu_mask set_shares_aside(snug_gpu_pods *pods)
{
    snug_gpu_mask shared = 0;
    size_t kept = 0;
    for (size_t i = 0; i < pods->count; i++) {
        const snug_gpu_pod pod = pods->items[i];
        if (pod.percent != 0) {
            /* The place that a share left is kept for the one that it displaced. */
            shared |= pod.seen | pod.stated;
        } else {
            pods->items[i] = pods->items[kept];
            pods->items[kept++] = pod;
        }
    }
    pods->count = kept;
    return shared;
}

snug_preference snug_prefer(const snug_topology *topology, snug_gpu_pods pods,
                            snug_container_ask ask)
{
    const snug_gpu_mask shared = ask.shared | set_shares_aside(&pods);
    const snug_gpu_mask unshared = ask.offered & (ask.reused | ~shared);
    const struct request request = {
        topology, pods, ask,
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
        best_around(topology, ask.reused, aligned ? aligned : pool, ask.size, 0), requester.pod
    };
}

/* Whether the pod's next step is this very request. Only the kubelet knows which step is next. */
static bool could_ask_for_share(const snug_gpu_pod *pod, const snug_share_ask *ask)
{
    unsigned before = 0;
    for (size_t i = 0; pod->percent != 0 && !pod->started && i < pod->step_count; i++) {
        const snug_gpu_step step = pod->steps[i];
        if (step.size == ask->size && step.reused == ask->reused.total &&
            (!pod->listed || before == pod->percent_seen + ask->reused.total))
            return true;
        before += step.size - step.reused;
    }
    return false;
}

static const snug_gpu_pod *find_share_requester(snug_gpu_pods pods, const snug_share_ask *ask)
{
    const snug_gpu_pod *best = NULL;
    for (const snug_gpu_pod *next = pods.items; next < pods.items + pods.count; next++)
        if (could_ask_for_share(next, ask) &&
            (best == NULL ||
             (next->listed != best->listed ? next->listed : next->created < best->created)))
            best = next;
    return best;
}

/*
 * Equal shares are interchangeable. So the pod's place is its own GPU unless more of them have come
 * to that one than were booked there, and else a GPU to which fewer have come.
 */
static snug_gpu_mask share_promised_to(snug_gpu_pods pods, const snug_gpu_pod *pod)
{
    int places[SNUG_MAX_GPUS] = { 0 };
    snug_gpu_mask vacated = 0;
    for (const snug_gpu_pod *other = pods.items; other < pods.items + pods.count; other++) {
        if (other->percent != pod->percent || other->stated == 0)
            continue;
        SNUG_EACH_GPU (gpu, other->stated)
            places[gpu]++;
        SNUG_EACH_GPU (gpu, other->seen)
            places[gpu]--;
        vacated |= other->seen != 0 && other->seen != other->stated ? other->stated : 0;
    }
    SNUG_EACH_GPU (gpu, pod->stated)
        if (places[gpu] > 0)
            return pod->stated;
    snug_gpu_mask open = 0;
    SNUG_EACH_GPU (gpu, pod->stated != 0 ? UINT64_MAX : 0)
        open |= places[gpu] > 0 ? snug_gpu_bit(gpu) : 0;
    return open & vacated ? open & vacated : open;
}

/* The GPU among these that has the least room and still enough. */
static snug_gpu_mask tightest(const unsigned room[SNUG_MAX_GPUS], snug_gpu_mask among,
                              unsigned need)
{
    unsigned best = SNUG_MAX_GPUS;
    SNUG_EACH_GPU (gpu, among)
        if (room[gpu] >= need && (best == SNUG_MAX_GPUS || room[gpu] < room[best]))
            best = gpu;
    return snug_gpu_bit(best);
}

/* What is on offer, less what is booked for other pods that have yet to get it. */
static snug_percents unpromised(snug_gpu_pods pods, const snug_gpu_pod *asker, snug_percents room)
{
    for (const snug_gpu_pod *other = pods.items; other < pods.items + pods.count; other++) {
        if (other == asker || other->started || other->seen != 0)
            continue;
        const unsigned booked = other->percent != 0 ? other->percent : SNUG_WHOLE_GPU;
        SNUG_EACH_GPU (gpu, other->stated)
            room.on[gpu] -= booked < room.on[gpu] ? booked : room.on[gpu];
    }
    return room;
}

static snug_gpu_mask held_whole(snug_gpu_pods pods)
{
    snug_gpu_mask held = 0;
    for (const snug_gpu_pod *other = pods.items; other < pods.items + pods.count; other++)
        if (other->percent == 0)
            held |= other->seen != 0 ? other->seen : other->started ? other->stated : 0;
    return held;
}

snug_preference snug_prefer_share(snug_gpu_pods pods, const snug_share_ask *ask)
{
    const snug_gpu_pod *pod = find_share_requester(pods, ask);
    const snug_gpu_mask begun = ask->reused.gpus | (pod ? pod->seen : 0);
    if (begun != 0)
        return (snug_preference){ tightest(ask->offered.on, begun, ask->size), pod };

    const snug_gpu_mask open = ask->offered.gpus & ~held_whole(pods);
    const snug_percents spare = unpromised(pods, pod, ask->offered);
    const unsigned whole_pod = pod ? pod->percent : ask->size;
    const snug_demand wishes = pod ? pod->demand | pod->preference : 0;
    const snug_gpu_mask near = wishes != 0 ? open & ask->beside_nic : 0;
    const struct {
        const unsigned *room;
        snug_gpu_mask among;
        unsigned need;
    } tries[] = {
        { ask->offered.on, pod ? share_promised_to(pods, pod) & open : 0, ask->size },
        { spare.on, near, whole_pod },
        { ask->offered.on, wishes & SNUG_DEMAND_NIC ? near : 0, whole_pod },
        { spare.on, open, whole_pod },
        { ask->offered.on, open, whole_pod },
        { ask->offered.on, open, ask->size },
    };
    snug_gpu_mask gpu = 0;
    for (size_t i = 0; i < SNUG_COUNT(tries) && gpu == 0; i++)
        gpu = tightest(tries[i].room, tries[i].among, tries[i].need);
    return (snug_preference){ gpu, pod };
}
