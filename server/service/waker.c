#include "scheduler/model/cluster/ledger.h"
#include "server/service/pod_query.h"
#include "server/service/reconcile.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"

enum {
    /*
     * One freed GPU suits every waiting pod, and by the next pass it is probably taken. Nor may
     * wakes that the API server is slow to answer occupy the workers that binds need.
     */
    MOST_WAKES_AT_ONCE = 16,
};

/* The reasons to wake a pod, taken out of its record so that a new filter can replace them. */
struct wake {
    snug_service *service;
    snug_failed_filter *filter;
    int64_t at;
    snug_arena arena;
    snug_pod_ref pod;
};

static void release(struct wake *wake)
{
    free(wake->filter);
    snug_arena_release(&wake->arena);
}

/* False if nothing has happened that could be a reason to wake the pod. */
static bool take_out(struct wake *wake, const snug_cluster *cluster, const snug_record *record,
                     const char *key)
{
    SNUG_TRACKED_LOCK(wake->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, key);
    const snug_assignment *assignment = record ? record->assignment : NULL;
    if (pod != NULL && assignment != NULL && assignment->state == SNUG_ASSIGNMENT_BOUND)
        snug_tracked_remove(pods, pod);
    else if (pod != NULL)
        snug_tracked_expire(pods, pod, record != NULL);
    pod = snug_tracked_find(pods, key);
    /* The watch may not have brought the pod yet, and a bind may yet come to nothing. */
    if (pod == NULL || record == NULL ||
        (assignment != NULL && assignment->state == SNUG_ASSIGNMENT_BINDING) ||
        snug_monotonic_ms() < pod->wake.not_before)
        return false;
    if (pod->wake.at != 0 && pod->wake.at <= cluster->now)
        wake->at = pod->wake.at;
    else if (pod->wake.filter == NULL || pod->wake.filter->judged_at == cluster->changes)
        return false;
    wake->filter = pod->wake.filter;
    pod->wake.filter = NULL;
    if (wake->at != 0)
        pod->wake.at = 0;
    return true;
}

static void put_back(struct wake *wake, const char *key, bool has_failed)
{
    SNUG_TRACKED_LOCK(wake->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, key);
    if (pod == NULL)
        return;
    if (pod->wake.filter == NULL) {
        pod->wake.filter = wake->filter;
        wake->filter = NULL;
    }
    if (pod->wake.at == 0)
        pod->wake.at = wake->at;
    /* The longer it has failed, the longer the pause. */
    const int64_t now = snug_monotonic_ms();
    if (has_failed)
        pod->wake.not_before = now + SNUG_API_RETRY_MS + (now - pod->filtered_at) / 16;
}

static snug_result judge_again(const snug_cluster *cluster, const Snug__K8s__Pod *pod,
                               snug_failed_filter *filter, bool *passes)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_query query = { &arena, .gpu_rules_only = filter->gpu_rules_only };
    SNUG_TRY(snug_pod_query_prepare_stored(&query, cluster, pod));
    for (size_t id = 0; id < query.view.node_count; id++) {
        const snug_node *node = snug_view_node(&query.view, id);
        if (node == NULL ||
            (!snug_bitset_has(&filter->nodes, id) && node->known_since <= filter->asked_at))
            continue;
        snug_rejection rejection;
        SNUG_TRY(snug_fit_check(query.fit, node, &rejection));
        *passes = rejection.reason == SNUG_FITS;
        if (*passes)
            return SNUG_OK;
    }
    filter->judged_at = cluster->changes;
    return SNUG_OK;
}

static bool should_wake(struct wake *wake, const char *key)
{
    SNUG_READ_LOCK(wake->service, cluster);
    const snug_record *record = snug_ledger_find(cluster, key);
    if (!take_out(wake, cluster, record, key))
        return false;
    bool wakes = wake->at != 0;
    if ((wakes || judge_again(cluster, record->pending, wake->filter, &wakes) == SNUG_OK) &&
        wakes && snug_pod_ref_of(record->pod, &wake->arena, &wake->pod) == SNUG_OK)
        return true;
    put_back(wake, key, false);
    return false;
}

static void send_wake(void *argument)
{
    struct wake *wake = argument;
    if (!snug_wake_pod(wake->service, wake->pod, &wake->arena))
        put_back(wake, wake->pod.uid, true);
    atomic_fetch_sub(&wake->service->wakes_in_flight, 1);
    release(wake);
    free(wake);
}

static bool hand_to_worker(struct wake *wake)
{
    snug_service *service = wake->service;
    struct wake *job = malloc(sizeof *job);
    if (job == NULL)
        return false;
    *job = *wake;
    atomic_fetch_add(&service->wakes_in_flight, 1);
    if (snug_workers_submit(service->api_workers, send_wake, job) == SNUG_OK) {
        *wake = (struct wake){ 0 };
        return true;
    }
    atomic_fetch_sub(&service->wakes_in_flight, 1);
    free(job);
    return false;
}

void snug_wake_pods(snug_service *service)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_keys keys;
    if (service->kube == NULL ||
        snug_tracked_select(&service->tracked, NULL, &arena, &keys) != SNUG_OK)
        return;
    unsigned woken = atomic_load(&service->wakes_in_flight);
    for (size_t i = 0; i < keys.count && woken < MOST_WAKES_AT_ONCE; i++) {
        SNUG_SCOPED(release) struct wake wake = { service };
        if (!should_wake(&wake, keys.items[i]))
            continue;
        if (hand_to_worker(&wake))
            woken++;
        else
            put_back(&wake, keys.items[i], false);
    }
}
