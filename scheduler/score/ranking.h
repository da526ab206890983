/* Orders the nodes that a pod fits. */
#pragma once

#include "scheduler/rules/fit.h"

/* What a pod would get on a node that it fits, and how good a place that is. */
typedef struct snug_placement {
    const snug_node *node;
    snug_gpu_choice choice; /* no GPUs for a pod without any, nor on a node that only counts them */
    uint64_t rank;          /* the lower the better */
    const snug_grants *grants; /* all its devices under DRA; only the allocator fills them in */
} snug_placement;

typedef struct snug_ranking {
    snug_placement *items; /* best first; equals by node id */
    size_t count;
} snug_ranking;

/* The best `limit` of the nodes, or all of them if that is 0. */
snug_result snug_rank(snug_fit *fit, const snug_bitset *nodes, size_t limit, snug_ranking *ranking);

/* Scores by node id, as scale.h spreads them. A node reserved for the pod beats every other. */
snug_result snug_score(snug_fit *fit, const snug_bitset *nodes, uint8_t *scores);
