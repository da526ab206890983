/*
 * Nodes for one gang. The scheduler's own search is asked first, so that nothing is bought for a
 * gang that it would start. Otherwise each domain that new nodes could join is tried, with each of
 * its zones, and the cheapest is kept.
 */
#include <stdlib.h>

#include "scheduler/plan/bounds.h"

/* In the units of the problem's work. */
enum {
    HOSTS_PER_UNIT = 16, /* whose labels are compared */
    SEARCH_WORK_PER_POD = 10,
};

/* Pods of one gang that get their nodes together: those that it needs, or one surplus pod. */
struct unit {
    snug_attempt *attempt;
    snug_pending_gang *gang;
    bool counts_future_domains;
    snug_mark start; /* from which the attempt's bindings are the gang's */
    snug_arena *arena;
    snug_pending_pods managed, unmanaged; /* by type; the gang's rule binds only the first */
    bool has_managed_nodes;               /* by the scheduler's search, without a launch */
    snug_network network;
};

/* Ways to place some pods, of which the cheapest is to be kept. */
struct choice {
    snug_pending_pods pods;
    snug_bounds *items;
    size_t count;
};

typedef snug_result try_bounds(const struct unit *unit, snug_pending_pods pods, snug_bounds bounds,
                               bool *whole);

static int32_t rank_of(const snug_pending_pod *pod)
{
    return (int32_t)pod->member->rank;
}

static snug_batch *open_batch(const struct unit *unit, snug_pending_pod *const *pods, size_t count)
{
    snug_attempt *attempt = unit->attempt;
    snug_batch *batch = &attempt->batches[attempt->problem->type_count + pods[0]->type->index];
    snug_batch_set_pods(batch, pods, count);
    snug_batch_count_future_domains(batch, unit->counts_future_domains);
    return batch;
}

static void note_progress(const struct unit *unit)
{
    const size_t placed = unit->attempt->binding_count - unit->start.bindings;
    if (placed > unit->gang->most_placed)
        unit->gang->most_placed = placed;
}

/* On the hosts within the bounds, and on new nodes there. */
static snug_result fill_and_buy(const struct unit *unit, snug_pending_pods pods, snug_bounds bounds,
                                bool *whole)
{
    snug_attempt *attempt = unit->attempt;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_batches batches = { 0 };
    for (size_t from = 0, to = 0; from < pods.count; from = to) {
        while (to < pods.count && pods.items[to]->type == pods.items[from]->type)
            to++;
        SNUG_PUSH(&scratch, batches.items, batches.count,
                  open_batch(unit, pods.items + from, to - from));
    }
    const size_t before = attempt->binding_count;
    attempt->problem->work += pods.count > 0 ? attempt->host_count / HOSTS_PER_UNIT : 0;
    attempt->bounds = &bounds;
    const snug_result result = snug_attempt_serve(attempt, batches);
    attempt->bounds = NULL;
    *whole = attempt->binding_count - before == pods.count;
    note_progress(unit);
    return result;
}

/* Its rule, with the members that have a node by now. */
static snug_result make_request(const struct unit *unit, snug_arena *arena,
                                snug_gang_request *request)
{
    const snug_attempt *attempt = unit->attempt;
    snug_placed_member *placed;
    *request = unit->gang->request;
    SNUG_NEW(arena, placed, request->placed_count + attempt->binding_count - unit->start.bindings);
    for (size_t i = 0; i < request->placed_count; i++)
        placed[i] = request->placed[i];
    for (size_t i = unit->start.bindings; i < attempt->binding_count; i++) {
        const snug_planned_binding *binding = &attempt->bindings[i];
        if (binding->pod->member->state != SNUG_MEMBER_UNMANAGED)
            placed[request->placed_count++] =
                (snug_placed_member){ attempt->hosts[binding->host].node, rank_of(binding->pod) };
    }
    request->placed = placed;
    return SNUG_OK;
}

static int by_rank(const void *first, const void *second)
{
    return rank_of(*(snug_pending_pod *const *)first) - rank_of(*(snug_pending_pod *const *)second);
}

/* By the id of a node in the view; `host_count` for one that takes no pods. */
static snug_result index_hosts(const snug_attempt *attempt, snug_arena *arena, size_t **hosts)
{
    const size_t node_count = attempt->transaction.view.node_count;
    SNUG_NEW(arena, *hosts, node_count);
    for (size_t id = 0; id < node_count; id++)
        (*hosts)[id] = attempt->host_count;
    for (size_t host = 0; host < attempt->host_count; host++)
        (*hosts)[attempt->hosts[host].node] = host;
    return SNUG_OK;
}

