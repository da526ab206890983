/* The hosts and offers that a gang's pods may use while one domain and one zone are tried. */
#pragma once

#include "scheduler/plan/attempt.h"

/* A node that stands for its domain of one label. */
typedef struct snug_anchor {
    snug_symbol label; /* NULL for no rule */
    const snug_network *network;
    const snug_machine *machine;
    const snug_plan_offer *offer; /* of which it is, or would be, a node; NULL if it exists */
    bool is_running;
} snug_anchor;

typedef struct snug_bounds {
    snug_anchor gang, segment;
    bool has_zone;
    snug_symbol zone; /* of every new node; NULL is that of pools whose zones are unknown */
} snug_bounds;

snug_anchor snug_anchor_at_host(const snug_attempt *attempt, snug_anchor rule, size_t host);
snug_anchor snug_anchor_at_offer(snug_anchor rule, const snug_plan_offer *offer);

/* Whether the node is sure to be in a domain of the label. A new one's value may be unknown. */
bool snug_anchor_has_domain(const snug_anchor *anchor);

/* Whether the second is in the domain of the first. */
bool snug_anchor_covers(const snug_problem *problem, const snug_anchor *anchor,
                        const snug_anchor *other);

bool snug_bounds_admit_host(const snug_attempt *attempt, const snug_bounds *bounds, size_t host);
bool snug_bounds_admit_offer(const snug_problem *problem, const snug_bounds *bounds,
                             const snug_plan_offer *offer);
