/*
 * The snapshots on which long searches run, so that no scheduler waits for one. Each is made when
 * it is first needed, and then reused. Searches share one for as long as the cluster is unchanged.
 */
#pragma once

#include <pthread.h>

#include "scheduler/model/cluster/snapshot.h"

enum {
    SNUG_SNAPSHOTS = 2 /* more searches than this, of different moments, take turns */
};

struct snug_service;

typedef struct snug_snapshots {
    pthread_mutex_t lock; /* taken before the cluster's */
    pthread_cond_t given_back;
    snug_snapshot items[SNUG_SNAPSHOTS];
    size_t readers[SNUG_SNAPSHOTS];
    size_t count; /* so many are open */
} snug_snapshots;

void snug_snapshots_init(snug_snapshots *snapshots);
void snug_snapshots_release(snug_snapshots *snapshots, snug_cluster *cluster);

/* Updates those that nobody reads, which frees what has left the cluster. Call it often. */
void snug_snapshots_refresh(struct snug_service *service, snug_snapshots *snapshots,
                            const atomic_bool *cancelled);

/* One search's use of a snapshot. */
typedef struct snug_taken_snapshot {
    snug_cluster cluster;      /* the snapshot's, with this search's `cancelled` */
    snug_snapshots *snapshots; /* NULL unless it was taken */
    size_t index;
} snug_taken_snapshot;

snug_result snug_snapshot_take(struct snug_service *service, snug_snapshots *snapshots,
                               const atomic_bool *cancelled, snug_taken_snapshot *taken);
void snug_snapshot_give_back(snug_taken_snapshot *taken);

/*
 * Declares `name`: the cluster with every change so far, which stays as it is to the end of the
 * scope. It may wait, and it returns a failure. The cluster's lock must not be held.
 */
#define SNUG_SNAPSHOT(service, cancelled, name)                                       \
    SNUG_SCOPED(snug_snapshot_give_back) snug_taken_snapshot taken_ = { 0 };          \
    SNUG_TRY(snug_snapshot_take(service, &(service)->snapshots, cancelled, &taken_)); \
    const snug_cluster *const name = &taken_.cluster
