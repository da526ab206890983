#include "scheduler/model/node/device_search.h"

#include "scheduler/gpu/subsets.h"
#include "scheduler/model/device/nic.h"

enum {
    MOST_OF_A_REQUEST = 32, /* Kubernetes' limit for a whole claim */
    MOST_PICKS = 256,
    EFFORT = 100000, /* looks at a device, for one answer */
};

#define EVERY UINT64_MAX

struct pick {
    uint16_t device, request;
};

typedef struct search {
    snug_claims *claims;
    const snug_node *node;
    const snug_devices *devices;
    snug_gpu_memo *memo;
    uint64_t requests;    /* those to serve, by their place */
    uint64_t constraints; /* those to keep */
    snug_gpu_mask kept;   /* the GPUs of allocations that stay as they are */
    snug_gpu_mask only;   /* the other GPUs must be exactly these, unless it is EVERY */
    size_t effort;
    bool keeps_all;   /* allocations on this node, even those that could be chosen anew */
    bool has_unknown; /* requests, which might take any GPUs */
    bool is_taken;    /* another pod holds a device of an allocation that stays */
    snug_device_doubt doubt;
    snug_device_set used;
    snug_device_set kept_devices;
    snug_gpu_mask needing_nics; /* GPUs that a solution's own NICs must be beside */
    size_t pick_count;
    /* These are not cleared. */
    struct pick picks[MOST_PICKS];
    uint64_t may_serve[SNUG_MAX_DEVICES];
    uint16_t order[SNUG_MAX_DEVICES];
    int64_t counters[SNUG_MAX_COUNTERS];
} search;

static uint64_t bit(size_t place)
{
    return UINT64_C(1) << place;
}

static const snug_device_request *request_at(const search *state, size_t place)
{
    return &state->claims->requests[place];
}

static bool is_usable(const search *state, size_t place, size_t index)
{
    const snug_device_request *request = request_at(state, place);
    const snug_device *device = &state->devices->items[index];
    return (state->may_serve[index] & bit(place)) != 0 &&
           (request->is_admin || !snug_device_set_has(&state->used, index)) &&
           (device->taints.count == 0 ||
            snug_taints_forbidding(device->taints, request->tolerations) == NULL);
}

/* Those that are unused, whether or not the counters would allow them. */
static int64_t count_usable(const search *state, size_t place)
{
    int64_t count = 0;
    for (size_t i = 0; i < state->devices->count; i++)
        count += is_usable(state, place, i);
    return count;
}

static int64_t need_of(const search *state, size_t place)
{
    if (!request_at(state, place)->wants_all)
        return request_at(state, place)->count;
    int64_t count = 0;
    for (size_t i = 0; i < state->devices->count; i++)
        count += (state->may_serve[i] & bit(place)) != 0;
    return count > 0 ? count : 1;
}

static bool keeps_constraint(const search *state, size_t which, const snug_device *device)
{
    const snug_device_constraint *constraint = &state->claims->constraints[which];
    const snug_cel_field *own = snug_device_attribute(device, constraint->attribute);
    for (size_t i = 0; own != NULL && i < state->pick_count; i++) {
        const struct pick pick = state->picks[i];
        if ((request_at(state, pick.request)->constraints & bit(which)) == 0)
            continue;
        const snug_cel_field *other =
            snug_device_attribute(&state->devices->items[pick.device], constraint->attribute);
        if (own->kind == SNUG_CEL_OTHER || other->kind == SNUG_CEL_OTHER)
            continue;
        /* One node's texts are interned together. */
        const bool is_equal =
            own->kind == other->kind && own->integer == other->integer && own->text == other->text;
        if (is_equal == constraint->is_distinct)
            return false;
        if (is_equal)
            break;
    }
    return own != NULL;
}

static bool may_pick(const search *state, size_t place, const snug_device *device)
{
    const snug_device_request *request = request_at(state, place);
    if (!request->is_admin && ((snug_gpu_bit(device->gpu) & ~state->only) != 0 ||
                               !snug_counters_allow(state->counters, device)))
        return false;
    /* Even with admin access, one claim has a device once, and a later claim not at all. */
    for (size_t i = 0; i < state->pick_count; i++)
        if (&state->devices->items[state->picks[i].device] == device &&
            !device->description.allow_multiple_allocations &&
            (!request->is_admin ||
             request_at(state, state->picks[i].request)->claim == request->claim))
            return false;
    SNUG_EACH_BIT_OF (which, request->constraints & state->constraints)
        if (!keeps_constraint(state, which, device))
            return false;
    return true;
}

