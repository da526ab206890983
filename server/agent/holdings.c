#include "server/agent/holdings.h"

/*
 * The listing leaves out finished init containers, whose spare GPUs stay with the pod. But a pod's
 * allocations come one after another, and each later one reuses GPUs of those before.
 */
static snug_holding trace(const snug_gpu_pod *pod, const snug_allocations *allocations)
{
    const size_t kept = SNUG_COUNT(allocations->ring);
    snug_gpu_mask allocated = 0;
    for (size_t age = 0; age < allocations->count && age < kept; age++) {
        const snug_gpu_mask allocation = allocations->ring[(allocations->count - 1 - age) % kept];
        if ((allocation & (pod->seen | allocated)) == 0 && allocated == 0)
            continue;
        if ((allocation & (pod->seen | allocated)) == 0)
            break;
        allocated |= allocation;
        if (snug_gpu_count(allocated) == pod->count && (pod->seen & ~allocated) == 0 &&
            snug_gpu_count(allocation) == pod->steps[0].size)
            return (snug_holding){ .gpus = allocated, .enforced = true };
    }
    return (snug_holding){ .gpus = pod->seen };
}

static snug_holding holding_of(const snug_gpu_pod *pod, const snug_allocations *allocations,
                               const snug_agent_report *earlier)
{
    const snug_holding *known = snug_agent_report_holding(earlier, pod->uid);
    if (known != NULL && snug_gpu_count(known->gpus) == pod->count &&
        (pod->seen & ~known->gpus) == 0)
        return *known;
    return trace(pod, allocations);
}

static int by_uid(const void *a, const void *b)
{
    return strcmp(((const snug_holding *)a)->uid, ((const snug_holding *)b)->uid);
}

/* Until its status shows it admitted, the pod listed under its name may be an earlier one. */
static bool is_confirmed(const snug_gpu_pod *pod)
{
    return pod->started && pod->seen != 0 && snug_gpu_count(pod->seen) <= pod->count;
}

/*
 * A kubelet that has restarted lists no pods until it has admitted them again. So a pod that has
 * not finished keeps its GPUs, unless the kubelet shows that another has them.
 */
static snug_result keep_unlisted(snug_gpu_pods pods, const snug_agent_report *earlier,
                                 snug_gpu_mask taken, snug_arena *arena, snug_agent_report *report)
{
    for (const snug_gpu_pod *pod = pods.items; pod < pods.items + pods.count; pod++) {
        const snug_holding *known = snug_agent_report_holding(earlier, pod->uid);
        if (pod->listed || known == NULL || (!known->is_share && (known->gpus & taken) != 0))
            continue;
        snug_holding *holding = &report->holdings[report->holding_count++];
        *holding = *known;
        SNUG_KEEP(holding->uid, snug_arena_strdup(arena, pod->uid));
    }
    return SNUG_OK;
}

snug_result snug_holdings_find(snug_gpu_pods pods, const snug_allocations *allocations,
                               const snug_agent_report *earlier, snug_arena *arena,
                               snug_agent_report *report)
{
    /* An old kubelet lists a pod for a while after its GPUs have gone to another. */
    snug_gpu_mask taken = 0, disputed = 0;
    for (size_t i = 0; i < pods.count; i++) {
        if (pods.items[i].percent != 0)
            continue;
        disputed |= taken & pods.items[i].seen;
        taken |= pods.items[i].seen;
    }
    SNUG_NEW(arena, report->holdings, pods.count);
    report->holding_count = 0;
    for (size_t i = 0; i < pods.count; i++) {
        const snug_gpu_pod *pod = &pods.items[i];
        if (!is_confirmed(pod) || (pod->percent == 0 && (pod->seen & disputed) != 0))
            continue;
        /* Nothing but the agent hands out shares. */
        snug_holding holding = { .gpus = pod->seen, .enforced = true, .is_share = true };
        if (pod->percent == 0) {
            holding = holding_of(pod, allocations, earlier);
            if ((holding.gpus & taken) != pod->seen)
                holding = (snug_holding){ .gpus = pod->seen };
            taken |= holding.gpus;
        }
        SNUG_KEEP(holding.uid, snug_arena_strdup(arena, pod->uid));
        report->holdings[report->holding_count++] = holding;
    }
    SNUG_TRY(keep_unlisted(pods, earlier, taken, arena, report));
    qsort(report->holdings, report->holding_count, sizeof *report->holdings, by_uid);
    return SNUG_OK;
}
