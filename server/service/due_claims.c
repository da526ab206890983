#include "server/service/due_claims.h"

#include "scheduler/model/ledger.h"
#include "server/service/settle.h"
#include "server/system/clock.h"

struct check {
    snug_service *service;
    snug_arena arena;
    snug_pod_ref pod;
    bool needs_fence;
};

static void discard(struct check *check)
{
    snug_arena_release(&check->arena);
    free(check);
}

static void run_check(void *argument)
{
    struct check *check = argument;
    snug_settle(check->service, check->pod.uid,
                (check->needs_fence ? snug_fence : snug_look_up)(check->service, check->pod,
                                                                 &check->arena));
    discard(check);
}

/* On failure the claim stays due, for the next round. */
static void start_check(snug_service *service, snug_cluster *cluster, snug_record *record,
                        int64_t now)
{
    const snug_claim_state state = record->claim->state;
    struct check *check = malloc(sizeof *check);
    if (check == NULL)
        return;
    *check = (struct check){ service, .needs_fence = state == SNUG_CLAIM_BINDING };
    if (snug_pod_ref_of(record->pod, &check->arena, &check->pod) != SNUG_OK ||
        snug_pool_submit(service->api_workers, run_check, check) != SNUG_OK) {
        discard(check);
        return;
    }
    /* Without a due time, a BINDING claim is the worker's until it is settled. */
    snug_ledger_amend(cluster, record, state,
                      state == SNUG_CLAIM_BINDING ? 0 : now + SNUG_CONFIRMATION_MS);
}

static bool is_due(const snug_claim *claim, int64_t now)
{
    return claim->due != 0 && claim->due <= now;
}

static bool any_due(snug_service *service, int64_t now)
{
    SNUG_READ_LOCK(service, cluster);
    for (size_t i = 0; i < cluster->tentative.count; i++)
        if (is_due(cluster->tentative.items[i], now))
            return true;
    return false;
}

void snug_attend_due_claims(snug_service *service)
{
    const int64_t now = snug_monotonic_ms();
    if (!any_due(service, now))
        return;
    SNUG_WRITE_LOCK(service, cluster);
    /* Backwards, because releasing a claim shifts those after it. */
    for (size_t i = cluster->tentative.count; i-- > 0;) {
        const snug_claim *claim = cluster->tentative.items[i];
        if (!is_due(claim, now))
            continue;
        snug_record *record = snug_ledger_find(cluster, claim->pod->key);
        if (claim->state == SNUG_CLAIM_RESERVED)
            snug_ledger_release(cluster, record);
        else
            start_check(service, cluster, record, now);
    }
}

void snug_drop_reservations(snug_service *service)
{
    SNUG_WRITE_LOCK(service, cluster);
    for (size_t i = cluster->tentative.count; i-- > 0;) {
        const snug_claim *claim = cluster->tentative.items[i];
        if (claim->state == SNUG_CLAIM_RESERVED)
            snug_ledger_release(cluster, snug_ledger_find(cluster, claim->pod->key));
    }
}

void snug_hasten_unlisted_claims(snug_cluster *cluster)
{
    for (size_t i = 0; i < cluster->tentative.count; i++) {
        const snug_claim *claim = cluster->tentative.items[i];
        snug_record *record = snug_ledger_find(cluster, claim->pod->key);
        if (claim->state == SNUG_CLAIM_BOUND && !record->reported)
            snug_ledger_amend(cluster, record, SNUG_CLAIM_BOUND, snug_monotonic_ms());
    }
}
