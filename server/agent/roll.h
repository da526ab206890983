/* The node's GPU pods, kept current by a watch. Any thread may read it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "server/agent/tenant.h"
#include "server/kube/watch.h"

/* Start it as { .lock = PTHREAD_MUTEX_INITIALIZER }. */
typedef struct snug_roll {
    pthread_mutex_t lock; /* guards the tenants */
    snug_table tenants;
    uint32_t listing;
    atomic_bool is_synced;
    atomic_uint changes;
    _Atomic int64_t silent_until; /* the API server is not asked directly before then */

    snug_kube *kube;
    snug_text selector;
    snug_watch *watch;
} snug_roll;

snug_result snug_roll_start(snug_roll *roll, snug_kube *kube, const char *node, snug_error *error);
void snug_roll_stop(snug_roll *roll);

/* What the watch has brought so far. */
snug_result snug_roll_copy(snug_roll *roll, snug_arena *arena, snug_tenants *tenants);

/* Whether any pod has yet to show that the kubelet has admitted it. */
bool snug_roll_awaits_admission(snug_roll *roll);

bool snug_roll_has_shares(snug_roll *roll);

/*
 * What the API server says now, since the kubelet's watch may be ahead of this one. If it does not
 * answer promptly, the copy.
 */
snug_result snug_roll_call(snug_roll *roll, snug_arena *arena, snug_tenants *tenants);
