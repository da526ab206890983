/* Works out which GPUs each pod holds, from the kubelet's listing and from what the agent gave out.
 */
#pragma once

#include "scheduler/model/machine/agent_report.h"
#include "server/agent/tenant.h"

/* What the latest Allocate calls handed out. Start it zeroed. */
typedef struct snug_grants {
    snug_gpu_mask ring[256];
    size_t count; /* of all that there have been */
} snug_grants;

static inline void snug_grants_add(snug_grants *grants, snug_gpu_mask gpus)
{
    grants->ring[grants->count++ % SNUG_COUNT(grants->ring)] = gpus;
}

/*
 * Fills in the report's holdings, in order of UID. The tenants must have been read before the
 * listing that they are matched with. The `earlier` report, which may be NULL, remembers what the
 * grants have forgotten.
 */
snug_result snug_holdings_find(snug_tenants tenants, const snug_grants *grants,
                               const snug_agent_report *earlier, snug_arena *arena,
                               snug_agent_report *report);
