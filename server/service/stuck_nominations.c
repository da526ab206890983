#include "server/service/stuck_nominations.h"

#include <stdlib.h>

#include "scheduler/model/hold.h"
#include "scheduler/model/ledger.h"
#include "server/service/announce.h"
#include "server/service/inquiry.h"
#include "server/service/settle.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    LOOK_EVERY_MS = 1000,
    PAUSE_AFTER_FAILURE_MS = 10000
};

/*
 * A scheduler that does not call snugd would nominate the same node again and again, so a pod's
 * nomination is cleared only once for each stuck pod.
 */
struct cleared {
    snug_entry entry;
    char key[]; /* the nominee's UID and then the stuck pod's, each with its terminator */
};

/* What was read under the lock. */
struct nomination {
    snug_pod_ref pod;
    const char *resource_version, *message;
    snug_bytes key;
};

struct nominations {
    struct nomination *items;
    size_t count;
};

static snug_result key_of(const snug_claim *nominee, const snug_claim *stuck, snug_arena *arena,
                          snug_bytes *key)
{
    const char *text;
    SNUG_KEEP(text, snug_arena_printf(arena, "%s%c%s", nominee->pod->key, 0, stuck->pod->key));
    *key = (snug_bytes){ text, strlen(nominee->pod->key) + strlen(stuck->pod->key) + 2 };
    return SNUG_OK;
}

static snug_result fits_once_others_leave(const snug_cluster *cluster, const snug_claim *nominee,
                                          const Snug__K8s__Pod *pod, bool *fits)
{
    static const snug_caller every_rule = { 0 };
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_inquiry inquiry = { NULL, &every_rule, &arena, (Snug__K8s__Pod *)pod };
    snug_error unused;
    SNUG_TRY(snug_inquiry_prepare(&inquiry, cluster, (snug_offer){ 0 }, &unused));
    const snug_node *node = cluster->nodes[nominee->node];
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(inquiry.fit, node, &trial));
    for (size_t i = 0; i < node->claims.count; i++)
        if (snug_is_leaving(node->claims.items[i]))
            SNUG_TRY(snug_trial_remove(&trial, node->claims.items[i]));
    *fits = snug_trial_check(&trial).reason == SNUG_FITS;
    return SNUG_OK;
}

static snug_result add_if_stuck(const snug_stuck_nominations *state, const snug_cluster *cluster,
                                const snug_claim *nominee, snug_arena *arena,
                                struct nominations *found)
{
    const snug_node *node = cluster->nodes[nominee->node];
    const Snug__K8s__Pod *pod = snug_ledger_find(cluster, nominee->pod->key)->pending;
    for (size_t i = 0; node->machine != NULL && i < node->claims.count; i++) {
        const snug_claim *stuck = node->claims.items[i];
        struct nomination each;
        if (!stuck->stuck)
            continue;
        SNUG_TRY(key_of(nominee, stuck, arena, &each.key));
        if (snug_table_find(&state->cleared, each.key.data, each.key.length) != NULL)
            continue;
        bool fits;
        SNUG_TRY(fits_once_others_leave(cluster, nominee, pod, &fits));
        if (fits)
            return SNUG_OK;
        SNUG_TRY(snug_pod_ref_of(nominee->pod, arena, &each.pod));
        SNUG_KEEP(each.resource_version,
                  snug_arena_strdup(arena, snug_meta(&pod->base)->resourceversion));
        SNUG_KEEP(each.message,
                  snug_arena_printf(arena,
                                    "No longer waiting for %s: %s/%s is stuck in Terminating",
                                    node->machine->name->text, stuck->pod->namespace_name->text,
                                    stuck->pod->name));
        SNUG_PUSH(arena, found->items, found->count, each);
        break;
    }
    return SNUG_OK;
}

static void forget(snug_stuck_nominations *state, struct cleared *cleared)
{
    snug_table_remove(&state->cleared, &cleared->entry);
    free(cleared);
}

static snug_result find_stuck(snug_stuck_nominations *state, snug_arena *arena,
                              struct nominations *found)
{
    *found = (struct nominations){ 0 };
    SNUG_READ_LOCK(state->service, cluster);
    SNUG_EACH_ENTRY (struct cleared, cleared, &state->cleared) {
        const snug_record *record = snug_ledger_find(cluster, cleared->key);
        if (record == NULL || record->pending == NULL)
            forget(state, cleared);
    }
    for (size_t i = 0; i < cluster->tentative.count; i++) {
        const snug_claim *claim = cluster->tentative.items[i];
        if (claim->state == SNUG_CLAIM_NOMINATED && !snug_is_hold(claim) &&
            claim->pod->gpu.resource != NULL)
            SNUG_TRY(add_if_stuck(state, cluster, claim, arena, found));
    }
    return SNUG_OK;
}

static snug_result remember(snug_stuck_nominations *state, snug_bytes key)
{
    struct cleared *cleared;
    SNUG_KEEP(cleared, malloc(sizeof *cleared + key.length));
    memcpy(cleared->key, key.data, key.length);
    const snug_result result =
        snug_table_add(&state->cleared, &cleared->entry, cleared->key, key.length);
    if (result != SNUG_OK)
        free(cleared);
    return result;
}

static snug_result clear(snug_stuck_nominations *state, const struct nomination *nomination,
                         snug_arena *arena)
{
    snug_service *service = state->service;
    const snug_pod_ref pod = nomination->pod;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_clear_nomination(service->kube, pod, nomination->resource_version, arena,
                                        &reply));
    if (reply.status == 404 || reply.status == 409)
        return SNUG_OK;
    if (!snug_kube_succeeded(&reply)) {
        SNUG_LOG(WARNING, "nomination not cleared", { "namespace", pod.namespace_name },
                 { "pod", pod.name }, { "error", reply.problem });
        state->next_look = snug_monotonic_ms() + PAUSE_AFTER_FAILURE_MS;
        return SNUG_OK;
    }
    snug_announce(service, (snug_event){ pod, true, "NominationCleared", nomination->message });
    /* A change of status alone does not make kube-scheduler try the pod again. */
    SNUG_TRY(snug_refused_pods_wake_at(&service->refused, pod.uid, snug_wall_seconds()));
    return remember(state, nomination->key);
}

static snug_result look(snug_stuck_nominations *state)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    struct nominations found;
    SNUG_TRY(find_stuck(state, &arena, &found));
    if (found.count == 0)
        return SNUG_OK;
    /* A fresh nomination may show before the deletion of its victims does. */
    snug_last_preemption_await(state->service);
    SNUG_TRY(find_stuck(state, &arena, &found));
    for (size_t i = 0; i < found.count; i++)
        SNUG_TRY(clear(state, &found.items[i], &arena));
    return SNUG_OK;
}

void snug_stuck_nominations_tick(snug_stuck_nominations *nominations)
{
    const int64_t now = snug_monotonic_ms();
    if (now < nominations->next_look)
        return;
    nominations->next_look = now + LOOK_EVERY_MS;
    if (look(nominations) != SNUG_OK)
        SNUG_LOG(ERROR, "nominations not checked", { "error", "out of memory" });
}

void snug_stuck_nominations_release(snug_stuck_nominations *nominations)
{
    SNUG_EACH_ENTRY (struct cleared, cleared, &nominations->cleared)
        forget(nominations, cleared);
}
