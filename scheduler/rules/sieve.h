/* Runs rules over many nodes. */
#pragma once

#include "scheduler/rules/rule.h"

/*
 * Leaves in `nodes`, all of which the columns describe, those that pass every rule. Each other's
 * rejection is by the first that it fails. `rejections` may be NULL.
 */
snug_result snug_sieve(const snug_cycle *cycle, const snug_active_rule *rules, size_t count,
                       snug_bitset *nodes, snug_rejections *rejections);

/* Leaves in `nodes`, which may be any of the view's, those that pass a rule about machines. */
snug_result snug_sieve_machines(snug_cycle *cycle, const snug_rule *rule, snug_bitset *nodes);