static bool is_exclusive(const search *state, struct pick pick)
{
    return !request_at(state, pick.request)->is_admin &&
           !state->devices->items[pick.device].description.allow_multiple_allocations;
}

static void set_used(search *state, size_t index, bool is_used)
{
    snug_device_set_put(&state->used, index, is_used);
    snug_counters_take(state->counters, &state->devices->items[index], is_used ? +1 : -1);
}

static void push(search *state, struct pick pick)
{
    state->picks[state->pick_count++] = pick;
    if (is_exclusive(state, pick))
        set_used(state, pick.device, true);
}

static void pop(search *state)
{
    const struct pick pick = state->picks[--state->pick_count];
    if (is_exclusive(state, pick))
        set_used(state, pick.device, false);
}

static snug_gpu_mask picked_gpus(const search *state)
{
    snug_gpu_mask gpus = 0;
    for (size_t i = 0; i < state->pick_count; i++)
        if (is_exclusive(state, state->picks[i]))
            gpus |= snug_gpu_bit(state->devices->items[state->picks[i].device].gpu);
    return gpus;
}

/* All that the pod has with these picks. */
static snug_device_set held_devices(const search *state)
{
    snug_device_set held = state->kept_devices;
    for (size_t i = 0; i < state->pick_count; i++)
        if (is_exclusive(state, state->picks[i]))
            snug_device_set_put(&held, state->picks[i].device, true);
    return held;
}

static bool has_needed_nics(const search *state)
{
    if (state->needing_nics == 0)
        return true;
    const snug_device_set held = held_devices(state);
    return (state->needing_nics & ~snug_nic_reach_of(state->devices, &held).may_be_beside) == 0;
}

static size_t after_alternatives(const search *state, size_t place)
{
    do
        place++;
    while (place < state->claims->request_count && request_at(state, place)->is_fallback);
    return place;
}

static bool serve(search *state, size_t place);

/* Picks `need` more for a request, of the `usable` that are left from `position` in the order. */
static bool pick_for(search *state, size_t place, int64_t need, int64_t usable, size_t position)
{
    if (need == 0)
        return serve(state, after_alternatives(state, place));
    if (state->pick_count == MOST_PICKS)
        state->effort = 0;
    for (; usable >= need && state->effort > 0; position++) {
        const uint16_t index = state->order[position];
        if (!is_usable(state, place, index))
            continue;
        usable--;
        state->effort--;
        if (!may_pick(state, place, &state->devices->items[index]))
            continue;
        push(state, (struct pick){ index, (uint16_t)place });
        if (pick_for(state, place, need - 1, usable, position + 1))
            return true;
        pop(state);
    }
    return false;
}

/* Serves this request and all after it. Only a success leaves picks. */
static bool serve(search *state, size_t place)
{
    if (place == state->claims->request_count)
        return state->only == EVERY ||
               (picked_gpus(state) == state->only && has_needed_nics(state));
    const size_t end = after_alternatives(state, place);
    bool is_wanted = false;
    for (; place < end; place++) {
        if ((state->requests & bit(place)) == 0)
            continue;
        is_wanted = true;
        const int64_t need = need_of(state, place);
        if (need <= MOST_OF_A_REQUEST &&
            pick_for(state, place, need, count_usable(state, place), 0))
            return true;
    }
    return !is_wanted && serve(state, end);
}

/* Spares a search that would try every way to share too few devices among several requests. */
static bool has_enough_in_all(const search *state)
{
    uint64_t competing = 0;
    int64_t need = 0;
    SNUG_EACH_BIT_OF (place, state->requests) {
        const snug_device_request *request = request_at(state, place);
        if (request->is_admin || request->is_fallback ||
            after_alternatives(state, place) > place + 1)
            continue;
        competing |= bit(place);
        need += request->count;
    }
    for (size_t i = 0; i < state->devices->count && need > 0; i++) {
        if ((state->may_serve[i] & competing) == 0 || snug_device_set_has(&state->used, i))
            continue;
        need = state->devices->items[i].description.allow_multiple_allocations ? 0 : need - 1;
    }
    return need <= 0;
}

