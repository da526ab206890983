/* What an eviction round would do. These only read the cluster; call them under its lock. */
#pragma once

#include "scheduler/preempt/options.h"
#include "server/service/wishes.h"

/*
 * The rounds that could grant the wish, best first. A round evicts only the holders of the GPUs
 * that it frees, so its hold alone says what is left to do. An option without victims means: wait.
 */
snug_result snug_eviction_options(snug_fit *fit, snug_preempt_policy policy, snug_wish wish,
                                  snug_options *options);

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
