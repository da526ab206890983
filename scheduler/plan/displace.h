/* Which DaemonSets' pods must leave a node so that a pod fits. */
#pragma once

#include "scheduler/rules/fit.h"

enum {
    SNUG_MOST_VICTIMS = 32
};

/* Which DaemonSets give way to a pod, of those whose priority is lower. */
typedef enum snug_displaceable {
    SNUG_DISPLACE_NONE,
    SNUG_DISPLACE_PLACEHOLDERS, /* those that hold GPUs, to a pod that wants some */
    SNUG_DISPLACE_ANY,
} snug_displaceable;

bool snug_may_displace(const snug_pod *pod, const snug_incoming_pod *to,
                       snug_displaceable displaceable);

/* Whether any pod on the node does. */
bool snug_has_displaceable(const snug_node *node, const snug_incoming_pod *to,
                           snug_displaceable displaceable);

typedef struct snug_displacement {
    snug_assignment *victims[SNUG_MOST_VICTIMS];
    size_t count;
    /* With the victims gone; or, where that is no help, with all gone that could be. */
    const snug_node *node;
    snug_rejection rejection;
} snug_displacement;

/*
 * The fewest victims, and of those sets the one with the lowest priorities. Only room counts:
 * nothing is displaced for affinity or spread. The result lives in the arena.
 */
snug_result snug_displace(snug_fit *fit, const snug_node *node, snug_displaceable displaceable,
                          snug_arena *arena, snug_displacement *result);

/* The topology key behind a rejection for affinity, anti-affinity or spread; else NULL. */
snug_symbol snug_rejection_key(snug_rejection why);
