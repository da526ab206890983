/* One HTTP request: finding its route, and getting its answer back to the server's thread. */
#include <sys/eventfd.h>
#include <utlist.h>

#include "scheduler/codec/encode.h"
#include "server/transport/complaint.h"
#include "server/transport/http_internal.h"

#define JSON "application/json"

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

void snug_http_refuse(snug_http_connection *connection, enum http_status status, const char *cause)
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

    snug_http_server *server = connection->server;
    if (server == snug_http_current() && server->in_handler == connection) {
        server->in_handler = NULL;
        return;
    }
    /* Woken under the lock, because the server may be freed as soon as it has this answer. */
    pthread_mutex_lock(&server->lock);
    LL_PREPEND2(server->answered, connection, next_answered);
    eventfd_write(server->wake_fd, 1);
    pthread_mutex_unlock(&server->lock);
}

void snug_http_send_answered(snug_http_server *server)
{
    pthread_mutex_lock(&server->lock);
    snug_http_connection *answered = server->answered;
    server->answered = NULL;
    pthread_mutex_unlock(&server->lock);
    for (snug_http_connection *next; answered != NULL; answered = next) {
        next = answered->next_answered;
        snug_http_connection_resume(answered);
    }
}

static bool hand_over(snug_http_connection *connection, const snug_route *route)
{
    snug_http_server *server = connection->server;
    const snug_http_request *request = &connection->request;
    snug_call *call = &connection->call;
    call->body = (snug_bytes){ request->body ? request->body : "", request->length };
    call->finish = finish;
    connection->content_type = route->content_type ? route->content_type : JSON;
    server->in_handler = connection;
    if (snug_call_take_token(call, snug_text_bytes(&request->authorization))) {
        call->token_was_exposed = call->token && snug_socket_is_exposed(&connection->socket);
        route->handle(route->context, call);
    } else {
        snug_call_fail(call, SNUG_ERR_NO_MEMORY, &(snug_error){ 0 });
    }
    const bool is_answered = server->in_handler == NULL;
    server->in_handler = NULL;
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

bool snug_http_dispatch(snug_http_connection *connection)
{
    const snug_http_server *server = connection->server;
    const unsigned method = connection->request.parser.method;
    const char *path = snug_http_request_path(&connection->request);
    const snug_route *route = find_route(&server->port, path, method);
    connection->closes = !connection->request.keeps_alive;
    close_if_stale(connection);
    snug_error error;
    if (server->listener == NULL) {
        snug_http_refuse(connection, HTTP_STATUS_SERVICE_UNAVAILABLE, "the server is stopping");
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
