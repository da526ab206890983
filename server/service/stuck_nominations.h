/*
 * kube-scheduler does not preempt again for a pod while a victim is terminating on its nominated
 * node, and does not ask snugd either. So when such a victim is stuck, snugd clears the nomination.
 */
#pragma once

#include "server/service/service.h"

/* Start it as { service }. It belongs to one thread. */
typedef struct snug_stuck_nominations {
    snug_service *service;
    snug_table cleared; /* for as long as their pods are pending */
    int64_t next_look;
} snug_stuck_nominations;

/* It waits for the API server. */
void snug_stuck_nominations_tick(snug_stuck_nominations *nominations);

void snug_stuck_nominations_release(snug_stuck_nominations *nominations);
