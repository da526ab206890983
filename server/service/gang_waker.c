/* Sends the members that were refused back to the scheduler. */
#include <stdlib.h>

#include "server/service/reconcile.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

enum {
    MOST_WAKES_AT_ONCE = 16
};

struct wake {
    snug_service *service;
    snug_arena arena;
    snug_pod_ref pod;
};

static void discard(struct wake *wake)
{
    snug_arena_release(&wake->arena);
    free(wake);
}

static void send_wake(void *argument)
{
    struct wake *wake = argument;
    snug_service *service = wake->service;
    const bool is_sent = snug_wake_pod(service, wake->pod, &wake->arena);
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = is_sent ? NULL : snug_find_member(gangs, wake->pod.uid);
    if (member != NULL) {
        member->must_wake = member->gang->has_wakes = true;
        member->gang->wake_after = snug_monotonic_ms() + SNUG_API_RETRY_MS;
    }
    gangs->wakes_in_flight--;
    discard(wake);
}

static snug_result start_wake(snug_service *service, const snug_pod *pod)
{
    struct wake *wake;
    SNUG_KEEP(wake, malloc(sizeof *wake));
    *wake = (struct wake){ service };
    snug_result result = snug_pod_ref_of(pod, &wake->arena, &wake->pod);
    if (result == SNUG_OK)
        result = snug_workers_submit(service->api_workers, send_wake, wake);
    if (result != SNUG_OK)
        discard(wake);
    return result;
}

/* In rank order and a few at a time, so that binds find API workers too. */
void snug_wake_members(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key) {
        if (!gang->has_wakes || now < gang->wake_after)
            continue;
        for (snug_tracked_member *member = gang->members; member != NULL; member = member->next) {
            const snug_record *record =
                member->must_wake ? snug_ledger_find(cluster, member->key) : NULL;
            if (record == NULL)
                continue;
            if (gangs->wakes_in_flight >= MOST_WAKES_AT_ONCE ||
                start_wake(service, record->pod) != SNUG_OK)
                return;
            gangs->wakes_in_flight++;
            member->must_wake = false;
        }
        gang->has_wakes = false;
    }
}
