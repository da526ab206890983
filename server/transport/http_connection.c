/* One HTTP connection, from phase to phase, with a deadline whenever it is the client's turn. */
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "scheduler/codec/encode.h"
#include "server/transport/complaint.h"
#include "server/transport/http_internal.h"

#define JSON "application/json"

/* How long a stopping server lets clients read their last replies. */
static const struct timeval sending_grace = { .tv_sec = 1 };

/* Whose handler this thread is running, until that answers. */
static _Thread_local snug_http_connection *in_handler;

static enum http_status status_of(snug_result result)
{
    switch (result) {
    case SNUG_OK:
        return HTTP_STATUS_OK;
    case SNUG_ERR_INVALID:
        return HTTP_STATUS_BAD_REQUEST;
    case SNUG_ERR_LIMIT:
        return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    case SNUG_ERR_NOT_FOUND:
        return HTTP_STATUS_NOT_FOUND;
    case SNUG_ERR_UNAUTHENTICATED:
        return HTTP_STATUS_UNAUTHORIZED;
    case SNUG_ERR_DENIED:
        return HTTP_STATUS_FORBIDDEN;
    case SNUG_ERR_UNAVAILABLE:
        return HTTP_STATUS_SERVICE_UNAVAILABLE;
    default:
        return HTTP_STATUS_INTERNAL_SERVER_ERROR;
    }
}

/* The body may lie in the call's arena or in the request; both are gone afterwards. */
static void compose(snug_http_connection *connection, enum http_status status, const char *allow,
                    snug_bytes body)
{
    const http_parser *parser = &connection->request.parser;
    const bool has_head = connection->request.has_head;
    const bool is_old = has_head && parser->http_major == 1 && parser->http_minor == 0;
    snug_text *reply = &connection->reply;
    snug_text_printf(reply, "HTTP/1.%d %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n",
                     !is_old, (int)status, http_status_str(status),
                     status == HTTP_STATUS_OK ? connection->content_type : JSON, body.length);
    if (allow != NULL)
        snug_text_printf(reply, "Allow: %s\r\n", allow);
    if (status == HTTP_STATUS_UNAUTHORIZED)
        snug_text_puts(reply, "WWW-Authenticate: Bearer\r\n");
    if (connection->closes || is_old)
        snug_text_printf(reply, "Connection: %s\r\n", connection->closes ? "close" : "keep-alive");
    snug_text_puts(reply, "\r\n");
    if (!has_head || parser->method != HTTP_HEAD)
        snug_text_append(reply, body.data, body.length);

    snug_arena_release(&connection->call.arena);
    snug_http_request_release(&connection->request);
    snug_account_settle(&connection->call.account);
    snug_account_overdraw(&connection->call.account, reply->length);
}

static void compose_error(snug_http_connection *connection, enum http_status status,
                          const char *allow, const char *message)
{
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
    snug_text_puts(&json, "{\"error\":");
    snug_json_string(&json, message);
    snug_text_puts(&json, "}\n");
    compose(connection, status, allow, json.failed ? snug_bytes_of("") : snug_text_bytes(&json));
}

/* Makes the reply an error, and the connection's last. */
static void refuse(snug_http_connection *connection, enum http_status status, const char *cause)
{
    connection->closes = true;
    compose_error(connection, status, NULL, cause);
}

static void finish(snug_call *call, snug_result result, snug_bytes reply)
{
    snug_http_connection *connection = (snug_http_connection *)call;
    if (result == SNUG_OK)
        compose(connection, HTTP_STATUS_OK, NULL, reply);
    else
        compose_error(connection, status_of(result), NULL, reply.data);

    if (in_handler == connection) {
        in_handler = NULL;
        return;
    }
    snug_http_server *server = connection->server;
    /* Woken under the lock, because the server may be freed as soon as it has this answer. */
    pthread_mutex_lock(&server->lock);
    LL_PREPEND2(server->answered, connection, next_answered);
    eventfd_write(server->wake_fd, 1);
    pthread_mutex_unlock(&server->lock);
}

