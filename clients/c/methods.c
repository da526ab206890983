/* A typed function for each method of the API. */
#include "snug/client.h"

snug_client_code snug_client_filter(snug_client *client, const Snug__V1__FilterRequest *request,
                                    Snug__V1__FilterResponse **response, snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Extender/Filter", &request->base,
                            &snug__v1__filter_response__descriptor, response, error);
}

snug_client_code snug_client_prioritize(snug_client *client,
                                        const Snug__V1__PrioritizeRequest *request,
                                        Snug__V1__PrioritizeResponse **response,
                                        snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Extender/Prioritize", &request->base,
                            &snug__v1__prioritize_response__descriptor, response, error);
}

snug_client_code snug_client_bind(snug_client *client, const Snug__V1__BindRequest *request,
                                  Snug__V1__BindResponse **response, snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Extender/Bind", &request->base,
                            &snug__v1__bind_response__descriptor, response, error);
}

snug_client_code snug_client_explain(snug_client *client, const Snug__V1__ExplainRequest *request,
                                     Snug__V1__ExplainResponse **response, snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Planner/Explain", &request->base,
                            &snug__v1__explain_response__descriptor, response, error);
}

snug_client_code snug_client_plan(snug_client *client, const Snug__V1__PlanRequest *request,
                                  Snug__V1__PlanResponse **response, snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Planner/Plan", &request->base,
                            &snug__v1__plan_response__descriptor, response, error);
}

snug_client_code snug_client_defrag(snug_client *client, const Snug__V1__DefragRequest *request,
                                    Snug__V1__DefragResponse **response, snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Planner/Defrag", &request->base,
                            &snug__v1__defrag_response__descriptor, response, error);
}

snug_client_code snug_client_place_gang(snug_client *client,
                                        const Snug__V1__PlaceGangRequest *request,
                                        Snug__V1__PlaceGangResponse **response,
                                        snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Planner/PlaceGang", &request->base,
                            &snug__v1__place_gang_response__descriptor, response, error);
}

snug_client_code snug_client_list_nodes(snug_client *client,
                                        const Snug__V1__ListNodesRequest *request,
                                        Snug__V1__ListNodesResponse **response,
                                        snug_client_error *error)
{
    return snug_client_call(client, "/snug.v1.Planner/ListNodes", &request->base,
                            &snug__v1__list_nodes_response__descriptor, response, error);
}
