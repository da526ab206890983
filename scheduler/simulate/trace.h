/* Nodes and pods from CSV files in the format of Alibaba's GPU trace; see docs/packing.md. */
#pragma once

#include "scheduler/base/notes.h"
#include "scheduler/model/cluster/cluster.h"

typedef struct snug_pod_list {
    const Snug__K8s__Pod **items;
    size_t count;
} snug_pod_list;

snug_result snug_trace_read_nodes(snug_bytes content, snug_cluster *cluster, snug_error *error);

/* Appends to the list, in the arena. */
snug_result snug_trace_read_pods(snug_bytes content, snug_arena *arena, snug_pod_list *pods,
                                 snug_notes *warnings, snug_error *error);