/* Where snug_place_gang puts the pods, if it finds room for all on these nodes. */
static snug_result place_as_scheduler(struct unit *unit, const snug_bitset *nodes, bool *whole)
{
    snug_attempt *attempt = unit->attempt;
    const size_t count = unit->managed.count;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_pending_pod **pods;
    snug_gang_request request;
    SNUG_NEW(&attempt->arena, pods, count);
    qsort(memcpy(pods, unit->managed.items, count * sizeof *pods), count, sizeof *pods, by_rank);
    SNUG_TRY(make_request(unit, &scratch, &request));
    snug_incoming_pod *incomings;
    SNUG_NEW(&attempt->arena, incomings, count);
    SNUG_NEW(&scratch, request.members, count);
    for (; request.member_count < count; request.member_count++) {
        const snug_pending_pod *pod = pods[request.member_count];
        snug_incoming_pod *incoming = &incomings[request.member_count];
        *incoming = pod->type->incoming;
        incoming->pod.key = pod->key;
        incoming->pod.job = pod->member->pod->job;
        request.members[request.member_count] = (snug_pod_to_place){ incoming, rank_of(pod) };
    }
    request.nodes = nodes;
    const snug_mark mark = snug_attempt_mark(attempt);
    snug_gang_result result;
    SNUG_TRY(snug_place_gang(&attempt->transaction, &request, &result));
    attempt->problem->work += attempt->host_count + SEARCH_WORK_PER_POD * count;
    *whole = result.verdict == SNUG_GANG_FITS;
    if (!*whole) {
        if (result.room > unit->gang->most_placed)
            unit->gang->most_placed = result.room;
        return SNUG_OK;
    }
    size_t *host_of, *hosts;
    SNUG_TRY(index_hosts(attempt, &scratch, &host_of));
    SNUG_NEW(&scratch, hosts, count);
    for (size_t i = 0; i < count; i++)
        hosts[i] = host_of[result.placements[i].node->id];
    /* The attempt keeps books of its own, so the pods are placed again through it. */
    SNUG_TRY(snug_attempt_undo(attempt, mark));
    for (size_t i = 0; i < count && *whole; i++) {
        snug_rejection why;
        snug_batch *batch = open_batch(unit, &pods[i], 1);
        snug_batch_count_future_domains(batch, false);
        SNUG_TRY(snug_attempt_place(attempt, batch, hosts[i], SNUG_DISPLACE_NONE, &why));
        *whole = why.reason == SNUG_FITS;
    }
    return *whole ? SNUG_OK : snug_attempt_undo(attempt, mark);
}

/* A quick look at its GPUs, which spares a search where the cluster is full. */
static bool may_take_a_pod(const snug_node *node, const snug_pod_type *type)
{
    return type->incoming.pod.gpu.percent != 0 || node->machine->gpus.resource == NULL ||
           snug_node_gpu_room(node) >= type->incoming.pod.gpu.count;
}

/* No gang waits for a starting node if it could run now. */
static snug_result use_existing_nodes(struct unit *unit)
{
    const snug_attempt *attempt = unit->attempt;
    const snug_pod_type *smallest = unit->managed.items[unit->managed.count - 1]->type;
    snug_bitset nodes;
    SNUG_TRY(snug_bitset_init(&nodes, unit->arena, attempt->transaction.view.node_count));
    for (int starting = 0; starting < 2 && !unit->has_managed_nodes; starting++) {
        bool any = false;
        for (const snug_host *host = attempt->hosts;
             host < attempt->hosts + attempt->existing_count; host++) {
            if ((host->arrival->state == SNUG_NODE_STARTING) != starting)
                continue;
            snug_bitset_add(&nodes, host->node);
            any = any || may_take_a_pod(attempt->transaction.view.nodes[host->node], smallest);
        }
        if (any)
            SNUG_TRY(place_as_scheduler(unit, &nodes, &unit->has_managed_nodes));
    }
    return SNUG_OK;
}

/* What a try is judged by. */
struct score {
    snug_plan_cost total;
    size_t bound_elsewhere, placed_elsewhere; /* members outside the zone of its new nodes */
};

