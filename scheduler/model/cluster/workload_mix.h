/*
 * Which GPU pods are usual. Every bound or pending one is counted in its class for as long as it
 * lasts, so the workload mix follows the workload, and whoever reads the same cluster has the same
 * one.
 */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "scheduler/model/cluster/usable.h"

enum {
    SNUG_MOST_CLASSES = 4096, /* the pods of any further class go uncounted */
    SNUG_MOST_USUAL = 48,     /* fewer than the lanes, so that two classes cannot fight for one */
    SNUG_RAREST_USUAL = 1000, /* a usual class has one pod in so many, or more */
    SNUG_UNWATCHED_PODS_STAY = 4096, /* until so many other GPU pods have come */
};

typedef struct snug_workload_mix {
    snug_table by_fingerprint;
    snug_pod_class *classes[SNUG_MOST_CLASSES]; /* the commonest first */
    size_t class_count;
    size_t usual_count; /* so many of the first are usual, and have lanes */
    int64_t pods;
    uint64_t arrivals;
    snug_table unwatched_pods; /* the oldest first */
    snug_usable_table usable_table;
} snug_workload_mix;

/* One pod's part in the workload mix. */
typedef struct snug_counted_pod {
    snug_pod_class *class; /* NULL for a pod that is not counted */
    int64_t cpu, memory;
} snug_counted_pod;

snug_counted_pod snug_counted_pod_of(snug_pod_class *class, const snug_pod *pod);

/* Makes the cluster's workload mix if need be, with room for the node ids below `capacity`. */
snug_result snug_workload_mix_reserve(snug_cluster *cluster, size_t capacity);

/*
 * For the ledger: counts a version of a pod in place of `old`, which is NULL for a pod that is new.
 * Gives its class, or NULL. Running out of memory only leaves the pod uncounted.
 */
snug_pod_class *snug_workload_mix_count(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                        const snug_pod *pod, snug_pod_class *old_class,
                                        const snug_pod *old);
void snug_workload_mix_discount(snug_cluster *cluster, snug_pod_class *class, const snug_pod *pod);

/* A pod that is not in the ledger. Counting it again changes nothing. */
snug_result snug_workload_mix_count_unwatched_pod(snug_cluster *cluster,
                                                  const Snug__K8s__Pod *message,
                                                  const snug_pod *pod);
snug_counted_pod snug_workload_mix_find_unwatched_pod(const snug_cluster *cluster, const char *key);

void snug_workload_mix_forget_unwatched_pods(snug_cluster *cluster);

/* For a snapshot: counts a pod whose class in the original is given. That may be NULL. */
snug_result snug_workload_mix_snapshot_count(snug_cluster *copy, snug_pod_class *original,
                                             const snug_pod *pod, snug_pod_class **class);
snug_result snug_workload_mix_snapshot_unwatched_pods(snug_cluster *copy,
                                                      const snug_cluster *cluster);

/* Whether the pod is of a kind that belongs in a class. */
bool snug_workload_mix_counts(const snug_pod *pod);

/* For a transaction. The copy lives in the arena, while the workload mix stays, and has no
 * unwatched pods. */
snug_result snug_workload_mix_copy(const snug_workload_mix *workload_mix, snug_arena *arena,
                                   snug_workload_mix **result);

/* The pod's class, made if need be from terms that must last; NULL where there are too many. */
snug_result snug_workload_mix_copy_class(snug_workload_mix *copy, const snug_incoming_pod *incoming,
                                         snug_pod_class **class);

/* Counts a pod (+1), or takes that back (-1). */
void snug_workload_mix_copy_count(snug_workload_mix *copy, snug_pod_class *class,
                                  const snug_pod *pod, int sign, snug_node *const *nodes,
                                  size_t node_count);

/* Once the ledger is empty. */
void snug_workload_mix_release(snug_cluster *cluster);
