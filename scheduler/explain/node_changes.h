/* What becomes of the pods if nodes are drained or added. */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "snug/cli/what_if.pb-c.h"

typedef struct snug_node_changes {
    const char *const *drained; /* by name */
    size_t drained_count;
    const char *drained_selector; /* more of them; may be NULL */
    const char *example;          /* the node that the added ones are like */
    unsigned added;
} snug_node_changes;

/* The report lives in the arena, and shares nothing with the cluster. */
snug_result snug_try_node_changes(const snug_cluster *cluster, snug_node_changes changes,
                                  snug_arena *arena, Snug__Cli__WhatIfReport **report,
                                  snug_error *error);
