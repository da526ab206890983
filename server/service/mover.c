#include "server/service/mover.h"

#include <inttypes.h>

#include "scheduler/model/k8s/names.h"
#include "server/service/eviction.h"
#include "server/service/move_attempt.h"
#include "server/service/reconcile.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    TICK_MS = 100,
    SEARCH_EVERY_MS = 1000,
    /* The mover rests so many times as long as it has worked. */
    SEARCH_REST_FACTOR = 20,
    ATTEMPT_REST_FACTOR = 3,
    /* These count from an attempt's last progress. */
    SUCCESSOR_WAIT_MS =
        60 * 1000, /* then one that does not exist no longer keeps the pod waiting */
    IDLE_MS = 2 * 60 * 1000,
    LONGEST_BACKOFF_MS = 7 * 60 * 1000, /* a Job takes up to six minutes to replace a pod */
};

static size_t count_at(const snug_move_attempt *attempt, snug_move_stage first,
                       snug_move_stage last)
{
    size_t count = 0;
    SNUG_EACH_MOVE (move, attempt)
        count += move->stage >= first && move->stage <= last;
    return count;
}

static void tell_waiting_pod(snug_service *service, const snug_move_attempt *attempt, bool warning,
                             const char *reason, const char *message)
{
    snug_post_event(service, (snug_event){ snug_planned_pod(attempt->plan->starts[0]), warning,
                                           reason, message });
}

static void stop(snug_service *service, snug_move_attempt *attempt)
{
    attempt->phase = SNUG_ATTEMPT_STOPPED;
    attempt->progress_at = snug_monotonic_ms();
    snug_metrics_count(&service->metrics,
                       attempt->problem ? SNUG_COUNTER_MOVES_STOPPED : SNUG_COUNTER_MOVES_DONE);
    if (attempt->problem == NULL) {
        SNUG_LOG(INFO, "moves done", { "for", attempt->plan->goal });
        return;
    }
    SNUG_LOG(WARNING, "moves stopped", { "for", attempt->plan->goal },
             { "reason", attempt->problem });
    tell_waiting_pod(service, attempt, true, "MovesStopped", attempt->problem);
}

/* The scheduler may have a reason against its destination that snug does not see. */
static void send_pending_successors_back(snug_move_attempt *attempt)
{
    SNUG_EACH_MOVE (move, attempt)
        move->goes_back |= move->stage == SNUG_MOVE_SUCCESSOR_PENDING;
    attempt->problem = "a successor was not scheduled in time";
}

static void move_on(snug_service *service, snug_move_attempt *attempt)
{
    if (attempt->phase == SNUG_ATTEMPT_STOPPED)
        return;
    const int64_t now = snug_monotonic_ms(), idle = now - attempt->progress_at;
    const size_t absent = count_at(attempt, SNUG_MOVE_EVICTED, SNUG_MOVE_EVICTED);
    const size_t unbound = count_at(attempt, SNUG_MOVE_PLANNED, SNUG_MOVE_SUCCESSOR_PLACED);
    const bool is_done = attempt->bound == attempt->plan->n_starts && unbound == absent;
    if (is_done)
        attempt->problem = NULL;
    else if (attempt->problem == NULL && idle > SNUG_EVICTION_IDLE_MS &&
             count_at(attempt, SNUG_MOVE_SUCCESSOR_PENDING, SNUG_MOVE_SUCCESSOR_PLACED) > 0)
        send_pending_successors_back(attempt);
    else if (attempt->problem == NULL && (idle > IDLE_MS || now >= attempt->ends_by))
        attempt->problem = attempt->phase == SNUG_ATTEMPT_MOVING
                               ? "the pods could not be moved in time"
                               : "the scheduler did not use the room that was made";
    if (is_done || attempt->problem != NULL) {
        stop(service, attempt);
    } else if (attempt->phase == SNUG_ATTEMPT_MOVING && unbound == absent &&
               (absent == 0 || idle > SUCCESSOR_WAIT_MS)) {
        attempt->phase = SNUG_ATTEMPT_HANDED_OVER;
        attempt->progress_at = now;
    }
}

static void retry_later(snug_mover *mover)
{
    mover->rests_until = snug_monotonic_ms() + SNUG_API_RETRY_MS;
}

