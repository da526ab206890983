#include "server/service/auditor.h"

#include "scheduler/model/handout.h"
#include "scheduler/model/names.h"
#include "server/service/announce.h"
#include "server/service/settle.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    AUDIT_EVERY_MS = 200,
    RETRY_MS = 2000,
    MOST_CORRECTIONS_AT_ONCE = 16,
};

/* A pod whose GPUs are not what they should be. */
struct lapse {
    snug_entry entry; /* by UID */
    snug_pod_ref pod;
    const char *node, *gpus;
    const char *missed; /* its demand, or NULL if the GPUs meet it */
    bool misrecorded;
    bool announced, corrected;
};

struct snug_audit {
    snug_arena arena;
    snug_table lapses;
};

static void discard(struct snug_audit **audit)
{
    if (*audit != NULL)
        snug_arena_release(&(*audit)->arena);
    free(*audit);
}

/* Until a displaced pod is admitted, the usurper's old annotation says which GPUs are kept for it.
 */
static bool is_mid_swap(const snug_node *node)
{
    for (size_t i = 0; snug_node_is(node, SNUG_AGENT_ENFORCE) && i < node->claims.count; i++) {
        const snug_claim *claim = node->claims.items[i];
        if (claim->assumed && claim->stated != 0 && snug_awaits_admission(claim))
            return true;
    }
    return false;
}

static snug_result examine(const snug_node *node, const snug_claim *claim, struct snug_audit *audit)
{
    const snug_demand demand = claim->pod->gpu.demand;
    const bool missed = !snug_gpu_meets(node->machine->gpus.topology, claim->gpus, demand);
    /* A pod that snug did not bind has no annotation, and gets none. */
    const bool misrecorded = claim->stated != 0 && claim->stated != claim->gpus;
    if (!missed && !misrecorded)
        return SNUG_OK;
    struct lapse *lapse;
    SNUG_NEW(&audit->arena, lapse, 1);
    lapse->misrecorded = misrecorded && !is_mid_swap(node);
    SNUG_TRY(snug_pod_ref_of(claim->pod, &audit->arena, &lapse->pod));
    SNUG_KEEP(lapse->node, snug_arena_strdup(&audit->arena, node->machine->name->text));
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gpu_mask_format(&text, claim->gpus);
    SNUG_KEEP(lapse->gpus, snug_text_take(&text, &audit->arena));
    if (missed) {
        snug_demand_format(&text, demand);
        SNUG_KEEP(lapse->missed, snug_text_take(&text, &audit->arena));
    }
    return snug_table_add(&audit->lapses, &lapse->entry, lapse->pod.uid, strlen(lapse->pod.uid));
}

/* Gives NULL when nothing has changed since the last one. */
static snug_result take_audit(snug_auditor *auditor, struct snug_audit **audit)
{
    SNUG_READ_LOCK(auditor->service, cluster);
    if (auditor->changes == cluster->changes && !auditor->must_repeat)
        return SNUG_OK;
    SNUG_KEEP(*audit, calloc(1, sizeof **audit));
    (*audit)->lapses.arena = &(*audit)->arena;
    for (size_t id = 0; id < cluster->node_count; id++) {
        const snug_node *node = cluster->nodes[id];
        for (size_t i = 0; node != NULL && node->report != NULL && i < node->claims.count; i++)
            if (snug_is_confirmed(node->claims.items[i]))
                SNUG_TRY(examine(node, node->claims.items[i], *audit));
    }
    auditor->changes = cluster->changes;
    return SNUG_OK;
}

static void announce(snug_service *service, struct lapse *lapse, snug_arena *arena)
{
    const char *message = snug_arena_printf(
        arena, "The kubelet of %s gave the pod GPUs %s, which do not meet its demand for %s",
        lapse->node, lapse->gpus, lapse->missed);
    if (message == NULL)
        return;
    lapse->announced = true;
    snug_metrics_count(&service->metrics, SNUG_COUNTER_DEMAND_MISSED);
    SNUG_LOG(WARNING, "demand missed", { "namespace", lapse->pod.namespace_name },
             { "pod", lapse->pod.name }, { "node", lapse->node }, { "gpus", lapse->gpus },
             { "demand", lapse->missed });
    snug_announce(service, (snug_event){ lapse->pod, true, "DemandMissed", message });
}

static bool correct(snug_service *service, struct lapse *lapse, snug_arena *arena)
{
    snug_kube_reply reply;
    const snug_result sent = snug_kube_annotate_pod(service->kube, lapse->pod, SNUG_ANNOTATION_GPUS,
                                                    lapse->gpus, arena, &reply);
    const bool written = sent == SNUG_OK && snug_kube_succeeded(&reply);
    lapse->corrected = written || (sent == SNUG_OK && reply.status == 404);
    if (written)
        snug_metrics_count(&service->metrics, SNUG_COUNTER_CORRECTION);
    else if (!lapse->corrected)
        SNUG_LOG(WARNING, "annotation not corrected", { "namespace", lapse->pod.namespace_name },
                 { "pod", lapse->pod.name },
                 { "error", sent == SNUG_OK ? reply.problem : "out of memory" });
    return lapse->corrected;
}

static void act_on(snug_auditor *auditor, struct snug_audit *audit)
{
    unsigned corrections_left = MOST_CORRECTIONS_AT_ONCE;
    auditor->must_repeat = false;
    SNUG_EACH_ENTRY (struct lapse, lapse, &audit->lapses) {
        const char *uid = lapse->pod.uid;
        const struct lapse *before =
            auditor->last ? snug_table_find(&auditor->last->lapses, uid, strlen(uid)) : NULL;
        lapse->announced = before != NULL && before->announced;
        /* Only until the watch has had time to bring the correction. */
        const bool awaited = before != NULL && before->corrected;
        if (lapse->missed != NULL && !lapse->announced)
            announce(auditor->service, lapse, &audit->arena);
        if (lapse->misrecorded && !awaited && corrections_left > 0) {
            corrections_left--;
            if (!correct(auditor->service, lapse, &audit->arena)) {
                corrections_left = 0;
                auditor->next_at = snug_monotonic_ms() + RETRY_MS;
            }
        }
        auditor->must_repeat |= lapse->misrecorded;
    }
}

void snug_auditor_tick(snug_auditor *auditor)
{
    if (snug_monotonic_ms() < auditor->next_at)
        return;
    auditor->next_at = snug_monotonic_ms() + AUDIT_EVERY_MS;
    SNUG_SCOPED(discard) struct snug_audit *audit = NULL;
    if (take_audit(auditor, &audit) != SNUG_OK || audit == NULL)
        return;
    act_on(auditor, audit);
    discard(&auditor->last);
    auditor->last = audit;
    audit = NULL;
}

void snug_auditor_release(snug_auditor *auditor)
{
    discard(&auditor->last);
}
