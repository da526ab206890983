/*
 * The policies that snug is measured against. Each gives a node a whole-number score, knows nothing
 * of links, and hands out the lowest free GPUs.
 */
#pragma once

#include "scheduler/model/cluster/view.h"
#include "scheduler/simulate/arrivals.h"

typedef struct snug_baseline_score {
    int score;          /* the higher the better */
    snug_gpu_mask gpus; /* none on a node that only counts them */
} snug_baseline_score;

/* The lowest free GPUs, for a pod that wants whole ones. */
snug_gpu_mask snug_lowest_gpus(const snug_node *node, const snug_gpu_ask *ask);

/* The most that any one node has, which is what BestFit measures against. */
typedef struct snug_largest {
    int64_t cpu, percent;
} snug_largest;

snug_baseline_score snug_score_best_fit(snug_largest largest, const snug_node *node,
                                        const snug_pod *pod);

/* kube-scheduler's default, LeastAllocated: the node with the most cpu and memory left. */
snug_baseline_score snug_score_spread(const snug_node *node, const snug_pod *pod);

/*
 * Fragmentation Gradient Descent, as in Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
 * Unlike snug, it is told the whole list of pods in advance.
 */
typedef struct snug_fgd snug_fgd;

/* It lives in the arena, and serves while the cluster's machines stay as they are. */
snug_result snug_fgd_prepare(snug_cluster *cluster, snug_listed_pods list, snug_arena *arena,
                             snug_fgd **result);

/* For the pod at that place in the list. */
snug_baseline_score snug_fgd_score(snug_fgd *fgd, size_t index, const snug_node *node,
                                   const snug_pod *pod);

/* After the node's pods have changed. */
void snug_fgd_forget(snug_fgd *fgd, uint32_t node);
