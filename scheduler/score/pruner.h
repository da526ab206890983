/*
 * Tells, for less than ranking them would cost, which nodes cannot rank below a bar. It is for
 * plain nodes, and remembers what it finds, so the bar must never rise.
 */
#pragma once

#include "scheduler/score/scorer.h"

#define SNUG_NO_BAR UINT64_MAX

typedef struct snug_pruner {
    const snug_scorer *scorer;
    uint64_t *gpu_floors; /* by GPU state, or 0 where one has not been needed yet */
    struct snug_signature_floor *signatures; /* by the usable capacity's signature */
} snug_pruner;

snug_result snug_pruner_init(snug_pruner *pruner, const snug_scorer *scorer);

/* Of these nodes in one word of a bitset, some that cannot. The others are fetched ahead. */
uint64_t snug_prune_word(const snug_pruner *pruner, size_t word, uint64_t among, uint64_t bar);

/* True if the node cannot. */
bool snug_prune(snug_pruner *pruner, size_t id, uint64_t bar);
