#include "server/service/assume.h"

#include "scheduler/codec/wire.h"
#include "scheduler/place/allocator.h"
#include "server/service/pod_query.h"

snug_result snug_assume_pod(snug_cluster *cluster, snug_call_policy policy, Snug__K8s__Pod *pod,
                            snug_booking booking, snug_arena *arena, snug_assumed *assumed,
                            snug_error *error)
{
    *assumed = (snug_assumed){ 0 };
    char *name;
    SNUG_KEEP(name, snug_arena_strdup(arena, booking.node));
    snug_pod_query query = { arena, policy.client, policy.gpu_rules_only,
                             booking.state >= SNUG_CLAIM_BINDING, pod };
    SNUG_TRY(snug_pod_query_prepare(&query, cluster, (snug_asked_nodes){ &name, 1 }, error));

    const uint32_t id = query.ids[0];
    snug_refusal why = snug_pod_query_on_unknown_node(&query);
    if (id != SNUG_NO_NODE)
        SNUG_TRY(snug_fit_check(query.fit, query.view.nodes[id], &why));
    if (why.reason != SNUG_FITS) {
        SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
        snug_text_printf(&text, "node %s: ", name);
        SNUG_KEEP(assumed->refusal,
                  snug_pod_query_describe(&query, id, why, SNUG_WORDING_DETAILED, &text));
        return SNUG_OK;
    }
    snug_placement placement = { 0 };
    if (id != SNUG_NO_NODE)
        SNUG_TRY(snug_place(query.fit, query.view.nodes[id], &placement));
    assumed->gpus = booking.gpus = placement.choice.gpus;
    return snug_ledger_book(cluster, pod, booking, error);
}

const char *snug_kept_pod_key(const snug_service *service, snug_pod_ref pod, snug_arena *arena)
{
    return service->kube ? pod.uid
                         : snug_arena_printf(arena, "%s/%s", pod.namespace_name, pod.name);
}

bool snug_is_recorded(const snug_record *record, const Snug__K8s__Pod *pod)
{
    if (record == NULL || record->pending == NULL)
        return false;
    if (pod == NULL)
        return true;
    const char *recorded = snug_meta(&record->pending->base)->resourceversion;
    return !snug_is_empty(recorded) &&
           !snug_version_is_later(snug_meta(&pod->base)->resourceversion, recorded);
}

snug_result snug_prefer_recorded(const snug_record *record, snug_arena *arena, Snug__K8s__Pod **pod)
{
    if (!snug_is_recorded(record, *pod))
        return SNUG_OK;
    return snug_message_copy(&record->pending->base, arena, pod);
}
