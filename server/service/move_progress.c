/* How far an attempt has come, and whether the rest of its plan holds. This only reads. */
#include "scheduler/model/pod/stand_in.h"
#include "scheduler/place/successor.h"
#include "scheduler/place/transaction.h"
#include "server/service/move_attempt.h"
#include "server/service/reconcile.h"
#include "server/system/clock.h"

/* The first is kept. `what` follows the pod's name. */
static snug_result set_problem(snug_move_attempt *attempt, const Snug__Moves__Pod *pod,
                               const char *what)
{
    if (attempt->problem == NULL && attempt->phase != SNUG_ATTEMPT_STOPPED)
        SNUG_KEEP(attempt->problem,
                  snug_arena_printf(&attempt->arena, "%s/%s %s", pod->namespace_, pod->name, what));
    return SNUG_OK;
}

static bool is_placed(const snug_record *record)
{
    return record->assignment != NULL && record->assignment->state >= SNUG_ASSIGNMENT_RESERVED;
}

static bool is_bound(const snug_record *record)
{
    return record->assignment != NULL && record->assignment->state == SNUG_ASSIGNMENT_BOUND;
}

static bool is_on(const snug_cluster *cluster, const snug_record *record,
                  const Snug__Moves__Place *place)
{
    const snug_node *node = is_placed(record) ? cluster->nodes[record->assignment->node] : NULL;
    return node != NULL && node->machine != NULL &&
           snug_equal(node->machine->name->text, place->node);
}

static bool have_one_owner(const Snug__Moves__Pod *a, const Snug__Moves__Pod *b)
{
    return snug_equal(a->owner, b->owner) && snug_equal(a->namespace_, b->namespace_);
}

static snug_result follow_pod(snug_move_attempt *attempt, snug_tracked_move *move,
                              const snug_cluster *cluster)
{
    const snug_record *record = snug_ledger_find(cluster, move->plan->uid);
    if ((record == NULL || record->pod->terminating) && move->stage < SNUG_MOVE_EVICTED)
        move->stage = move->stage == SNUG_MOVE_EVICTING || attempt->is_inherited ? SNUG_MOVE_EVICTED
                                                                                 : SNUG_MOVE_DONE;
    if (snug_move_is_under_way(move))
        move->stage = SNUG_MOVE_EVICTED; /* until its successor is found again */
    if (record == NULL || record->assignment == NULL)
        return SNUG_OK;
    move->version = record->version;
    attempt->is_draining |= snug_is_leaving(record->assignment);
    return record->assignment->stuck ? set_problem(attempt, move->plan, "is stuck in Terminating")
                                     : SNUG_OK;
}

static bool is_of_its_owner(const snug_tracked_move *move, const snug_record *record)
{
    return snug_equal(record->pod->namespace_name->text, move->plan->namespace_) &&
           snug_pod_is_of(move->plan->owner, record->pod, record->pending);
}

/* An owner's pods that come before any of its evictions are no successors. */
static bool may_have_successors(const snug_move_attempt *attempt, const Snug__Moves__Pod *pod)
{
    SNUG_EACH_MOVE (move, attempt)
        if (move->stage > SNUG_MOVE_PLANNED && have_one_owner(move->plan, pod))
            return true;
    return false;
}

struct records {
    const snug_record **items;
    size_t count;
};

static snug_result list_newcomers(snug_move_attempt *attempt, const snug_cluster *cluster,
                                  snug_arena *arena, struct records *found)
{
    SNUG_EACH_ENTRY (const snug_record, record, &cluster->tables[SNUG_KIND_POD]) {
        const snug_pod *pod = record->pod;
        if (pod->gpu.resource == NULL || pod->terminating || snug_is_kept_room(record->assignment))
            continue;
        bool is_new = false;
        SNUG_EACH_MOVE (move, attempt) {
            if (pod->created <= move->plan->newest->seconds || !is_of_its_owner(move, record))
                continue;
            if (may_have_successors(attempt, move->plan))
                is_new = true;
            else
                move->plan->newest->seconds = pod->created;
        }
        if (is_new)
            SNUG_PUSH(arena, found->items, found->count, record);
    }
    return SNUG_OK;
}

