#include "scheduler/audit/stranding.h"

#include "scheduler/audit/survey.h"
#include "scheduler/model/share.h"
#include "scheduler/pool/blueprint.h"

const snug_stranding_words snug_stranding_causes[SNUG_STRANDING_CAUSES] = {
    [SNUG_STRANDED_FAILED] = { "Failed", "they have failed, or are not allocatable" },
    [SNUG_STRANDED_NOT_READY] = { "NotReady", "the node is not ready" },
    [SNUG_STRANDED_CORDONED] = { "Cordoned", "the node is cordoned" },
    [SNUG_STRANDED_NO_CPU] = { "Cpu", "the node's CPU runs out first" },
    [SNUG_STRANDED_NO_MEMORY] = { "Memory", "the node's memory runs out first" },
    [SNUG_STRANDED_NO_OTHER] = { "OtherResource", "pod slots or another resource run out first" },
    [SNUG_STRANDED_NOT_LINKED] = { "NotLinked", "they are not linked as the pods demand" },
    [SNUG_STRANDED_TOO_FEW] = { "TooFew", "too few are left on the node for any pod" },
    [SNUG_STRANDED_SLIVERS] = { "Slivers", "too little is left of a shared GPU for any share" },
    [SNUG_STRANDED_UNWANTED] = { "Unwanted",
                                 "no GPU pod could run on the node even if it were empty" },
};

static snug_stranding_cause cause_of(snug_refusal why)
{
    if (why.reason == SNUG_RESOURCE_BUSY) {
        const char *resource = ((snug_symbol)why.subject)->text;
        return snug_equal(resource, "cpu")      ? SNUG_STRANDED_NO_CPU
               : snug_equal(resource, "memory") ? SNUG_STRANDED_NO_MEMORY
                                                : SNUG_STRANDED_NO_OTHER;
    }
    if (why.reason == SNUG_GPUS_NOT_LINKED || why.reason == SNUG_NUMA_NOT_ALIGNED)
        return SNUG_STRANDED_NOT_LINKED;
    return snug_reason_is_shortfall(why.reason) ? SNUG_STRANDED_TOO_FEW : SNUG_STRANDED_UNWANTED;
}

unsigned snug_gpus_installed(const snug_node *node)
{
    const snug_machine *machine = node->machine;
    if (snug_gpu_units(machine->allocatable) > 0 || machine->gpus.source == SNUG_SOURCE_SLICED ||
        snug_node_uses_dra(node))
        return snug_gpu_count(machine->gpus.all);
    const snug_amount *failed = snug_amounts_gpus(machine->capacity);
    return failed ? (unsigned)failed->value : 0;
}

/* A pod keeps a GPU that fails under it. */
static snug_stranding all_failed(const snug_node *node)
{
    double idle = SNUG_WHOLE_GPU * (double)snug_gpus_installed(node);
    for (size_t i = 0; i < node->claims.count; i++)
        if (node->claims.items[i]->pod->gpu.resource != NULL)
            idle -= snug_ask_size(&node->claims.items[i]->pod->gpu);
    const unsigned percent = idle > 0 ? (unsigned)idle : 0;
    return (snug_stranding){ .idle = percent, .by_cause[SNUG_STRANDED_FAILED] = percent };
}

snug_result snug_stranding_of(const snug_filler *filler, const snug_node *node,
                              snug_stranding *stranding)
{
    if (node->machine->gpus.all == 0) {
        *stranding = all_failed(node);
        return SNUG_OK;
    }
    *stranding = (snug_stranding){ 0 };
    SNUG_EACH_GPU (gpu, node->machine->gpus.all)
        stranding->idle += SNUG_WHOLE_GPU - snug_node_percent_taken(node, gpu);
    unsigned *by_cause = stranding->by_cause;
    snug_leftover left = snug_leftover_of(node);
    const unsigned usable = left.whole + left.slivers;
    by_cause[SNUG_STRANDED_FAILED] = stranding->idle - usable;
    if (node->machine->life.unready || node->machine->cordoned) {
        by_cause[node->machine->life.unready ? SNUG_STRANDED_NOT_READY : SNUG_STRANDED_CORDONED] =
            usable;
        return SNUG_OK;
    }
    /* Without a GPU pod to go by, nothing can be called unusable. */
    if (usable == 0 || filler->count == 0)
        return SNUG_OK;
    SNUG_TRY(snug_filler_fill(filler, node, &left));
    const snug_stranding_cause why = cause_of(left.why);
    by_cause[why] = left.whole;
    by_cause[why == SNUG_STRANDED_TOO_FEW || why == SNUG_STRANDED_NOT_LINKED ? SNUG_STRANDED_SLIVERS
                                                                             : why] += left.slivers;
    return SNUG_OK;
}
