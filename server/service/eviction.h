/*
 * An eviction attempt frees GPUs for one pod. Each step follows from the hold on that pod and from
 * the cluster, so a restart carries an attempt on and starts no other.
 */
#pragma once

#include "scheduler/preempt/options.h"
#include "server/service/service.h"

enum {
    SNUG_HOLD_SHOWS_MS = 10000 /* by then the watch has brought a hold that was written */
};

/* Writes the hold if the pod's request can be met now. These three wait for the API server. */
snug_result snug_eviction_begin(snug_service *service, const char *uid, bool *begun);

typedef struct snug_eviction_step {
    snug_room_event event;
    bool is_progress; /* without any, an attempt becomes overdue */
} snug_eviction_step;

/* Takes the next step. If `overdue`, an attempt that is not waiting for its victims is given up. */
snug_result snug_eviction_advance(snug_service *service, const char *uid, bool overdue,
                                  snug_eviction_step *step);

/*
 * The last step of an attempt that was given up. kube-scheduler may have seen the hold go before
 * snugd did, and been told to wait for the evictions. So the pod is woken once snugd has caught up.
 */
snug_result snug_eviction_close(snug_service *service, const char *uid, snug_eviction_step *step);

/*
 * The attempts that could meet the request, best first. One evicts only the holders of the GPUs
 * that it frees, so its hold alone says what is left to do. An option without victims means: wait.
 */
snug_result snug_eviction_options(snug_fit *fit, snug_preempt_policy policy,
                                  snug_eviction_request request, snug_options *options);

typedef enum snug_hold_state {
    SNUG_HOLD_CLEAR,    /* its GPUs are free, or others on its node that will do */
    SNUG_HOLD_DRAINING, /* their holders are all terminating */
    SNUG_HOLD_OCCUPIED, /* the option's victims are to be evicted */
    SNUG_HOLD_STUCK,    /* one of their holders is stuck in Terminating */
    SNUG_HOLD_BROKEN,   /* it cannot be made good any more */
} snug_hold_state;

/* For a pod whose own claim is a hold. */
snug_result snug_eviction_progress(snug_fit *fit, snug_preempt_policy policy,
                                   snug_hold_state *state, snug_option *option);
