/* Whether a gang can start, in the words that explain, plan and audit share. */
#pragma once

#include "scheduler/model/cluster/gang.h"
#include "scheduler/place/gang.h"

/* It lives in the arena of the transaction's scope. */
typedef struct snug_gang_outcome {
    const snug_gang *gang;
    const char *reason, *message; /* as in GangVerdict; both NULL if it fits */
    snug_gang_request request;    /* empty unless the gang is complete */
    snug_gang_result result;
    snug_placement *placements; /* member for member; without a node unless it was placed now */
} snug_gang_outcome;

/*
 * Places the gang in the transaction as the scheduler would: all the members that it needs, or
 * none, and then surplus ones while there is room. `nodes` are the only ones to use; NULL for all.
 */
snug_result snug_try_gang(snug_transaction *transaction, const snug_gang *gang,
                          const snug_bitset *nodes, snug_gang_outcome *outcome, snug_error *error);

/* "Incomplete" or "Malformed" for a gang that must hold nothing, whatever room there is. */
const char *snug_gang_refusal(const snug_gang *gang);

/* False for one whose members are all left to a scheduler that never asks snug. */
bool snug_gang_is_managed(const snug_gang *gang);

/* Whether some of its members hold GPUs, while others that it needs have no node. */
bool snug_gang_is_partial(const snug_gang *gang);

/* The GPUs that its bound members hold. */
uint32_t snug_gang_gpus_held(const snug_gang *gang);