static bool hand_over(snug_http_connection *connection, const snug_route *route)
{
    const snug_http_request *request = &connection->request;
    snug_call *call = &connection->call;
    call->body = (snug_bytes){ request->body ? request->body : "", request->length };
    call->finish = finish;
    connection->content_type = route->content_type ? route->content_type : JSON;
    in_handler = connection;
    if (snug_call_take_token(call, snug_text_bytes(&request->authorization))) {
        call->token_was_exposed = call->token && snug_socket_is_exposed(&connection->socket);
        route->handle(route->context, call);
    } else {
        snug_call_fail(call, SNUG_ERR_NO_MEMORY, &(snug_error){ 0 });
    }
    const bool is_answered = in_handler == NULL;
    in_handler = NULL;
    return is_answered;
}

static bool takes_method(const snug_route *route, unsigned method)
{
    if (snug_equal(route->method, "GET"))
        return method == HTTP_GET || method == HTTP_HEAD;
    return method == HTTP_POST;
}

/* The route for the path and method, else any for the path, else NULL. */
static const snug_route *find_route(const snug_port *port, const char *path, unsigned method)
{
    const snug_route *found = NULL;
    for (size_t i = 0; i < port->route_count; i++) {
        const snug_route *route = &port->routes[i];
        if (snug_equal(route->path, path) && (found == NULL || takes_method(route, method)))
            found = route;
    }
    return found;
}

/* A certificate that may no longer hold still gets this answer, so that no call is dropped. */
static void close_if_stale(snug_http_connection *connection)
{
    const snug_socket *socket = &connection->socket;
    if (connection->call.peer != SNUG_PEER_ANONYMOUS)
        connection->closes |= snug_tls_is_stale(socket->tls, socket->stamp);
}

/* Answers a complete request. False if the reply will come later, through the server's wake. */
static bool dispatch(snug_http_connection *connection)
{
    const snug_http_server *server = connection->server;
    const unsigned method = connection->request.parser.method;
    const char *path = snug_http_request_path(&connection->request);
    const snug_route *route = find_route(&server->port, path, method);
    connection->closes = !connection->request.keeps_alive;
    close_if_stale(connection);
    snug_error error;
    if (server->listener == NULL) {
        refuse(connection, HTTP_STATUS_SERVICE_UNAVAILABLE, "the server is stopping");
    } else if (route == NULL) {
        snug_error_set(&error, "nothing is served at %s", path);
        compose_error(connection, HTTP_STATUS_NOT_FOUND, NULL, error.message);
    } else if (!takes_method(route, method)) {
        snug_error_set(&error, "%s takes only %s", path, route->method);
        compose_error(connection, HTTP_STATUS_METHOD_NOT_ALLOWED, route->method, error.message);
    } else if (method == HTTP_POST && connection->socket.session == NULL &&
               server->port.tls != NULL) {
        snug_error_set(&error, "with --tls-cert, %s is served only under TLS; use https://", path);
        snug_complain(SNUG_COMPLAINT_REQUEST, error.message);
        compose_error(connection, HTTP_STATUS_FORBIDDEN, NULL, error.message);
    } else {
        return hand_over(connection, route);
    }
    return true;
}

enum {
    /* Bounds what is read beyond the end of a request, and kept until that is answered. */
    SHORT_READ = 16 * 1024,
    /* Reads and writes before the other connections get their turn. */
    STEPS_A_TURN = 16,
    HANG_UP_CHECK_US = 100000,
};

