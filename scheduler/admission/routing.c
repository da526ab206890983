#include "scheduler/admission/routing.h"

#include "scheduler/codec/decode.h"
#include "scheduler/codec/quantity.h"
#include "scheduler/model/cluster/claims.h"
#include "scheduler/model/k8s/names.h"

static bool is_placed_by_snug(const char *resource)
{
    return snug_equal(resource, SNUG_RESOURCE_NVIDIA) || snug_equal(resource, SNUG_RESOURCE_AMD) ||
           snug_equal(resource, SNUG_RESOURCE_PERCENT);
}

/* Many charts write `nvidia.com/gpu: 0` for a pod without GPUs. */
static bool lists_gpus(const snug_doc *amounts)
{
    SNUG_EACH_CHILD (amount, amounts) {
        snug_quantity quantity;
        snug_error unused;
        if (amount->key != NULL && amount->text != NULL && is_placed_by_snug(amount->key) &&
            snug_quantity_parse(amount->text, &quantity, &unused) == SNUG_OK && quantity > 0)
            return true;
    }
    return false;
}

static bool any_asks_for_gpus(const snug_doc *containers)
{
    SNUG_EACH_CHILD (container, containers)
        if (lists_gpus(snug_doc_find(container, "resources.limits")) ||
            lists_gpus(snug_doc_find(container, "resources.requests")))
            return true;
    return false;
}

/* Under GKE's optimize-utilization profile, an earlier webhook renames the default. */
static bool is_default(const char *scheduler)
{
    return snug_equal(scheduler, SNUG_DEFAULT_SCHEDULER) ||
           snug_equal(scheduler, "gke.io/optimize-utilization-scheduler");
}

bool snug_may_claim_gpus(const snug_cluster *cluster, const snug_doc *pod)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    Snug__K8s__Pod *message;
    snug_pod compiled;
    snug_grants *allocated;
    bool lacks_object;
    snug_error unused = { 0 };
    return snug_decode(pod, &snug__k8s__pod__descriptor, NULL, &arena, &message, &unused) !=
               SNUG_OK ||
           snug_pod_compile(&scope, message, &compiled, &unused) != SNUG_OK ||
           snug_claims_read(cluster, &scope, message, &compiled, &allocated, &lacks_object) !=
               SNUG_OK ||
           lacks_object || compiled.claims_gpus;
}

snug_routing snug_routing_of(const snug_doc *spec, bool claims_gpus, const char *scheduler)
{
    if (!claims_gpus && !any_asks_for_gpus(snug_doc_find(spec, "containers")) &&
        !any_asks_for_gpus(snug_doc_find(spec, "initContainers")))
        return SNUG_ROUTING_NO_GPUS;
    if (!snug_is_empty(snug_doc_text(spec, "nodeName")))
        return SNUG_ROUTING_BOUND;
    const char *named = snug_doc_text(spec, "schedulerName");
    if (snug_is_empty(named))
        named = SNUG_DEFAULT_SCHEDULER;
    if (snug_equal(named, scheduler))
        return SNUG_ROUTING_NAMED;
    return is_default(named) ? SNUG_ROUTING_ROUTED : SNUG_ROUTING_OTHER_SCHEDULER;
}