static bool solve(search *state, snug_gpu_mask only)
{
    while (state->pick_count > 0)
        pop(state);
    state->only = only;
    return has_enough_in_all(state) && serve(state, 0);
}

/* The devices that the claim has whatever the search finds: those of a pod that shares it first. */
static const snug_grants *kept_grants(const search *state, const snug_claim *claim)
{
    const snug_node *node = state->node;
    for (size_t i = 0; claim->shared != NULL && i < node->assignments.count; i++)
        if (snug_grants_share(node->assignments.items[i]->grants, claim->shared))
            return node->assignments.items[i]->grants;
    return claim->is_fixed || (state->keeps_all && snug_claim_is_on(claim, node)) ? claim->allocated
                                                                                  : NULL;
}

static bool is_of(const snug_grant *grant, const snug_claim *claim)
{
    return claim->shared == NULL || (grant->shared && snug_equal(grant->shared, claim->shared));
}

static void keep(search *state, const snug_claim *claim, const snug_grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        const size_t index = snug_devices_find(state->devices, grants->items[i].name);
        if (index >= state->devices->count || !is_of(&grants->items[i], claim))
            continue;
        const snug_device *device = &state->devices->items[index];
        const bool is_used = snug_device_set_has(&state->used, index);
        state->is_taken |= grants == claim->allocated &&
                           (is_used || !snug_counters_allow(state->counters, device));
        state->kept |= snug_gpu_bit(device->gpu);
        snug_device_set_put(&state->kept_devices, index, true);
        if (!is_used)
            set_used(state, index, true);
    }
}

/* A node that offers an extended resource itself serves it, and DRA has no part in that. */
static bool applies(const snug_device_request *request, const snug_machine *machine)
{
    return request->extended == NULL ||
           snug_amounts_get(machine->allocatable, request->extended) == 0 ||
           (machine->gpus.by_dra && request->extended == machine->gpus.resource);
}

static void select_requests(search *state)
{
    const snug_claims *claims = state->claims;
    size_t place = 0;
    for (const snug_claim *claim = claims->items; claim < claims->items + claims->count; claim++) {
        const snug_grants *kept = kept_grants(state, claim);
        if (kept != NULL)
            keep(state, claim, kept);
        const size_t first = place;
        bool is_open = false;
        for (; place < claims->request_count && claims->requests[place].claim == claim; place++) {
            if (kept != NULL || !applies(&claims->requests[place], state->node->machine))
                continue;
            const bool is_unknown =
                claims->requests[place].is_unknown || state->devices->is_too_large;
            state->requests |= is_unknown ? 0 : bit(place);
            state->has_unknown |= is_unknown;
            is_open = true;
        }
        if (claim->doubt != NULL && kept == NULL && (is_open || place == first)) {
            state->doubt.cause = claim->doubt;
            state->has_unknown |= place == first;
        }
    }
    if (state->devices->is_too_large && state->has_unknown)
        state->doubt.cause = "a node has more devices or counters than snug reads";
}

/* Such as a list, or an attribute of a node that does not exist yet. */
static void doubt_constraints(search *state, const snug_device *device, uint64_t requests)
{
    SNUG_EACH_BIT_OF (place, requests) {
        SNUG_EACH_BIT_OF (which, request_at(state, place)->constraints) {
            const snug_cel_field *field =
                snug_device_attribute(device, state->claims->constraints[which].attribute);
            if (field != NULL && field->kind == SNUG_CEL_OTHER && state->doubt.cause == NULL)
                state->doubt =
                    (snug_device_doubt){ "has no known value for the attribute of a constraint",
                                         request_at(state, place), device };
        }
    }
}

