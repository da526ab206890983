#include "server/service/lost_nomination.h"

#include "scheduler/model/hold.h"
#include "scheduler/model/node_table.h"
#include "server/service/booking.h"
#include "server/system/clock.h"

enum {
    RESERVATION_MS = 12000 /* kube-scheduler backs off for ten seconds at most */
};

static bool waits_without_a_node(const Snug__K8s__Pod *pod)
{
    return snug_is_empty(snug_pod_spec(pod)->nodename) &&
           snug_is_empty(snug_pod_status(pod)->nominatednodename) &&
           snug_meta(&pod->base)->deletiontimestamp == NULL;
}

snug_result snug_keep_room_of_lost_nomination(snug_cluster *cluster, const Snug__K8s__Pod *report)
{
    if (!waits_without_a_node(report) || !snug_pod_is_stored(report))
        return SNUG_OK;
    const snug_record *record = snug_ledger_find(cluster, snug_meta(&report->base)->uid);
    const snug_claim *claim = record ? record->claim : NULL;
    if (claim == NULL || claim->state != SNUG_CLAIM_NOMINATED || snug_is_hold(claim))
        return SNUG_OK;

    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__K8s__Pod *pod = NULL;
    SNUG_TRY(snug_prefer_recorded(record, &arena, &pod));
    const snug_booking booking = { snug_node_table_name(cluster, claim->node), SNUG_CLAIM_RESERVED,
                                   .due = snug_monotonic_ms() + RESERVATION_MS };
    snug_booked booked;
    snug_error unused = { 0 };
    const snug_result result =
        snug_book(cluster, &(snug_caller){ 0 }, pod, booking, &arena, &booked, &unused);
    /* A pod that cannot be judged has no room to keep. */
    return result == SNUG_ERR_NO_MEMORY ? result : SNUG_OK;
}
