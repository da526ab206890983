/* Turns ranks, of which there can be thousands, into kube-scheduler's eleven scores. */
#pragma once

#include "scheduler/base/arena.h"

enum {
    SNUG_TOP_SCORE = 10
};

typedef struct snug_node_rank {
    uint64_t rank;
    uint32_t node; /* its id */
} snug_node_rank;

/*
 * Only the best rank gets the top score. While there are scores enough, the distinct ranks are
 * spread evenly down to 0; beyond that each link tier gets scores of its own, and its ranks are
 * spread over those. `scores` is by node id. The standings are left in no order.
 */
snug_result snug_spread_scores(snug_node_rank *ranks, size_t count, snug_arena *arena,
                               uint8_t *scores);
