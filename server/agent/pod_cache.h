/* The node's GPU pods, kept current by a watch. Any thread may read it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "server/agent/gpu_pod.h"
#include "server/kube/watch.h"

/* Start it as { .lock = PTHREAD_MUTEX_INITIALIZER }. */
typedef struct snug_pod_cache {
    pthread_mutex_t lock; /* guards the pods */
    snug_table pods;
    uint32_t listing;
    atomic_bool is_synced;
    atomic_uint changes;
    _Atomic int64_t silent_until; /* the API server is not asked directly before then */

    snug_kube *kube;
    snug_text selector;
    snug_watch *watch;
} snug_pod_cache;

snug_result snug_pod_cache_start(snug_pod_cache *cache, snug_kube *kube, const char *node,
                                 snug_error *error);
void snug_pod_cache_stop(snug_pod_cache *cache);

/* What the watch has brought so far. */
snug_result snug_pod_cache_copy(snug_pod_cache *cache, snug_arena *arena, snug_gpu_pods *pods);

/* Whether any pod has yet to show that the kubelet has admitted it. */
bool snug_pod_cache_awaits_admission(snug_pod_cache *cache);

bool snug_pod_cache_has_shares(snug_pod_cache *cache);

/*
 * What the API server says now, since the kubelet's watch may be ahead of this one. If it does not
 * answer promptly, the copy.
 */
snug_result snug_pod_cache_list_live(snug_pod_cache *cache, snug_arena *arena, snug_gpu_pods *pods);