static void match_devices(search *state)
{
    for (size_t i = 0; i < state->devices->count; i++) {
        const snug_device *device = &state->devices->items[i];
        const snug_matches matches = snug_claims_match(state->claims, device);
        state->may_serve[i] = matches.may_serve & state->requests;
        const uint64_t doubtful =
            (matches.unsure | (device->doubt ? matches.may_serve : 0)) & state->requests;
        if (doubtful != 0 && state->doubt.cause == NULL)
            state->doubt =
                (snug_device_doubt){ device->doubt ? device->doubt : "",
                                     request_at(state, (size_t)__builtin_ctzll(doubtful)), device };
        doubt_constraints(state, device, state->may_serve[i]);
    }
}

static snug_device_set partitions_of_split_gpus(const search *state)
{
    const snug_devices *devices = state->devices;
    snug_device_set partitions = { 0 };
    if (devices->counter_count == 0)
        return partitions;
    bool is_split[SNUG_MAX_COUNTERS] = { 0 };
    for (size_t i = 0; i < devices->counter_count; i++)
        is_split[devices->counters[i].set] |= state->counters[i] < devices->counters[i].total;
    for (size_t i = 0; i < devices->count; i++) {
        const snug_device *device = &devices->items[i];
        snug_device_set_put(&partitions, i,
                            device->use_count > 0 &&
                                is_split[devices->counters[device->uses[0].counter].set]);
    }
    return partitions;
}

/*
 * What kube-scheduler has allocated comes first, which spares rewriting a claim. Then partitions of
 * a GPU that is split already, which keeps the other GPUs whole.
 */
static void order_devices(search *state)
{
    const snug_devices *devices = state->devices;
    const snug_device_set of_split = partitions_of_split_gpus(state);
    snug_device_set own = { 0 };
    for (size_t i = 0; i < state->claims->count; i++)
        if (snug_claim_is_on(&state->claims->items[i], state->node))
            snug_grants_mark(state->claims->items[i].allocated, devices, &own, true);
    size_t count = 0;
    for (int rank = 0; rank <= 2; rank++)
        for (size_t i = 0; i < devices->count; i++)
            if ((snug_device_set_has(&own, i) ? 0 : 2 - snug_device_set_has(&of_split, i)) == rank)
                state->order[count++] = (uint16_t)i;
}

static void clear(search *state, bool as_if_empty, bool keeps_all)
{
    memset(&state->requests, 0, offsetof(search, picks) - offsetof(search, requests));
    state->keeps_all = keeps_all;
    state->constraints = EVERY;
    state->effort = EFFORT;
    if (state->node->devices != NULL && !as_if_empty)
        state->used = state->node->devices->used;
    snug_counters_left(state->devices, &state->used, state->counters);
    select_requests(state);
    match_devices(state);
    order_devices(state);
}

static void begin(search *state, snug_claims *claims, const snug_node *node, snug_gpu_memo *memo)
{
    static const snug_devices none;
    state->claims = claims;
    state->node = node;
    state->devices = node->machine->devices ? node->machine->devices : &none;
    state->memo = memo;
    clear(state, false, false);
    /* snug replaces no allocation that it could not have made itself. */
    if (state->doubt.cause != NULL)
        clear(state, false, true);
}

/* Keeps to the alternatives that the picks serve, and gives the GPUs that could serve those. */
static snug_gpu_mask settle_requests(search *state)
{
    state->requests = 0;
    for (size_t i = 0; i < state->pick_count; i++)
        state->requests |= bit(state->picks[i].request);
    while (state->pick_count > 0)
        pop(state);
    snug_gpu_mask gpus = 0;
    SNUG_EACH_BIT_OF (place, state->requests)
        for (size_t i = 0; i < state->devices->count && !request_at(state, place)->is_admin; i++)
            if (is_usable(state, place, i) &&
                snug_counters_allow(state->counters, &state->devices->items[i]))
                gpus |= snug_gpu_bit(state->devices->items[i].gpu);
    return gpus;
}

/* Whether the solution that is picked has both whole GPUs and NICs. */
static bool pairs_nics(const search *state)
{
    const snug_device_set held = held_devices(state);
    for (size_t i = 0; state->doubt.cause == NULL && i < state->devices->count; i++)
        if (state->devices->items[i].nic != NULL && snug_device_set_has(&held, i))
            return (picked_gpus(state) | state->kept) != 0;
    return false;
}

