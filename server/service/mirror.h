/* Keeps the service's cluster in step with the API server. */
#pragma once

#include "server/kube/watch.h"
#include "server/service/service.h"

/* Start it as { 0 }. It must not move. */
typedef struct snug_mirror {
    struct snug_mirrored_kind {
        snug_service *service;
        snug_kind kind;
        snug_watch *watch;
        atomic_bool listed;
    } kinds[SNUG_KIND_COUNT];
    int64_t position, sound_at; /* of the pods' watch, for snug_mirror_check */
} snug_mirror;

/* Stop it even if this fails. */
snug_result snug_mirror_start(snug_mirror *mirror, snug_service *service, snug_error *error);

/* Whether every kind has been listed once. */
bool snug_mirror_is_synced(snug_mirror *mirror);

/*
 * A watch can keep its heartbeat while the cache behind it is stuck. That shows when it stands
 * still although snugd has bound a pod, and the pods are then listed again. It is for one thread to
 * call.
 */
void snug_mirror_check(snug_mirror *mirror);

void snug_mirror_stop(snug_mirror *mirror);

/* What a watch does with its events. They share one hold of the lock, so pass only a few. */
snug_result snug_mirror_apply(snug_service *service, snug_kind kind, const snug_watch_event *events,
                              size_t count);

snug_watch_handle snug_mirror_pod_watch(const snug_mirror *mirror);
