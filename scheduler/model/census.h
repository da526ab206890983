/*
 * Which GPU pods are usual. Every bound or pending one is counted in its class for as long as it
 * lasts, so the census follows the workload, and whoever reads the same cluster has the same one.
 */
#pragma once

#include "scheduler/model/cluster.h"
#include "scheduler/model/stock.h"

enum {
    SNUG_MOST_CLASSES = 4096, /* the pods of any further class go uncounted */
    SNUG_MOST_USUAL = 48,     /* fewer than the seats, so that two classes cannot fight for one */
    SNUG_RAREST_USUAL = 1000, /* a usual class has one pod in so many, or more */
    SNUG_PASSERS_STAY = 4096, /* until so many other GPU pods have come */
};

typedef struct snug_census {
    snug_table by_fingerprint;
    snug_pod_class *classes[SNUG_MOST_CLASSES]; /* the commonest first */
    size_t class_count;
    size_t usual_count; /* so many of the first are usual, and have seats */
    int64_t pods;
    uint64_t arrivals;
    snug_table passers; /* the oldest first */
    snug_stocks stocks;
} snug_census;

/* One pod's part in the census. */
typedef struct snug_tally {
    snug_pod_class *class; /* NULL for a pod that is not counted */
    int64_t cpu, memory;
} snug_tally;

snug_tally snug_tally_of(snug_pod_class *class, const snug_pod *pod);

/* Makes the cluster's census if need be, with room for the node ids below `capacity`. */
snug_result snug_census_reserve(snug_cluster *cluster, size_t capacity);

/*
 * For the ledger: counts a version of a pod in place of `old`, which is NULL for a pod that is new.
 * Gives its class, or NULL. Running out of memory only leaves the pod uncounted.
 */
snug_pod_class *snug_census_count(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                  const snug_pod *pod, snug_pod_class *old_class,
                                  const snug_pod *old);
void snug_census_discount(snug_cluster *cluster, snug_pod_class *class, const snug_pod *pod);

/* A pod that is not in the ledger. Counting it again changes nothing. */
snug_result snug_census_count_passer(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                     const snug_pod *pod);
snug_tally snug_census_find_passer(const snug_cluster *cluster, const char *key);

void snug_census_forget_passers(snug_cluster *cluster);

/* For a snapshot: counts a pod whose class in the original is given. That may be NULL. */
snug_result snug_census_snapshot_count(snug_cluster *copy, snug_pod_class *original,
                                       const snug_pod *pod, snug_pod_class **class);
snug_result snug_census_snapshot_passers(snug_cluster *copy, const snug_cluster *cluster);

/* Whether the pod is of a kind that belongs in a class. */
bool snug_census_counts(const snug_pod *pod);

/* For a transaction. The copy lives in the arena, while the census stays, and has no passers. */
snug_result snug_census_copy(const snug_census *census, snug_arena *arena, snug_census **result);

/* The pod's class, made if need be from terms that must last; NULL where there are too many. */
snug_result snug_census_copy_class(snug_census *copy, const snug_candidate *candidate,
                                   snug_pod_class **class);

/* Counts a pod (+1), or takes that back (-1). */
void snug_census_copy_count(snug_census *copy, snug_pod_class *class, const snug_pod *pod, int sign,
                            snug_node *const *nodes, size_t node_count);

/* Once the ledger is empty. */
void snug_census_release(snug_cluster *cluster);
