/* Works out which GPUs each pod holds, from the kubelet's listing and what the agent gave out. */
#pragma once

#include "scheduler/model/machine/agent_report.h"
#include "server/agent/gpu_pod.h"

/* What the latest Allocate calls handed out. Start it zeroed. */
typedef struct snug_allocations {
    snug_gpu_mask ring[256];
    size_t count; /* of all that there have been */
} snug_allocations;

static inline void snug_allocations_add(snug_allocations *allocations, snug_gpu_mask gpus)
{
    allocations->ring[allocations->count++ % SNUG_COUNT(allocations->ring)] = gpus;
}

/*
 * Fills in the report's holdings, in order of UID. The pods must have been read before the
 * listing that they are matched with. The `earlier` report, which may be NULL, remembers what the
 * allocations have forgotten.
 */
snug_result snug_holdings_find(snug_gpu_pods pods, const snug_allocations *allocations,
                               const snug_agent_report *earlier, snug_arena *arena,
                               snug_agent_report *report);
