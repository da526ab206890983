/* A scheduler's choice, entered at once so that its next pod does not chase the same GPUs. */
#include "scheduler/model/node_table.h"
#include "server/service/booking.h"
#include "server/service/extender.h"
#include "server/system/clock.h"

enum {
    DEFAULT_SECONDS = 15,
    MOST_SECONDS = 900
};

static snug_result check_request(const snug_service *service,
                                 const Snug__V1__ReserveRequest *request, snug_error *error)
{
    const Snug__K8s__Pod *pod = request->pod;
    SNUG_REQUIRE(pod != NULL, error, "pod", "found nothing, expected a pod");
    SNUG_REQUIRE(!snug_is_empty(snug_meta(&pod->base)->uid), error, "pod.metadata.uid",
                 "found nothing, expected the pod's UID");
    SNUG_REQUIRE(service->kube == NULL || snug_pod_is_stored(pod), error,
                 "pod.metadata.resourceVersion",
                 "found nothing, expected a pod that the API server has stored");
    SNUG_REQUIRE(snug_is_empty(snug_pod_spec(pod)->nodename), error, "pod.spec.nodeName",
                 "found %s, expected a pod that has no node yet", snug_pod_spec(pod)->nodename);
    SNUG_REQUIRE(!snug_is_empty(request->node), error, "node",
                 "found nothing, expected the node's name");
    SNUG_REQUIRE(request->seconds <= MOST_SECONDS, error, "seconds",
                 "found %u, expected at most %d", request->seconds, MOST_SECONDS);
    return SNUG_OK;
}

static bool is_reserved(const snug_record *record)
{
    return record != NULL && record->claim != NULL && record->claim->state == SNUG_CLAIM_RESERVED;
}

/* A bind has come first, and only its outcome may change the claim. */
static snug_result defer_to_bind(const snug_cluster *cluster, const snug_claim *claim,
                                 const char *wanted, snug_arena *arena, snug_booked *booked)
{
    const char *node = snug_node_table_name(cluster, claim->node);
    if (snug_equal(node, wanted))
        booked->gpus = claim->gpus;
    else
        SNUG_KEEP(booked->refusal,
                  snug_arena_printf(arena, "the pod is bound, or being bound, to %s", node));
    return SNUG_OK;
}

static snug_result book(snug_service *service, const snug_caller *caller,
                        const Snug__V1__ReserveRequest *request, snug_arena *arena,
                        snug_booked *booked, snug_error *error)
{
    Snug__K8s__Pod *pod = request->pod;
    SNUG_WRITE_LOCK(service, cluster);
    snug_record *record = snug_ledger_find(cluster, snug_meta(&pod->base)->uid);
    if (record != NULL && record->claim != NULL && record->claim->state > SNUG_CLAIM_RESERVED)
        return defer_to_bind(cluster, record->claim, request->node, arena, booked);
    SNUG_TRY(snug_prefer_recorded(record, arena, &pod));
    if (is_reserved(record))
        snug_ledger_release(cluster, record);
    const int64_t seconds = request->seconds ? request->seconds : DEFAULT_SECONDS;
    const snug_booking booking = { request->node, SNUG_CLAIM_RESERVED,
                                   .due = snug_monotonic_ms() + seconds * 1000 };
    return snug_book(cluster, caller, pod, booking, arena, booked, error);
}

snug_result snug_reserve(snug_service *service, const snug_caller *caller,
                         const Snug__V1__ReserveRequest *request, snug_arena *arena,
                         Snug__V1__ReserveResponse *response, snug_error *error)
{
    SNUG_TRY(check_request(service, request, error));
    snug_caller scheduler = *caller;
    scheduler.gpu_rules_only = true;
    snug_booked booked = { 0 };
    SNUG_TRY(book(service, &scheduler, request, arena, &booked, error));
    if (booked.refusal != NULL)
        response->error = (char *)booked.refusal;
    SNUG_EACH_GPU (index, booked.gpus)
        SNUG_PUSH(arena, response->gpus, response->n_gpus, index);
    return SNUG_OK;
}

snug_result snug_unreserve(snug_service *service, const Snug__V1__UnreserveRequest *request,
                           snug_error *error)
{
    SNUG_REQUIRE(!snug_is_empty(request->pod_uid), error, "pod_uid",
                 "found nothing, expected the pod's UID");
    SNUG_REQUIRE(!snug_is_empty(request->node), error, "node",
                 "found nothing, expected the node's name");
    SNUG_WRITE_LOCK(service, cluster);
    snug_record *record = snug_ledger_find(cluster, request->pod_uid);
    if (is_reserved(record) &&
        snug_equal(snug_node_table_name(cluster, record->claim->node), request->node))
        snug_ledger_release(cluster, record);
    return SNUG_OK;
}
