/* The questions that people ask of the cluster. A response outlasts its snapshot. */
#pragma once

#include "server/service/service.h"
#include "snug/v1/planner.pb-c.h"

snug_result snug_service_explain(snug_service *service, const Snug__V1__ExplainRequest *request,
                                 const atomic_bool *cancelled, snug_arena *arena,
                                 Snug__V1__ExplainResponse **response, snug_error *error);

snug_result snug_service_list_nodes(snug_service *service,
                                    const Snug__V1__ListNodesRequest *request,
                                    const atomic_bool *cancelled, snug_arena *arena,
                                    Snug__V1__ListNodesResponse **response, snug_error *error);
