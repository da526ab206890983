/* Reports of how GPUs are linked and who holds them. Each lives in the arena and shares nothing. */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "snug/v1/planner.pb-c.h"

snug_result snug_list_nodes(const snug_cluster *cluster, const Snug__V1__ListNodesRequest *request,
                            snug_arena *arena, Snug__V1__ListNodesResponse **result,
                            snug_error *error);

snug_result snug_report_topology(const snug_topology *topology, snug_arena *arena,
                                 Snug__V1__Topology **result);
