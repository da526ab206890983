/*
 * An unchanging copy of a cluster, for searches that run without the cluster's lock.
 *
 * It shares what never changes (pods, machines, messages, symbols), and has records, assignments,
 * nodes and indexes of its own. Once nobody reads it, it can be brought up to date, at the cost of
 * what has changed since. However much changes meanwhile, it keeps alive only what it shows.
 *
 * Reading `snapshot->cluster` needs no lock. Whatever here takes a cluster that is not const needs
 * the lock for changing that cluster.
 */
#pragma once

#include "scheduler/model/cluster/cluster.h"

typedef struct snug_snapshot {
    /* It lacks `records` and `tentative`, which only serve to change a cluster. */
    snug_cluster cluster;
    struct snug_snapshot *next; /* of the same cluster */
    /* In each table of the original, the newest entry that has been copied, or NULL. */
    const snug_entry *last_copied[SNUG_KIND_COUNT];
    struct snug_copied_entry *outdated;
    bool is_whole; /* false while an update is under way */
} snug_snapshot;

/* It starts out empty. It must not move, and must be closed before the cluster is released. */
void snug_snapshot_open(snug_snapshot *snapshot, snug_cluster *cluster);
void snug_snapshot_close(snug_snapshot *snapshot, snug_cluster *cluster);

bool snug_snapshot_is_current(const snug_snapshot *snapshot, const snug_cluster *cluster);

/*
 * Copies about so many pods' worth of changes. Repeat it, also after a failure, until the snapshot
 * is current; nobody may read it before then. The cluster may change between two calls.
 */
snug_result snug_snapshot_update(snug_snapshot *snapshot, snug_cluster *cluster, size_t pods);

/* For the cluster's tables: tells its snapshots that an entry is about to change, or to go. */
void snug_snapshots_note_change(snug_cluster *cluster, snug_kind kind, const snug_entry *entry);
void snug_snapshots_note_removal(snug_cluster *cluster, snug_kind kind, const snug_entry *entry);
