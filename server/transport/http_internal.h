/* What the HTTP server's loop (http.c) and its connections share. */
#pragma once

#include <event2/event.h>
#include <pthread.h>

#include "server/transport/http_request.h"
#include "server/transport/http_socket.h"
#include "server/transport/port.h"

typedef enum snug_http_phase {
    SNUG_HTTP_IDLE,
    SNUG_HTTP_READING,
    SNUG_HTTP_HANDLING, /* the call, the request and the reply are the handler's */
    SNUG_HTTP_SENDING,
    SNUG_HTTP_LINGERING, /* over what a refused client still sends, so that it gets to read why */
    SNUG_HTTP_CLOSED,
    SNUG_HTTP_PHASES,
} snug_http_phase;

/* It has one request at a time, and outlives its client while that is with a handler. */
typedef struct snug_http_connection {
    snug_call call;
    snug_http_server *server;
    snug_http_phase phase;
    snug_socket socket;
    struct event *readable, *writable, *timer;
    snug_http_request request;
    snug_text unread; /* what came behind the request */
    const char *content_type;
    snug_text reply;
    size_t sent;
    bool has_peer, closes;
    struct snug_http_connection *prev, *next, *next_answered;
} snug_http_connection;

struct snug_http_server {
    snug_port port;
    pthread_t thread;
    int wake_fd; /* an eventfd, since libevent itself is used from one thread only */

    /* The server thread's own. */
    struct event_base *base;
    struct evconnlistener *listener; /* NULL once the server is stopping */
    struct event *wake, *resume_accepting;
    snug_http_connection *connections; /* first the one whose last request is longest ago */
    size_t connection_count, in_phase[SNUG_HTTP_PHASES];

    pthread_mutex_t lock;
    snug_http_connection *answered; /* by other threads, and waiting to be sent */
    bool told_to_stop;

    char read_buffer[256 * 1024];
};

/* Ends the loop of a stopping server that has nothing left to do. */
void snug_http_check_drained(snug_http_server *server);

/* Takes the descriptor over. */
void snug_http_connection_open(snug_http_server *server, int fd);

void snug_http_connection_free(snug_http_connection *connection);

/* Sends what other threads have answered. */
void snug_http_send_answered(snug_http_server *server);