/* While nothing is picked. */
static snug_device_set usable_nics(const search *state)
{
    snug_device_set nics = { 0 };
    SNUG_EACH_BIT_OF (place, state->requests)
        for (size_t i = 0; i < state->devices->count; i++)
            if (state->devices->items[i].nic != NULL && is_usable(state, place, i))
                snug_device_set_put(&nics, i, true);
    return nics;
}

/* As solve, for all the pod's GPUs and the NICs that are nearest to them. */
static bool solve_with_nics(search *state, snug_gpu_mask gpus)
{
    while (state->pick_count > 0)
        pop(state);
    const snug_device_set nics = usable_nics(state);
    order_devices(state);
    snug_order_nics(state->devices, &nics, &state->kept_devices, gpus, state->order);
    state->needing_nics = state->claims->criteria & SNUG_DEMAND_NIC ? gpus : 0;
    return solve(state, gpus & ~state->kept);
}

struct pairing {
    snug_gpu_choice choice;
    unsigned total; /* of the distances to NICs */
};

static struct pairing rate_pairing(const search *state, const snug_nic_reach *reach,
                                   snug_gpu_mask gpus)
{
    const snug_nic_cost cost = snug_nic_cost_of(reach, gpus);
    struct pairing pairing = { snug_gpu_rate(state->node->machine->gpus.topology, gpus),
                               cost.total };
    pairing.choice.nic = (uint8_t)cost.farthest;
    return pairing;
}

static bool pairs_better(const search *state, struct pairing a, struct pairing b)
{
    const snug_topology *topology = state->node->machine->gpus.topology;
    if (b.choice.gpus == 0 || a.choice.tier != b.choice.tier || a.choice.nic != b.choice.nic)
        return b.choice.gpus == 0 || snug_links_compare(a.choice, b.choice) < 0;
    if (a.total != b.total)
        return a.total < b.total;
    return topology != NULL && snug_gpu_is_better(topology, snug_node_free_gpus(state->node), 0,
                                                  a.choice.gpus, b.choice.gpus);
}

/* `reach` is that of every NIC that the pod could have, so it tells which GPUs cannot win. */
static void try_pairing(search *state, const snug_nic_reach *reach, snug_gpu_mask gpus,
                        struct pairing *best)
{
    const snug_demand demand = state->claims->criteria;
    if (!snug_gpu_meets(state->node->machine->gpus.topology, gpus, demand) ||
        ((demand & SNUG_DEMAND_NIC) && (gpus & ~reach->may_be_beside) != 0) ||
        !pairs_better(state, rate_pairing(state, reach, gpus), *best) ||
        !solve_with_nics(state, gpus))
        return;
    const snug_device_set held = held_devices(state);
    const snug_nic_reach own = snug_nic_reach_of(state->devices, &held);
    const struct pairing found = rate_pairing(state, &own, gpus);
    *best = pairs_better(state, found, *best) ? found : *best;
}

/* As find_linked, where the NICs that count are the pod's own. */
static snug_gpu_choice find_paired(search *state, bool any_will_do)
{
    const snug_gpu_mask first = picked_gpus(state), candidates = settle_requests(state);
    snug_device_set nics = usable_nics(state);
    for (size_t i = 0; i < SNUG_COUNT(nics.words); i++)
        nics.words[i] |= state->kept_devices.words[i];
    const snug_nic_reach reach = snug_nic_reach_of(state->devices, &nics);
    struct pairing best = { 0 };
    try_pairing(state, &reach, first | state->kept, &best);
    SNUG_EACH_SUBSET (set, candidates, snug_gpu_count(first)) {
        if (state->effort == 0 || (best.choice.gpus != 0 && any_will_do))
            break;
        state->effort--;
        try_pairing(state, &reach, set.current | state->kept, &best);
    }
    return best.choice;
}