static struct score score_of(const struct unit *unit, const snug_bounds *bounds, snug_mark since)
{
    const snug_attempt *attempt = unit->attempt;
    const snug_gang_request *request = &unit->gang->request;
    struct score score = { attempt->total };
    if (attempt->host_count == since.hosts)
        return score;
    for (size_t i = 0; i < request->placed_count; i++) {
        const snug_node *node = snug_view_node(&attempt->transaction.view, request->placed[i].node);
        score.bound_elsewhere +=
            node &&
            snug_labels_get(node->machine->labels, attempt->problem->zone_key) != bounds->zone;
    }
    for (size_t i = unit->start.bindings; i < attempt->binding_count; i++)
        score.placed_elsewhere += attempt->hosts[attempt->bindings[i].host].zone != bounds->zone;
    return score;
}

static bool is_better(struct score a, struct score b)
{
    if (a.bound_elsewhere != b.bound_elsewhere)
        return a.bound_elsewhere < b.bound_elsewhere;
    if (snug_plan_cost_is_better(a.total, b.total) || snug_plan_cost_is_better(b.total, a.total))
        return snug_plan_cost_is_better(a.total, b.total);
    return a.placed_elsewhere < b.placed_elsewhere;
}

/* Tries each, and keeps the last try if it is the best, or one that cannot be bettered. */
static snug_result choose(const struct unit *unit, struct choice choice, try_bounds *try,
                          bool *whole)
{
    snug_attempt *attempt = unit->attempt;
    const snug_mark mark = snug_attempt_mark(attempt);
    const snug_bounds *best = NULL;
    struct score least = { 0 };
    for (size_t i = 0; i < choice.count && !snug_problem_is_spent(attempt->problem); i++) {
        SNUG_TRY(try(unit, choice.pods, choice.items[i], whole));
        const struct score score = score_of(unit, &choice.items[i], mark);
        if (*whole && (best == NULL || is_better(score, least))) {
            best = &choice.items[i];
            least = score;
            if (i + 1 == choice.count || !snug_plan_cost_is_better(mark.total, least.total))
                return SNUG_OK;
        }
        SNUG_TRY(snug_attempt_undo(attempt, mark));
    }
    *whole = false;
    if (best != NULL)
        SNUG_TRY(try(unit, choice.pods, *best, whole));
    return *whole ? SNUG_OK : snug_attempt_undo(attempt, mark);
}

typedef struct anchors {
    snug_anchor *items;
    size_t count;
} anchors;

static snug_result add_anchor(const struct unit *unit, snug_anchor anchor, anchors *found)
{
    if (!snug_anchor_has_domain(&anchor))
        return SNUG_OK;
    /* Neighbours tend to share a domain, so the latest is the likeliest. */
    for (size_t i = found->count; i-- > 0;)
        if (snug_anchor_covers(unit->attempt->problem, &found->items[i], &anchor))
            return SNUG_OK;
    unit->attempt->problem->work += found->count / HOSTS_PER_UNIT;
    SNUG_PUSH(unit->arena, found->items, found->count, anchor);
    return SNUG_OK;
}

/* That of a member of these ranks which has a node already, if any has. */
static snug_result find_settled_anchor(const struct unit *unit, snug_anchor rule, uint32_t first,
                                       uint32_t count, anchors *found)
{
    const snug_attempt *attempt = unit->attempt;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_gang_request request;
    SNUG_TRY(make_request(unit, &scratch, &request));
    for (size_t i = 0; i < request.placed_count && found->count == 0; i++) {
        if ((uint32_t)request.placed[i].rank - first >= count)
            continue;
        snug_anchor anchor = rule;
        anchor.machine = attempt->transaction.view.nodes[request.placed[i].node]->machine;
        anchor.is_running = request.placed[i].node < attempt->problem->cluster->node_count;
        SNUG_PUSH(unit->arena, found->items, found->count, anchor);
    }
    return SNUG_OK;
}

/*
 * The domains, within the bounds, that the pods could go to. Where each node is a domain, an offer
 * stands for a node that has yet to be planned.
 */
