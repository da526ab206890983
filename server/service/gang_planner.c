/*
 * Decides what becomes of a gang that has no plan. The search runs on a snapshot, and its result
 * is entered whole or not at all, after the live cluster has been checked.
 */
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/place/gang_request.h"
#include "scheduler/preempt/gang.h"
#include "server/service/assume.h"
#include "server/service/eviction.h"
#include "server/service/gang_evictor.h"
#include "server/service/mover.h"
#include "server/service/reconcile.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    TIMER_POLL_MS = 1000,
    MOST_SURPLUS_AT_ONCE = 64,
    MOST_CONFLICTS = 5, /* before the gang is paused */
    /* Holds, then evictions: an attempt that needs many more batches is chasing its victims. */
    MOST_PREEMPTION_STEPS = 8,
};

struct search {
    snug_service *service;
    snug_tracked_gang *gang;
    snug_error *error;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_gang model;

    /* Copied from the gang's record. */
    snug_bitset excluded, offered, last_nodes, avoided;
    const char *sole_objector; /* a pod's key, or NULL */
    const snug_member **surplus;
    size_t surplus_count;
    bool must_go_on, may_preempt;

    snug_gang_request request;
    const snug_member **members; /* member for member with the request */
    snug_gang_result result;
    const char *conflict; /* why the live cluster refused it, or NULL */
};

static void release(struct search *search)
{
    snug_arena_release(&search->arena);
}

static void conclude(snug_tracked_gangs *gangs, snug_tracked_gang *gang)
{
    gang->is_due = false;
    pthread_cond_broadcast(&gangs->decided);
}

static void judge_again_soon(snug_tracked_gang *gang)
{
    gang->judge_by = snug_monotonic_ms() + TIMER_POLL_MS;
}

/* What is left of a preemption, or was forged. */
static snug_result remove_holds(snug_service *service, const snug_cluster *cluster,
                                snug_tracked_gang *gang)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_member_hold *holds = NULL;
    size_t count = 0;
    for (const snug_tracked_member *member = gang->members; member; member = member->next) {
        const snug_record *record = snug_ledger_find(cluster, member->key);
        if (record != NULL && snug_is_hold(record->assignment))
            SNUG_PUSH(&arena, holds, count, (snug_member_hold){ record->pod });
    }
    if (count == 0)
        return SNUG_OK;
    judge_again_soon(gang);
    return snug_write_holds(service, gang, holds, count);
}

/* `problem` is NULL where the gang's record has it already. */
static snug_result hold_back(snug_service *service, snug_tracked_gang *gang, const char *problem)
{
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    if (problem != NULL)
        snug_set_problem(gang, problem);
    const bool had_room = gang->phase != SNUG_PHASE_WAITING;
    if (had_room)
        snug_release_members(cluster, gang);
    snug_gang_apply(gangs, gang, SNUG_GANG_HELD_BACK);
    conclude(gangs, gang);
    return had_room || gang->has_holds ? remove_holds(service, cluster, gang) : SNUG_OK;
}

static snug_result copy_set(struct search *search, const snug_bitset *set, snug_bitset *copy)
{
    SNUG_TRY(snug_bitset_init(copy, &search->arena, search->transaction.view.node_count));
    SNUG_EACH_BIT (id, set)
        if (id < copy->size)
            snug_bitset_add(copy, id);
    return SNUG_OK;
}

/* No pod dies for a gang unless the scheduler has shown that it would take each member. */
static snug_result read_members(struct search *search, const snug_tracked_gangs *gangs)
{
    size_t objectors = 0;
    for (const snug_member *model = search->model.members;
         model < search->model.members + search->model.count; model++) {
        const snug_tracked_member *member = snug_find_member(gangs, model->pod->key);
        if (model->state != SNUG_MEMBER_PENDING && model->state != SNUG_MEMBER_RESERVED)
            continue;
        const bool is_asked = member != NULL && member->is_asked;
        if (!model->is_surplus)
            search->may_preempt &= is_asked;
        else if (is_asked && search->surplus_count < MOST_SURPLUS_AT_ONCE)
            SNUG_PUSH(&search->arena, search->surplus, search->surplus_count, model);
        if (member != NULL && member->has_objected)
            search->sole_objector = objectors++ == 0 ? model->pod->key : NULL;
    }
    return SNUG_OK;
}