/* Once a solution is picked: the GPUs of the best one that meets the demand, or of any. */
static snug_gpu_mask find_linked(search *state, bool any_will_do)
{
    if ((state->claims->criteria & SNUG_DEMAND_NIC) && pairs_nics(state))
        return find_paired(state, any_will_do).gpus;
    const snug_topology *topology = state->node->machine->gpus.topology;
    const snug_demand criteria = state->claims->criteria;
    const snug_gpu_mask first = picked_gpus(state), kept = state->kept;
    snug_gpu_mask best = snug_gpu_meets(topology, first | kept, criteria) ? first | kept : 0;
    if (first == 0 || (best != 0 && (any_will_do || topology == NULL)))
        return best;
    const snug_gpu_mask candidates = settle_requests(state);
    const unsigned count = snug_gpu_count(first);
    const snug_gpu_mask free = snug_node_free_gpus(state->node);
    if (kept == 0) {
        const snug_gpu_mask ideal =
            snug_gpu_choose(state->memo, topology, candidates, count, criteria).gpus;
        if (ideal == 0 || ideal == best ||
            (best != 0 && !snug_gpu_is_better(topology, candidates, criteria, ideal, best)))
            return best;
        if (solve(state, ideal))
            return ideal;
    }
    SNUG_EACH_SUBSET (set, topology ? candidates : 0, count) {
        if (state->effort == 0 || (best != 0 && any_will_do))
            break;
        state->effort--;
        const snug_gpu_mask gpus = set.current | kept;
        if (snug_gpu_meets(topology, gpus, criteria) &&
            (best == 0 || snug_gpu_is_better(topology, free, criteria, gpus, best)) &&
            solve(state, set.current))
            best = gpus;
    }
    return best;
}

/* Says which request or constraint made a search fail. */
static snug_device_verdict blame(search *state, snug_device_outcome outcome)
{
    snug_device_verdict verdict = { outcome };
    const uint64_t requests = state->requests;
    state->effort = EFFORT;
    state->constraints = 0;
    if (state->claims->constraint_count > 0 && solve(state, EVERY)) {
        size_t which = 0;
        do
            state->constraints |= bit(which++);
        while (which < state->claims->constraint_count && solve(state, EVERY));
        verdict.constraint = &state->claims->constraints[which - 1];
        verdict.outcome = outcome == SNUG_DEVICE_TOO_FEW ? SNUG_DEVICE_CONSTRAINED : outcome;
        return verdict;
    }
    /* The first request that cannot join those before it, by its last alternative. */
    state->requests = 0;
    size_t last = 0;
    for (size_t place = 0; place < state->claims->request_count;) {
        for (const size_t end = after_alternatives(state, place); place < end; place++) {
            state->requests |= requests & bit(place);
            last = requests & bit(place) ? place : last;
        }
        if (state->requests == requests || !solve(state, EVERY))
            break;
    }
    while (state->pick_count > 0)
        pop(state);
    verdict.request = request_at(state, last);
    verdict.need = need_of(state, last);
    verdict.have = count_usable(state, last);
    return verdict;
}

static snug_device_verdict explain_failure(search *state)
{
    const snug_device_verdict in_use = state->is_taken ? (snug_device_verdict){ SNUG_DEVICE_IN_USE }
                                                       : blame(state, SNUG_DEVICE_IN_USE);
    clear(state, true, state->keeps_all);
    return solve(state, EVERY) || state->effort == 0 ? in_use : blame(state, SNUG_DEVICE_TOO_FEW);
}

static size_t count_gpu_parts(const search *state)
{
    size_t count = 0;
    for (size_t i = 0; i < state->pick_count; i++) {
        const snug_device *device = &state->devices->items[state->picks[i].device];
        count += device->is_of_gpu && device->gpu == SNUG_MAX_GPUS &&
                 !request_at(state, state->picks[i].request)->is_admin;
    }
    return count;
}

/* Where kube-scheduler chooses, snug vouches for a demand only if any of the GPUs will do. */
static bool vouches(const search *state, int64_t count)
{
    const snug_machine_gpus *gpus = &state->node->machine->gpus;
    count = count > state->claims->gpu_count ? count : state->claims->gpu_count;
    count = count < 2 && state->has_unknown ? 2 : count;
    return count == 0 || (count <= snug_gpu_count(gpus->all) &&
                          snug_gpu_any_set_meets(gpus->topology, gpus->all, (unsigned)count,
                                                 state->claims->criteria));
}

