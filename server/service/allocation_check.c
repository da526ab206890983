#include "scheduler/model/k8s/names.h"
#include "scheduler/model/node/handout.h"
#include "server/service/events.h"
#include "server/service/reconcile.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    CHECK_EVERY_MS = 200,
    RETRY_MS = 2000,
    MOST_CORRECTIONS_AT_ONCE = 16,
};

/* A pod whose GPUs are not what they should be. */
struct mismatch {
    snug_entry entry; /* by UID */
    snug_pod_ref pod;
    const char *node, *gpus;
    const char *missed; /* its demand, or NULL if the GPUs meet it */
    bool misrecorded;
    bool reported, corrected;
};

struct snug_mismatches {
    snug_arena arena;
    snug_table by_uid;
};

static void discard(struct snug_mismatches **found)
{
    if (*found != NULL)
        snug_arena_release(&(*found)->arena);
    free(*found);
}

/* Until a displaced pod is admitted, the old annotation of the pod that took its GPUs says which
 * are kept for it.
 */
static bool is_mid_swap(const snug_node *node)
{
    for (size_t i = 0; snug_node_is(node, SNUG_AGENT_ENFORCE) && i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if (assignment->assumed && assignment->stated != 0 && snug_awaits_admission(assignment))
            return true;
    }
    return false;
}

static snug_result examine(const snug_node *node, const snug_assignment *assignment,
                           struct snug_mismatches *found)
{
    const snug_demand demand = assignment->pod->gpu.demand;
    const bool missed = !snug_gpu_meets(node->machine->gpus.topology, assignment->gpus, demand);
    /* A pod that snug did not bind has no annotation, and gets none. */
    const bool misrecorded = assignment->stated != 0 && assignment->stated != assignment->gpus;
    if (!missed && !misrecorded)
        return SNUG_OK;
    struct mismatch *mismatch;
    SNUG_NEW(&found->arena, mismatch, 1);
    mismatch->misrecorded = misrecorded && !is_mid_swap(node);
    SNUG_TRY(snug_pod_ref_of(assignment->pod, &found->arena, &mismatch->pod));
    SNUG_KEEP(mismatch->node, snug_arena_strdup(&found->arena, node->machine->name->text));
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gpu_mask_format(&text, assignment->gpus);
    SNUG_KEEP(mismatch->gpus, snug_text_take(&text, &found->arena));
    if (missed) {
        snug_demand_format(&text, demand);
        SNUG_KEEP(mismatch->missed, snug_text_take(&text, &found->arena));
    }
    return snug_table_add(&found->by_uid, &mismatch->entry, mismatch->pod.uid,
                          strlen(mismatch->pod.uid));
}

/* Gives NULL when nothing has changed since the last one. */
static snug_result find_mismatches(snug_allocation_check *check, struct snug_mismatches **found)
{
    SNUG_READ_LOCK(check->service, cluster);
    if (check->changes == cluster->changes && !check->must_repeat)
        return SNUG_OK;
    SNUG_KEEP(*found, calloc(1, sizeof **found));
    (*found)->by_uid.arena = &(*found)->arena;
    for (size_t id = 0; id < cluster->node_count; id++) {
        const snug_node *node = cluster->nodes[id];
        for (size_t i = 0; node != NULL && node->report != NULL && i < node->assignments.count; i++)
            if (snug_is_confirmed(node->assignments.items[i]))
                SNUG_TRY(examine(node, node->assignments.items[i], *found));
    }
    check->changes = cluster->changes;
    return SNUG_OK;
}

static void report_missed_demand(snug_service *service, struct mismatch *mismatch,
                                 snug_arena *arena)
{
    const char *message = snug_arena_printf(
        arena, "The kubelet of %s gave the pod GPUs %s, which do not meet its demand for %s",
        mismatch->node, mismatch->gpus, mismatch->missed);
    if (message == NULL)
        return;
    mismatch->reported = true;
    snug_metrics_count(&service->metrics, SNUG_COUNTER_DEMAND_MISSED);
    SNUG_LOG(WARNING, "demand missed", { "namespace", mismatch->pod.namespace_name },
             { "pod", mismatch->pod.name }, { "node", mismatch->node }, { "gpus", mismatch->gpus },
             { "demand", mismatch->missed });
    snug_post_event(service, (snug_event){ mismatch->pod, true, "DemandMissed", message });
}

static bool correct(snug_service *service, struct mismatch *mismatch, snug_arena *arena)
{
    snug_kube_reply reply;
    const snug_result sent = snug_kube_annotate_pod(
        service->kube, mismatch->pod, SNUG_ANNOTATION_GPUS, mismatch->gpus, arena, &reply);
    const bool written = sent == SNUG_OK && snug_kube_succeeded(&reply);
    mismatch->corrected = written || (sent == SNUG_OK && reply.status == 404);
    if (written)
        snug_metrics_count(&service->metrics, SNUG_COUNTER_CORRECTION);
    else if (!mismatch->corrected)
        SNUG_LOG(WARNING, "annotation not corrected", { "namespace", mismatch->pod.namespace_name },
                 { "pod", mismatch->pod.name },
                 { "error", sent == SNUG_OK ? reply.problem : "out of memory" });
    return mismatch->corrected;
}

static void act_on(snug_allocation_check *check, struct snug_mismatches *found)
{
    unsigned corrections_left = MOST_CORRECTIONS_AT_ONCE;
    check->must_repeat = false;
    SNUG_EACH_ENTRY (struct mismatch, mismatch, &found->by_uid) {
        const char *uid = mismatch->pod.uid;
        const struct mismatch *before =
            check->last ? snug_table_find(&check->last->by_uid, uid, strlen(uid)) : NULL;
        mismatch->reported = before != NULL && before->reported;
        /* Only until the watch has had time to bring the correction. */
        const bool awaited = before != NULL && before->corrected;
        if (mismatch->missed != NULL && !mismatch->reported)
            report_missed_demand(check->service, mismatch, &found->arena);
        if (mismatch->misrecorded && !awaited && corrections_left > 0) {
            corrections_left--;
            if (!correct(check->service, mismatch, &found->arena)) {
                corrections_left = 0;
                check->next_at = snug_monotonic_ms() + RETRY_MS;
            }
        }
        check->must_repeat |= mismatch->misrecorded;
    }
}

void snug_allocation_check_tick(snug_allocation_check *check)
{
    if (snug_monotonic_ms() < check->next_at)
        return;
    check->next_at = snug_monotonic_ms() + CHECK_EVERY_MS;
    SNUG_SCOPED(discard) struct snug_mismatches *found = NULL;
    if (find_mismatches(check, &found) != SNUG_OK || found == NULL)
        return;
    act_on(check, found);
    discard(&check->last);
    check->last = found;
    found = NULL;
}

void snug_allocation_check_release(snug_allocation_check *check)
{
    discard(&check->last);
}