static snug_result read_record(struct search *search)
{
    SNUG_GANGS_LOCK(search->service, gangs);
    const snug_tracked_gang *gang = search->gang;
    snug_view *view = &search->transaction.view;
    SNUG_TRY(snug_model_of(gang, view, &search->scope, &search->model));
    if (search->model.key == NULL)
        return SNUG_OK;
    SNUG_TRY(copy_set(search, &gang->excluded, &search->excluded));
    SNUG_TRY(copy_set(search, &gangs->left_to_gangs, &search->avoided));
    SNUG_TRY(copy_set(search, &gang->nodes, &search->last_nodes));
    SNUG_TRY(gang->is_offered_all ? snug_view_all(view, &search->offered)
                                  : copy_set(search, &gang->offered, &search->offered));
    search->must_go_on = gang->phase == SNUG_PHASE_PREEMPTING || gang->commit.is_open;
    search->may_preempt = search->service->evict_rate > 0;
    SNUG_TRY(read_members(search, gangs));
    for (const snug_kept_room *room = gang->kept; room != NULL; room = room->next) {
        const snug_record *record = snug_ledger_find(view->cluster, room->key);
        if (record != NULL && record->assignment != NULL &&
            snug_view_node(view, record->assignment->node) != NULL)
            SNUG_TRY(snug_transaction_evict(&search->transaction, record->assignment));
    }
    return SNUG_OK;
}

static bool fits(const struct search *search)
{
    return search->result.verdict == SNUG_GANG_FITS;
}

/* Members are alike as a rule, so what one objected to is kept from all, unless `only` is given. */
static void exclude_nodes(struct search *search, const char *only)
{
    const bool has_any = snug_bitset_count(&search->excluded) > 0;
    for (size_t i = 0; i < search->request.member_count; i++)
        search->request.members[i].excluded =
            has_any && (only == NULL || snug_equal(search->members[i]->pod->key, only))
                ? &search->excluded
                : NULL;
}

static snug_result place_among(struct search *search, const snug_bitset *nodes, const char *only)
{
    search->request.nodes = nodes;
    exclude_nodes(search, only);
    return snug_place_gang(&search->transaction, &search->request, &search->result);
}

static snug_result place_needed(struct search *search)
{
    const snug_member *member = search->model.members;
    SNUG_NEW(&search->arena, search->members, search->request.member_count);
    for (size_t i = 0; i < search->request.member_count; i++) {
        while (member->rank != (uint32_t)search->request.members[i].rank)
            member++;
        search->members[i] = member;
    }
    /* The rest of a stored plan comes first: other gangs' plans may count on all other room. */
    if (search->must_go_on && snug_bitset_count(&search->last_nodes) > 0) {
        SNUG_TRY(place_among(search, &search->last_nodes, NULL));
        if (fits(search))
            return SNUG_OK;
    }
    SNUG_TRY(place_among(search, NULL, NULL));
    if (fits(search) || search->sole_objector == NULL)
        return SNUG_OK;
    return place_among(search, NULL, search->sole_objector);
}

