/* Why a pod fits or does not: the whole answer, for the CLI and for snugd alike. */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "snug/v1/planner.pb-c.h"

/* What keeps one large request from harming a server. As { 0 } it limits nothing. */
typedef struct snug_explain_limits {
    size_t most_entries; /* pods times nodes, in a reply that is not brief */
    size_t most_asked;   /* pods that the request names, and templates that it brings */
} snug_explain_limits;

/* The response lives in the arena, and shares nothing with the cluster or the request. */
snug_result snug_explain(const snug_cluster *cluster, const Snug__V1__ExplainRequest *request,
                         snug_explain_limits limits, snug_arena *arena,
                         Snug__V1__ExplainResponse **response, snug_error *error);

/* The same for the gangs' verdicts alone, without advice. */
snug_result snug_place_gangs(const snug_cluster *cluster, const Snug__V1__PlaceGangRequest *request,
                             snug_explain_limits limits, snug_arena *arena,
                             Snug__V1__PlaceGangResponse **response, snug_error *error);

/* Reports of how GPUs are linked and who holds them. Each lives in the arena and shares nothing. */
snug_result snug_list_nodes(const snug_cluster *cluster, const Snug__V1__ListNodesRequest *request,
                            snug_arena *arena, Snug__V1__ListNodesResponse **result,
                            snug_error *error);

snug_result snug_report_topology(snug_bytes printout, const snug_topology *topology,
                                 snug_arena *arena, Snug__V1__Topology **result);
