/* The pods of one run, in the order in which they come. */
#pragma once

#include "scheduler/base/random.h"
#include "scheduler/simulate/trace.h"

enum {
    SNUG_MOST_ARRIVALS = 1000 * 1000
};

/* A pod of the list. */
typedef struct snug_listed_pod {
    const Snug__K8s__Pod *message;
    int64_t cpu;
    int64_t demand;   /* in percent of one GPU */
    snug_gpu_ask ask; /* without steps; its resource belongs to the list */
} snug_listed_pod;

typedef struct snug_listed_pods {
    snug_listed_pod *items;
    size_t count;
} snug_listed_pods;

/* In percent of one GPU. */
int64_t snug_gpu_demand(const snug_gpu_ask *ask);

snug_result snug_listed_pods_compile(snug_pod_list pods, snug_arena *arena, snug_listed_pods *list,
                                     snug_error *error);

typedef struct snug_arrivals {
    size_t *items; /* places in the list */
    size_t count;
} snug_arrivals;

/* Shuffles the list, then drops pods or appends copies, at random, to bring it to that demand. */
snug_result snug_arrivals_draw(snug_listed_pods list, int64_t demand, snug_rng *rng,
                               snug_arena *arena, snug_arrivals *arrivals, snug_error *error);