/* Each by itself, in the gang's domain. If none fits, the request is left with the last of them. */
static snug_result place_surplus(struct search *search)
{
    snug_pod_to_place *pods;
    snug_placement *placements;
    snug_placed_member *placed;
    const snug_member **chosen;
    size_t count = 0;
    SNUG_NEW(&search->arena, pods, search->surplus_count);
    SNUG_NEW(&search->arena, placements, search->surplus_count);
    SNUG_NEW(&search->arena, chosen, search->surplus_count);
    SNUG_NEW(&search->arena, placed, search->request.placed_count + search->surplus_count);
    for (size_t i = 0; i < search->request.placed_count; i++)
        placed[i] = search->request.placed[i];
    search->request.placed = placed;
    search->request.member_count = 1;
    for (size_t i = 0; i < search->surplus_count; i++) {
        const snug_member *member = chosen[count] = search->surplus[i];
        snug_incoming_pod *incoming;
        SNUG_NEW(&search->arena, incoming, 1);
        SNUG_TRY(
            snug_incoming_pod_compile(&search->scope, member->message, incoming, search->error));
        pods[count] = (snug_pod_to_place){ incoming, (int32_t)member->rank };
        search->request.members = &pods[count];
        search->members = &chosen[count];
        SNUG_TRY(place_among(search, NULL, NULL));
        if (!fits(search))
            continue;
        placements[count] = search->result.placements[0];
        placed[search->request.placed_count++] =
            (snug_placed_member){ placements[count++].node->id, (int32_t)member->rank };
    }
    if (count == 0)
        return SNUG_OK;
    search->request.members = pods;
    search->request.member_count = count;
    search->members = chosen;
    search->result = (snug_gang_result){ SNUG_GANG_FITS, .placements = placements };
    return SNUG_OK;
}

static const char *node_of(const struct search *search, size_t i)
{
    return search->result.placements[i].node->machine->name->text;
}

static bool is_supposed(const struct search *search, size_t i)
{
    return search->members[i]->state == SNUG_MEMBER_SUPPOSED;
}

static snug_result is_spread(struct search *search, bool *spread)
{
    const size_t count = search->request.member_count;
    const snug_network *network = &search->result.network;
    uint32_t *nodes, taken[SNUG_LEVEL_SLOTS], least[SNUG_LEVEL_SLOTS];
    SNUG_NEW(&search->arena, nodes, count);
    for (size_t i = 0; i < count; i++)
        nodes[i] = search->result.placements[i].node->id;
    SNUG_TRY(snug_network_spread(network, nodes, count, taken));
    SNUG_TRY(snug_gang_least_spread(&search->transaction.view, network,
                                    search->members[count - 1]->pod, count, least));
    for (int level = 0; level < network->level_count; level++)
        *spread |= least[level] != 0 && taken[level] > least[level];
    return SNUG_OK;
}

static snug_result remember_nodes(const struct search *search)
{
    snug_node_set_clear(&search->gang->nodes);
    for (size_t i = 0; i < search->request.member_count; i++)
        SNUG_TRY(snug_node_set_add(&search->gang->nodes, search->result.placements[i].node->id));
    return SNUG_OK;
}

/* Whether the pods that were planned are still waiting. Any other change voids the plan later. */
static bool are_members_pending(const struct search *search, const snug_cluster *cluster,
                                const snug_tracked_gangs *gangs)
{
    for (size_t i = 0; i < search->request.member_count; i++) {
        if (is_supposed(search, i))
            continue;
        const char *key = search->members[i]->pod->key;
        const snug_record *record = snug_ledger_find(cluster, key);
        const snug_tracked_member *member = snug_find_member(gangs, key);
        if (member == NULL || member->gang != search->gang || record == NULL ||
            record->pending == NULL || record->pod->terminating ||
            (record->assignment != NULL && record->assignment->state > SNUG_ASSIGNMENT_RESERVED))
            return false;
    }
    return true;
}

static snug_result find_changed_nodes(struct search *search, const snug_cluster *cluster,
                                      snug_bitset *changed)
{
    const snug_cluster *snapshot = search->transaction.view.cluster;
    SNUG_TRY(snug_bitset_init(changed, &search->arena, snapshot->node_count));
    for (size_t i = 0; i < search->request.member_count; i++) {
        const uint32_t id = search->result.placements[i].node->id;
        if (cluster->node_versions[id] != snapshot->node_versions[id])
            snug_bitset_add(changed, id);
    }
    return SNUG_OK;
}