/* From then on it stays for --defrag-cool-down, whichever snugd leads. */
static snug_result mark_successors(snug_mover *mover)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_EACH_MOVE (move, mover->attempt) {
        if (move->stage != SNUG_MOVE_SUCCESSOR_BOUND)
            continue;
        snug_kube_reply reply;
        SNUG_TRY(snug_kube_annotate_pod(mover->service->kube, move->successor,
                                        SNUG_ANNOTATION_MOVED, move->plan->from->node, &arena,
                                        &reply));
        if (snug_kube_succeeded(&reply) || reply.status == 404)
            move->stage = SNUG_MOVE_DONE;
        else
            retry_later(mover);
    }
    return SNUG_OK;
}

static snug_result report_eviction(snug_service *service, const snug_move_attempt *attempt,
                                   const Snug__Moves__Pod *pod, snug_arena *arena)
{
    const char *to_pod, *to_goal;
    SNUG_KEEP(to_pod, snug_arena_printf(arena,
                                        "Evicted to make room on %s for %s. GPUs %s on %s are kept "
                                        "for its successor",
                                        pod->from->node, attempt->plan->goal, pod->to->gpus,
                                        pod->to->node));
    SNUG_KEEP(to_goal, snug_arena_printf(arena, "Moving %s/%s from %s to %s", pod->namespace_,
                                         pod->name, pod->from->node, pod->to->node));
    snug_post_event(service, (snug_event){ snug_planned_pod(pod), false, "EvictedToMove", to_pod });
    tell_waiting_pod(service, attempt, false, "MovingPods", to_goal);
    snug_metrics_count(&service->metrics, SNUG_COUNTER_POD_MOVED);
    SNUG_LOG(INFO, "evicted to move", { "namespace", pod->namespace_ }, { "pod", pod->name },
             { "from", pod->from->node }, { "to", pod->to->node }, { "for", attempt->plan->goal });
    return SNUG_OK;
}

/* Asked of the API server itself, since an eviction cannot be taken back. */
static bool still_waits(const snug_mover *mover, snug_arena *arena)
{
    const snug_pod_lookup lookup =
        snug_look_up(mover->service, snug_planned_pod(mover->attempt->plan->starts[0]), arena);
    return lookup.state == SNUG_POD_PENDING &&
           snug_meta(&lookup.pod->base)->deletiontimestamp == NULL;
}

/* It names the version that was judged: a pod that has changed since, or been fenced, stays. */
static snug_result evict(snug_mover *mover, snug_tracked_move *move, bool dry_run, bool *went)
{
    snug_service *service = mover->service;
    snug_move_attempt *attempt = mover->attempt;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_pod_ref pod = snug_planned_pod(move->plan);
    snug_eviction eviction = { dry_run };
    SNUG_KEEP(eviction.resource_version, snug_arena_printf(&arena, "%" PRId64, move->version));
    *went = false;
    if (!dry_run && snug_confirm_term(service, mover->term) != NULL)
        return SNUG_OK;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_evict_pod(service->kube, pod, eviction, &arena, &reply));
    if (snug_eviction_is_refused(&reply))
        SNUG_KEEP(attempt->problem,
                  snug_arena_printf(&attempt->arena, "%s/%s could not be evicted: %s",
                                    pod.namespace_name, pod.name, reply.problem));
    *went = snug_kube_succeeded(&reply);
    if (!*went || dry_run)
        return SNUG_OK;
    move->stage = SNUG_MOVE_EVICTED;
    attempt->progress_at = snug_monotonic_ms();
    return report_eviction(service, attempt, move->plan, &arena);
}

static bool can_go_now(const snug_move_attempt *attempt, const snug_tracked_move *move)
{
    SNUG_EACH_MOVE (other, attempt)
        if (other->is_blocked && snug_move_together(other->plan, move->plan))
            return false;
    return move->stage == SNUG_MOVE_PLANNED;
}

/* Creation times are whole seconds, so a successor must not share one with an older pod. */
static bool is_too_soon(const snug_move_attempt *attempt)
{
    SNUG_EACH_MOVE (move, attempt)
        if (move->plan->newest->seconds + 1 >= snug_wall_seconds())
            return true;
    return false;
}

