/* Joins a route of a transport to a verb of the service. */
#pragma once

#include "server/service/policy.h"
#include "server/snugd/forwarder.h"
#include "server/snugd/token_reviewer.h"
#include "server/transport/port.h"

typedef struct snug_endpoint snug_endpoint;

/* It answers the call itself, now or later, unless it fails. */
typedef snug_result (*snug_handler)(const snug_endpoint *endpoint, snug_call *call,
                                    snug_error *error);

typedef struct snug_endpoint_spec {
    const char *method; /* HTTP's; NULL for gRPC */
    const char *path;
    snug_handler handle;
    snug_verb verb;
    const char *content_type; /* NULL for JSON */
    bool for_kube_scheduler;
    bool writes;
    bool is_public;    /* it needs no credentials, so its answers must name no pod */
    bool slow;         /* it would hold up a transport thread, and with it every filter */
    bool before_ready; /* it is served while the cluster is still being read */
    bool binds;
    const ProtobufCMessageDescriptor *request; /* if it has a `for_scheduler` field */
} snug_endpoint_spec;

/* For the slow calls. A scheduler's have their own, so that they never queue behind a search. */
typedef struct snug_call_threads {
    snug_workers *for_schedulers, *for_others;
} snug_call_threads;

struct snug_endpoint {
    const snug_endpoint_spec *spec;
    snug_service *service;
    snug_caller caller;
    snug_call_threads slow_calls;
    snug_forwarder *forwarder;           /* NULL without replicas */
    bool is_forwarded;                   /* its calls come from a follower */
    snug_tls *tls;                       /* NULL without a certificate */
    snug_token_reviewer *token_reviewer; /* NULL without an API server */
    const snug_endpoint *for_trusted;    /* the same, for a client with a trusted certificate */
};

static inline snug_call_policy snug_endpoint_policy(const snug_endpoint *endpoint,
                                                    snug_request_options request)
{
    return snug_policy_for(endpoint->service, endpoint->caller, request);
}

/* In routes.c: fills in the port's routes. Each endpoint is `like`, with a spec of its own. */
snug_result snug_routes_for(snug_endpoint like, bool is_http, snug_arena *arena, snug_port *port);

/* A snug_route's `handle`, whose context is the endpoint. */
void snug_endpoint_handle(void *context, snug_call *call);

/* Ends the calls that wait for one of the threads, and whose callers have gone. */
void snug_drop_cancelled_calls(snug_workers *threads);

/* Answers with the text, unless memory ran out in writing it. */
snug_result snug_reply_text(snug_call *call, const snug_text *text);

/* The handlers of kube-scheduler's extender hook, which speaks JSON of its own. */
snug_result snug_hook_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
