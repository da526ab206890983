#include "scheduler/plan/attempt.h"

#include <stdio.h>

#include "scheduler/model/share.h"

bool snug_plan_cost_is_better(snug_plan_cost a, snug_plan_cost b)
{
    if (a.toll != b.toll)
        return a.toll < b.toll;
    if (a.lost_weight != b.lost_weight)
        return a.lost_weight < b.lost_weight;
    /* The same prices, summed in another order, are a tie. */
    const double margin = 1e-12 * (a.cost + b.cost);
    if (a.cost < b.cost - margin || a.cost > b.cost + margin)
        return a.cost < b.cost;
    return a.displaced < b.displaced;
}

static bool has_room_for(const snug_node *node, const snug_pod *pod)
{
    const snug_amounts allocatable = node->machine->allocatable;
    for (size_t i = 0; i < pod->request.count; i++) {
        const snug_amount need = pod->request.items[i];
        const size_t slot = snug_amounts_slot(allocatable, need.resource);
        if (need.value > (slot < allocatable.count ? snug_node_room(node, slot) : 0))
            return false;
    }
    for (size_t i = 0; pod->port_count > 0 && i < node->claims.count; i++)
        if (snug_pods_share_port(pod, node->claims.items[i]->pod))
            return false;
    return true;
}

static snug_result add_daemon(snug_attempt *attempt, const snug_daemon_set *set,
                              const snug_node *node)
{
    snug_transaction *transaction = &attempt->transaction;
    const snug_placement placement = { node, snug_daemon_set_gpus(set, attempt->problem,
                                                                  &transaction->view, node) };
    return snug_transaction_place(transaction, &set->candidate, placement, NULL);
}

/* A starting node has yet to get its DaemonSets' pods, and any node those of a new DaemonSet. */
static snug_result add_daemons_due(snug_attempt *attempt, const snug_host *host)
{
    const snug_problem *problem = attempt->problem;
    for (size_t i = problem->daemon_set_count; i-- > 0;) {
        const snug_daemon_set *set = &problem->daemon_sets[i];
        const snug_node *node = attempt->transaction.view.nodes[host->node];
        if ((set->is_new || host->arrival->state == SNUG_NODE_STARTING) &&
            snug_daemon_set_selects(set, node->machine) && !snug_daemon_set_runs_on(set, node) &&
            has_room_for(node, &set->candidate.pod))
            SNUG_TRY(add_daemon(attempt, set, node));
    }
    return SNUG_OK;
}

/* A node that only lacks its GPUs still runs pods that want none. */
static bool takes_pods(const snug_arrival *arrival)
{
    if (arrival->state == SNUG_NODE_BROKEN)
        return arrival->node != NULL && arrival->stage >= SNUG_STAGE_DRIVER;
    return arrival->state != SNUG_NODE_DRAINING;
}

static snug_result add_existing(snug_attempt *attempt, const snug_arrival *arrival)
{
    snug_host *host = &attempt->hosts[attempt->host_count++];
    *host = (snug_host){
        .arrival = arrival,
        .zone = snug_labels_get(arrival->expected->labels, attempt->problem->zone_key),
    };
    if (arrival->state == SNUG_NODE_STARTING) {
        SNUG_TRY(snug_transaction_put_node(&attempt->transaction, arrival->expected, &host->node));
    } else {
        host->node = arrival->node->id;
        attempt->host_of[host->node] = attempt->host_count - 1;
    }
    return add_daemons_due(attempt, host);
}

snug_result snug_attempt_begin(snug_attempt *attempt, snug_problem *problem, snug_strategy strategy)
{
    snug_arena *arena = &attempt->arena;
    *attempt = (snug_attempt){ problem, strategy, .certain_steps = SIZE_MAX,
                               .host_limit = problem->readiness.count + problem->pods.count + 1 };
    attempt->scope = snug_scope_within(&problem->scope, arena);
    snug_view view = snug_workloads_view(&problem->workloads, problem->cluster, arena);
    view.work = &problem->work;
    attempt->transaction = snug_transaction_on(view, &attempt->scope, problem->memo);
    SNUG_NEW(arena, attempt->host_of, view.node_count);
    SNUG_TRY(snug_quota_init(&attempt->quota, problem, arena));
    SNUG_NEW(arena, attempt->short_of, problem->level_count);
    SNUG_NEW(arena, attempt->hosts, attempt->host_limit);
    SNUG_NEW(arena, attempt->seats, problem->pods.count);
    SNUG_NEW(arena, attempt->parties, 2 * problem->shape_count);
    for (size_t i = 0; i < problem->shape_count; i++) {
        snug_shape *shape = problem->shapes[i];
        attempt->parties[i] = (snug_party){ shape, shape->loose.items, shape->loose.count };
        attempt->parties[problem->shape_count + i] = (snug_party){ shape };
    }
    for (size_t i = 0; i < problem->readiness.count; i++)
        if (takes_pods(&problem->readiness.items[i]))
            SNUG_TRY(add_existing(attempt, &problem->readiness.items[i]));
    attempt->existing_count = attempt->host_count;
    problem->work += attempt->host_count;
    return SNUG_OK;
}

