/* Seeded random numbers, the same on every machine. */
#pragma once

#include "scheduler/base/arena.h"
#include "scheduler/base/result.h"

/* SplitMix64. Start it as { seed }. */
typedef struct snug_rng {
    uint64_t state;
} snug_rng;

/* From 0 to bound - 1. */
size_t snug_random_below(snug_rng *rng, size_t bound);

/* The numbers below `count`, shuffled. */
snug_result snug_shuffle(snug_rng *rng, size_t count, snug_arena *arena, size_t **order);