/* One pod or job whose destination is free. Pods that take each other's places must go together. */
static bool choose_step(const snug_move_attempt *attempt, const snug_tracked_move **only)
{
    for (*only = attempt->moves; *only < attempt->moves + attempt->plan->n_moves; (*only)++)
        if (can_go_now(attempt, *only))
            return true;
    *only = NULL;
    return !attempt->is_draining && count_at(attempt, SNUG_MOVE_PLANNED, SNUG_MOVE_PLANNED) > 0 &&
           count_at(attempt, SNUG_MOVE_EVICTED, SNUG_MOVE_SUCCESSOR_PLACED) == 0;
}

/* A dry run of all that are left, so that no pod restarts for a plan that a budget would stop. */
static snug_result begin_step(snug_mover *mover)
{
    snug_move_attempt *attempt = mover->attempt;
    const snug_tracked_move *only;
    if (!choose_step(attempt, &only) || is_too_soon(attempt) ||
        !snug_may_begin_eviction(mover->service))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    bool may_go = true;
    SNUG_EACH_MOVE (move, attempt)
        if (may_go && move->stage == SNUG_MOVE_PLANNED)
            SNUG_TRY(evict(mover, move, true, &may_go));
    if (!may_go || !still_waits(mover, &arena)) {
        retry_later(mover);
        return SNUG_OK;
    }
    snug_count_eviction_attempt(mover->service);
    SNUG_EACH_MOVE (move, attempt)
        if (move->stage == SNUG_MOVE_PLANNED &&
            (only == NULL || snug_move_together(move->plan, only->plan)))
            move->stage = SNUG_MOVE_EVICTING;
    return snug_keep_attempt_room(mover->service, attempt);
}

static snug_result take_step(snug_mover *mover)
{
    snug_move_attempt *attempt = mover->attempt;
    if (count_at(attempt, SNUG_MOVE_EVICTING, SNUG_MOVE_EVICTING) == 0)
        SNUG_TRY(begin_step(mover));
    bool went = true;
    SNUG_EACH_MOVE (move, attempt)
        if (went && move->stage == SNUG_MOVE_EVICTING)
            SNUG_TRY(evict(mover, move, false, &went));
    if (!went)
        retry_later(mover);
    return SNUG_OK;
}

static bool is_over(const snug_move_attempt *attempt)
{
    const int64_t now = snug_monotonic_ms(), idle = now - attempt->progress_at;
    /* An eviction whose reply was lost may yet show. */
    const bool is_settled = count_at(attempt, SNUG_MOVE_EVICTED, SNUG_MOVE_SUCCESSOR_BOUND) == 0 &&
                            (count_at(attempt, SNUG_MOVE_EVICTING, SNUG_MOVE_EVICTING) == 0 ||
                             idle > SNUG_PREEMPTION_WAIT_MS);
    return attempt->phase == SNUG_ATTEMPT_STOPPED &&
           (is_settled || idle > LONGEST_BACKOFF_MS || now >= attempt->ends_by);
}

static snug_result end(snug_mover *mover)
{
    SNUG_SCOPED(snug_attempt_free) snug_move_attempt *attempt = mover->attempt;
    mover->attempt = NULL;
    memcpy(mover->ended, attempt->id, sizeof mover->ended);
    SNUG_EACH_MOVE (move, attempt) {
        if (move->stage < SNUG_MOVE_EVICTED || move->stage >= SNUG_MOVE_SUCCESSOR_BOUND)
            continue;
        snug_metrics_count(&mover->service->metrics, SNUG_COUNTER_SUCCESSOR_MISSING);
        SNUG_LOG(WARNING, "no successor was bound", { "namespace", move->plan->namespace_ },
                 { "pod", move->plan->name }, { "owner", move->plan->owner });
    }
    SNUG_TRY(snug_keep_attempt_room(mover->service, NULL));
    return snug_record_end(mover->service, attempt);
}

/* Then that leader's eviction either shows in the pod, or will never happen. */
static void fence_last_leader(snug_mover *mover)
{
    snug_move_attempt *attempt = mover->attempt;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_EACH_MOVE (move, attempt) {
        if (move->stage != SNUG_MOVE_PLANNED)
            continue;
        const snug_pod_lookup lookup =
            snug_fence(mover->service, snug_planned_pod(move->plan), &arena);
        if (lookup.state == SNUG_POD_UNKNOWN) {
            retry_later(mover);
            return;
        }
        if (lookup.pod == NULL || snug_meta(&lookup.pod->base)->deletiontimestamp != NULL)
            move->stage = SNUG_MOVE_EVICTED;
    }
    attempt->is_inherited = false;
}

