#include "server/agent/holdings.h"

/*
 * The listing leaves out finished init containers, whose spare GPUs stay with the pod. But a pod's
 * grants come one after another, and each later one reuses GPUs of those before.
 */
static snug_holding trace(const snug_tenant *tenant, const snug_grants *grants)
{
    const size_t kept = SNUG_COUNT(grants->ring);
    snug_gpu_mask granted = 0;
    for (size_t age = 0; age < grants->count && age < kept; age++) {
        const snug_gpu_mask grant = grants->ring[(grants->count - 1 - age) % kept];
        if ((grant & (tenant->seen | granted)) == 0 && granted == 0)
            continue;
        if ((grant & (tenant->seen | granted)) == 0)
            break;
        granted |= grant;
        if (snug_gpu_count(granted) == tenant->count && (tenant->seen & ~granted) == 0 &&
            snug_gpu_count(grant) == tenant->steps[0].size)
            return (snug_holding){ .gpus = granted, .enforced = true };
    }
    return (snug_holding){ .gpus = tenant->seen };
}

static snug_holding holding_of(const snug_tenant *tenant, const snug_grants *grants,
                               const snug_agent_report *earlier)
{
    const snug_holding *known = snug_agent_report_holding(earlier, tenant->uid);
    if (known != NULL && snug_gpu_count(known->gpus) == tenant->count &&
        (tenant->seen & ~known->gpus) == 0)
        return *known;
    return trace(tenant, grants);
}

static int by_uid(const void *a, const void *b)
{
    return strcmp(((const snug_holding *)a)->uid, ((const snug_holding *)b)->uid);
}

/* Until its status shows that it was admitted, the pod listed under its name may be an earlier one.
 */
static bool is_vouched_for(const snug_tenant *tenant)
{
    return tenant->started && tenant->seen != 0 && snug_gpu_count(tenant->seen) <= tenant->count;
}

/*
 * A kubelet that has restarted lists no pods until it has admitted them again. So a pod that has
 * not finished keeps its GPUs, unless the kubelet shows that another has them.
 */
static snug_result keep_unlisted(snug_tenants tenants, const snug_agent_report *earlier,
                                 snug_gpu_mask taken, snug_arena *arena, snug_agent_report *report)
{
    for (const snug_tenant *tenant = tenants.items; tenant < tenants.items + tenants.count;
         tenant++) {
        const snug_holding *known = snug_agent_report_holding(earlier, tenant->uid);
        if (tenant->listed || known == NULL || (!known->is_share && (known->gpus & taken) != 0))
            continue;
        snug_holding *holding = &report->holdings[report->holding_count++];
        *holding = *known;
        SNUG_KEEP(holding->uid, snug_arena_strdup(arena, tenant->uid));
    }
    return SNUG_OK;
}

snug_result snug_holdings_find(snug_tenants tenants, const snug_grants *grants,
                               const snug_agent_report *earlier, snug_arena *arena,
                               snug_agent_report *report)
{
    /* An old kubelet lists a pod for a while after its GPUs have gone to another. */
    snug_gpu_mask taken = 0, disputed = 0;
    for (size_t i = 0; i < tenants.count; i++) {
        if (tenants.items[i].percent != 0)
            continue;
        disputed |= taken & tenants.items[i].seen;
        taken |= tenants.items[i].seen;
    }
    SNUG_NEW(arena, report->holdings, tenants.count);
    report->holding_count = 0;
    for (size_t i = 0; i < tenants.count; i++) {
        const snug_tenant *tenant = &tenants.items[i];
        if (!is_vouched_for(tenant) || (tenant->percent == 0 && (tenant->seen & disputed) != 0))
            continue;
        /* Nothing but the agent hands out shares. */
        snug_holding holding = { .gpus = tenant->seen, .enforced = true, .is_share = true };
        if (tenant->percent == 0) {
            holding = holding_of(tenant, grants, earlier);
            if ((holding.gpus & taken) != tenant->seen)
                holding = (snug_holding){ .gpus = tenant->seen };
            taken |= holding.gpus;
        }
        SNUG_KEEP(holding.uid, snug_arena_strdup(arena, tenant->uid));
        report->holdings[report->holding_count++] = holding;
    }
    SNUG_TRY(keep_unlisted(tenants, earlier, taken, arena, report));
    qsort(report->holdings, report->holding_count, sizeof *report->holdings, by_uid);
    return SNUG_OK;
}
