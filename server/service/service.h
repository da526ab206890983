/* What every verb shares, whichever transport brought the call. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "scheduler/gpu/choice.h"
#include "scheduler/model/cluster.h"
#include "scheduler/preempt/preemptor.h"
#include "server/kube/client.h"
#include "server/service/last_preemption.h"
#include "server/service/metrics.h"
#include "server/service/pod_warnings.h"
#include "server/service/recent_pods.h"
#include "server/service/refused_pods.h"
#include "server/service/wishes.h"
#include "server/system/convoy.h"
#include "server/system/pool.h"

typedef struct snug_service {
    /* Set these before snug_service_init, and leave the rest zero. */
    const char *scheduler_name; /* of the scheduler that calls snug; NULL if that is not known */
    unsigned shortlist;
    unsigned bind_delay_ms;
    unsigned startup_timeout; /* seconds */
    snug_preempt_policy preempt_policy;
    unsigned evict_rate; /* eviction rounds a minute; 0 without --evict */
    snug_kube *kube;     /* NULL when files are the whole cluster */

    struct snug_shared_cluster *shared; /* reached only by SNUG_READ_LOCK and SNUG_WRITE_LOCK */
    atomic_bool ready;
    struct snug_election *election;   /* NULL for a snugd that has no replicas */
    atomic_uint_least64_t taken_over; /* the last term whose takeover is complete */
    snug_recent_pods recent;
    snug_refused_pods refused;
    snug_wishes wishes;
    snug_last_preemption last_preemption;
    snug_pod_warnings pod_warnings;
    snug_pool *api_workers; /* for whatever waits on the API server */
    /* A burst's Bindings cost the API server and etcd much less when they come together. */
    snug_convoy bindings;
    snug_metrics metrics;
} snug_service;

snug_result snug_service_init(snug_service *service, snug_error *error);
void snug_service_release(snug_service *service);

/* Who is calling, as far as it changes the answer. */
typedef struct snug_caller {
    bool is_kube_scheduler; /* through its extender hook, rather than snug's own API */
    bool gpu_rules_only;
    bool may_write;
} snug_caller;

/*
 * These declare `name`, the cluster, and hold its lock to the end of the scope. A function that
 * takes a cluster therefore runs under the lock. Never hold it across a call to the API server.
 */
#define SNUG_READ_LOCK(service, name) \
    SNUG_SCOPED(snug_unlock) const snug_cluster *const name = snug_lock_for_reading(service)
#define SNUG_WRITE_LOCK(service, name) \
    SNUG_SCOPED(snug_unlock) snug_cluster *const name = snug_lock_for_writing(service)

const snug_cluster *snug_lock_for_reading(snug_service *service);
snug_cluster *snug_lock_for_writing(snug_service *service);
void snug_unlock(const void *cluster_variable);

/* The calling thread's own; NULL when memory is short, which only costs time. */
snug_gpu_memo *snug_thread_memo(void);
