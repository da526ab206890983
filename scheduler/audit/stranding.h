/*
 * What "stranded" means, for `snug audit` and for snugd's metrics alike: what is left of a node's
 * GPUs once it is filled with more pods like the cluster's own.
 */
#pragma once

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/rules/fit.h"

enum {
    SNUG_SAMPLE_ORDERS = 3
};

/* One fit for each kind of GPU pod, in several orders. It lives in the scope's arena. */
typedef struct snug_sample_pods {
    snug_view view;
    snug_fit **orders[SNUG_SAMPLE_ORDERS];
    size_t count;
} snug_sample_pods;

/* They must not move afterwards. */
snug_result snug_sample_pods_init(snug_sample_pods *samples, const snug_cluster *cluster,
                                  snug_gpu_memo *memo, snug_scope *scope);

typedef enum snug_stranding_cause {
    SNUG_STRANDED_FAILED,
    SNUG_STRANDED_NOT_READY,
    SNUG_STRANDED_CORDONED,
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
    unsigned idle;
    unsigned by_cause[SNUG_STRANDING_CAUSES];
} snug_stranding;

/* The whole GPUs of a node, also when all have failed and it offers none. */
unsigned snug_gpus_installed(const snug_node *node);

/* For a node that has some. */
snug_result snug_stranding_of(const snug_sample_pods *samples, const snug_node *node,
                              snug_stranding *stranding);