void snug_attempt_release(snug_attempt *attempt)
{
    snug_arena_release(&attempt->arena);
    *attempt = (snug_attempt){ 0 };
}

snug_result snug_attempt_open(snug_attempt *attempt, const snug_plan_offer *offer)
{
    /* No real node has such a name, nor can a selector ask for it. */
    char name[48];
    snprintf(name, sizeof name, "new node %zu", attempt->transaction.view.node_count);
    const snug_machine *machine;
    snug_host *host = &attempt->hosts[attempt->host_count++];
    *host = (snug_host){ .offer = offer, .zone = offer->zone };
    SNUG_TRY(snug_machine_rename(offer->node.machine, name, &attempt->scope, &machine));
    SNUG_TRY(snug_transaction_put_node(&attempt->transaction, machine, &host->node));
    snug_quota_count(&attempt->quota, offer, +1);
    attempt->tally.cost += offer->cost;
    for (size_t i = 0; i < offer->daemons.count; i++)
        SNUG_TRY(add_daemon(attempt, offer->daemons.items[i],
                            snug_attempt_node(attempt, attempt->host_count - 1)));
    return SNUG_OK;
}

void snug_party_foresee(snug_party *party, bool foresees)
{
    if (party->foresees != foresees && party->shape->spreads)
        party->tracked.fit = NULL;
    party->foresees = party->tracked.keeps_domains = foresees;
}

static snug_result foresee_domains(snug_attempt *attempt, const snug_shape *shape, snug_fit *fit)
{
    snug_problem *problem = attempt->problem;
    problem->work += 2 * problem->offer_count;
    for (size_t i = 0; i < problem->offer_count; i++)
        if (shape->grades[i].suits && snug_quota_allows(&attempt->quota, &problem->offers[i]))
            SNUG_TRY(snug_fit_add_node(fit, &problem->offers[i].node));
    return SNUG_OK;
}

snug_result snug_attempt_fit(snug_attempt *attempt, snug_party *party, snug_fit **fit)
{
    party->next = party->shape->candidate;
    party->next.pod.key = party->pods[party->placed]->key;
    party->next.pod.replica_set = party->pods[party->placed]->replica_set;
    party->tracked.candidate = &party->next;
    SNUG_TRY(snug_transaction_fit(&attempt->transaction, &party->tracked, fit));
    if (!party->foresees || !party->shape->spreads || party->foreseen == *fit)
        return SNUG_OK;
    party->foreseen = *fit;
    SNUG_TRY(snug_problem_grade(attempt->problem, party->shape));
    return foresee_domains(attempt, party->shape, *fit);
}

snug_mark snug_attempt_mark(const snug_attempt *attempt)
{
    return (snug_mark){ snug_transaction_mark(&attempt->transaction), attempt->seat_count,
                        attempt->host_count, attempt->tally };
}

snug_result snug_attempt_undo(snug_attempt *attempt, snug_mark mark)
{
    while (attempt->seat_count > mark.seats) {
        const snug_seat *seat = &attempt->seats[--attempt->seat_count];
        const size_t first = seat->pod->team ? attempt->problem->shape_count : 0;
        attempt->parties[first + seat->pod->shape->index].placed--;
        attempt->hosts[seat->host].last_seat = seat->earlier;
        attempt->hosts[seat->host].displaced.count = seat->first_victim;
    }
    while (attempt->host_count > mark.hosts)
        snug_quota_count(&attempt->quota, attempt->hosts[--attempt->host_count].offer, -1);
    attempt->tally = mark.tally;
    return snug_transaction_roll_back(&attempt->transaction, mark.steps);
}

snug_result snug_attempt_load(const snug_attempt *attempt, size_t host, snug_arena *arena,
                              snug_load *load)
{
    *load = (snug_load){ 0 };
    for (size_t at = attempt->hosts[host].last_seat; at != 0; at = attempt->seats[at - 1].earlier)
        SNUG_TRY(snug_load_add(load, attempt->seats[at - 1].pod->shape, arena));
    return SNUG_OK;
}

bool snug_attempt_is_away(const snug_attempt *attempt, size_t host, const snug_claim *claim)
{
    const snug_claims *claims = &snug_attempt_node(attempt, host)->claims;
    return snug_claims_find(claims, claim->pod) == claims->count;
}

