#include "server/service/gang_evictor.h"

#include <stdlib.h>

#include "scheduler/model/k8s/names.h"
#include "server/service/eviction.h"
#include "server/service/reconcile.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    WATCH_WAIT_MS = 10000,
    POLL_MS = 5,
    RETRY_MS = 3000,
};

typedef enum batch_kind {
    WRITE_HOLDS,
    PREEMPT,
    ROLL_BACK,
} batch_kind;

struct write {
    snug_pod_ref pod;
    const char *hold; /* with WRITE_HOLDS; NULL removes it */
    bool is_sent;
};

struct snug_gang_eviction {
    snug_service *service;
    batch_kind kind;
    snug_term term;
    snug_arena arena;
    const char *key, *name; /* of the gang */
    const char *commit;     /* with ROLL_BACK */
    snug_pod_ref member;    /* which gets the gang's Events */
    struct write *writes;
    size_t count;
    bool has_failed;     /* it may work next time */
    const char *refusal; /* it will not */
};

typedef struct snug_gang_eviction batch;

static void discard(batch **it)
{
    if (*it != NULL)
        snug_arena_release(&(*it)->arena);
    free(*it);
}

static bool is_wanted(const batch *it)
{
    SNUG_GANGS_LOCK(it->service, gangs);
    const snug_tracked_gang *gang = snug_find_gang(gangs, it->key);
    return gang != NULL && !gangs->is_stopped &&
           (it->kind != PREEMPT || gang->phase == SNUG_PHASE_PREEMPTING) &&
           (it->kind != ROLL_BACK || gang->commit.is_open);
}

static snug_result write_holds(batch *it)
{
    it->has_failed = snug_confirm_term(it->service, it->term) != NULL;
    for (struct write *write = it->writes; write < it->writes + it->count && !it->has_failed;
         write++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        snug_kube_reply reply;
        SNUG_TRY(snug_kube_annotate_pod(it->service->kube, write->pod, SNUG_ANNOTATION_HOLD,
                                        write->hold, &arena, &reply));
        write->is_sent = snug_kube_succeeded(&reply);
        if (!write->is_sent && reply.status != 404) {
            SNUG_LOG(WARNING, "hold not written", { "namespace", write->pod.namespace_name },
                     { "pod", write->pod.name }, { "error", reply.problem });
            it->has_failed = true;
        }
        it->has_failed |= !is_wanted(it);
    }
    return SNUG_OK;
}

/* Asked of the API server itself, since an eviction cannot be taken back. */
static bool member_still_waits(batch *it, snug_arena *arena)
{
    const snug_pod_lookup lookup = snug_look_up(it->service, it->member, arena);
    return lookup.state == SNUG_POD_PENDING &&
           snug_meta(&lookup.pod->base)->deletiontimestamp == NULL;
}

/* NULL if the pod is to be spared. The version lets a successor fence the eviction. */
static const char *version_to_evict(batch *it, const struct write *write, snug_arena *arena)
{
    const snug_pod_lookup lookup = snug_look_up(it->service, write->pod, arena);
    it->has_failed |= lookup.state == SNUG_POD_UNKNOWN;
    if (lookup.state != SNUG_POD_BOUND)
        return NULL;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&lookup.pod->base);
    const char *commit = snug_meta_annotation(meta, SNUG_ANNOTATION_GANG_COMMIT);
    if (it->kind == ROLL_BACK && (commit == NULL || !snug_equal(commit, it->commit)))
        return NULL;
    return meta->resourceversion;
}

static snug_result report_eviction(batch *it, snug_pod_ref victim, snug_arena *arena)
{
    snug_event event = { victim, it->kind == ROLL_BACK,
                         it->kind == ROLL_BACK ? "GangRolledBack" : "EvictedForGang" };
    SNUG_KEEP(event.message,
              it->kind == ROLL_BACK
                  ? snug_arena_printf(arena, "Evicted because the rest of %s could not be bound",
                                      it->name)
                  : snug_arena_printf(arena, "Evicted to make room for %s, of higher priority",
                                      it->name));
    snug_post_event(it->service, event);
    snug_metrics_count(&it->service->metrics, SNUG_COUNTER_EVICTION);
    SNUG_LOG(INFO, "evicted", { "namespace", victim.namespace_name }, { "pod", victim.name },
             { it->kind == ROLL_BACK ? "toRollBack" : "forGang", it->name });
    return SNUG_OK;
}