static void enter(snug_http_connection *connection, snug_http_phase phase)
{
    snug_http_server *server = connection->server;
    server->in_phase[connection->phase]--;
    server->in_phase[phase]++;
    connection->phase = phase;
    const struct timeval patience = { phase == SNUG_HTTP_IDLE ? SNUG_IDLE_SECONDS
                                                              : server->port.client_timeout };
    if (phase == SNUG_HTTP_HANDLING || patience.tv_sec == 0)
        evtimer_del(connection->timer);
    else
        evtimer_add(connection->timer, &patience);
}

/* Whether bytes moved. If not, the connection is closed or waits for what the socket wants. */
static bool has_moved(snug_http_connection *connection, snug_flow flow)
{
    if (flow == SNUG_FLOW_MOVED)
        return true;
    const bool reads = flow == SNUG_FLOW_WANTS_READ;
    if (flow == SNUG_FLOW_ENDED ||
        event_del(reads ? connection->writable : connection->readable) != 0 ||
        event_add(reads ? connection->readable : connection->writable, NULL) != 0)
        enter(connection, SNUG_HTTP_CLOSED);
    return false;
}

static void let_body_come(snug_http_connection *connection)
{
    const snug_bytes leave = snug_bytes_of("HTTP/1.1 100 Continue\r\n\r\n");
    connection->request.awaits_leave = false;
    size_t count;
    if (snug_socket_write(&connection->socket, leave, &count) != SNUG_FLOW_MOVED ||
        count < leave.length)
        enter(connection, SNUG_HTTP_CLOSED);
}

static void move_to_back(snug_http_connection *connection)
{
    DL_DELETE(connection->server->connections, connection);
    DL_APPEND(connection->server->connections, connection);
}

/* Once the first bytes of a request have come, any handshake is over. */
static void identify(snug_http_connection *connection)
{
    connection->has_peer = true;
    connection->call.peer = snug_socket_peer(&connection->socket);
    connection->call.account.is_trusted = connection->call.peer == SNUG_PEER_TRUSTED;
}

static void take(snug_http_connection *connection, snug_bytes bytes)
{
    snug_http_request *request = &connection->request;
    if (!connection->has_peer)
        identify(connection);
    if (request->target.length == 0)
        move_to_back(connection);
    if (connection->phase == SNUG_HTTP_IDLE)
        enter(connection, SNUG_HTTP_READING);
    const size_t taken = snug_http_request_feed(request, bytes);
    if (request->is_complete && taken < bytes.length)
        snug_text_append(&connection->unread, bytes.data + taken, bytes.length - taken);

    if (connection->unread.failed) {
        enter(connection, SNUG_HTTP_CLOSED);
    } else if (request->refusal != 0) {
        snug_complain(SNUG_COMPLAINT_REQUEST, request->cause);
        refuse(connection, request->refusal, request->cause);
        enter(connection, SNUG_HTTP_SENDING);
    } else if (request->is_complete) {
        enter(connection, SNUG_HTTP_HANDLING);
        if (dispatch(connection))
            enter(connection, SNUG_HTTP_SENDING);
        else
            event_add(connection->readable, NULL); /* to hear if the client hangs up */
    } else if (request->has_head && request->awaits_leave) {
        let_body_come(connection);
    }
}

static size_t bytes_to_read(const snug_http_connection *connection)
{
    const snug_http_request *request = &connection->request;
    const size_t most = sizeof connection->server->read_buffer;
    if (request->declared < request->length + SHORT_READ)
        return SHORT_READ;
    return request->declared - request->length < most ? request->declared - request->length : most;
}

/* Each of the next three takes one step, and says whether another may follow at once. */

static bool read_more(snug_http_connection *connection)
{
    if (connection->unread.length > 0) {
        SNUG_SCOPED(snug_text_release) snug_text unread = connection->unread;
        connection->unread = (snug_text){ 0 };
        take(connection, snug_text_bytes(&unread));
        return true;
    }
    char *buffer = connection->server->read_buffer;
    size_t count;
    if (!has_moved(connection, snug_socket_read(&connection->socket, buffer,
                                                bytes_to_read(connection), &count)))
        return false;
    take(connection, (snug_bytes){ buffer, count });
    return true;
}