/* An owner's successors are alike, so each goes to the move that it suits best. */
typedef enum match {
    MATCHED_BEFORE, /* with a move that is done */
    ON_DESTINATION,
    PLACED_ELSEWHERE,
    PENDING,
    MATCHES
} match;

static bool matches(const snug_cluster *cluster, const snug_tracked_move *move,
                    const snug_record *record, match how)
{
    if (how == MATCHED_BEFORE)
        return move->stage == SNUG_MOVE_DONE && move->successor.uid != NULL &&
               snug_equal(move->successor.uid, record->key);
    return move->stage == SNUG_MOVE_EVICTED && is_of_its_owner(move, record) &&
           (how != ON_DESTINATION || is_on(cluster, record, move->plan->to)) &&
           (how != PLACED_ELSEWHERE || is_placed(record));
}

static snug_result adopt(snug_move_attempt *attempt, snug_tracked_move *move,
                         const snug_record *record)
{
    move->stage = record->pod->mobility.has_moved ? SNUG_MOVE_DONE
                  : is_bound(record)              ? SNUG_MOVE_SUCCESSOR_BOUND
                  : is_placed(record)             ? SNUG_MOVE_SUCCESSOR_PLACED
                                                  : SNUG_MOVE_SUCCESSOR_PENDING;
    if (move->successor.uid != NULL && snug_equal(move->successor.uid, record->key))
        return SNUG_OK;
    return snug_pod_ref_of(record->pod, &attempt->arena, &move->successor);
}

static bool is_half_evicted(const snug_move_attempt *attempt, const snug_tracked_move *move)
{
    SNUG_EACH_MOVE (other, attempt)
        if (other->stage < SNUG_MOVE_EVICTED && snug_move_together(other->plan, move->plan))
            return move->stage >= SNUG_MOVE_EVICTED;
    return false;
}

static snug_result find_successors(snug_move_attempt *attempt, const snug_cluster *cluster)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    struct records found = { 0 };
    SNUG_TRY(list_newcomers(attempt, cluster, &arena, &found));
    for (match how = 0; how < MATCHES; how++)
        SNUG_EACH_MOVE (move, attempt)
            for (size_t i = 0; i < found.count; i++) {
                if (found.items[i] == NULL || !matches(cluster, move, found.items[i], how))
                    continue;
                if (how != MATCHED_BEFORE)
                    SNUG_TRY(adopt(attempt, move, found.items[i]));
                if (how == PLACED_ELSEWHERE && is_half_evicted(attempt, move))
                    SNUG_TRY(set_problem(attempt, move->plan, "was replaced where its job runs"));
                found.items[i] = NULL;
            }
    return SNUG_OK;
}

/* A pod is evicted only once its destination is free, and nobody could need that back. */
static bool is_blocked(const snug_move_attempt *attempt, const snug_tracked_move *move,
                       const snug_cluster *cluster, bool *is_draining)
{
    const snug_view view = snug_view_of(cluster, NULL);
    const snug_node *node = snug_view_find(&view, move->plan->to->node);
    snug_gpu_mask gpus = 0;
    (void)snug_gpu_mask_parse(move->plan->to->gpus, &gpus);
    for (size_t i = 0; node != NULL && i < node->assignments.count; i++)
        if (snug_is_leaving(node->assignments.items[i]) &&
            (node->assignments.items[i]->gpus & gpus) != 0) {
            *is_draining = true;
            return true;
        }
    SNUG_EACH_MOVE (other, attempt)
        if (other->stage < SNUG_MOVE_SUCCESSOR_BOUND &&
            !snug_move_together(other->plan, move->plan) &&
            snug_equal(other->plan->from->node, move->plan->to->node))
            return true;
    return false;
}

