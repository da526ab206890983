/* What an eviction attempt would do. This only reads the cluster. */
#pragma once

#include "scheduler/preempt/options.h"
#include "server/service/service.h"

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
