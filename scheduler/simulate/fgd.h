/*
 * Fragmentation Gradient Descent, as in Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
 * Unlike snug, it is told the whole list of pods in advance.
 */
#pragma once

#include "scheduler/model/view.h"
#include "scheduler/simulate/arrivals.h"
#include "scheduler/simulate/baseline.h"

typedef struct snug_fgd snug_fgd;

/* It lives in the arena, and serves while the cluster's machines stay as they are. */
snug_result snug_fgd_prepare(snug_cluster *cluster, snug_listed_pods list, snug_arena *arena,
                             snug_fgd **result);

/* For the pod at that place in the list. */
snug_baseline_score snug_fgd_score(snug_fgd *fgd, size_t index, const snug_node *node,
                                   const snug_pod *pod);

/* After the node's pods have changed. */
void snug_fgd_forget(snug_fgd *fgd, uint32_t node);
