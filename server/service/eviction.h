/* Whether an eviction attempt may begin, and what it would do. This only reads the cluster. */
#pragma once

#include "scheduler/preempt/options.h"
#include "server/service/service.h"

enum {
    SNUG_EVICTION_COOL_DOWN_MS = 60000, /* for a pod or gang whose attempt has failed */
    /* kube-scheduler's backoff is ten seconds at most, so a pod that will come has come by then. */
    SNUG_EVICTION_IDLE_MS = 45000,
};

/* Within --evict-rate. A whole gang counts as one attempt. */
bool snug_may_begin_eviction(snug_service *service);
void snug_count_eviction_attempt(snug_service *service);

/* By a budget or a policy, so that trying again would not help. */
static inline bool snug_eviction_is_refused(const snug_kube_reply *reply)
{
    return reply->status == 403 || reply->status == 429 || reply->status == 400;
}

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

/* For a pod whose own assignment is a hold. */
snug_result snug_eviction_progress(snug_fit *fit, snug_preempt_policy policy,
                                   snug_hold_state *state, snug_option *option);
