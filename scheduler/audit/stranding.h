/*
 * What "stranded" means: what is left of a node's GPUs once it is filled with more of the cluster's
 * usual pods.
 */
#pragma once

#include "scheduler/audit/usage.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/rules/fit.h"

enum {
    SNUG_SAMPLE_ORDERS = 3
};

/* One fit for each kind of GPU pod, in several orders. */
typedef struct snug_pod_kinds {
    snug_fit **orders[SNUG_SAMPLE_ORDERS];
    size_t count;
} snug_pod_kinds;

/* They live in the scope's arena. */
typedef struct snug_sample_pods {
    snug_view view;
    snug_pod_kinds all;
    snug_pod_kinds usual; /* without the smallest, if those are rare */
} snug_sample_pods;

/* They must not move afterwards. */
snug_result snug_sample_pods_init(snug_sample_pods *samples, const snug_cluster *cluster,
                                  snug_gpu_memo *memo, snug_scope *scope);

typedef enum snug_stranding_cause {
    SNUG_STRANDED_FAILED,
    SNUG_STRANDED_NOT_READY,
    SNUG_STRANDED_CORDONED,
    SNUG_LAST_OFFLINE_CAUSE = SNUG_STRANDED_CORDONED,
    SNUG_STRANDED_NO_CPU,
    SNUG_STRANDED_NO_MEMORY,
    SNUG_STRANDED_NO_OTHER,
    SNUG_STRANDED_NOT_LINKED,
    SNUG_STRANDED_TOO_FEW,
    SNUG_STRANDED_CLAIMS,
    SNUG_STRANDED_SLIVERS,
    SNUG_STRANDED_UNWANTED,
    SNUG_STRANDING_CAUSES
} snug_stranding_cause;

typedef struct snug_stranding_words {
    const char *reason, *message;
} snug_stranding_words;

extern const snug_stranding_words snug_stranding_causes[SNUG_STRANDING_CAUSES];

/* In percent of one GPU. */
typedef struct snug_stranding {
    unsigned by_cause[SNUG_STRANDING_CAUSES];
} snug_stranding;

snug_result snug_stranding_of(const snug_sample_pods *samples, const snug_node *node,
                              const snug_gpu_usage *usage, snug_stranding *stranding);
