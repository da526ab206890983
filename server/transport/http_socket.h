/* An accepted socket that never blocks, and speaks TLS if its client begins to. */
#pragma once

#include "server/transport/tls.h"

typedef struct snug_socket {
    int fd;
    snug_tls *tls; /* NULL where the port has no certificate */
    bool has_begun;
    SSL *session; /* NULL for plain text */
    snug_tls_stamp stamp;
} snug_socket;

typedef enum snug_flow {
    SNUG_FLOW_MOVED,
    SNUG_FLOW_WANTS_READ, /* try again once the descriptor is readable */
    SNUG_FLOW_WANTS_WRITE,
    SNUG_FLOW_ENDED,
} snug_flow;

snug_flow snug_socket_read(snug_socket *socket, char *buffer, size_t size, size_t *count);
snug_flow snug_socket_write(snug_socket *socket, snug_bytes bytes, size_t *count);

/* Whether a read may give something although the descriptor is not readable. */
bool snug_socket_has_pending(const snug_socket *socket);

/* Whether the client has closed its side, even behind bytes that are still unread. */
bool snug_socket_has_hung_up(const snug_socket *socket);

snug_peer snug_socket_peer(const snug_socket *socket);

/* Whether its bytes cross a network in plain text. */
bool snug_socket_is_exposed(const snug_socket *socket);

/* Says that nothing more will be written. Later reads give bytes that are only fit to discard. */
void snug_socket_finish(snug_socket *socket);

void snug_socket_close(snug_socket *socket);
