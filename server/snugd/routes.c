/* All that snugd serves. A handler decodes a call, asks the service and encodes the answer. */
#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "server/service/extender.h"
#include "server/service/planner.h"
#include "server/snugd/endpoint.h"
#include "server/transport/tls.h"

/* A message of snug's own API: protobuf over gRPC, JSON over HTTP. */
static snug_result read_request(const snug_endpoint *endpoint, snug_call *call,
                                const ProtobufCMessageDescriptor *descriptor, void *message,
                                snug_error *error)
{
    if (endpoint->spec->method == NULL)
        return snug_unpack_request(call->body, descriptor, &call->arena, message, error);
    const snug_doc *doc;
    SNUG_TRY(snug_doc_parse_json(call->body, &call->arena, &doc, error));
    const snug_decode_options strict = { .reject_unknown = true,
                                         .allowance =
                                             snug_allowance_for(call->body.length, &call->arena) };
    return snug_decode(doc, descriptor, &strict, &call->arena, message, error);
}

static snug_result reply(const snug_endpoint *endpoint, snug_call *call,
                         const ProtobufCMessage *message)
{
    if (endpoint->spec->method != NULL) {
        SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
        snug_json_message(&json, message, SNUG_JSON_COMPACT);
        return snug_reply_text(call, &json);
    }
    snug_bytes bytes;
    SNUG_TRY(snug_pack(message, &call->arena, &bytes));
    snug_call_reply(call, bytes);
    return SNUG_OK;
}

static snug_asked_nodes asked_nodes(char **names, size_t count)
{
    return (snug_asked_nodes){ names, count, .whole_cluster = count == 0 };
}

static snug_result serve_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__FilterRequest *request;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__filter_request__descriptor, &request, error));
    Snug__V1__FilterResponse response = SNUG__V1__FILTER_RESPONSE__INIT;
    const snug_call_policy policy = snug_endpoint_policy(
        endpoint,
        (snug_request_options){ request->for_scheduler, request->limit, request->omit_rejected });
    SNUG_TRY(snug_filter(endpoint->service, policy, request,
                         asked_nodes(request->node_names, request->n_node_names), &call->arena,
                         &response, error));
    return reply(endpoint, call, &response.base);
}

static snug_result serve_prioritize(const snug_endpoint *endpoint, snug_call *call,
                                    snug_error *error)
{
    Snug__V1__PrioritizeRequest *request;
    SNUG_TRY(
        read_request(endpoint, call, &snug__v1__prioritize_request__descriptor, &request, error));
    Snug__V1__PrioritizeResponse response = SNUG__V1__PRIORITIZE_RESPONSE__INIT;
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    SNUG_TRY(snug_prioritize(endpoint->service, policy, request,
                             asked_nodes(request->node_names, request->n_node_names), &call->arena,
                             &response, error));
    return reply(endpoint, call, &response.base);
}

static snug_result serve_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__PreemptRequest *request;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__preempt_request__descriptor, &request, error));
    Snug__V1__PreemptResponse response = SNUG__V1__PREEMPT_RESPONSE__INIT;
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ request->for_scheduler });
    SNUG_TRY(snug_preempt(endpoint->service, policy, request, false, &call->cancelled, &call->arena,
                          &response, error));
    return reply(endpoint, call, &response.base);
}

static snug_result serve_reserve(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__ReserveRequest *request;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__reserve_request__descriptor, &request, error));
    Snug__V1__ReserveResponse response = SNUG__V1__RESERVE_RESPONSE__INIT;
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ .for_scheduler = true });
    SNUG_TRY(snug_reserve(endpoint->service, policy, request, &call->arena, &response, error));
    return reply(endpoint, call, &response.base);
}

static snug_result serve_unreserve(const snug_endpoint *endpoint, snug_call *call,
                                   snug_error *error)
{
    Snug__V1__UnreserveRequest *request;
    SNUG_TRY(
        read_request(endpoint, call, &snug__v1__unreserve_request__descriptor, &request, error));
    SNUG_TRY(snug_unreserve(endpoint->service, request, error));
    const Snug__V1__UnreserveResponse response = SNUG__V1__UNRESERVE_RESPONSE__INIT;
    return reply(endpoint, call, &response.base);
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

static snug_result serve_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__BindRequest *request;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__bind_request__descriptor, &request, error));
    const snug_call_policy policy =
        snug_endpoint_policy(endpoint, (snug_request_options){ request->for_scheduler });
    return snug_bind(endpoint->service, policy, request, &call->arena, answer_bind, call, error);
}

