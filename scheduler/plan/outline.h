/* What an attempt decided, without its view: the nodes to launch, and who goes where. */
#pragma once

#include "scheduler/plan/attempt.h"

typedef struct snug_outline {
    const snug_plan_offer **offers; /* of the planned hosts, in order */
    size_t offer_count;
    snug_seat *seats;
    size_t seat_count;
    snug_plan_cost tally;
} snug_outline;

snug_result snug_outline_of(const snug_attempt *attempt, snug_arena *arena, snug_outline *outline);

/*
 * Gives each of the attempt's planned nodes the cheapest offer that holds what it got in the end.
 * It also corrects each shape's worth by what its pods' nodes cost, for the next attempt.
 */
snug_result snug_outline_trim(snug_outline *outline, const snug_attempt *attempt);

/*
 * Carries it out afresh with all its nodes in place, as the scheduler will meet them. A pod that
 * the rules refuse is left out, with its gang and any node that is then empty. `attempt` must be
 * { 0 } or one that may be released.
 */
snug_result snug_outline_prove(snug_outline outline, snug_problem *problem, snug_attempt *attempt);
