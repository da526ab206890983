#include "server/service/settle.h"

#include "scheduler/model/ledger.h"
#include "scheduler/model/names.h"
#include "server/system/clock.h"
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

static snug_finding read_reply(snug_result sent, const snug_kube_reply *reply, snug_pod_ref pod,
                               snug_arena *arena)
{
    snug_finding finding = { SNUG_STANDING_UNKNOWN, .problem = "out of memory" };
    if (sent != SNUG_OK)
        return finding;
    if (reply->status == 404)
        return (snug_finding){ SNUG_STANDING_GONE };
    snug_error error = { 0 };
    if (!snug_kube_succeeded(reply) || snug_kube_decode(reply, &snug__k8s__pod__descriptor, arena,
                                                        &finding.pod, &error) != SNUG_OK) {
        finding.problem = snug_kube_succeeded(reply) ? "the reply is not a pod" : reply->problem;
        finding.denied = is_denial(reply);
        return finding;
    }
    const char *uid = snug_meta(&finding.pod->base)->uid;
    if (snug_pod_has_finished(finding.pod) ||
        (!snug_is_empty(pod.uid) && !snug_equal(uid, pod.uid)))
        return (snug_finding){ SNUG_STANDING_GONE };
    const bool bound = !snug_is_empty(snug_pod_spec(finding.pod)->nodename);
    return (snug_finding){ bound ? SNUG_STANDING_BOUND : SNUG_STANDING_PENDING, finding.pod };
}

snug_finding snug_look_up(snug_service *service, snug_pod_ref pod, snug_arena *arena)
{
    snug_kube_reply reply;
    return read_reply(snug_kube_get_pod(service->kube, pod, arena, &reply), &reply, pod, arena);
}

snug_finding snug_fence(snug_service *service, snug_pod_ref pod, snug_arena *arena)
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

void snug_settle(snug_service *service, const char *uid, snug_finding finding)
{
    SNUG_WRITE_LOCK(service, cluster);
    snug_record *record = snug_ledger_find(cluster, uid);
    const snug_claim *claim = record ? record->claim : NULL;
    /* The watch has had the last word. */
    if (record == NULL || (claim != NULL && claim->state == SNUG_CLAIM_BOUND && claim->due == 0))
        return;
    const bool binding = claim != NULL && claim->state == SNUG_CLAIM_BINDING;
    const int64_t now = snug_monotonic_ms();
    snug_error unused;
    if (finding.standing == SNUG_STANDING_GONE)
        snug_ledger_forget(cluster, uid);
    else if (finding.standing == SNUG_STANDING_PENDING && binding)
        snug_ledger_release(cluster, record);
    else if ((finding.standing != SNUG_STANDING_BOUND ||
              snug_ledger_foresee(cluster, finding.pod, now + SNUG_CONFIRMATION_MS, &unused) !=
                  SNUG_OK) &&
             binding)
        snug_ledger_amend(cluster, record, SNUG_CLAIM_BINDING, now + SNUG_SETTLE_RETRY_MS);
}

snug_result snug_pod_ref_of(const snug_pod *pod, snug_arena *arena, snug_pod_ref *ref)
{
    SNUG_KEEP(ref->namespace_name, snug_arena_strdup(arena, pod->namespace_name->text));
    SNUG_KEEP(ref->name, snug_arena_strdup(arena, pod->name));
    SNUG_KEEP(ref->uid, snug_arena_strdup(arena, pod->key));
    return SNUG_OK;
}