/* A node that is as it was in the snapshot has been judged already. */
static snug_result book_member(struct search *search, snug_cluster *cluster, size_t i,
                               bool must_judge)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_record *record = snug_ledger_find(cluster, search->members[i]->pod->key);
    const snug_booking booking = { node_of(search, i), SNUG_ASSIGNMENT_RESERVED,
                                   search->result.placements[i].choice.gpus };
    if (!must_judge && !record->pod->uses_dra)
        return snug_ledger_book(cluster, record->pending, booking, search->error);
    Snug__K8s__Pod *pod = NULL;
    snug_assumed assumed;
    SNUG_TRY(snug_prefer_recorded(record, &arena, &pod));
    SNUG_TRY(snug_assume_pod(cluster, (snug_call_policy){ .for_member = true }, pod, booking,
                             &arena, &assumed, search->error));
    if (assumed.rejection != NULL)
        SNUG_KEEP(search->conflict, snug_arena_strdup(&search->arena, assumed.rejection));
    return SNUG_OK;
}

static snug_result book_all(struct search *search, snug_cluster *cluster)
{
    snug_tracked_gang *gang = search->gang;
    snug_bitset changed;
    SNUG_TRY(find_changed_nodes(search, cluster, &changed));
    snug_release_members(cluster, gang);
    snug_free_supposed_room(cluster, gang);
    for (size_t i = 0; i < search->request.member_count && search->conflict == NULL; i++) {
        const uint32_t id = search->result.placements[i].node->id;
        if (is_supposed(search, i))
            continue;
        snug_free_lost_room(cluster, gang, id);
        SNUG_TRY(book_member(search, cluster, i, snug_bitset_has(&changed, id)));
    }
    for (size_t i = 0; i < search->request.member_count && search->conflict == NULL; i++)
        if (is_supposed(search, i))
            SNUG_TRY(snug_keep_room(cluster, gang, search->members[i]->message, node_of(search, i),
                                    search->service->gang_leader_timeout));
    return remember_nodes(search);
}

/* A pod that matches its own affinity can be the first of its kind. */
static snug_result needs_another_pod(struct search *search, size_t i, bool *needs)
{
    const snug_incoming_pod *incoming = search->request.members[i].incoming;
    const Snug__K8s__Affinity *affinity = snug_pod_spec(incoming->message)->affinity;
    snug_pod_terms terms;
    SNUG_TRY(snug_pod_terms_compile(&search->scope, affinity ? affinity->podaffinity : NULL,
                                    incoming->pod.namespace_name, &terms));
    for (size_t term = 0; term < terms.count; term++)
        *needs |= !snug_selector_matches(&terms.items[term].selector, incoming->pod.labels);
    return SNUG_OK;
}

static void begin_plan(const struct search *search, const snug_cluster *cluster,
                       const bool *needs_sibling, snug_tracked_gangs *gangs)
{
    snug_tracked_gang *gang = search->gang;
    snug_gang_apply(gangs, gang, SNUG_GANG_PLANNED);
    for (size_t i = 0; i < search->request.member_count; i++) {
        if (is_supposed(search, i))
            continue;
        snug_tracked_member *member = snug_find_member(gangs, search->members[i]->pod->key);
        snug_member_move(member, SNUG_STEP_PLANNED);
        member->node = snug_ledger_find(cluster, member->key)->assignment->node;
        member->must_wake = member->is_refused;
        member->is_absent = false;
        member->needs_sibling = needs_sibling[i];
    }
    gang->has_wakes = true;
    gang->is_start = !search->model.has_started;
    gang->is_first_plan = search->request.placed_count == 0;
    /* Surplus members need not wait for each other. */
    if (search->members[0]->is_surplus)
        snug_gang_apply(gangs, gang, SNUG_GANG_COMMITTED);
    conclude(gangs, gang);
}