static snug_result serve_explain(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__ExplainRequest *request;
    Snug__V1__ExplainResponse *response;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__explain_request__descriptor, &request, error));
    SNUG_TRY(snug_service_explain(endpoint->service, request, &call->cancelled, &call->arena,
                                  &response, error));
    return reply(endpoint, call, &response->base);
}

static snug_result serve_plan(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__PlanRequest *request;
    Snug__V1__PlanResponse *response;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__plan_request__descriptor, &request, error));
    SNUG_TRY(snug_service_plan(endpoint->service, request, &call->cancelled, &call->arena,
                               &response, error));
    return reply(endpoint, call, &response->base);
}

static snug_result serve_place_gang(const snug_endpoint *endpoint, snug_call *call,
                                    snug_error *error)
{
    Snug__V1__PlaceGangRequest *request;
    Snug__V1__PlaceGangResponse *response;
    SNUG_TRY(
        read_request(endpoint, call, &snug__v1__place_gang_request__descriptor, &request, error));
    SNUG_TRY(snug_service_place_gang(endpoint->service, request, &call->cancelled, &call->arena,
                                     &response, error));
    return reply(endpoint, call, &response->base);
}

static snug_result serve_defrag(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    Snug__V1__DefragRequest *request;
    Snug__V1__DefragResponse *response;
    SNUG_TRY(read_request(endpoint, call, &snug__v1__defrag_request__descriptor, &request, error));
    SNUG_TRY(snug_service_defrag(endpoint->service, request, &call->cancelled, &call->arena,
                                 &response, error));
    return reply(endpoint, call, &response->base);
}

static snug_result serve_list_nodes(const snug_endpoint *endpoint, snug_call *call,
                                    snug_error *error)
{
    Snug__V1__ListNodesRequest *request;
    Snug__V1__ListNodesResponse *response;
    SNUG_TRY(
        read_request(endpoint, call, &snug__v1__list_nodes_request__descriptor, &request, error));
    SNUG_TRY(snug_service_list_nodes(endpoint->service, request, &call->cancelled, &call->arena,
                                     &response, error));
    return reply(endpoint, call, &response->base);
}

static snug_result serve_best_options(const snug_endpoint *endpoint, snug_call *call,
                                      snug_error *error)
{
    Grpcplugin__BestOptionsRequest *request;
    SNUG_TRY(read_request(endpoint, call, &grpcplugin__best_options_request__descriptor, &request,
                          error));
    Grpcplugin__BestOptionsResponse response = GRPCPLUGIN__BEST_OPTIONS_RESPONSE__INIT;
    SNUG_TRY(snug_best_options(endpoint->service, request, &call->cancelled, &call->arena,
                               &response, error));
    return reply(endpoint, call, &response.base);
}

static snug_result serve_ok(const snug_endpoint *endpoint SNUG_UNUSED, snug_call *call,
                            snug_error *error SNUG_UNUSED)
{
    snug_call_reply(call, snug_bytes_of("ok\n"));
    return SNUG_OK;
}

static snug_result serve_metrics(const snug_endpoint *endpoint, snug_call *call,
                                 snug_error *error SNUG_UNUSED)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_metrics_format(endpoint->service, snug_tls_expiry(endpoint->tls), &text);
    return snug_reply_text(call, &text);
}