static snug_result follow_starts(snug_move_attempt *attempt, const snug_cluster *cluster)
{
    attempt->bound = 0;
    for (size_t i = 0; i < attempt->plan->n_starts; i++) {
        const Snug__Moves__Pod *pod = attempt->plan->starts[i];
        const snug_record *record = snug_ledger_find(cluster, pod->uid);
        if (record == NULL || record->pod->terminating) {
            SNUG_TRY(set_problem(attempt, pod, "is gone"));
            continue;
        }
        attempt->is_placed[i] = is_placed(record);
        attempt->bound += is_bound(record);
        if (record->assignment != NULL && attempt->phase == SNUG_ATTEMPT_MOVING)
            SNUG_TRY(set_problem(attempt, pod, "has found other room"));
    }
    return SNUG_OK;
}

/* Not the steps between them, which a bind that keeps failing would take for ever. */
static size_t count_milestones(const snug_move_attempt *attempt)
{
    size_t count = attempt->bound;
    SNUG_EACH_MOVE (move, attempt)
        count += (size_t)(move->stage >= SNUG_MOVE_EVICTED) + (move->successor.uid != NULL) +
                 (move->stage >= SNUG_MOVE_SUCCESSOR_BOUND);
    return count;
}

snug_result snug_follow_attempt(snug_move_attempt *attempt, const snug_cluster *cluster)
{
    const size_t before = count_milestones(attempt);
    attempt->is_draining = false;
    SNUG_EACH_MOVE (move, attempt)
        SNUG_TRY(follow_pod(attempt, move, cluster));
    SNUG_TRY(find_successors(attempt, cluster));
    SNUG_EACH_MOVE (move, attempt)
        move->is_blocked = move->stage == SNUG_MOVE_PLANNED &&
                           is_blocked(attempt, move, cluster, &attempt->is_draining);
    SNUG_TRY(follow_starts(attempt, cluster));
    if (attempt->is_draining || count_milestones(attempt) > before)
        attempt->progress_at = snug_monotonic_ms();
    return SNUG_OK;
}

/* The cluster once the pods that are to move, or are terminating, have gone. */
struct check {
    snug_move_attempt *attempt;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
};

static void release(struct check *check)
{
    snug_arena_release(&check->arena);
}

static snug_result vacate(struct check *check, const char *name)
{
    const snug_view *view = &check->transaction.view;
    const snug_node *node = snug_view_find(view, name);
    for (size_t i = node ? node->assignments.count : 0; i-- > 0;) {
        const snug_assignment *assignment = view->nodes[node->id]->assignments.items[i];
        bool leaves = snug_is_leaving(assignment);
        SNUG_EACH_MOVE (move, check->attempt)
            leaves |=
                snug_equal(move->plan->uid, assignment->pod->key) &&
                (move->stage >= SNUG_MOVE_EVICTED || check->attempt->phase != SNUG_ATTEMPT_STOPPED);
        if (leaves)
            SNUG_TRY(snug_transaction_evict(&check->transaction, assignment));
    }
    return SNUG_OK;
}

/* It may outlast the reservation of the pod that it stood in for by a moment. */
static snug_result remove_stand_in(struct check *check, const Snug__Moves__Pod *pod)
{
    const snug_record *stand_in;
    SNUG_TRY(snug_find_stand_in(check->transaction.view.cluster, pod, &stand_in));
    if (stand_in == NULL || !snug_view_node(&check->transaction.view, stand_in->assignment->node))
        return SNUG_OK;
    return snug_transaction_evict(&check->transaction, stand_in->assignment);
}

/* The pod that is to come, as exactly as it is known. */
static snug_result expect(struct check *check, const snug_record *record,
                          const snug_incoming_pod **incoming)
{
    if (record->pending == NULL)
        return snug_successor_of(&check->scope, record->pod, incoming);
    snug_incoming_pod *compiled;
    SNUG_NEW(&check->arena, compiled, 1);
    *incoming = compiled;
    return snug_incoming_pod_compile(&check->scope, record->pending, compiled, &(snug_error){ 0 });
}

/*
 * Beside the other stand-ins. They have no labels, so a job's members are not judged by their
 * affinity to each other. Without `like`, only the GPUs of its own stand-in can be judged.
 */
