#include "scheduler/codec/wire.h"
#include "server/service/extender.h"
#include "server/snugd/handlers.h"

static snug_asked_nodes asked_nodes(char **names, size_t count)
{
    return (snug_asked_nodes){ names, count, .whole_cluster = count == 0 };
}

snug_result snug_api_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__FilterRequest *request;
    SNUG_TRY(
        snug_endpoint_read(endpoint, call, &snug__v1__filter_request__descriptor, &request, error));
    Snug__V1__FilterResponse response = SNUG__V1__FILTER_RESPONSE__INIT;
    const snug_call_policy policy = snug_endpoint_policy(
        endpoint,
        (snug_request_options){ request->for_scheduler, request->limit, request->omit_rejected });
    SNUG_TRY(snug_filter(endpoint->service, policy, request,
                         asked_nodes(request->node_names, request->n_node_names), &call->arena,
                         &response, error));
    return snug_endpoint_reply(endpoint, call, &response.base);
}

snug_result snug_api_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__PrioritizeRequest *request;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__prioritize_request__descriptor, &request,
                                error));
    Snug__V1__PrioritizeResponse response = SNUG__V1__PRIORITIZE_RESPONSE__INIT;
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    SNUG_TRY(snug_prioritize(endpoint->service, policy, request,
                             asked_nodes(request->node_names, request->n_node_names), &call->arena,
                             &response, error));
    return snug_endpoint_reply(endpoint, call, &response.base);
}

snug_result snug_api_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__PreemptRequest *request;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__preempt_request__descriptor, &request,
                                error));
    Snug__V1__PreemptResponse response = SNUG__V1__PREEMPT_RESPONSE__INIT;
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ request->for_scheduler });
    SNUG_TRY(snug_preempt(endpoint->service, policy, request, false, &call->cancelled, &call->arena,
                          &response, error));
    return snug_endpoint_reply(endpoint, call, &response.base);
}

snug_result snug_api_reserve(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__ReserveRequest *request;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__reserve_request__descriptor, &request,
                                error));
    Snug__V1__ReserveResponse response = SNUG__V1__RESERVE_RESPONSE__INIT;
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ .for_scheduler = true });
    SNUG_TRY(snug_reserve(endpoint->service, policy, request, &call->arena, &response, error));
    return snug_endpoint_reply(endpoint, call, &response.base);
}

snug_result snug_api_unreserve(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__UnreserveRequest *request;
    SNUG_TRY(snug_endpoint_read(endpoint, call, &snug__v1__unreserve_request__descriptor, &request,
                                error));
    SNUG_TRY(snug_unreserve(endpoint->service, request, error));
    const Snug__V1__UnreserveResponse response = SNUG__V1__UNRESERVE_RESPONSE__INIT;
    return snug_endpoint_reply(endpoint, call, &response.base);
}

static void answer_bind(void *context, const Snug__V1__BindResponse *response)
{
    snug_call *call = context;
    snug_bytes bytes;
    if (snug_pack(&response->base, &call->arena, &bytes) == SNUG_OK)
        snug_call_reply(call, bytes);
    else
        snug_call_fail(call, SNUG_ERR_NO_MEMORY, &(snug_error){ 0 });
}

snug_result snug_api_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__BindRequest *request;
    SNUG_TRY(
        snug_endpoint_read(endpoint, call, &snug__v1__bind_request__descriptor, &request, error));
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ request->for_scheduler });
    return snug_bind(endpoint->service, policy, request, &call->arena, answer_bind, call, error);
}