static const snug_endpoint_spec specs[] = {
    { "POST", "/filter", snug_hook_filter, SNUG_VERB_FILTER, .for_kube_scheduler = true },
    { "POST", "/prioritize", snug_hook_prioritize, SNUG_VERB_PRIORITIZE,
      .for_kube_scheduler = true },
    { "POST", "/preempt", snug_hook_preempt, SNUG_VERB_PREEMPT, .for_kube_scheduler = true,
      .slow = true },
    { "POST", "/bind", snug_hook_bind, SNUG_VERB_BIND, .for_kube_scheduler = true, .writes = true,
      .binds = true },

    { NULL, "/snug.v1.Extender/Filter", serve_filter, SNUG_VERB_FILTER,
      .request = &snug__v1__filter_request__descriptor },
    { NULL, "/snug.v1.Extender/Prioritize", serve_prioritize, SNUG_VERB_PRIORITIZE },
    { NULL, "/snug.v1.Extender/Preempt", serve_preempt, SNUG_VERB_PREEMPT, .slow = true,
      .request = &snug__v1__preempt_request__descriptor },
    { NULL, "/snug.v1.Extender/Reserve", serve_reserve, SNUG_VERB_RESERVE, .writes = true },
    { NULL, "/snug.v1.Extender/Unreserve", serve_unreserve, SNUG_VERB_UNRESERVE, .writes = true },
    { NULL, "/snug.v1.Extender/Bind", serve_bind, SNUG_VERB_BIND, .writes = true, .binds = true },

    { NULL, "/snug.v1.Planner/Explain", serve_explain, SNUG_VERB_EXPLAIN, .slow = true },
    { NULL, "/snug.v1.Planner/Plan", serve_plan, SNUG_VERB_PLAN, .slow = true },
    { NULL, "/snug.v1.Planner/PlaceGang", serve_place_gang, SNUG_VERB_GANG, .slow = true },
    { NULL, "/snug.v1.Planner/Defrag", serve_defrag, SNUG_VERB_DEFRAG, .slow = true },
    { NULL, "/snug.v1.Planner/ListNodes", serve_list_nodes, SNUG_VERB_NODES, .slow = true },
    { "POST", "/v1/explain", serve_explain, SNUG_VERB_EXPLAIN, .slow = true },
    { "POST", "/v1/plan", serve_plan, SNUG_VERB_PLAN, .slow = true },
    { "POST", "/v1/gang", serve_place_gang, SNUG_VERB_GANG, .slow = true },
    { "POST", "/v1/defrag", serve_defrag, SNUG_VERB_DEFRAG, .slow = true },
    { "POST", "/v1/nodes", serve_list_nodes, SNUG_VERB_NODES, .slow = true },

    /* Cluster Autoscaler can show no credentials. */
    { NULL, "/grpcplugin.Expander/BestOptions", serve_best_options, SNUG_VERB_EXPANDER,
      .is_public = true, .slow = true },

    { "GET", "/healthz", serve_ok, .content_type = "text/plain", .is_public = true,
      .before_ready = true },
    { "GET", "/readyz", serve_ok, .content_type = "text/plain", .is_public = true },
    { "GET", "/metrics", serve_metrics, .content_type = "text/plain; version=0.0.4",
      .is_public = true, .before_ready = true },
};

static snug_result make_route(const snug_endpoint *like, const snug_endpoint_spec *spec,
                              bool is_forwarded, snug_arena *arena, snug_route *route)
{
    snug_endpoint *endpoint;
    SNUG_NEW(arena, endpoint, 2);
    *endpoint = *like;
    endpoint->spec = spec;
    endpoint->caller.is_kube_scheduler = spec->for_kube_scheduler;
    endpoint->is_forwarded = is_forwarded;
    endpoint->for_trusted = &endpoint[1];
    endpoint[1] = *endpoint;
    endpoint[1].caller.may_write = true;
    const char *content_type = spec->content_type ? spec->content_type : "application/json";
    *route = (snug_route){ spec->method, spec->path, content_type, snug_endpoint_handle, endpoint };
    if (!is_forwarded)
        return SNUG_OK;
    route->method = "POST";
    route->content_type = "application/octet-stream";
    SNUG_KEEP(route->path, snug_arena_printf(arena, SNUG_FORWARDED_PREFIX "%s", spec->path));
    return SNUG_OK;
}

snug_result snug_routes_for(snug_endpoint like, bool is_http, snug_arena *arena, snug_port *port)
{
    snug_route *routes;
    SNUG_NEW(arena, routes, 2 * SNUG_COUNT(specs));
    port->routes = routes;
    port->route_count = 0;
    for (const snug_endpoint_spec *spec = specs; spec < specs + SNUG_COUNT(specs); spec++) {
        if ((spec->method != NULL) == is_http)
            SNUG_TRY(make_route(&like, spec, false, arena, &routes[port->route_count++]));
        const bool may_be_for_leader =
            spec->writes || spec->for_kube_scheduler || spec->request != NULL;
        if (is_http && like.forwarder != NULL && may_be_for_leader)
            SNUG_TRY(make_route(&like, spec, true, arena, &routes[port->route_count++]));
    }
    return SNUG_OK;
}
