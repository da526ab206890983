/* What people and autoscalers ask of the cluster. A response outlasts its snapshot. */
#pragma once

#include "grpc/expander.pb-c.h"
#include "server/service/service.h"
#include "snug/v1/plan.pb-c.h"
#include "snug/v1/planner.pb-c.h"

snug_result snug_service_explain(snug_service *service, const Snug__V1__ExplainRequest *request,
                                 const atomic_bool *cancelled, snug_arena *arena,
                                 Snug__V1__ExplainResponse **response, snug_error *error);

snug_result snug_service_defrag(snug_service *service, const Snug__V1__DefragRequest *request,
                                const atomic_bool *cancelled, snug_arena *arena,
                                Snug__V1__DefragResponse **response, snug_error *error);

snug_result snug_service_place_gang(snug_service *service,
                                    const Snug__V1__PlaceGangRequest *request,
                                    const atomic_bool *cancelled, snug_arena *arena,
                                    Snug__V1__PlaceGangResponse **response, snug_error *error);

snug_result snug_service_list_nodes(snug_service *service,
                                    const Snug__V1__ListNodesRequest *request,
                                    const atomic_bool *cancelled, snug_arena *arena,
                                    Snug__V1__ListNodesResponse **response, snug_error *error);

snug_result snug_service_plan(snug_service *service, const Snug__V1__PlanRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Snug__V1__PlanResponse **response, snug_error *error);

/*
 * Cluster Autoscaler's expander. A failure leaves the autoscaler with all its options; an empty
 * response, from 1.32, with none.
 */
snug_result snug_best_options(snug_service *service, const Grpcplugin__BestOptionsRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Grpcplugin__BestOptionsResponse *response, snug_error *error);