static snug_device_verdict judge_links(search *state)
{
    const snug_machine_gpus *gpus = &state->node->machine->gpus;
    const snug_demand demand = state->claims->criteria & (SNUG_DEMANDS - 1);
    const int64_t parts = (int64_t)count_gpu_parts(state);
    const int64_t count = snug_gpu_count(picked_gpus(state) | state->kept);
    snug_device_verdict verdict = { SNUG_DEVICE_FOUND, .need = count, .doubt = state->doubt };
    /* A device plugin's GPUs are for the other rules to judge. */
    if (demand == 0 || (gpus->resource != NULL && !gpus->by_dra && !state->claims->uses_gpus))
        return verdict;
    if (parts > 0 && (parts + count > 1 || (demand & SNUG_DEMAND_NIC))) {
        verdict.outcome = SNUG_DEVICE_PARTITIONS;
    } else if (state->doubt.cause != NULL) {
        verdict.outcome = vouches(state, count) ? SNUG_DEVICE_FOUND : SNUG_DEVICE_LINKS_UNKNOWN;
    } else if (count > 0 && find_linked(state, true) == 0) {
        clear(state, true, state->keeps_all);
        const bool is_known =
            gpus->source == SNUG_SOURCE_ANNOTATION && !gpus->is_unjoined &&
            (!(demand & SNUG_DEMAND_NIC) || snug_topology_has_nics(gpus->topology));
        verdict.outcome = solve(state, EVERY) && find_linked(state, true) != 0
                              ? SNUG_DEVICE_NOT_LINKED
                          : is_known ? SNUG_DEVICE_LINKS_ABSENT
                                     : SNUG_DEVICE_LINKS_UNKNOWN;
    }
    return verdict;
}

static bool is_one_plain_request(const snug_claims *claims)
{
    for (const snug_claim *claim = claims->items; claim < claims->items + claims->count; claim++)
        if (claim->doubt != NULL || claim->allocated != NULL || claim->shared != NULL)
            return false;
    return claims->request_count == 1 && claims->constraint_count == 0 &&
           !claims->requests->wants_all && !claims->requests->is_admin &&
           claims->requests->count <= MOST_OF_A_REQUEST;
}

bool snug_devices_are_plain(snug_claims *claims, const snug_machine *machine)
{
    const snug_devices *devices = machine->devices;
    if (!machine->gpus.by_dra || claims->tells_nodes_apart)
        return false;
    if (devices->layout == claims->plain_layout)
        return true;
    if (!is_one_plain_request(claims) || devices->counter_count > 0 || devices->is_too_large)
        return false;
    for (const snug_device *device = devices->items; device < devices->items + devices->count;
         device++) {
        const snug_matches matches = snug_claims_match(claims, device);
        const bool is_whole = device->gpu != SNUG_MAX_GPUS;
        if (matches.unsure != 0 || matches.may_serve != is_whole || claims->tells_nodes_apart ||
            (is_whole && (device->doubt != NULL || device->taints.count > 0)))
            return false;
    }
    claims->plain_layout = devices->layout;
    return true;
}

snug_device_verdict snug_devices_judge(snug_claims *claims, const snug_node *node,
                                       snug_gpu_memo *memo)
{
    search state;
    begin(&state, claims, node, memo);
    for (size_t i = 0; node->machine->gpus.is_offered_twice && i < state.devices->count; i++)
        if (state.devices->items[i].is_of_gpu &&
            (claims->uses_gpus || (state.may_serve[i] != 0 && state.doubt.cause == NULL)))
            return (snug_device_verdict){ SNUG_DEVICE_OFFERED_TWICE };
    if (state.is_taken || !solve(&state, EVERY)) {
        if (state.effort > 0)
            return explain_failure(&state);
        state.doubt = (snug_device_doubt){ "the search for devices was cut short on a node" };
    }
    return judge_links(&state);
}

