/* One run: pods arrive one by one, are placed or dropped, and never leave. */
#pragma once

#include "scheduler/place/allocator.h"
#include "scheduler/simulate/arrivals.h"

typedef enum snug_packing_policy {
    SNUG_POLICY_SNUG,
    SNUG_POLICY_FGD,
    SNUG_POLICY_BEST_FIT,
    SNUG_POLICY_SPREAD,
    SNUG_POLICY_COUNT
} snug_packing_policy;

/* It ends with NULL. */
extern const char *const snug_packing_policy_names[];

/* In percent of one GPU. */
typedef struct snug_gpu_totals {
    int64_t capacity, allocated;
} snug_gpu_totals;

snug_gpu_totals snug_gpu_totals_of(const snug_cluster *cluster);

typedef struct snug_replay_step {
    size_t index, count;      /* its place among the pods of the run */
    snug_placement placement; /* without a node if it was refused */
} snug_replay_step;

typedef struct snug_replay {
    snug_cluster *cluster;       /* is left as it was found */
    const snug_cluster *shipped; /* as in a view; may be NULL */
    snug_listed_pods list;
    snug_packing_policy policy;
    unsigned load; /* the percentage of the GPUs to bring demand to; 0 takes the list as it is */
    uint64_t seed;
    void (*on_arrival)(void *context, const snug_replay_step *arrival); /* may be NULL */
    void *context;
} snug_replay;

enum {
    SNUG_MOST_LOAD = 1000
};

/* Percentages are of the cluster's GPUs, and include the pods that it began with. */
typedef struct snug_outcome {
    double arrived, allocated;
    size_t pods, refused;
    size_t link_demands, link_demands_met;
    double curve[SNUG_MOST_LOAD + 1]; /* the mean allocated while so much, rounded, had arrived */
    size_t curve_count;
} snug_outcome;

snug_result snug_replay_run(const snug_replay *replay, snug_outcome *outcome, snug_error *error);

/*
 * Adds one warning if any listed pod would be refused even on empty nodes, which says nothing of
 * how a policy packs. It gives their number, and the reason for the first.
 */
snug_result snug_warn_of_unschedulable(const snug_replay *replay, snug_arena *arena,
                                       snug_notes *warnings, snug_error *error);
