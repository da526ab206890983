#include "server/service/evictor.h"

#include "scheduler/model/hold.h"
#include "scheduler/model/ledger.h"
#include "server/service/round.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    STEP_EVERY_MS = 500,
    /* kube-scheduler's backoff is ten seconds at most, so a pod that will come has come by then. */
    IDLE_LIMIT_MS = 45000,
    SHOW_LIMIT_MS = 10000,
};

struct timers {
    snug_entry entry;
    snug_arena arena; /* which it lives in */
    int64_t progress_at, next_step;
    bool showing; /* its hold has been seen in the cluster */
    bool settled; /* its victims, if any, have been seen to leave */
    bool given_up;
    const char *uid;
};

static void forget(snug_evictor *evictor, struct timers *round)
{
    snug_table_remove(&evictor->rounds, &round->entry);
    snug_arena arena = round->arena;
    snug_arena_release(&arena);
}

static snug_result track(snug_evictor *evictor, const char *uid, struct timers **round)
{
    const size_t length = strlen(uid);
    *round = snug_table_find(&evictor->rounds, uid, length);
    if (*round != NULL)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_NEW(&arena, *round, 1);
    SNUG_KEEP((*round)->uid, snug_arena_strdup(&arena, uid));
    (*round)->progress_at = snug_monotonic_ms();
    SNUG_TRY(snug_table_add(&evictor->rounds, &(*round)->entry, (*round)->uid, length));
    (*round)->arena = arena;
    arena = (snug_arena){ 0 };
    return SNUG_OK;
}

static snug_result find_holds(snug_evictor *evictor)
{
    SNUG_READ_LOCK(evictor->service, cluster);
    const snug_claims *tentative = &cluster->tentative;
    for (size_t i = 0; i < tentative->count; i++) {
        struct timers *round;
        if (!snug_is_hold(tentative->items[i]))
            continue;
        SNUG_TRY(track(evictor, tentative->items[i]->pod->key, &round));
        round->showing = true;
    }
    return SNUG_OK;
}

static snug_result advance(snug_evictor *evictor, struct timers *round)
{
    const int64_t now = snug_monotonic_ms(), idle = now - round->progress_at;
    if (now < round->next_step || (!round->showing && idle < SHOW_LIMIT_MS))
        return SNUG_OK;
    snug_round_outcome outcome;
    const bool overdue = idle > IDLE_LIMIT_MS, closing = round->given_up && !overdue;
    SNUG_TRY(closing ? snug_round_close(evictor->service, round->uid, &outcome)
                     : snug_round_advance(evictor->service, round->uid, overdue, &outcome));
    round->given_up = outcome == SNUG_ROUND_GIVEN_UP;
    round->next_step = snug_monotonic_ms() + STEP_EVERY_MS;
    round->settled = outcome != SNUG_ROUND_EVICTED;
    if (outcome == SNUG_ROUND_ENDED)
        forget(evictor, round);
    else if (outcome != SNUG_ROUND_IDLE && !closing)
        round->progress_at = now;
    return SNUG_OK;
}

/* Until the cluster shows what the last round did, the next could pick the same GPUs. */
static bool all_settled(const snug_evictor *evictor)
{
    SNUG_EACH_ENTRY (const struct timers, round, &evictor->rounds)
        if (!round->settled)
            return false;
    return true;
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

/* Of the highest priority, the first. It drops the wishes of pods that have been bound. */
static const char *most_urgent(snug_service *service, char *const *uids, size_t count)
{
    SNUG_READ_LOCK(service, cluster);
    const char *best = NULL;
    int32_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        const snug_record *record = snug_ledger_find(cluster, uids[i]);
        if (record != NULL && record->pending == NULL)
            snug_wishes_drop(&service->wishes, uids[i]);
        else if (record != NULL && (best == NULL || record->pod->priority > highest)) {
            best = uids[i];
            highest = record->pod->priority;
        }
    }
    return best;
}

static snug_result begin_one(snug_evictor *evictor)
{
    const int64_t now = snug_monotonic_ms();
    if (!all_settled(evictor) || !has_allowance(evictor, now))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    char **uids;
    size_t count;
    SNUG_TRY(snug_wishes_due(&evictor->service->wishes, now, &arena, &uids, &count));
    bool begun = false;
    const char *uid = most_urgent(evictor->service, uids, count);
    if (uid == NULL)
        return SNUG_OK;
    const snug_result result = snug_round_begin(evictor->service, uid, &begun);
    if (!begun) {
        const int64_t after = snug_monotonic_ms();
        snug_wishes_put_off(&evictor->service->wishes, uid, after,
                            after - now + SNUG_EVICTOR_TICK_MS);
        return result;
    }
    evictor->allowance--;
    struct timers *round;
    return track(evictor, uid, &round);
}

static snug_result tick(snug_evictor *evictor)
{
    SNUG_TRY(find_holds(evictor));
    SNUG_EACH_ENTRY (struct timers, round, &evictor->rounds)
        SNUG_TRY(advance(evictor, round));
    return begin_one(evictor);
}

void snug_evictor_tick(snug_evictor *evictor)
{
    if (tick(evictor) != SNUG_OK)
        SNUG_LOG(ERROR, "eviction rounds held up", { "error", "out of memory" });
}

void snug_evictor_release(snug_evictor *evictor)
{
    SNUG_EACH_ENTRY (struct timers, round, &evictor->rounds)
        forget(evictor, round);
}
