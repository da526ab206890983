#include "server/service/last_preemption.h"

#include <unistd.h>

#include "scheduler/codec/wire.h"
#include "scheduler/model/ledger.h"
#include "scheduler/model/node_table.h"
#include "server/service/service.h"
#include "server/system/clock.h"

enum {
    PATIENCE_MS = 2000,
    RECENT_MS = 5000,
    POLL_US = 2000
};

static snug_result keep(snug_last_preemption *last, const char *uid,
                        const Snug__V1__PreemptResponse *reply)
{
    snug_arena_release(&last->arena);
    last->reply = NULL;
    last->answered = snug_monotonic_ms();
    SNUG_KEEP(last->uid, snug_arena_strdup(&last->arena, uid));
    return snug_message_copy(&reply->base, &last->arena, &last->reply);
}

snug_result snug_last_preemption_note(snug_service *service, const char *uid,
                                      const Snug__V1__PreemptResponse *reply)
{
    pthread_mutex_lock(&service->last_preemption.lock);
    const snug_result result = keep(&service->last_preemption, uid, reply);
    pthread_mutex_unlock(&service->last_preemption.lock);
    return result;
}

void snug_last_preemption_discard(snug_service *service, const char *uid)
{
    snug_last_preemption *last = &service->last_preemption;
    pthread_mutex_lock(&last->lock);
    if (last->reply != NULL && snug_equal(last->uid, uid))
        last->reply = NULL;
    pthread_mutex_unlock(&last->lock);
}

static bool all_leaving(const snug_cluster *cluster, const Snug__V1__PreemptionOption *option)
{
    for (size_t i = 0; i < option->n_pods; i++) {
        const snug_record *victim = snug_ledger_find(cluster, option->pods[i]->uid);
        if (victim != NULL && !victim->pod->terminating)
            return false;
    }
    return true;
}

static bool has_taken_effect(snug_service *service, const snug_last_preemption *last)
{
    SNUG_READ_LOCK(service, cluster);
    const snug_record *record = snug_ledger_find(cluster, last->uid);
    if (record == NULL || record->claim == NULL)
        return false;
    if (record->claim->state != SNUG_CLAIM_NOMINATED)
        return true;
    const char *nominated = snug_node_table_name(cluster, record->claim->node);
    for (size_t i = 0; i < last->reply->n_options; i++)
        if (snug_equal(last->reply->options[i]->node, nominated))
            return all_leaving(cluster, last->reply->options[i]);
    return false;
}

bool snug_last_preemption_await(snug_service *service)
{
    snug_last_preemption *last = &service->last_preemption;
    pthread_mutex_lock(&last->lock);
    while (last->reply != NULL && snug_monotonic_ms() < last->answered + PATIENCE_MS &&
           !has_taken_effect(service, last))
        usleep(POLL_US);
    last->reply = NULL;
    const bool recent = last->answered != 0 && snug_monotonic_ms() < last->answered + RECENT_MS;
    pthread_mutex_unlock(&last->lock);
    return recent;
}

void snug_last_preemption_release(snug_last_preemption *last)
{
    snug_arena_release(&last->arena);
    pthread_mutex_destroy(&last->lock);
}