/* If the cluster has changed too much since the snapshot, the gang stays due. */
static snug_result reserve(struct search *search)
{
    bool spread = false, *needs_sibling;
    SNUG_NEW(&search->arena, needs_sibling, search->request.member_count);
    for (size_t i = 0; i < search->request.member_count; i++)
        SNUG_TRY(needs_another_pod(search, i, &needs_sibling[i]));
    if (!search->members[0]->is_surplus)
        SNUG_TRY(is_spread(search, &spread));
    SNUG_WRITE_LOCK(search->service, cluster);
    SNUG_GANGS_LOCK(search->service, gangs);
    snug_tracked_gang *gang = search->gang;
    gang->is_due = true;
    if (gangs->is_stopped || snug_held_term(search->service) == 0 ||
        !are_members_pending(search, cluster, gangs))
        return SNUG_OK;
    const snug_result result = book_all(search, cluster);
    if (result != SNUG_OK || search->conflict != NULL) {
        snug_release_members(cluster, gang);
        if (search->conflict != NULL && ++gang->conflicts >= MOST_CONFLICTS) {
            snug_set_problem(gang, search->conflict);
            snug_pause_gang(gang, TIMER_POLL_MS);
        }
        return result;
    }
    gang->conflicts = 0;
    gang->is_spread = spread;
    begin_plan(search, cluster, needs_sibling, gangs);
    return SNUG_OK;
}

struct room_to_make {
    snug_assignments victims;
    bool must_wait; /* for victims, or for pods that are terminating already */
    snug_member_hold *holds;
    size_t hold_count; /* of those that the ledger lacks */
};

/* Nobody is evicted for a member that does not exist: it makes its own room when it comes. */
static snug_result list_victims(struct search *search, const snug_gang_preemption *preemption,
                                struct room_to_make *room)
{
    snug_bitset for_supposed;
    SNUG_TRY(snug_bitset_init(&for_supposed, &search->arena, search->transaction.view.node_count));
    for (size_t i = 0; i < search->request.member_count; i++)
        if (is_supposed(search, i))
            snug_bitset_add(&for_supposed, search->result.placements[i].node->id);
    for (size_t i = 0; i < search->request.member_count; i++)
        if (!is_supposed(search, i))
            snug_bitset_remove(&for_supposed, search->result.placements[i].node->id);
    for (const snug_option *option = preemption->options;
         option < preemption->options + preemption->option_count; option++) {
        if (snug_bitset_has(&for_supposed, option->node->id))
            continue;
        room->must_wait = true;
        for (size_t i = 0; i < option->victim_count; i++)
            SNUG_TRY(snug_assignments_add(&room->victims, option->victims[i].assignment,
                                          &search->arena));
    }
    return SNUG_OK;
}

/* Once the victims are leaving, any of a node's GPUs will do. */
static snug_result list_missing_holds(struct search *search, struct room_to_make *room)
{
    for (size_t i = 0; i < search->request.member_count; i++) {
        const snug_placement *placement = &search->result.placements[i];
        const snug_assignment *own = search->members[i]->assignment;
        const bool is_held = snug_is_hold(own) && own->node == placement->node->id &&
                             (own->stated == placement->choice.gpus || room->victims.count == 0);
        if (!is_held && placement->choice.gpus != 0 && !is_supposed(search, i))
            SNUG_PUSH(&search->arena, room->holds, room->hold_count,
                      (snug_member_hold){ search->members[i]->pod, node_of(search, i),
                                          placement->choice.gpus });
    }
    return SNUG_OK;
}

static const snug_pod *first_pending(const struct search *search)
{
    size_t i = 0;
    while (is_supposed(search, i))
        i++;
    return search->members[i]->pod;
}

