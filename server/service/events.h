/* Tells a pod's owner something, in an Event. */
#pragma once

#include <pthread.h>

#include "scheduler/model/cluster/cluster.h"
#include "server/kube/pods.h"

struct snug_service;

/* Returns at once. An Event that cannot be posted is logged; nothing waits for one. */
void snug_post_event(struct snug_service *service, snug_event event);

enum {
    SNUG_MOST_POD_WARNINGS = 1024
};

/*
 * Warnings about what a pod says to snug without effect. Every replica queues them as its watch
 * brings the pods, and only the leader posts them, so a change of leader loses none. The oldest
 * give way when it is full. Any thread may use it.
 */
typedef struct snug_pod_warnings {
    pthread_mutex_t lock;
    struct snug_queued_event *ring[SNUG_MOST_POD_WARNINGS];
    size_t oldest, count;
} snug_pod_warnings;

/* Call it before the report is put. */
snug_result snug_queue_pod_warnings(struct snug_service *service, const snug_cluster *cluster,
                                    const Snug__K8s__Pod *report);

/* Posts at most one, so that the caller sets the pace. */
void snug_post_pod_warning(struct snug_service *service);

void snug_pod_warnings_release(snug_pod_warnings *warnings);
