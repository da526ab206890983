/* The two servers: what each serves, where, and within which limits. */
#pragma once

#include "server/transport/call.h"
#include "server/transport/tls.h"

enum {
    /* A filter request with 5,000 whole nodes takes tens of megabytes. */
    SNUG_LARGEST_REQUEST = 256 * SNUG_MIB,
    SNUG_LARGEST_HEADERS = 64 * 1024,
    /* Go's clients drop a connection after 90 idle seconds; closing first would race a request. */
    SNUG_IDLE_SECONDS = 120,
};

/* What it points to must outlast the server. A limit that is 0 or NULL does not apply. */
typedef struct snug_port {
    const char *address;
    const snug_route *routes;
    size_t route_count;
    snug_tls *tls; /* NULL for plain text; with it, HTTP still serves GET in plain text */
    snug_call_memory *memory;
    unsigned max_connections;
    unsigned client_timeout; /* seconds to shake hands, to send a request or to read a reply */
    const char *name;        /* HTTP only: the protocol in the log, if not "http" */
} snug_port;

/* The HTTP server. */
typedef struct snug_http_server snug_http_server;

/*
 * Listens on HOST:PORT and serves on its own thread. With a certificate it speaks both TLS and
 * plain text, but where clients are checked, plain text gets only the GET routes.
 */
snug_result snug_http_start(const snug_port *port, snug_http_server **server, snug_error *error);

/* Takes no more calls, waits until those taken are answered, and frees the server, if any. */
void snug_http_stop(snug_http_server *server);

/* The gRPC server: unary routes, with health and reflection built in. */
typedef struct snug_grpc_server snug_grpc_server;

/* Listens on HOST:PORT or unix:PATH and serves on its own threads. */
snug_result snug_grpc_start(const snug_port *port, snug_grpc_server **server, snug_error *error);

/* What the health service reports; at first, not serving. Any thread may call it. */
void snug_grpc_set_serving(snug_grpc_server *server, bool serving);

/*
 * A route without a handler is the server's feed: a stream that sends each caller the latest
 * message given here, and every later one. Any thread may call these.
 */
snug_result snug_grpc_feed(snug_grpc_server *server, snug_bytes message);
bool snug_grpc_is_followed(snug_grpc_server *server);

/* Takes no more calls, waits until those taken are answered, and frees the server, if any. */
void snug_grpc_stop(snug_grpc_server *server);
