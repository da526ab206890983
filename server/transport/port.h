/* What a server serves, where, and within which limits. */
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