static snug_flow write_reply(snug_http_connection *connection)
{
    const snug_text *reply = &connection->reply;
    SNUG_ENSURE(!reply->failed, SNUG_FLOW_ENDED);
    const snug_bytes rest = { reply->data + connection->sent, reply->length - connection->sent };
    size_t count = 0;
    const snug_flow flow = snug_socket_write(&connection->socket, rest, &count);
    connection->sent += flow == SNUG_FLOW_MOVED ? count : 0;
    return flow;
}

static bool send_more(snug_http_connection *connection)
{
    if (!has_moved(connection, write_reply(connection)))
        return false;
    if (connection->sent < connection->reply.length)
        return true;
    snug_text_release(&connection->reply);
    connection->sent = 0;
    snug_account_settle(&connection->call.account);
    if (connection->closes) {
        snug_socket_finish(&connection->socket);
        enter(connection, SNUG_HTTP_LINGERING);
        return true;
    }
    snug_http_request_begin(&connection->request, &connection->call.account);
    enter(connection, SNUG_HTTP_IDLE);
    return connection->unread.length > 0 || snug_socket_has_pending(&connection->socket) ||
           has_moved(connection, SNUG_FLOW_WANTS_READ);
}

static bool discard_more(snug_http_connection *connection)
{
    snug_http_server *server = connection->server;
    size_t count;
    return has_moved(connection, snug_socket_read(&connection->socket, server->read_buffer,
                                                  sizeof server->read_buffer, &count));
}

static bool step(snug_http_connection *connection)
{
    switch (connection->phase) {
    case SNUG_HTTP_IDLE:
    case SNUG_HTTP_READING:
        return read_more(connection);
    case SNUG_HTTP_SENDING:
        return send_more(connection);
    case SNUG_HTTP_LINGERING:
        return discard_more(connection);
    default:
        return false;
    }
}

void snug_http_check_drained(snug_http_server *server)
{
    if (server->listener != NULL || server->in_phase[SNUG_HTTP_HANDLING] > 0)
        return;
    if (server->in_phase[SNUG_HTTP_SENDING] == 0 ||
        event_base_loopexit(server->base, &sending_grace) != 0)
        event_base_loopbreak(server->base);
}

static void advance(snug_http_connection *connection)
{
    snug_http_server *server = connection->server;
    for (int steps = 1; step(connection); steps++)
        if (steps >= STEPS_A_TURN && connection->phase != SNUG_HTTP_HANDLING) {
            /* A socket with room is writable, so this comes back in the loop's next turn. */
            has_moved(connection, SNUG_FLOW_WANTS_WRITE);
            break;
        }
    if (connection->phase == SNUG_HTTP_CLOSED)
        snug_http_connection_free(connection);
    snug_http_check_drained(server);
}

/* Bytes that came early, such as TLS's last record, keep the socket readable, so it is polled. */
static void check_for_hang_up(snug_http_connection *connection)
{
    event_del(connection->readable);
    if (snug_socket_has_hung_up(&connection->socket))
        atomic_store(&connection->call.cancelled, true);
    else
        evtimer_add(connection->timer, (&(struct timeval){ .tv_usec = HANG_UP_CHECK_US }));
}

static void on_ready(evutil_socket_t fd SNUG_UNUSED, short events SNUG_UNUSED, void *context)
{
    snug_http_connection *connection = context;
    if (connection->phase == SNUG_HTTP_HANDLING)
        check_for_hang_up(connection);
    else
        advance(connection);
}

void snug_http_send_answered(snug_http_server *server)
{
    pthread_mutex_lock(&server->lock);
    snug_http_connection *answered = server->answered;
    server->answered = NULL;
    pthread_mutex_unlock(&server->lock);
    for (snug_http_connection *next; answered != NULL; answered = next) {
        next = answered->next_answered;
        enter(answered, SNUG_HTTP_SENDING);
        advance(answered);
    }
}

