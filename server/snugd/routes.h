/* Everything that snugd serves. */
#pragma once

#include "server/snugd/endpoint.h"
#include "server/transport/port.h"

typedef struct snug_listener {
    bool is_http;   /* else gRPC */
    bool may_write; /* without a certificate */
    snug_service *service;
    snug_call_threads slow_calls;
    struct snug_forwarder *forwarder;           /* NULL without replicas */
    snug_tls *tls;                              /* NULL without a certificate */
    struct snug_token_reviewer *token_reviewer; /* NULL without an API server */
} snug_listener;

/* Fills in the port's routes. */
snug_result snug_routes_for(snug_listener listener, snug_arena *arena, snug_port *port);
