/* Decides when eviction attempts begin, advance and run out. */
#include "scheduler/model/claim.h"
#include "scheduler/model/ledger.h"
#include "server/service/eviction.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    STEP_EVERY_MS = 500,
    /* kube-scheduler's backoff is ten seconds at most, so a pod that will come has come by then. */
    IDLE_LIMIT_MS = 45000,
    RETRY_REQUEST_MS = 3000, /* that cannot be met now */
};

static snug_result find_holds(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    for (size_t i = 0; i < cluster->tentative.count; i++) {
        if (!snug_is_hold(cluster->tentative.items[i]))
            continue;
        SNUG_TRACKED_LOCK(service, pods);
        snug_tracked_pod *pod;
        SNUG_TRY(snug_tracked_open(pods, cluster->tentative.items[i]->pod->key, &pod));
        snug_tracked_pod_apply(pods, pod, SNUG_HOLD_SEEN);
    }
    return SNUG_OK;
}

static bool needs_step(const snug_tracked_pod *pod, int64_t now)
{
    if (pod->state == SNUG_ROOM_HOLD_SENT)
        return now - pod->progress_at >= SNUG_HOLD_SHOWS_MS;
    return pod->state > SNUG_ROOM_HOLD_SENT && now >= pod->next_step;
}

/* Also says whether the attempt was given up, and has only its pod left to wake. */
static bool is_overdue(snug_service *service, const char *uid, bool *is_closing)
{
    SNUG_TRACKED_LOCK(service, pods);
    const snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    const bool overdue = pod != NULL && snug_monotonic_ms() - pod->progress_at > IDLE_LIMIT_MS;
    *is_closing = pod != NULL && pod->state == SNUG_ROOM_GIVEN_UP && !overdue;
    return overdue;
}

static snug_result step(snug_service *service, const char *uid)
{
    bool is_closing;
    const bool overdue = is_overdue(service, uid, &is_closing);
    snug_eviction_step done;
    SNUG_TRY(is_closing ? snug_eviction_close(service, uid, &done)
                        : snug_eviction_advance(service, uid, overdue, &done));
    SNUG_TRACKED_LOCK(service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    if (!snug_tracked_pod_apply(pods, pod, done.event))
        return SNUG_OK;
    pod->next_step = snug_monotonic_ms() + STEP_EVERY_MS;
    if (done.is_progress)
        pod->progress_at = snug_monotonic_ms();
    return SNUG_OK;
}

/* Until the cluster shows what the last attempt did, the next could pick the same GPUs. */
static bool awaits_watch(const snug_tracked_pod *pod, int64_t now)
{
    (void)now;
    return pod->state == SNUG_ROOM_HOLD_SENT || pod->state == SNUG_ROOM_EVICTED;
}

static bool has_request_due(const snug_tracked_pod *pod, int64_t now)
{
    return pod->state <= SNUG_ROOM_PREEMPTING && pod->request.value.node_count > 0 &&
           now >= pod->request.not_before;
}

static bool has_allowance(snug_evictor *evictor, int64_t now)
{
    const double per_minute = evictor->service->evict_rate;
    const double earned = per_minute * (double)(now - evictor->allowance_at) / 60000;
    evictor->allowance = evictor->allowance_at == 0 || evictor->allowance + earned > per_minute
                             ? per_minute
                             : evictor->allowance + earned;
    evictor->allowance_at = now;
    return evictor->allowance >= 1;
}

/* Of the highest priority, the first. */
static const char *most_urgent(snug_service *service, snug_pod_keys uids)
{
    SNUG_READ_LOCK(service, cluster);
    const char *best = NULL;
    int32_t highest = 0;
    for (size_t i = 0; i < uids.count; i++) {
        const snug_record *record = snug_ledger_find(cluster, uids.items[i]);
        if (record != NULL && record->pending != NULL &&
            (best == NULL || record->pod->priority > highest)) {
            best = uids.items[i];
            highest = record->pod->priority;
        }
    }
    return best;
}

/* Until every other request has had time for a turn as long as this one was. */
static void postpone(snug_service *service, const char *uid, int64_t turn_ms)
{
    SNUG_TRACKED_LOCK(service, pods);
    int64_t until = snug_monotonic_ms() + RETRY_REQUEST_MS;
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    SNUG_EACH_ENTRY (const snug_tracked_pod, other, &pods->by_key)
        if (other != pod && other->request.value.node_count > 0)
            until += 2 * turn_ms;
    if (pod != NULL && pod->request.not_before < until)
        pod->request.not_before = until;
}

static snug_result begin_one(snug_evictor *evictor, snug_arena *arena)
{
    snug_service *service = evictor->service;
    const int64_t now = snug_monotonic_ms();
    if (!has_allowance(evictor, now))
        return SNUG_OK;
    snug_pod_keys uids;
    SNUG_TRY(snug_tracked_select(&service->tracked, awaits_watch, arena, &uids));
    if (uids.count > 0)
        return SNUG_OK;
    SNUG_TRY(snug_tracked_select(&service->tracked, has_request_due, arena, &uids));
    const char *uid = most_urgent(service, uids);
    if (uid == NULL)
        return SNUG_OK;
    bool begun;
    const snug_result result = snug_eviction_begin(service, uid, &begun);
    if (begun)
        evictor->allowance--;
    else
        postpone(service, uid, snug_monotonic_ms() - now + SNUG_EVICTOR_TICK_MS);
    return result;
}

static snug_result tick(snug_evictor *evictor)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_keys uids;
    SNUG_TRY(find_holds(evictor->service));
    SNUG_TRY(snug_tracked_select(&evictor->service->tracked, needs_step, &arena, &uids));
    for (size_t i = 0; i < uids.count; i++)
        SNUG_TRY(step(evictor->service, uids.items[i]));
    return begin_one(evictor, &arena);
}

void snug_evictor_tick(snug_evictor *evictor)
{
    if (tick(evictor) != SNUG_OK)
        SNUG_LOG(ERROR, "eviction attempts held up", { "error", "out of memory" });
}

void snug_evictor_reset(snug_evictor *evictor)
{
    SNUG_TRACKED_LOCK(evictor->service, pods);
    SNUG_EACH_ENTRY (snug_tracked_pod, pod, &pods->by_key)
        snug_tracked_pod_apply(pods, pod, SNUG_EVICTION_ENDED);
}