static void on_timeout(evutil_socket_t fd SNUG_UNUSED, short events SNUG_UNUSED, void *context)
{
    snug_http_connection *connection = context;
    if (connection->phase == SNUG_HTTP_HANDLING) {
        check_for_hang_up(connection);
        return;
    }
    const bool reads = connection->phase == SNUG_HTTP_READING;
    snug_error error;
    snug_error_set(&error, "the client took more than %u s to %s (--client-timeout)",
                   connection->server->port.client_timeout,
                   reads ? "send its request" : "read its reply");
    if (reads || connection->phase == SNUG_HTTP_SENDING)
        snug_complain(SNUG_COMPLAINT_SLOW, error.message);
    if (reads)
        refuse(connection, HTTP_STATUS_REQUEST_TIMEOUT, error.message);
    enter(connection, reads ? SNUG_HTTP_SENDING : SNUG_HTTP_CLOSED);
    advance(connection);
}

static bool may_make_way(const snug_http_connection *connection)
{
    if (connection->phase == SNUG_HTTP_HANDLING)
        return false;
    return connection->phase == SNUG_HTTP_LINGERING || connection->call.peer != SNUG_PEER_TRUSTED;
}

/*
 * Turning the newcomer away would let anybody lock kube-scheduler out by holding connections open.
 * So the one that has been quiet for longest goes, which is the newcomer only if all are at work.
 */
static void shed_one(snug_http_connection *newcomer)
{
    snug_http_server *server = newcomer->server;
    snug_http_connection *connection = server->connections;
    while (connection != newcomer && !may_make_way(connection))
        connection = connection->next;
    snug_error error;
    snug_error_set(&error, "the HTTP port is at its limit of %u connections (--max-connections)",
                   server->port.max_connections);
    snug_complain(SNUG_COMPLAINT_CONNECTIONS, error.message);
    /* One that is slow to read its reply cannot be told. */
    if (connection->phase != SNUG_HTTP_SENDING) {
        refuse(connection, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
        write_reply(connection);
    }
    snug_http_connection_free(connection);
}

void snug_http_connection_open(snug_http_server *server, int fd)
{
    snug_http_connection *made = malloc(sizeof *made);
    if (made == NULL) {
        close(fd);
        return;
    }
    *made = (snug_http_connection){
        .server = server,
        .socket = { fd, server->port.tls },
        .readable = event_new(server->base, fd, EV_READ | EV_PERSIST, on_ready, made),
        .writable = event_new(server->base, fd, EV_WRITE, on_ready, made),
        .timer = evtimer_new(server->base, on_timeout, made),
    };
    snug_call_open(&made->call, server->port.memory);
    snug_http_request_begin(&made->request, &made->call.account);
    DL_APPEND(server->connections, made);
    server->connection_count++;
    server->in_phase[made->phase]++;
    if (!made->readable || !made->writable || !made->timer ||
        event_add(made->readable, NULL) != 0) {
        snug_http_connection_free(made);
        return;
    }
    enter(made, SNUG_HTTP_READING);
    if (server->port.max_connections > 0 && server->connection_count > server->port.max_connections)
        shed_one(made);
}

void snug_http_connection_free(snug_http_connection *connection)
{
    snug_http_server *server = connection->server;
    DL_DELETE(server->connections, connection);
    server->connection_count--;
    server->in_phase[connection->phase]--;
    struct event *events[] = { connection->readable, connection->writable, connection->timer };
    for (size_t i = 0; i < SNUG_COUNT(events); i++)
        if (events[i] != NULL)
            event_free(events[i]);
    snug_socket_close(&connection->socket);
    snug_http_request_release(&connection->request);
    snug_text_release(&connection->unread);
    snug_text_release(&connection->reply);
    snug_account_settle(&connection->call.account);
    free(connection);
}
