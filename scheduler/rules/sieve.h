/* Runs rules over many nodes. */
#pragma once

#include "scheduler/rules/rule.h"

/*
 * Leaves in `nodes`, all of which the columns describe, those that pass every rule. Each other's
 * refusal is by the first that it fails. `refusals` may be NULL.
 */
snug_result snug_sieve(const snug_question *question, const snug_active_rule *rules, size_t count,
                       snug_bitset *nodes, snug_refusals *refusals);

/* Leaves in `nodes`, which may be any of the view's, those that pass a rule about machines. */
snug_result snug_sieve_machines(snug_question *question, const snug_rule *rule, snug_bitset *nodes);
