#include "server/service/reconcile.h"

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/k8s/names.h"
#include "server/system/clock.h"
#include "server/system/log.h"
#include "server/system/nonce.h"

/* For a pod that would outgrow what etcd stores, the API server passes etcd's words on in a 500. */
static bool is_denial(const snug_kube_reply *reply)
{
    if (reply->status == 500)
        return strstr(reply->problem, "request is too large") != NULL ||
               strstr(reply->problem, "message larger than max") != NULL;
    return reply->status == 400 || reply->status == 403 || reply->status == 413 ||
           reply->status == 422;
}

static snug_pod_lookup read_reply(snug_result sent, const snug_kube_reply *reply, snug_pod_ref pod,
                                  snug_arena *arena)
{
    snug_pod_lookup lookup = { SNUG_POD_UNKNOWN, .problem = "out of memory" };
    if (sent != SNUG_OK)
        return lookup;
    if (reply->status == 404)
        return (snug_pod_lookup){ SNUG_POD_GONE };
    snug_error error = { 0 };
    if (!snug_kube_succeeded(reply) || snug_kube_decode(reply, &snug__k8s__pod__descriptor, arena,
                                                        &lookup.pod, &error) != SNUG_OK) {
        lookup.problem = snug_kube_succeeded(reply) ? "the reply is not a pod" : reply->problem;
        lookup.denied = is_denial(reply);
        return lookup;
    }
    const char *uid = snug_meta(&lookup.pod->base)->uid;
    if (snug_pod_has_finished(lookup.pod) || (!snug_is_empty(pod.uid) && !snug_equal(uid, pod.uid)))
        return (snug_pod_lookup){ SNUG_POD_GONE };
    const bool bound = !snug_is_empty(snug_pod_spec(lookup.pod)->nodename);
    return (snug_pod_lookup){ bound ? SNUG_POD_BOUND : SNUG_POD_PENDING, lookup.pod };
}

snug_pod_lookup snug_look_up(snug_service *service, snug_pod_ref pod, snug_arena *arena)
{
    snug_kube_reply reply;
    return read_reply(snug_kube_get_pod(service->kube, pod, arena, &reply), &reply, pod, arena);
}

snug_pod_lookup snug_fence(snug_service *service, snug_pod_ref pod, snug_arena *arena)
{
    /* A value that the pod already had would be no write at all. */
    const snug_nonce nonce = snug_new_nonce();
    snug_kube_reply reply;
    snug_result sent = snug_kube_annotate_pod(service->kube, pod, SNUG_ANNOTATION_FENCE, nonce.text,
                                              arena, &reply);
    /* Its author may have left no room for an annotation. Labels have no limit on their sum. */
    if (sent == SNUG_OK && reply.status == 422)
        sent = snug_kube_label_pod(service->kube, pod, SNUG_ANNOTATION_FENCE, nonce.text, arena,
                                   &reply);
    return read_reply(sent, &reply, pod, arena);
}

bool snug_wake_pod(snug_service *service, snug_pod_ref pod, snug_arena *arena)
{
    const snug_pod_lookup lookup = snug_fence(service, pod, arena);
    if (lookup.state != SNUG_POD_UNKNOWN)
        snug_metrics_count(&service->metrics, SNUG_COUNTER_WAKE);
    else
        SNUG_LOG(WARNING, "pod not woken", { "namespace", pod.namespace_name }, { "pod", pod.name },
                 { "error", lookup.problem });
    return lookup.state != SNUG_POD_UNKNOWN;
}

void snug_reconcile(snug_service *service, const char *uid, snug_pod_lookup lookup)
{
    SNUG_WRITE_LOCK(service, cluster);
    snug_record *record = snug_ledger_find(cluster, uid);
    const snug_assignment *assignment = record ? record->assignment : NULL;
    /* The watch has had the last word. */
    if (record == NULL ||
        (assignment != NULL && assignment->state == SNUG_ASSIGNMENT_BOUND && assignment->due == 0))
        return;
    const bool binding = assignment != NULL && assignment->state == SNUG_ASSIGNMENT_BINDING;
    const int64_t now = snug_monotonic_ms();
    snug_error unused;
    if (lookup.state == SNUG_POD_GONE)
        snug_ledger_forget(cluster, uid);
    else if (lookup.state == SNUG_POD_PENDING && binding)
        snug_ledger_release(cluster, record);
    else if ((lookup.state != SNUG_POD_BOUND ||
              snug_ledger_foresee(cluster, lookup.pod, now + SNUG_CONFIRMATION_MS, &unused) !=
                  SNUG_OK) &&
             binding)
        snug_ledger_amend(cluster, record, SNUG_ASSIGNMENT_BINDING, now + SNUG_API_RETRY_MS);
}