static snug_result inspect(const snug_mover *mover)
{
    SNUG_SNAPSHOT(mover->service, mover->stopping, cluster);
    SNUG_TRY(snug_follow_attempt(mover->attempt, cluster));
    return snug_check_attempt(mover->service, mover->attempt, cluster);
}

static snug_result advance(snug_mover *mover)
{
    snug_service *service = mover->service;
    snug_move_attempt *attempt = mover->attempt;
    if (attempt->is_inherited)
        fence_last_leader(mover);
    SNUG_TRY(inspect(mover));
    move_on(service, attempt);
    SNUG_TRY(snug_keep_attempt_room(service, attempt));
    SNUG_TRY(mark_successors(mover));
    if (attempt->phase == SNUG_ATTEMPT_MOVING && !attempt->is_inherited)
        return take_step(mover);
    return is_over(attempt) ? end(mover) : SNUG_OK;
}

/* `*version` stays NULL for one that has been recorded already. */
static snug_result find_attempt(snug_mover *mover, bool may_plan, snug_move_attempt **attempt,
                                const char **version)
{
    SNUG_SNAPSHOT(mover->service, mover->stopping, cluster);
    SNUG_TRY(snug_find_unfinished_attempt(cluster, mover->ended, attempt));
    if (*attempt == NULL && may_plan)
        SNUG_TRY(snug_plan_attempt(mover, cluster, attempt, version));
    return *attempt ? snug_follow_attempt(*attempt, cluster) : SNUG_OK;
}

static snug_result begin(snug_mover *mover, bool may_plan)
{
    SNUG_SCOPED(snug_attempt_free) snug_move_attempt *attempt = NULL;
    const char *version = NULL;
    SNUG_TRY(find_attempt(mover, may_plan, &attempt, &version));
    bool is_recorded = attempt != NULL && version == NULL;
    if (version != NULL && snug_confirm_term(mover->service, mover->term) == NULL)
        SNUG_TRY(snug_record_attempt(mover->service, attempt, version, &is_recorded));
    if (!is_recorded) {
        mover->rests_until = snug_monotonic_ms() + SEARCH_EVERY_MS;
        return atomic_load(&mover->service->defrag.keeps_room)
                   ? snug_keep_attempt_room(mover->service, NULL)
                   : SNUG_OK;
    }
    SNUG_TRY(snug_keep_attempt_room(mover->service, attempt));
    mover->attempt = attempt;
    attempt = NULL;
    return SNUG_OK;
}

static snug_result tick(snug_mover *mover)
{
    snug_service *service = mover->service;
    const snug_term term = snug_leading_term(service);
    if (term != mover->term) {
        snug_attempt_free(&mover->attempt);
        *mover = (snug_mover){ service, mover->stopping, term };
    }
    if (snug_held_term(service) == 0 && atomic_load(&service->defrag.keeps_room))
        return snug_keep_attempt_room(service, NULL);
    if (term == 0 || snug_monotonic_ms() < mover->rests_until)
        return SNUG_OK;
    return mover->attempt ? advance(mover) : begin(mover, snug_may_begin_eviction(service));
}

void snug_mover_tick(snug_mover *mover)
{
    if (tick(mover) != SNUG_OK && !atomic_load(mover->stopping))
        SNUG_LOG(ERROR, "moves held up", { "error", "out of memory" });
}

void snug_mover_rest(const snug_mover *mover, int64_t cpu_ns)
{
    const int64_t factor = mover->attempt ? ATTEMPT_REST_FACTOR : SEARCH_REST_FACTOR;
    const int64_t until = snug_monotonic_ms() + factor * cpu_ns / 1000000;
    do
        snug_sleep_ms(TICK_MS);
    while (snug_monotonic_ms() < until && !atomic_load(mover->stopping));
}

void snug_mover_release(snug_mover *mover)
{
    snug_attempt_free(&mover->attempt);
}

snug_result snug_moves_take_over(snug_service *service, const atomic_bool *stopping)
{
    SNUG_SCOPED(snug_mover_release) snug_mover mover = { service, stopping };
    return service->defrag.is_on ? begin(&mover, false) : SNUG_OK;
}