/* Victims are evicted only when a search that sees the holds has chosen them once more. */
static snug_result take_preemption_step(struct search *search, const struct room_to_make *room)
{
    snug_service *service = search->service;
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_gang *gang = search->gang;
    if (gang->phase != SNUG_PHASE_PREEMPTING) {
        snug_count_eviction_attempt(service);
        snug_release_members(cluster, gang);
    }
    snug_gang_apply(gangs, gang, SNUG_GANG_CHOSE_VICTIMS);
    snug_set_problem(gang, "pods of lower priority are being evicted for it");
    conclude(gangs, gang);
    SNUG_TRY(remember_nodes(search));
    if (room->hold_count == 0 && room->victims.count == 0) {
        gang->progress_at = snug_monotonic_ms();
        return SNUG_OK;
    }
    if (++gang->preemption_steps > MOST_PREEMPTION_STEPS) {
        gang->preempt_after = snug_monotonic_ms() + SNUG_EVICTION_COOL_DOWN_MS;
        return SNUG_OK;
    }
    gang->progress_at = snug_monotonic_ms();
    return room->hold_count > 0
               ? snug_write_holds(service, gang, room->holds, room->hold_count)
               : snug_evict_for_gang(service, gang, first_pending(search), room->victims);
}

static snug_result find_victims(struct search *search, const snug_bitset *nodes,
                                snug_gang_preemption *preemption)
{
    snug_preempt_policy policy = search->service->preempt_policy;
    policy.by_eviction = true;
    search->request.nodes = nodes;
    exclude_nodes(search, NULL);
    return snug_preempt_gang(&search->transaction, &search->request, policy, preemption);
}

typedef enum preemption_turn {
    MAY_BEGIN,
    GOES_ON,
    STANDS_STILL, /* the attempt is under way, and keeps its holds */
    MAY_NOT,
} preemption_turn;

static preemption_turn take_turn(const struct search *search)
{
    SNUG_GANGS_LOCK(search->service, gangs);
    snug_tracked_gang *gang = search->gang;
    const int64_t now = snug_monotonic_ms();
    const bool is_under_way = gang->phase == SNUG_PHASE_PREEMPTING;
    const bool is_ready = search->may_preempt && snug_gang_may_evict(gangs, gang);
    preemption_turn turn = MAY_NOT;
    if (now >= gang->preempt_after && is_under_way && is_ready)
        turn = GOES_ON;
    else if (now >= gang->preempt_after && is_under_way &&
             (gangs->eviction != NULL || now - gang->progress_at < SNUG_EVICTION_IDLE_MS))
        turn = STANDS_STILL;
    else if (now >= gang->preempt_after && is_ready && snug_may_begin_eviction(search->service))
        turn = MAY_BEGIN;
    if (turn == STANDS_STILL)
        conclude(gangs, gang);
    if (is_under_way || (search->may_preempt && turn == MAY_NOT))
        judge_again_soon(gang);
    return turn;
}

static snug_result describe_refusal(struct search *search, const char **problem)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gang_result_describe(&search->result, &text);
    if (snug_bitset_count(&search->excluded) > 0)
        snug_text_printf(&text, ", without %zu node(s) that the scheduler refused",
                         snug_bitset_count(&search->excluded));
    SNUG_KEEP(*problem, snug_text_take(&text, &search->arena));
    return SNUG_OK;
}

static snug_result preempt_or_wait(struct search *search)
{
    const char *problem;
    SNUG_TRY(describe_refusal(search, &problem));
    const preemption_turn turn = take_turn(search);
    if (turn == STANDS_STILL)
        return SNUG_OK;
    snug_gang_preemption preemption = { .placement.verdict = SNUG_GANG_NO_ROOM };
    if (turn == GOES_ON && snug_bitset_count(&search->last_nodes) > 0)
        SNUG_TRY(find_victims(search, &search->last_nodes, &preemption));
    if (turn != MAY_NOT && preemption.placement.verdict != SNUG_GANG_FITS)
        SNUG_TRY(find_victims(search, &search->offered, &preemption));
    if (preemption.placement.verdict != SNUG_GANG_FITS)
        return hold_back(search->service, search->gang, problem);
    search->result = preemption.placement;
    struct room_to_make room = { 0 };
    SNUG_TRY(list_victims(search, &preemption, &room));
    if (!room.must_wait)
        return reserve(search);
    if (room.victims.count == 0 && turn == MAY_BEGIN)
        return hold_back(search->service, search->gang, problem);
    SNUG_TRY(list_missing_holds(search, &room));
    return take_preemption_step(search, &room);
}

