#include "server/snugd/routes.h"

#include "server/snugd/forwarder.h"
#include "server/snugd/handlers.h"
#include "snug/v1/extender.pb-c.h"

static const snug_endpoint_spec specs[] = {
    { "POST", "/filter", snug_hook_filter, SNUG_VERB_FILTER, .for_kube_scheduler = true },
    { "POST", "/prioritize", snug_hook_prioritize, SNUG_VERB_PRIORITIZE,
      .for_kube_scheduler = true },
    { "POST", "/preempt", snug_hook_preempt, SNUG_VERB_PREEMPT, .for_kube_scheduler = true,
      .slow = true },
    { "POST", "/bind", snug_hook_bind, SNUG_VERB_BIND, .for_kube_scheduler = true, .writes = true,
      .binds = true },

    { NULL, "/snug.v1.Extender/Filter", snug_api_filter, SNUG_VERB_FILTER,
      .request = &snug__v1__filter_request__descriptor },
    { NULL, "/snug.v1.Extender/Prioritize", snug_api_prioritize, SNUG_VERB_PRIORITIZE },
    { NULL, "/snug.v1.Extender/Preempt", snug_api_preempt, SNUG_VERB_PREEMPT, .slow = true,
      .request = &snug__v1__preempt_request__descriptor },
    { NULL, "/snug.v1.Extender/Reserve", snug_api_reserve, SNUG_VERB_RESERVE, .writes = true },
    { NULL, "/snug.v1.Extender/Unreserve", snug_api_unreserve, SNUG_VERB_UNRESERVE,
      .writes = true },
    { NULL, "/snug.v1.Extender/Bind", snug_api_bind, SNUG_VERB_BIND, .writes = true,
      .binds = true },

    { NULL, "/snug.v1.Planner/Explain", snug_api_explain, SNUG_VERB_EXPLAIN, .slow = true },
    { NULL, "/snug.v1.Planner/Plan", snug_api_plan, SNUG_VERB_PLAN, .slow = true },
    { NULL, "/snug.v1.Planner/ListNodes", snug_api_list_nodes, SNUG_VERB_NODES, .slow = true },
    { "POST", "/v1/explain", snug_api_explain, SNUG_VERB_EXPLAIN, .slow = true },
    { "POST", "/v1/plan", snug_api_plan, SNUG_VERB_PLAN, .slow = true },
    { "POST", "/v1/nodes", snug_api_list_nodes, SNUG_VERB_NODES, .slow = true },

    /* Cluster Autoscaler can show no credentials. */
    { NULL, "/grpcplugin.Expander/BestOptions", snug_api_best_options, SNUG_VERB_EXPANDER,
      .is_public = true, .slow = true },

    { "GET", "/healthz", snug_status_ok, .content_type = "text/plain", .is_public = true,
      .before_ready = true },
    { "GET", "/readyz", snug_status_ok, .content_type = "text/plain", .is_public = true },
    { "GET", "/metrics", snug_status_metrics, .content_type = "text/plain; version=0.0.4",
      .is_public = true, .before_ready = true },
};

static snug_result make_route(const snug_listener *listener, const snug_endpoint_spec *spec,
                              bool is_forwarded, snug_arena *arena, snug_route *route)
{
    const snug_caller caller = {
        .is_kube_scheduler = spec->for_kube_scheduler,
        .may_write = listener->may_write,
    };
    snug_endpoint *endpoint;
    SNUG_NEW(arena, endpoint, 2);
    *endpoint = (snug_endpoint){ spec,
                                 listener->service,
                                 caller,
                                 listener->slow_calls,
                                 listener->forwarder,
                                 is_forwarded,
                                 listener->tls,
                                 listener->token_reviewer };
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

snug_result snug_routes_for(snug_listener listener, snug_arena *arena, snug_port *port)
{
    snug_route *routes;
    SNUG_NEW(arena, routes, 2 * SNUG_COUNT(specs));
    port->routes = routes;
    port->route_count = 0;
    for (const snug_endpoint_spec *spec = specs; spec < specs + SNUG_COUNT(specs); spec++) {
        if ((spec->method != NULL) == listener.is_http)
            SNUG_TRY(make_route(&listener, spec, false, arena, &routes[port->route_count++]));
        if (listener.is_http && listener.forwarder != NULL && snug_may_be_for_leader(spec))
            SNUG_TRY(make_route(&listener, spec, true, arena, &routes[port->route_count++]));
    }
    return SNUG_OK;
}