static snug_result find_anchors(const struct unit *unit, const snug_bounds *bounds,
                                snug_anchor rule, snug_pending_pods pods, anchors *found)
{
    snug_attempt *attempt = unit->attempt;
    snug_problem *problem = attempt->problem;
    snug_pod_type *type = pods.items[pods.count - 1]->type;
    /* A whole gang has been tried on the nodes that exist, so it takes more than their room. */
    bool room_may_do = bounds != NULL || unit->gang->model->rule.segment_size > 0;
    for (size_t i = 0; i < problem->offer_count && !room_may_do; i++)
        room_may_do = snug_launch_settles(problem->offers[i].launch, rule.label);
    for (size_t host = 0; host < attempt->host_count; host++) {
        const snug_node *node = snug_attempt_node(attempt, host);
        const bool counts =
            snug_has_displaceable(node, &type->incoming, SNUG_DISPLACE_ANY) ||
            ((room_may_do || attempt->hosts[host].offer) && may_take_a_pod(node, type));
        if (counts && snug_bounds_admit_host(attempt, bounds, host))
            SNUG_TRY(add_anchor(unit, snug_anchor_at_host(attempt, rule, host), found));
    }
    problem->work += (attempt->host_count + problem->offer_count) / HOSTS_PER_UNIT;
    SNUG_TRY(snug_problem_fit_offers(problem, type));
    for (const snug_plan_offer *offer = problem->offers;
         offer < problem->offers + problem->offer_count && !attempt->strategy.launches_nothing;
         offer++) {
        if (!type->offer_fits[offer->index].usable ||
            !snug_bounds_admit_offer(problem, bounds, offer))
            continue;
        if (rule.label == problem->hostname_key)
            SNUG_PUSH(unit->arena, found->items, found->count, snug_anchor_at_offer(rule, offer));
        else
            SNUG_TRY(add_anchor(unit, snug_anchor_at_offer(rule, offer), found));
    }
    return SNUG_OK;
}

/* Plans the node that an anchor stands for, where each node is a domain. */
static snug_result open_anchor(snug_attempt *attempt, snug_anchor *anchor)
{
    if (anchor->label != attempt->problem->hostname_key || snug_anchor_has_domain(anchor) ||
        anchor->offer == NULL || !snug_quota_allows(&attempt->quota, anchor->offer))
        return SNUG_OK;
    SNUG_TRY(snug_attempt_open(attempt, anchor->offer));
    *anchor = snug_anchor_at_host(attempt, *anchor, attempt->host_count - 1);
    return SNUG_OK;
}

static snug_result try_segment(const struct unit *unit, snug_pending_pods pods, snug_bounds bounds,
                               bool *whole)
{
    SNUG_TRY(open_anchor(unit->attempt, &bounds.segment));
    return fill_and_buy(unit, pods, bounds, whole);
}

static snug_result place_segment(const struct unit *unit, snug_bounds bounds, uint32_t first,
                                 bool *whole)
{
    const snug_domain_rule rule = unit->gang->model->rule;
    const snug_anchor any = { rule.segment_within, &unit->network };
    struct choice choice = { 0 };
    for (size_t i = 0; i < unit->managed.count; i++)
        if (unit->managed.items[i]->member->rank - first < rule.segment_size)
            SNUG_PUSH(&unit->attempt->arena, choice.pods.items, choice.pods.count,
                      unit->managed.items[i]);
    if (choice.pods.count == 0)
        return SNUG_OK;
    anchors found = { 0 };
    SNUG_TRY(find_settled_anchor(unit, any, first, rule.segment_size, &found));
    if (found.count == 0)
        SNUG_TRY(find_anchors(unit, &bounds, any, choice.pods, &found));
    for (size_t i = 0; i < found.count; i++) {
        bounds.segment = found.items[i];
        SNUG_PUSH(unit->arena, choice.items, choice.count, bounds);
    }
    return choose(unit, choice, try_segment, whole);
}

static snug_result try_domain(const struct unit *unit, snug_pending_pods pods, snug_bounds bounds,
                              bool *whole)
{
    const snug_gang *model = unit->gang->model;
    const snug_domain_rule rule = model->rule;
    if (rule.within == NULL && rule.segment_size == 0 && !unit->has_managed_nodes)
        return fill_and_buy(unit, pods, bounds, whole);
    *whole = true;
    if (!unit->has_managed_nodes) {
        SNUG_TRY(open_anchor(unit->attempt, &bounds.gang));
        const uint32_t last = model->members[model->count - 1].rank;
        for (uint32_t rank = 0; rule.segment_size > 0 && rank <= last && *whole;
             rank += rule.segment_size)
            SNUG_TRY(place_segment(unit, bounds, rank, whole));
        if (rule.segment_size == 0)
            SNUG_TRY(fill_and_buy(unit, unit->managed, bounds, whole));
    }
    bounds.gang.label = NULL;
    return *whole ? fill_and_buy(unit, unit->unmanaged, bounds, whole) : SNUG_OK;
}

