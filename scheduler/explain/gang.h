/* One gang's verdict. Each step below has a file of its own. */
#pragma once

#include "scheduler/explain/state.h"
#include "scheduler/reply/gang.h"

/* A gang that was tried in a transaction. */
typedef struct snug_gang_evaluation {
    snug_explain_state *state;
    snug_transaction *transaction;
    snug_gang_outcome outcome;
    Snug__V1__GangVerdict *verdict;
} snug_gang_evaluation;

/* gang_verdict.c: adds the verdict to the response. A gang that fits stays in the transaction. */
snug_result snug_explain_gang(snug_gang_evaluation *eval, const snug_gang *gang, snug_error *error);

/* gang_advice.c: `preemption`, `blocked_by` and `advice`, for a gang that lacks room. */
snug_result snug_advise_gang(snug_gang_evaluation *eval, snug_error *error);