static snug_result evict(batch *it, struct write *write, bool dry_run)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_eviction eviction = { dry_run, version_to_evict(it, write, &arena) };
    if (eviction.resource_version == NULL)
        return SNUG_OK;
    it->has_failed =
        !is_wanted(it) || (!dry_run && ((it->kind == PREEMPT && !member_still_waits(it, &arena)) ||
                                        snug_confirm_term(it->service, it->term) != NULL));
    if (it->has_failed)
        return SNUG_OK;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_evict_pod(it->service->kube, write->pod, eviction, &arena, &reply));
    it->has_failed = !snug_kube_succeeded(&reply);
    if (snug_eviction_is_refused(&reply))
        SNUG_KEEP(it->refusal,
                  snug_arena_printf(&it->arena, "%s/%s could not be evicted: %s",
                                    write->pod.namespace_name, write->pod.name, reply.problem));
    write->is_sent = !it->has_failed && !dry_run;
    return write->is_sent ? report_eviction(it, write->pod, &arena) : SNUG_OK;
}

static snug_result evict_all(batch *it, bool dry_run)
{
    for (size_t i = 0; i < it->count && !it->has_failed; i++)
        SNUG_TRY(evict(it, &it->writes[i], dry_run));
    return SNUG_OK;
}

static snug_result send_all(batch *it)
{
    if (it->kind == WRITE_HOLDS)
        return write_holds(it);
    /* A dry run first, so that no pod dies for room that another's budget keeps incomplete. */
    SNUG_TRY(evict_all(it, true));
    return evict_all(it, false);
}

static bool is_shown(const batch *it, const struct write *write)
{
    SNUG_READ_LOCK(it->service, cluster);
    const snug_record *record = snug_ledger_find(cluster, write->pod.uid);
    if (!write->is_sent || record == NULL || record->pod->terminating)
        return true;
    if (it->kind != WRITE_HOLDS)
        return false;
    if (record->pending == NULL)
        return true;
    const char *hold =
        snug_meta_annotation(snug_meta(&record->pending->base), SNUG_ANNOTATION_HOLD);
    return hold && write->hold ? snug_equal(hold, write->hold) : hold == write->hold;
}

static void await_watch(const batch *it)
{
    const int64_t deadline = snug_monotonic_ms() + WATCH_WAIT_MS;
    for (size_t i = 0; i < it->count; i++)
        while (!is_shown(it, &it->writes[i]) && snug_monotonic_ms() < deadline && is_wanted(it))
            snug_sleep_ms(POLL_MS);
}

static size_t count_sent(const batch *it)
{
    size_t count = 0;
    for (size_t i = 0; i < it->count; i++)
        count += it->writes[i].is_sent;
    return count;
}

static void conclude_rollback(const batch *it, snug_tracked_gang *gang)
{
    if (it->refusal != NULL) {
        gang->commit.roll_back_at =
            snug_monotonic_ms() + 1000 * (int64_t)it->service->gang_repair_timeout;
    } else if (!it->has_failed) {
        if (count_sent(it) > 0)
            snug_metrics_count(&it->service->metrics, SNUG_COUNTER_GANG_ROLLBACK);
        else
            SNUG_LOG(WARNING, "rollback found no pod of the commit", { "gang", it->name });
        snug_close_commit(gang);
    }
}

static void conclude(const batch *it)
{
    SNUG_GANGS_LOCK(it->service, gangs);
    gangs->eviction = NULL;
    snug_tracked_gang *gang = snug_find_gang(gangs, it->key);
    if (gang == NULL)
        return;
    if (it->has_failed)
        gang->evict_after = snug_monotonic_ms() + (it->refusal ? 0 : RETRY_MS);
    if (it->refusal != NULL) {
        SNUG_LOG(WARNING, "eviction attempt given up", { "gang", it->name },
                 { "reason", it->refusal });
        snug_post_event(it->service,
                        (snug_event){ it->member, true, "EvictionGivenUp", it->refusal });
    }
    if (it->kind == ROLL_BACK)
        conclude_rollback(it, gang);
    else if (it->refusal != NULL)
        gang->preempt_after = snug_monotonic_ms() + SNUG_EVICTION_COOL_DOWN_MS;
    gang->is_due = true;
    snug_gangs_signal(gangs);
}

