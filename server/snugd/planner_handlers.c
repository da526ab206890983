#include "server/service/explain.h"
#include "server/service/plan.h"
#include "server/snugd/handlers.h"

snug_result snug_api_explain(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__ExplainRequest *request;
    Snug__V1__ExplainResponse *response;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__explain_request__descriptor, &request,
                                error));
    SNUG_TRY(snug_service_explain(endpoint->service, request, &call->cancelled, &call->arena,
                                  &response, error));
    return snug_endpoint_reply(endpoint, call, &response->base);
}

snug_result snug_api_plan(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__PlanRequest *request;
    Snug__V1__PlanResponse *response;
    SNUG_TRY(
        snug_endpoint_read(endpoint, call, &snug__v1__plan_request__descriptor, &request, error));
    SNUG_TRY(snug_service_plan(endpoint->service, request, &call->cancelled, &call->arena,
                               &response, error));
    return snug_endpoint_reply(endpoint, call, &response->base);
}

snug_result snug_api_list_nodes(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__ListNodesRequest *request;
    Snug__V1__ListNodesResponse *response;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__list_nodes_request__descriptor, &request,
                                error));
    SNUG_TRY(snug_service_list_nodes(endpoint->service, request, &call->cancelled, &call->arena,
                                     &response, error));
    return snug_endpoint_reply(endpoint, call, &response->base);
}
