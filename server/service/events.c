#include "server/service/events.h"

#include <stdlib.h>

#include "scheduler/admission/ignored.h"
#include "scheduler/base/printable.h"
#include "scheduler/model/ledger.h"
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

struct posting {
    snug_kube *kube;
    snug_arena arena;
    snug_event event;
};

static void discard(struct posting *posting)
{
    snug_arena_release(&posting->arena);
    free(posting);
}

static void log_lost(const snug_event *event, const char *why)
{
    SNUG_LOG(WARNING, "event not posted", { "namespace", event->pod.namespace_name },
             { "pod", event->pod.name }, { "event", event->message }, { "error", why });
}

static void post(void *argument)
{
    struct posting *posting = argument;
    snug_kube_reply reply;
    const snug_result sent =
        snug_kube_post_event(posting->kube, &posting->event, &posting->arena, &reply);
    if (sent != SNUG_OK || !(snug_kube_succeeded(&reply) || reply.status == 409))
        log_lost(&posting->event, sent == SNUG_OK ? reply.problem : "out of memory");
    discard(posting);
}

static snug_result hand_over(snug_service *service, struct posting *posting)
{
    snug_event *event = &posting->event;
    const char **texts[] = { &event->pod.namespace_name, &event->pod.name, &event->pod.uid,
                             &event->reason, &event->message };
    for (size_t i = 0; i < SNUG_COUNT(texts); i++)
        SNUG_KEEP(*texts[i], snug_printable(&posting->arena, *texts[i]));
    return snug_pool_submit(service->api_workers, post, posting);
}

void snug_post_event(snug_service *service, snug_event event)
{
    struct posting *posting = malloc(sizeof *posting);
    if (posting != NULL) {
        *posting = (struct posting){ service->kube, .event = event };
        if (hand_over(service, posting) == SNUG_OK)
            return;
        discard(posting);
    }
    log_lost(&event, "snugd is overloaded");
}

struct snug_pod_warning {
    snug_event event; /* its texts follow */
    int64_t expires;
    char texts[];
};

static snug_result make_warning(const Snug__K8s__ObjectMeta *meta, const char *message,
                                int64_t expires, struct snug_pod_warning **warning)
{
    const char *namespace_name = snug_namespace_of(meta);
    const size_t size =
        strlen(namespace_name) + strlen(meta->name) + strlen(meta->uid) + strlen(message) + 4;
    SNUG_KEEP(*warning, malloc(sizeof **warning + size));
    snug_event *event = &(*warning)->event;
    *event = (snug_event){
        { namespace_name, meta->name, meta->uid }, true, "AnnotationIgnored", message
    };
    (*warning)->expires = expires;
    const char **texts[] = { &event->pod.namespace_name, &event->pod.name, &event->pod.uid,
                             &event->message };
    char *end = (*warning)->texts;
    for (size_t i = 0; i < SNUG_COUNT(texts); i++) {
        const size_t length = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(end, *texts[i], length);
        end += length;
    }
    return SNUG_OK;
}

/* With the lock held. NULL when there is none. */
static struct snug_pod_warning *take_oldest(snug_pod_warnings *warnings)
{
    if (warnings->count == 0)
        return NULL;
    struct snug_pod_warning *oldest = warnings->ring[warnings->oldest];
    warnings->oldest = (warnings->oldest + 1) % SNUG_MOST_POD_WARNINGS;
    warnings->count--;
    return oldest;
}

static void push(snug_pod_warnings *warnings, struct snug_pod_warning *warning)
{
    pthread_mutex_lock(&warnings->lock);
    if (warnings->count == SNUG_MOST_POD_WARNINGS)
        free(take_oldest(warnings));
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
        const char *message;
        struct snug_pod_warning *warning;
        SNUG_KEEP(message, snug_ignored_message(&ignored, i, &arena));
        SNUG_TRY(make_warning(snug_meta(&report->base), message, expires, &warning));
        push(&service->pod_warnings, warning);
    }
    return SNUG_OK;
}

void snug_post_pod_warning(snug_service *service)
{
    snug_pod_warnings *warnings = &service->pod_warnings;
    const int64_t now = snug_wall_seconds();
    struct snug_pod_warning *warning;
    pthread_mutex_lock(&warnings->lock);
    while ((warning = take_oldest(warnings)) != NULL && warning->expires < now)
        free(warning);
    pthread_mutex_unlock(&warnings->lock);
    if (warning != NULL)
        snug_post_event(service, warning->event);
    free(warning);
}

void snug_pod_warnings_release(snug_pod_warnings *warnings)
{
    while (warnings->count > 0)
        free(take_oldest(warnings));
}