static void run(void *argument)
{
    SNUG_SCOPED(discard) batch *it = argument;
    it->has_failed |= send_all(it) != SNUG_OK;
    await_watch(it);
    conclude(it);
}

bool snug_gang_may_evict(const snug_tracked_gangs *gangs, const snug_tracked_gang *gang)
{
    return gangs->eviction == NULL && snug_monotonic_ms() >= gang->evict_after;
}

static snug_result begin(snug_service *service, const snug_tracked_gang *gang, batch_kind kind,
                         size_t count, batch **it)
{
    SNUG_KEEP(*it, malloc(sizeof **it));
    **it = (batch){ service, kind, snug_leading_term(service) };
    SNUG_KEEP((*it)->key, snug_arena_strdup(&(*it)->arena, gang->key));
    SNUG_KEEP((*it)->name, snug_arena_strdup(&(*it)->arena, gang->name));
    SNUG_NEW(&(*it)->arena, (*it)->writes, count);
    return SNUG_OK;
}

static snug_result add(batch *it, const snug_pod *pod)
{
    return snug_pod_ref_of(pod, &it->arena, &it->writes[it->count++].pod);
}

/* A worker that cannot be had now will be asked again when the gang is next judged. */
static snug_result hand_to_worker(const snug_tracked_gang *gang, batch **it)
{
    snug_service *service = (*it)->service;
    if (snug_gang_may_evict(service->gangs, gang) && (*it)->term != 0 &&
        snug_workers_submit(service->api_workers, run, *it) == SNUG_OK) {
        service->gangs->eviction = *it;
        *it = NULL;
    }
    return SNUG_OK;
}

snug_result snug_write_holds(snug_service *service, snug_tracked_gang *gang,
                             const snug_member_hold *holds, size_t count)
{
    SNUG_SCOPED(discard) batch *it = NULL;
    SNUG_TRY(begin(service, gang, WRITE_HOLDS, count, &it));
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < count; i++) {
        SNUG_TRY(add(it, holds[i].pod));
        if (holds[i].node == NULL)
            continue;
        snug_hold_format(&text, holds[i].node, holds[i].gpus);
        SNUG_KEEP(it->writes[i].hold, snug_text_take(&text, &it->arena));
    }
    return hand_to_worker(gang, &it);
}

snug_result snug_evict_for_gang(snug_service *service, snug_tracked_gang *gang,
                                const snug_pod *member, snug_assignments victims)
{
    SNUG_SCOPED(discard) batch *it = NULL;
    SNUG_TRY(begin(service, gang, PREEMPT, victims.count, &it));
    SNUG_TRY(snug_pod_ref_of(member, &it->arena, &it->member));
    for (size_t i = 0; i < victims.count; i++)
        SNUG_TRY(add(it, victims.items[i]->pod));
    return hand_to_worker(gang, &it);
}

snug_result snug_roll_back_gang(snug_service *service, snug_tracked_gang *gang,
                                const snug_gang *model)
{
    SNUG_SCOPED(discard) batch *it = NULL;
    SNUG_TRY(begin(service, gang, ROLL_BACK, model->count, &it));
    SNUG_KEEP(it->commit, snug_arena_strdup(&it->arena, gang->commit.id));
    /* The one with the plan goes last, so that a successor could still finish the rollback. */
    for (int has_plan = 0; has_plan <= 1; has_plan++)
        for (size_t i = 0; i < model->count; i++)
            if (model->members[i].state == SNUG_MEMBER_BOUND &&
                (model->members[i].pod->gang->plan != NULL) == has_plan)
                SNUG_TRY(add(it, model->members[i].pod));
    if (it->count == 0) {
        snug_close_commit(gang);
        return SNUG_OK;
    }
    it->member = it->writes[0].pod;
    return hand_to_worker(gang, &it);
}
