/* Each decodes a call, asks the service and encodes the answer. routes.c gives them their paths. */
#pragma once

#include "server/snugd/endpoint.h"

static inline snug_call_policy snug_endpoint_policy(const snug_endpoint *endpoint,
                                                    snug_request_options request)
{
    return snug_policy_for(endpoint->service, endpoint->caller, request);
}

/* hook_handlers.c: kube-scheduler's JSON. */
snug_result snug_hook_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error);

/* hook_preempt.c */
snug_result snug_hook_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error);

/* api_handlers.c: snug's own messages. */
snug_result snug_api_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_reserve(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_unreserve(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error);

/* planner_handlers.c: the same messages over gRPC and HTTP. */
snug_result snug_api_explain(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_plan(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_api_list_nodes(const snug_endpoint *endpoint, snug_call *call, snug_error *error);

/* expander_handler.c: Cluster Autoscaler's messages. */
snug_result snug_api_best_options(const snug_endpoint *endpoint, snug_call *call,
                                  snug_error *error);

/* status_handlers.c */
snug_result snug_status_ok(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_status_metrics(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