static snug_result search_on(struct search *search, const snug_cluster *snapshot)
{
    search->scope = snug_scope_borrowing(&snapshot->symbols, &search->arena);
    search->transaction = snug_transaction_on(snug_view_of(snapshot, &search->arena),
                                              &search->scope, snug_thread_memo());
    SNUG_TRY(read_record(search));
    const snug_gang *model = &search->model;
    if (model->key == NULL || model->status != SNUG_GANG_COMPLETE)
        return hold_back(search->service, search->gang, model->problem);
    SNUG_TRY(snug_gang_request_of(model, &search->scope, &search->request, search->error));
    if (snug_bitset_count(&search->avoided) > 0)
        search->request.avoided = &search->avoided;
    SNUG_TRY(snug_steer_to_kept_room(search->service, &search->transaction.view,
                                     model->members[0].pod, model->members[0].message,
                                     &search->request.avoided));
    if (model->counts[SNUG_MEMBER_PENDING] + model->counts[SNUG_MEMBER_RESERVED] > 0)
        SNUG_TRY(place_needed(search));
    else if (search->surplus_count > 0)
        SNUG_TRY(place_surplus(search));
    else
        return hold_back(search->service, search->gang, NULL);
    return fits(search) ? reserve(search) : preempt_or_wait(search);
}

static snug_result roll_back(snug_service *service, snug_tracked_gang *gang)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_READ_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_gang model;
    if (!gang->commit.is_open || !snug_gang_may_evict(gangs, gang))
        return SNUG_OK;
    SNUG_TRY(snug_model_of(gang, &view, &scope, &model));
    return snug_roll_back_gang(service, gang, &model);
}

typedef enum intent {
    TO_WAIT,
    TO_SEARCH,
    TO_ROLL_BACK,
} intent;

static void expire_exclusions(snug_tracked_gang *gang)
{
    snug_node_set_clear(&gang->excluded);
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        member->has_objected = false;
}

static intent intent_for(snug_service *service, snug_tracked_gang *gang, uint64_t changes)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    if (gang->excluded.size > 0 && now >= gang->excluded_until)
        expire_exclusions(gang);
    gang->judged_at = changes;
    gang->judge_by = INT64_MAX;
    if (now < gang->paused_until || gang->excluded.size > 0 || gang->commit.is_open)
        judge_again_soon(gang);
    if (gang->commit.is_open && now >= gang->commit.roll_back_at && service->evict_rate > 0)
        return TO_ROLL_BACK;
    const bool is_ours =
        gang->is_asked || gang->commit.is_open || gang->phase == SNUG_PHASE_PREEMPTING;
    return is_ours && !gangs->is_stopped && gang->status == SNUG_GANG_COMPLETE &&
                   gang->pending > 0 && now >= gang->paused_until
               ? TO_SEARCH
               : TO_WAIT;
}

snug_result snug_decide_gang(snug_service *service, snug_tracked_gang *gang, uint64_t changes,
                             const atomic_bool *stopping, snug_error *error)
{
    const intent next = intent_for(service, gang, changes);
    if (next == TO_WAIT)
        return hold_back(service, gang, NULL);
    if (next == TO_ROLL_BACK) {
        SNUG_TRY(hold_back(service, gang, "it was left partly bound, and is being rolled back"));
        return roll_back(service, gang);
    }
    SNUG_SCOPED(snug_snapshot_give_back) snug_taken_snapshot taken = { 0 };
    SNUG_TRY(snug_snapshot_take(service, &service->gangs->snapshots, stopping, &taken));
    SNUG_SCOPED(release) struct search search = { service, gang, error };
    const snug_result result = search_on(&search, &taken.cluster);
    /* A gang that cannot be judged must not keep the others waiting, nor its own room. */
    if (result == SNUG_OK || atomic_load(stopping))
        return result;
    SNUG_TRY(hold_back(service, gang, "snugd could not plan it; see its log"));
    return result;
}