/* Once for each zone in which the domain could get a new node, and at least once. */
static snug_result add_zones(const struct unit *unit, snug_bounds bounds, struct choice *choice)
{
    const snug_attempt *attempt = unit->attempt;
    snug_problem *problem = attempt->problem;
    snug_symbol *zones = NULL;
    size_t count = 0;
    if (bounds.gang.label == problem->hostname_key && bounds.gang.offer != NULL)
        SNUG_TRY(snug_symbols_add(unit->arena, &zones, &count, bounds.gang.offer->zone));
    for (size_t i = 0; i < problem->offer_count; i++)
        if (snug_bounds_admit_offer(problem, &bounds, &problem->offers[i]))
            SNUG_TRY(snug_symbols_add(unit->arena, &zones, &count, problem->offers[i].zone));
    problem->work += problem->offer_count / HOSTS_PER_UNIT;
    if (count == 0 && bounds.gang.machine != NULL)
        SNUG_TRY(snug_symbols_add(unit->arena, &zones, &count,
                                  snug_labels_get(bounds.gang.machine->labels, problem->zone_key)));
    if (count == 0)
        SNUG_TRY(snug_symbols_add(unit->arena, &zones, &count, NULL));
    bounds.has_zone = true;
    for (size_t i = 0; i < count; i++) {
        bounds.zone = zones[i];
        SNUG_PUSH(unit->arena, choice->items, choice->count, bounds);
    }
    return SNUG_OK;
}

/* The nodes that exist tell which labels are wider than those of the gang's rule. */
static snug_result find_levels(struct unit *unit)
{
    snug_problem *problem = unit->attempt->problem;
    const snug_gang_request *request = &unit->gang->request;
    const char *const labels[] = { request->within, request->segment_within };
    if (labels[0] == NULL && labels[1] == NULL)
        return SNUG_OK;
    snug_scope scope = snug_scope_within(&problem->scope, unit->arena);
    problem->work += problem->view.node_count / 2;
    return snug_network_of(&problem->view, &scope, labels, SNUG_COUNT(labels), &unit->network);
}

static snug_result place_unit(struct unit unit, snug_pending_pods pods, bool *whole)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_attempt *attempt = unit.attempt;
    const snug_mark mark = snug_attempt_mark(attempt);
    unit.arena = &scratch;
    for (size_t i = 0; i < pods.count; i++) {
        snug_pending_pods *list =
            pods.items[i]->member->state == SNUG_MEMBER_UNMANAGED ? &unit.unmanaged : &unit.managed;
        SNUG_PUSH(&attempt->arena, list->items, list->count, pods.items[i]);
    }
    unit.has_managed_nodes = unit.managed.count == 0;
    if (!unit.has_managed_nodes)
        SNUG_TRY(use_existing_nodes(&unit));
    *whole = unit.has_managed_nodes && unit.unmanaged.count == 0;
    if (*whole)
        return SNUG_OK;

    SNUG_TRY(find_levels(&unit));
    const snug_anchor any = { unit.gang->model->rule.within, &unit.network };
    struct choice choice = { pods };
    anchors found = { 0 };
    if (unit.has_managed_nodes || any.label == NULL)
        SNUG_PUSH(&scratch, found.items, found.count, (snug_anchor){ 0 });
    else
        SNUG_TRY(find_settled_anchor(&unit, any, 0, UINT32_MAX, &found));
    if (found.count == 0)
        SNUG_TRY(find_anchors(&unit, NULL, any, unit.managed, &found));
    for (size_t i = 0; i < found.count; i++)
        SNUG_TRY(add_zones(&unit, (snug_bounds){ found.items[i] }, &choice));
    SNUG_TRY(choose(&unit, choice, try_domain, whole));
    return *whole ? SNUG_OK : snug_attempt_undo(attempt, mark);
}

snug_result snug_attempt_place_gang(snug_attempt *attempt, snug_pending_gang *gang,
                                    bool counts_future_domains, bool *placed)
{
    const struct unit unit = { attempt, gang, counts_future_domains, snug_attempt_mark(attempt) };
    attempt->certain_steps = unit.start.steps;
    SNUG_TRY(place_unit(unit, gang->pods, placed));
    for (size_t i = 0;
         *placed && i < gang->surplus.count && !snug_problem_is_spent(attempt->problem); i++) {
        bool has_node;
        SNUG_TRY(place_unit(unit, (snug_pending_pods){ &gang->surplus.items[i], 1 }, &has_node));
    }
    attempt->certain_steps = SIZE_MAX;
    return SNUG_OK;
}
