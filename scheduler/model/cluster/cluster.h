/* Everything that snug knows of a cluster. Whoever shares it between threads locks it. */
#pragma once

#include <stdatomic.h>

#include "scheduler/model/cluster/columns.h"
#include "scheduler/model/cluster/node_names.h"
#include "scheduler/model/cluster/pod_index.h"
#include "scheduler/model/k8s/kind.h"

/* Node labels, widest first: see network.h. */
typedef struct snug_level_keys {
    const char *const *keys;
    size_t count;
} snug_level_keys;

/* Start it as { 0 }, and do not move it afterwards. */
typedef struct snug_cluster {
    snug_table symbols;
    /* What is in them: ledger.h for pods, and objects.h for the other kinds but nodes. */
    snug_table tables[SNUG_KIND_COUNT];
    snug_node **nodes;       /* by id, with NULL for an unused one */
    uint64_t *node_versions; /* by id: each grows whenever its node changes, comes or goes */
    size_t node_count, node_capacity;
    size_t first_unused_id; /* no lower id is unused */
    snug_node_names node_names;
    struct snug_node_page **node_pages; /* where the nodes lie, side by side */
    snug_columns columns;
    struct snug_workload_mix *workload_mix; /* NULL until there has been a node or a GPU pod */
    snug_pod_index pods;
    snug_table gangs;                  /* see gang_index.h */
    struct snug_record *records;       /* a list, the longest unreported first, for a quick sweep */
    snug_assignments tentative;        /* every assignment but those that are plainly bound */
    size_t attached_slices;            /* the ResourceSlices of no single node */
    uint32_t listing[SNUG_KIND_COUNT]; /* how many lists have begun; stamps what they bring */
    uint64_t changes;                  /* grows whenever an answer might have changed */
    int64_t now;                       /* as it was last told, in seconds since 1970 */
    bool keeps_pods; /* whole, once they are bound too; set it before any is put */
    /* The setting, or none for the default. Set it before any node is put; the keys must last. */
    snug_level_keys topology_levels;
    /* The pools and catalogs that files define, in the order read. No list sweeps them away. */
    struct {
        const ProtobufCMessage **items;
        size_t count;
        snug_arena arena;
    } definitions;
    struct snug_snapshot *snapshots; /* those to tell of changes */
    /* Of the one search that reads this cluster, which another thread may end; usually NULL. */
    const atomic_bool *cancelled;
} snug_cluster;

/* A long search asks this as it goes, and passes a failure on. */
static inline snug_result snug_cluster_check_cancelled(const snug_cluster *cluster)
{
    return cluster->cancelled && atomic_load(cluster->cancelled) ? SNUG_ERR_UNAVAILABLE : SNUG_OK;
}

void snug_cluster_release(snug_cluster *cluster);

/*
 * Adds or replaces an object, and keeps nothing of the message. A failure changes nothing, except
 * that one of DRA's may be stored before its nodes and pods have caught up: put it again.
 */
snug_result snug_cluster_put(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object,
                             snug_error *error);

snug_result snug_cluster_remove(snug_cluster *cluster, snug_kind kind,
                                const ProtobufCMessage *object);

/* The engine has no clock. This is how agents' reports expire and pods become stuck. */
void snug_cluster_set_time(snug_cluster *cluster, int64_t now);

/*
 * If a list brings a pod or node in the version that is stored, counts it as put, and likewise a
 * Job that is not worth storing. This changes nothing that a request reads, so the one thread that
 * lists a kind needs only a read lock.
 */
bool snug_cluster_keep(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object);

/* Ending a list removes the objects of that kind which were not put since it began. */
void snug_cluster_begin_list(snug_cluster *cluster, snug_kind kind);
void snug_cluster_end_list(snug_cluster *cluster, snug_kind kind);