snug_gpu_choice snug_devices_choose(snug_claims *claims, const snug_node *node, snug_gpu_memo *memo)
{
    const snug_topology *topology = node->machine->gpus.topology;
    if (snug_devices_are_plain(claims, node->machine))
        return snug_gpu_choose(memo, topology, snug_node_free_gpus(node),
                               (unsigned)claims->requests->count, claims->criteria);
    search state;
    begin(&state, claims, node, memo);
    if (!solve(&state, EVERY))
        return (snug_gpu_choice){ 0 };
    if (state.doubt.cause != NULL)
        return snug_gpu_rate_for(NULL, picked_gpus(&state) | state.kept, claims->criteria);
    if (pairs_nics(&state))
        return find_paired(&state, false);
    return snug_gpu_rate_for(topology, find_linked(&state, false), claims->criteria);
}

/* Picks the devices that go with GPUs that were chosen, or any for none. */
static bool solve_for(search *state, snug_gpu_mask gpus)
{
    bool is_found = solve(state, EVERY);
    const bool is_paired = is_found && pairs_nics(state);
    if (is_found && state->node->machine->gpus.by_dra && gpus != 0 &&
        (is_paired || (picked_gpus(state) | state->kept) != gpus)) {
        settle_requests(state);
        state->effort = EFFORT;
        is_found = is_paired ? solve_with_nics(state, gpus) : solve(state, gpus & ~state->kept);
    }
    return is_found;
}

bool snug_devices_take(snug_claims *claims, snug_node *copy, snug_gpu_memo *memo)
{
    if (snug_devices_judge(claims, copy, memo).outcome != SNUG_DEVICE_FOUND)
        return false;
    const snug_gpu_mask gpus =
        copy->machine->gpus.by_dra ? snug_devices_choose(claims, copy, memo).gpus : 0;
    search state;
    begin(&state, claims, copy, memo);
    if (!solve_for(&state, gpus))
        return false;
    copy->devices->unassigned = state.used;
    snug_node_count_devices(copy);
    return true;
}

static snug_result grant_kept(const search *state, snug_scope *scope, snug_grants *grants)
{
    const snug_claims *claims = state->claims;
    for (const snug_claim *claim = claims->items; claim < claims->items + claims->count; claim++) {
        const snug_grants *kept = kept_grants(state, claim);
        for (size_t i = 0; kept != NULL && i < kept->count; i++) {
            snug_grant grant = kept->items[i];
            grant.claim = claim->name;
            if (is_of(&grant, claim))
                SNUG_TRY(snug_grants_add(scope, grants, grant));
        }
    }
    return SNUG_OK;
}

snug_result snug_devices_grant(snug_claims *claims, const snug_node *node, snug_gpu_mask gpus,
                               snug_scope *scope, const snug_grants **result)
{
    *result = NULL;
    if (node->machine->devices == NULL)
        return SNUG_OK;
    search state;
    begin(&state, claims, node, NULL);
    const bool is_found = solve_for(&state, gpus);
    snug_grants *grants;
    SNUG_NEW(scope->arena, grants, 1);
    grants->is_unchecked = state.doubt.cause != NULL || !is_found;
    SNUG_TRY(grant_kept(&state, scope, grants));
    for (size_t i = 0; i < state.pick_count; i++) {
        const snug_device_request *request = request_at(&state, state.picks[i].request);
        const snug_grant grant = { request->claim->name, request->name, request->claim->shared,
                                   state.devices->items[state.picks[i].device].name };
        if (is_exclusive(&state, state.picks[i]))
            SNUG_TRY(snug_grants_add(scope, grants, grant));
    }
    *result = grants->count > 0 || grants->is_unchecked ? grants : NULL;
    return SNUG_OK;
}

void snug_device_doubt_format(snug_text *out, snug_device_doubt doubt)
{
    if (doubt.device == NULL) {
        snug_text_puts(out, doubt.cause);
        return;
    }
    snug_request_format(out, doubt.request);
    snug_cel_answer answer;
    snug_error why = { 0 };
    const snug_device_selector *selector =
        snug_request_unmet(doubt.request, doubt.device, &answer, &why);
    if (selector == NULL)
        snug_text_printf(out, ": a device of %s %s", doubt.device->name.driver, doubt.cause);
    else
        snug_text_printf(out, ": %s the selector `%.200s` (%s)",
                         answer == SNUG_CEL_ERROR ? "kube-scheduler may fail on"
                                                  : "snug cannot evaluate",
                         selector->expression, why.message);
}
