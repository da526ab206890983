/* Makes room for a whole gang, or evicts nobody. */
#pragma once

#include "scheduler/place/gang.h"
#include "scheduler/preempt/option.h"

/* It lives in the arena of the transaction's scope. */
typedef struct snug_gang_preemption {
    /* As from snug_place_gang. A refusal gives the room that evicting all it may would leave. */
    snug_gang_result placement;
    /* One for each node with victims, or with terminating pods to wait for. */
    snug_option *options;
    size_t option_count;
    size_t victim_count; /* on all of them; 0 where waiting is enough */
    snug_cost cost;      /* of all of them, in which a victim's gang counts once */
} snug_gang_preemption;

/*
 * Finds the domain whose victims are the cheapest; of equally cheap ones, those of the fewest
 * owners. The gang has the priority of its lowest member, and no victims if any member may not
 * preempt. If it then fits, the transaction has the victims and the awaited pods evicted and the
 * members placed. Otherwise the transaction is as it was.
 */
snug_result snug_preempt_gang(snug_transaction *transaction, const snug_gang_request *request,
                              snug_preempt_policy policy, snug_gang_preemption *preemption);
