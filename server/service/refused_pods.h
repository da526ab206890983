/*
 * The pods for which a filter passed no node. kube-scheduler retries those on an event that it
 * sees, or else after five minutes; it cannot see snugd catch up or let a reservation go.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "scheduler/base/bitset.h"
#include "scheduler/base/table.h"

/* As `offered_at`, for a pod that only has a time to be woken at. */
#define SNUG_NOTHING_OFFERED UINT64_MAX

typedef struct snug_refused_pod {
    snug_entry entry;
    const char *uid;
    snug_bitset offered; /* the nodes that kube-scheduler would have taken */
    uint64_t offered_at; /* in changes; a node that snugd met later may have been among them */
    bool gpu_rules_only;
    uint64_t changes; /* of the cluster, when the pod was last judged */
    int64_t refused_at;
    int64_t not_before; /* after a wake that failed */
    int64_t wake_at;    /* in Unix seconds, whatever has changed by then; 0 for never */
} snug_refused_pod;

/* Any thread may use it. */
typedef struct snug_refused_pods {
    pthread_mutex_t lock;
    snug_table by_uid;
    atomic_uint wakes_in_flight;
} snug_refused_pods;

/* Keeps a copy, in place of any earlier refusal of that pod. */
snug_result snug_refused_pods_put(snug_refused_pods *refused, const snug_refused_pod *pod);

/* For a pod that is told to wait for others to leave: when one of those would be stuck. */
snug_result snug_refused_pods_wake_at(snug_refused_pods *refused, const char *uid, int64_t when);

void snug_refused_pods_forget(snug_refused_pods *refused, const char *uid);
size_t snug_refused_pods_count(snug_refused_pods *refused);

/* Removes the one that has been there longest, for the caller to free or put back; or NULL. */
snug_refused_pod *snug_refused_pods_take(snug_refused_pods *refused);

/* Takes it over, and frees it if the pod has been refused again meanwhile. */
void snug_refused_pods_put_back(snug_refused_pods *refused, snug_refused_pod *pod);

void snug_refused_pods_release(snug_refused_pods *refused);
