/* What a node's snug-agent says. The stored form is in proto/snug/agent/report.proto. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/gpu/topology_manager.h"

typedef enum snug_agent_mode {
    SNUG_AGENT_DISCOVER,
    SNUG_AGENT_OBSERVE, /* NVIDIA's plugin hands out the GPUs */
    SNUG_AGENT_ENFORCE, /* the agent does */
    SNUG_AGENT_STOPPED,
} snug_agent_mode;

typedef struct snug_holding {
    const char *uid;
    snug_gpu_mask gpus;
    bool enforced;
    bool is_share;
} snug_holding;

typedef struct snug_agent_report {
    snug_agent_mode mode;
    int64_t expires; /* seconds since 1970 */
    snug_gpu_mask failed;
    snug_gpu_mask mig;              /* in MIG mode, so not to be had whole */
    const snug_pair_scores *scores; /* or NULL */
    snug_holding *holdings;         /* only shares name a GPU twice */
    size_t holding_count;
    bool is_paused;
    const char *agent_pod; /* its UID, or NULL */
    /* Or NULL. Its free CPUs include those that are pinned beside whole GPUs. */
    const snug_topology_manager *topology_manager;
} snug_agent_report;

const char *snug_agent_mode_name(snug_agent_mode mode);

/* Reads the annotation of a node with so many GPUs. */
snug_result snug_agent_report_parse(snug_scope *scope, const char *text, unsigned gpu_count,
                                    snug_agent_report *report, snug_error *error);

snug_result snug_agent_report_format(snug_text *out, const snug_agent_report *report,
                                     unsigned gpu_count);

/* NULL if there is none. So may the report be. */
const snug_holding *snug_agent_report_holding(const snug_agent_report *report, const char *uid);