static bool could_have_its_gpus(const snug_node *node, const snug_claim *claim)
{
    const unsigned percent = claim->pod->gpu.percent;
    return snug_share_holders(node, claim->gpus, percent ? percent : SNUG_WHOLE_GPU) == claim->gpus;
}

/* The room that a later victim left may be enough for an earlier one to stay after all. */
static snug_result reprieve(snug_attempt *attempt, size_t host, size_t earlier_victims)
{
    for (size_t i = earlier_victims; i-- > 0;) {
        const snug_claim *claim = attempt->hosts[host].displaced.items[i];
        const snug_node *node = snug_attempt_node(attempt, host);
        if (snug_attempt_is_away(attempt, host, claim) && has_room_for(node, claim->pod) &&
            could_have_its_gpus(node, claim) && claim->pod->anti_affinity.count == 0) {
            SNUG_TRY(snug_transaction_restore(&attempt->transaction, claim));
            attempt->tally.displaced--;
        }
    }
    return SNUG_OK;
}

static snug_result keeps_variety(snug_attempt *attempt, size_t host, snug_shape *shape,
                                 snug_arena *scratch, bool *keeps)
{
    const snug_plan_offer *offer = attempt->hosts[host].offer;
    *keeps = true;
    if (offer == NULL || offer->launch->pool->min_values_count == 0)
        return SNUG_OK;
    snug_load load;
    const snug_min_values *missed;
    SNUG_TRY(snug_attempt_load(attempt, host, scratch, &load));
    SNUG_TRY(snug_load_add(&load, shape, scratch));
    SNUG_TRY(snug_load_misses_min_values(attempt->problem, load, offer->pool, &missed));
    *keeps = missed == NULL;
    return SNUG_OK;
}

static snug_result count_in_pool(snug_attempt *attempt, snug_shape *shape,
                                 const snug_plan_offer *offer)
{
    SNUG_TRY(snug_problem_grade(attempt->problem, shape));
    attempt->tally.toll += shape->grades[offer->index].toll;
    if (shape->weight > offer->launch->pool->weight)
        attempt->tally.lost_weight += (int64_t)shape->weight - offer->launch->pool->weight;
    return SNUG_OK;
}

static snug_result take_seat(snug_attempt *attempt, snug_party *party, snug_seat seat,
                             const snug_displacement *found)
{
    snug_host *host = &attempt->hosts[seat.host];
    for (size_t i = 0; i < found->count; i++) {
        SNUG_TRY(snug_transaction_evict(&attempt->transaction, found->victims[i]));
        SNUG_TRY(snug_claims_reserve(&host->displaced, &attempt->arena));
        host->displaced.items[host->displaced.count++] = found->victims[i];
        attempt->tally.displaced++;
    }
    const snug_node *met;
    snug_fit *fit;
    SNUG_TRY(snug_attempt_fit(attempt, party, &fit));
    SNUG_TRY(snug_fit_node(fit, snug_attempt_node(attempt, seat.host), &met));
    const snug_placement placement = { met, snug_allocate(&fit->question, met) };
    SNUG_TRY(snug_transaction_place(&attempt->transaction, &party->next, placement, NULL));
    seat.gpus = placement.choice.gpus;
    attempt->seats[attempt->seat_count++] = seat;
    host->last_seat = attempt->seat_count;
    party->placed++;
    if (found->count > 0)
        SNUG_TRY(reprieve(attempt, seat.host, seat.first_victim));
    return host->offer ? count_in_pool(attempt, party->shape, host->offer) : SNUG_OK;
}

snug_result snug_attempt_place(snug_attempt *attempt, snug_party *party, size_t host,
                               snug_yield yield, snug_refusal *refusal)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_fit *fit;
    snug_displacement found;
    bool keeps;
    SNUG_TRY(snug_attempt_fit(attempt, party, &fit));
    SNUG_TRY(snug_displace(fit, snug_attempt_node(attempt, host), yield, &scratch, &found));
    attempt->problem->work += 1 + 20 * found.count;
    *refusal = found.refusal;
    if (refusal->reason != SNUG_FITS)
        return SNUG_OK;
    SNUG_TRY(keeps_variety(attempt, host, party->shape, &scratch, &keeps));
    if (!keeps) {
        *refusal = (snug_refusal){ SNUG_RESOURCE_BUSY };
        return SNUG_OK;
    }
    const snug_seat seat = { .pod = party->pods[party->placed],
                             .host = host,
                             .earlier = attempt->hosts[host].last_seat,
                             .yield = yield,
                             .first_victim = attempt->hosts[host].displaced.count,
                             .victim_count = found.count };
    return take_seat(attempt, party, seat, &found);
}
