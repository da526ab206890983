#include "server/service/events.h"

#include <stdlib.h>

#include "scheduler/admission/ignored.h"
#include "scheduler/base/text.h"
#include "scheduler/model/cluster/ledger.h"
#include "server/service/service.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    /*
     * An Event's name follows from its text, so the API server refuses a repeat for as long as it
     * keeps the first: an hour by default. Well before that, a restarted snugd passes the pod over.
     */
    LONGEST_DELAY_SECONDS = 600
};

struct snug_queued_event {
    snug_kube *kube;
    snug_arena arena;
    snug_event event;
    int64_t expires; /* of a pod warning, in Unix seconds */
};

static void discard(struct snug_queued_event *queued)
{
    snug_arena_release(&queued->arena);
    free(queued);
}

static void log_lost(const snug_event *event, const char *why)
{
    SNUG_LOG(WARNING, "event not posted", { "namespace", event->pod.namespace_name },
             { "pod", event->pod.name }, { "event", event->message }, { "error", why });
}

static void post(void *argument)
{
    struct snug_queued_event *queued = argument;
    snug_kube_reply reply;
    const snug_result sent =
        snug_kube_post_event(queued->kube, &queued->event, &queued->arena, &reply);
    if (sent != SNUG_OK || !(snug_kube_succeeded(&reply) || reply.status == 409))
        log_lost(&queued->event, sent == SNUG_OK ? reply.problem : "out of memory");
    discard(queued);
}

/* A copy that outlasts the caller's texts; NULL without memory. */
static struct snug_queued_event *copy_event(snug_kube *kube, snug_event event, int64_t expires)
{
    struct snug_queued_event *queued = malloc(sizeof *queued);
    if (queued == NULL)
        return NULL;
    *queued = (struct snug_queued_event){ kube, .event = event, .expires = expires };
    snug_event *copy = &queued->event;
    const char **texts[] = { &copy->pod.namespace_name, &copy->pod.name, &copy->pod.uid,
                             &copy->reason, &copy->message };
    for (size_t i = 0; i < SNUG_COUNT(texts); i++) {
        *texts[i] = snug_printable(&queued->arena, *texts[i]);
        if (*texts[i] == NULL) {
            discard(queued);
            return NULL;
        }
    }
    return queued;
}

static void hand_to_worker(snug_service *service, struct snug_queued_event *queued)
{
    if (snug_workers_submit(service->api_workers, post, queued) == SNUG_OK)
        return;
    log_lost(&queued->event, "snugd is overloaded");
    discard(queued);
}

void snug_post_event(snug_service *service, snug_event event)
{
    struct snug_queued_event *queued = copy_event(service->kube, event, 0);
    if (queued != NULL)
        hand_to_worker(service, queued);
    else
        log_lost(&event, "out of memory");
}

/* With the lock held. NULL when there is none. */
static struct snug_queued_event *take_oldest(snug_pod_warnings *warnings)
{
    if (warnings->count == 0)
        return NULL;
    struct snug_queued_event *oldest = warnings->ring[warnings->oldest];
    warnings->oldest = (warnings->oldest + 1) % SNUG_MOST_POD_WARNINGS;
    warnings->count--;
    return oldest;
}

static void push(snug_pod_warnings *warnings, struct snug_queued_event *warning)
{
    pthread_mutex_lock(&warnings->lock);
    if (warnings->count == SNUG_MOST_POD_WARNINGS)
        discard(take_oldest(warnings));
    warnings->ring[(warnings->oldest + warnings->count++) % SNUG_MOST_POD_WARNINGS] = warning;
    pthread_mutex_unlock(&warnings->lock);
}

/* When the pod was bound, or else made. */
static int64_t last_step_of(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    const Snug__K8s__Condition *scheduled =
        snug_condition(status->conditions, status->n_conditions, "PodScheduled");
    const bool is_bound = scheduled != NULL && snug_equal(scheduled->status, "True");
    return snug_seconds(is_bound ? scheduled->lasttransitiontime
                                 : snug_meta(&pod->base)->creationtimestamp);
}

/* A pod is looked at when it is new, and its demand once more when it is bound. */
static snug_result find_news(const snug_service *service, const snug_cluster *cluster,
                             const Snug__K8s__Pod *report, snug_arena *arena, snug_ignored *ignored)
{
    const char *scheduler = service->scheduler_name;
    const snug_record *record = snug_ledger_find(cluster, snug_meta(&report->base)->uid);
    if (record == NULL || !record->reported) {
        SNUG_TRY(snug_find_ignored_demand(report, scheduler, arena, ignored));
        return snug_find_ignored_keys(report, arena, ignored);
    }
    if (record->pending == NULL || snug_is_empty(snug_pod_spec(report)->nodename))
        return SNUG_OK;
    SNUG_TRY(snug_find_ignored_demand(report, scheduler, arena, ignored));
    if (ignored->count == 0)
        return SNUG_OK;
    snug_ignored said = { 0 };
    SNUG_TRY(snug_find_ignored_demand(record->pending, scheduler, arena, &said));
    if (said.count > 0)
        ignored->count = 0;
    return SNUG_OK;
}

snug_result snug_queue_pod_warnings(snug_service *service, const snug_cluster *cluster,
                                    const Snug__K8s__Pod *report)
{
    const int64_t expires = last_step_of(report) + LONGEST_DELAY_SECONDS;
    if (expires < cluster->now || !snug_pod_is_stored(report))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_ignored ignored = { 0 };
    SNUG_TRY(find_news(service, cluster, report, &arena, &ignored));
    for (size_t i = 0; i < ignored.count; i++) {
        const Snug__K8s__ObjectMeta *meta = snug_meta(&report->base);
        snug_event event = { { snug_namespace_of(meta), meta->name, meta->uid },
                             true,
                             "AnnotationIgnored" };
        SNUG_KEEP(event.message, snug_ignored_message(&ignored, i, &arena));
        struct snug_queued_event *warning;
        SNUG_KEEP(warning, copy_event(service->kube, event, expires));
        push(&service->pod_warnings, warning);
    }
    return SNUG_OK;
}

void snug_post_pod_warning(snug_service *service)
{
    snug_pod_warnings *warnings = &service->pod_warnings;
    const int64_t now = snug_wall_seconds();
    struct snug_queued_event *warning;
    pthread_mutex_lock(&warnings->lock);
    while ((warning = take_oldest(warnings)) != NULL && warning->expires < now)
        discard(warning);
    pthread_mutex_unlock(&warnings->lock);
    if (warning != NULL)
        hand_to_worker(service, warning);
}

void snug_pod_warnings_release(snug_pod_warnings *warnings)
{
    while (warnings->count > 0)
        discard(take_oldest(warnings));
}