snug_result snug_pod_ref_of(const snug_pod *pod, snug_arena *arena, snug_pod_ref *ref)
{
    SNUG_KEEP(ref->namespace_name, snug_arena_strdup(arena, pod->namespace_name->text));
    SNUG_KEEP(ref->name, snug_arena_strdup(arena, pod->name));
    SNUG_KEEP(ref->uid, snug_arena_strdup(arena, pod->key));
    return SNUG_OK;
}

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
    snug_reconcile(check->service, check->pod.uid,
                   (check->needs_fence ? snug_fence : snug_look_up)(check->service, check->pod,
                                                                    &check->arena));
    discard(check);
}

/* On failure the assignment stays due, for the next pass. */
static void start_check(snug_service *service, snug_cluster *cluster, snug_record *record,
                        int64_t now)
{
    const snug_assignment_state state = record->assignment->state;
    struct check *check = malloc(sizeof *check);
    if (check == NULL)
        return;
    *check = (struct check){ service, .needs_fence = state == SNUG_ASSIGNMENT_BINDING };
    if (snug_pod_ref_of(record->pod, &check->arena, &check->pod) != SNUG_OK ||
        snug_workers_submit(service->api_workers, run_check, check) != SNUG_OK) {
        discard(check);
        return;
    }
    /* Without a due time, a BINDING assignment is the worker's until it is reconciled. */
    snug_ledger_amend(cluster, record, state,
                      state == SNUG_ASSIGNMENT_BINDING ? 0 : now + SNUG_CONFIRMATION_MS);
}

static bool is_due(const snug_assignment *assignment, int64_t now)
{
    return assignment->due != 0 && assignment->due <= now;
}

static bool any_due(snug_service *service, int64_t now)
{
    SNUG_READ_LOCK(service, cluster);
    for (size_t i = 0; i < cluster->tentative.count; i++)
        if (is_due(cluster->tentative.items[i], now))
            return true;
    return false;
}

void snug_reconcile_due_assignments(snug_service *service)
{
    const int64_t now = snug_monotonic_ms();
    if (!any_due(service, now))
        return;
    SNUG_WRITE_LOCK(service, cluster);
    /* Backwards, because releasing an assignment shifts those after it. */
    for (size_t i = cluster->tentative.count; i-- > 0;) {
        const snug_assignment *assignment = cluster->tentative.items[i];
        if (!is_due(assignment, now))
            continue;
        snug_record *record = snug_ledger_find(cluster, assignment->pod->key);
        if (assignment->state <= SNUG_ASSIGNMENT_RESERVED)
            snug_ledger_release(cluster, record);
        else
            start_check(service, cluster, record, now);
    }
}

void snug_drop_reservations(snug_service *service)
{
    SNUG_WRITE_LOCK(service, cluster);
    for (size_t i = cluster->tentative.count; i-- > 0;) {
        const snug_assignment *assignment = cluster->tentative.items[i];
        if (assignment->state == SNUG_ASSIGNMENT_RESERVED)
            snug_ledger_release(cluster, snug_ledger_find(cluster, assignment->pod->key));
    }
}

void snug_recheck_unlisted_assignments(snug_cluster *cluster)
{
    for (size_t i = 0; i < cluster->tentative.count; i++) {
        const snug_assignment *assignment = cluster->tentative.items[i];
        snug_record *record = snug_ledger_find(cluster, assignment->pod->key);
        if (assignment->state == SNUG_ASSIGNMENT_BOUND && !record->reported)
            snug_ledger_amend(cluster, record, SNUG_ASSIGNMENT_BOUND, snug_monotonic_ms());
    }
}
