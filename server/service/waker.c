#include "server/service/waker.h"

#include "scheduler/model/ledger.h"
#include "scheduler/rules/fit.h"
#include "server/service/settle.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    /* By then kube-scheduler has tried the pod again by itself. */
    FORGET_AFTER_MS = 6 * 60 * 1000,
    /*
     * One freed GPU suits every waiting pod, and by the next round it is probably taken. Nor may
     * wakes that the API server is slow to answer occupy the workers that binds need.
     */
    MOST_WAKES_AT_ONCE = 16,
};

typedef enum verdict {
    KEEP,
    DROP,
    WAKE
} verdict;

struct wake {
    snug_service *service;
    snug_refused_pod *refused;
    snug_arena arena;
    snug_pod_ref pod;
};

static bool may_have_been_offered(const snug_refused_pod *refused, const snug_node *node)
{
    return snug_bitset_has(&refused->offered, node->id) || node->known_since > refused->offered_at;
}

static snug_result passes_now(const snug_cluster *cluster, const snug_refused_pod *refused,
                              const Snug__K8s__Pod *pod, bool *passes)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_candidate candidate;
    snug_error unused;
    SNUG_TRY(snug_candidate_compile(&scope, pod, &candidate, &unused));
    snug_fit *fit;
    const snug_fit_options options = { refused->gpu_rules_only, snug_thread_memo() };
    SNUG_TRY(snug_fit_prepare(&view, &candidate, &scope, options, &fit));
    *passes = false;
    for (size_t id = 0; id < view.node_count && !*passes; id++) {
        const snug_node *node = snug_view_node(&view, id);
        if (node == NULL || !may_have_been_offered(refused, node))
            continue;
        snug_refusal refusal;
        SNUG_TRY(snug_fit_check(fit, node, &refusal));
        *passes = refusal.reason == SNUG_FITS;
    }
    return SNUG_OK;
}

static verdict judge(struct wake *wake)
{
    snug_refused_pod *refused = wake->refused;
    const int64_t now = snug_monotonic_ms();
    if (now - refused->refused_at > FORGET_AFTER_MS)
        return DROP;
    if (now < refused->not_before)
        return KEEP;
    SNUG_READ_LOCK(wake->service, cluster);
    /* A pod that is not there may be gone, or the watch may not have brought it yet. */
    const snug_record *record = snug_ledger_find(cluster, refused->uid);
    const bool is_due = refused->wake_at != 0 && refused->wake_at <= cluster->now;
    if (record == NULL || (refused->changes == cluster->changes && !is_due))
        return KEEP;
    /* A bind may yet come to nothing, and leave the pod waiting. */
    if (record->claim != NULL && record->claim->state >= SNUG_CLAIM_BINDING)
        return record->claim->state == SNUG_CLAIM_BOUND ? DROP : KEEP;
    bool passes = false;
    if (!is_due && refused->offered_at != SNUG_NOTHING_OFFERED &&
        passes_now(cluster, refused, record->pending, &passes) != SNUG_OK)
        return KEEP;
    if (passes || is_due)
        return snug_pod_ref_of(record->pod, &wake->arena, &wake->pod) == SNUG_OK ? WAKE : KEEP;
    refused->changes = cluster->changes;
    return KEEP;
}

static void finish(struct wake *wake, verdict outcome)
{
    if (outcome == KEEP)
        snug_refused_pods_put_back(&wake->service->refused, wake->refused);
    else
        free(wake->refused);
    snug_arena_release(&wake->arena);
}

static void send_wake(void *argument)
{
    struct wake *wake = argument;
    const snug_finding finding = snug_fence(wake->service, wake->pod, &wake->arena);
    const bool woken = finding.standing != SNUG_STANDING_UNKNOWN;
    if (woken)
        snug_metrics_count(&wake->service->metrics, SNUG_COUNTER_WAKE);
    else
        SNUG_LOG(WARNING, "pod not woken", { "namespace", wake->pod.namespace_name },
                 { "pod", wake->pod.name }, { "error", finding.problem });
    /* The longer it has failed, the longer the pause. */
    const int64_t now = snug_monotonic_ms();
    wake->refused->not_before = now + SNUG_SETTLE_RETRY_MS + (now - wake->refused->refused_at) / 16;
    finish(wake, woken ? DROP : KEEP);
    atomic_fetch_sub(&wake->service->refused.wakes_in_flight, 1);
    free(wake);
}

static bool hand_to_worker(const struct wake *wake)
{
    struct wake *job = malloc(sizeof *job);
    if (job == NULL)
        return false;
    *job = *wake;
    atomic_fetch_add(&wake->service->refused.wakes_in_flight, 1);
    if (snug_pool_submit(wake->service->api_workers, send_wake, job) == SNUG_OK)
        return true;
    atomic_fetch_sub(&wake->service->refused.wakes_in_flight, 1);
    free(job);
    return false;
}

void snug_wake_refused(snug_service *service)
{
    unsigned woken = atomic_load(&service->refused.wakes_in_flight);
    for (size_t left = snug_refused_pods_count(&service->refused);
         left > 0 && woken < MOST_WAKES_AT_ONCE; left--) {
        struct wake wake = { service, snug_refused_pods_take(&service->refused) };
        if (wake.refused == NULL)
            return;
        const verdict outcome = judge(&wake);
        if (outcome == WAKE && hand_to_worker(&wake))
            woken++;
        else
            finish(&wake, outcome == DROP ? DROP : KEEP);
    }
}
