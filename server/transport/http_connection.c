/* One HTTP connection, from phase to phase, with a deadline whenever it is the client's turn. */
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "server/transport/complaint.h"
#include "server/transport/http_internal.h"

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
        snug_http_refuse(connection, request->refusal, request->cause);
        enter(connection, SNUG_HTTP_SENDING);
    } else if (request->is_complete) {
        enter(connection, SNUG_HTTP_HANDLING);
        if (snug_http_dispatch(connection))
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

static void on_ready(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    snug_http_connection *connection = context;
    if (connection->phase == SNUG_HTTP_HANDLING)
        check_for_hang_up(connection);
    else
        advance(connection);
}

void snug_http_connection_resume(snug_http_connection *connection)
{
    enter(connection, SNUG_HTTP_SENDING);
    advance(connection);
}

static void on_timeout(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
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
        snug_http_refuse(connection, HTTP_STATUS_REQUEST_TIMEOUT, error.message);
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
        snug_http_refuse(connection, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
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