static snug_result still_fits(struct check *check, const Snug__Moves__Pod *pod,
                              const snug_record *like, bool *fits)
{
    snug_transaction *transaction = &check->transaction;
    const snug_record *stand_in;
    SNUG_TRY(snug_find_stand_in(transaction->view.cluster, pod, &stand_in));
    *fits = stand_in == NULL; /* then the pod has been placed since */
    if (*fits || snug_view_node(&transaction->view, stand_in->assignment->node) == NULL)
        return SNUG_OK;
    const size_t mark = snug_transaction_mark(transaction);
    const snug_incoming_pod *incoming;
    snug_fit *fit;
    snug_rejection why;
    SNUG_TRY(snug_transaction_evict(transaction, stand_in->assignment));
    SNUG_TRY(expect(check, like ? like : stand_in, &incoming));
    const snug_fit_options options = { like == NULL || pod->in_job, snug_thread_memo(),
                                       .looks_ahead = true, .for_bind = like != NULL };
    SNUG_TRY(snug_fit_prepare(&transaction->view, incoming, &check->scope, options, &fit));
    const snug_node *node = transaction->view.nodes[stand_in->assignment->node];
    SNUG_TRY(snug_fit_check(fit, node, &why));
    *fits = why.reason == SNUG_FITS && !node->machine->cordoned;
    return snug_transaction_roll_back(transaction, mark);
}

static snug_result check_move(const snug_service *service, struct check *check,
                              snug_tracked_move *move)
{
    snug_move_attempt *attempt = check->attempt;
    const snug_cluster *cluster = check->transaction.view.cluster;
    const snug_record *like =
        snug_ledger_find(cluster, move->stage == SNUG_MOVE_SUCCESSOR_PENDING ? move->successor.uid
                                                                             : move->plan->uid);
    if (move->stage < SNUG_MOVE_EVICTED && like != NULL &&
        !snug_may_move(service, cluster, like->pod, like->pod->scheduler))
        return set_problem(attempt, move->plan, "may no longer be moved");
    bool fits;
    SNUG_TRY(still_fits(check, move->plan, like, &fits));
    /* Nor can a member leave the rest of its job behind. */
    move->goes_back =
        move->stage >= SNUG_MOVE_EVICTED &&
        (!fits || (attempt->phase == SNUG_ATTEMPT_STOPPED && is_half_evicted(attempt, move)));
    return fits ? SNUG_OK : set_problem(attempt, move->plan, "no longer fits its destination");
}

snug_result snug_check_attempt(const snug_service *service, snug_move_attempt *attempt,
                               const snug_cluster *cluster)
{
    const Snug__Moves__Plan *plan = attempt->plan;
    SNUG_SCOPED(release) struct check check = { attempt };
    check.scope = snug_scope_borrowing(&cluster->symbols, &check.arena);
    check.transaction =
        snug_transaction_on(snug_view_of(cluster, &check.arena), &check.scope, snug_thread_memo());
    SNUG_EACH_MOVE (move, attempt) {
        SNUG_TRY(vacate(&check, move->plan->from->node));
        SNUG_TRY(vacate(&check, move->plan->to->node));
        if (move->stage >= SNUG_MOVE_SUCCESSOR_PLACED)
            SNUG_TRY(remove_stand_in(&check, move->plan));
    }
    for (size_t i = 0; i < plan->n_starts; i++) {
        SNUG_TRY(vacate(&check, plan->starts[i]->to->node));
        if (attempt->is_placed[i])
            SNUG_TRY(remove_stand_in(&check, plan->starts[i]));
    }

    SNUG_EACH_MOVE (move, attempt)
        if (move->stage < SNUG_MOVE_SUCCESSOR_PLACED && !move->goes_back)
            SNUG_TRY(check_move(service, &check, move));
    for (size_t i = 0;
         i < plan->n_starts && attempt->phase == SNUG_ATTEMPT_MOVING && attempt->problem == NULL;
         i++) {
        bool fits;
        SNUG_TRY(still_fits(&check, plan->starts[i],
                            snug_ledger_find(cluster, plan->starts[i]->uid), &fits));
        if (!fits)
            return set_problem(attempt, plan->starts[i], "would not fit after the moves");
    }
    return SNUG_OK;
}
