#include "server/transport/http_socket.h"

#include <errno.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/transport/address.h"
#include "server/transport/complaint.h"

static snug_flow plain_flow(ssize_t moved, snug_flow when_blocked, size_t *count)
{
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return when_blocked;
    *count = moved > 0 ? (size_t)moved : 0;
    return moved > 0 ? SNUG_FLOW_MOVED : SNUG_FLOW_ENDED;
}

static void complain_of_handshake(const SSL *session)
{
    const long verdict = SSL_get_verify_result(session);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    snug_error error;
    if (verdict != X509_V_OK)
        snug_error_set(&error, "the client's certificate fails against --tls-client-ca: %s",
                       X509_verify_cert_error_string(verdict));
    else
        snug_error_set(&error, "%s", reason ? reason : "the client left during the handshake");
    snug_complain(SNUG_COMPLAINT_HANDSHAKE, error.message);
}

static snug_flow tls_flow(SSL *session, int outcome, bool was_shaking_hands)
{
    switch (SSL_get_error(session, outcome)) {
    case SSL_ERROR_NONE:
        return SNUG_FLOW_MOVED;
    case SSL_ERROR_WANT_READ:
        return SNUG_FLOW_WANTS_READ;
    case SSL_ERROR_WANT_WRITE:
        return SNUG_FLOW_WANTS_WRITE;
    default:
        if (was_shaking_hands)
            complain_of_handshake(session);
        /* After a fatal error nothing more may be sent. */
        SSL_set_quiet_shutdown(session, 1);
        return SNUG_FLOW_ENDED;
    }
}

/* No HTTP method starts with the byte that a TLS handshake does. */
static snug_flow begin(snug_socket *socket)
{
    unsigned char first;
    size_t count;
    const snug_flow flow =
        plain_flow(recv(socket->fd, &first, 1, MSG_PEEK), SNUG_FLOW_WANTS_READ, &count);
    if (flow != SNUG_FLOW_MOVED)
        return flow;
    socket->has_begun = true;
    if (first != SSL3_RT_HANDSHAKE)
        return SNUG_FLOW_MOVED;
    socket->session = snug_tls_accept(socket->tls, &socket->stamp);
    if (socket->session == NULL || SSL_set_fd(socket->session, socket->fd) != 1)
        return SNUG_FLOW_ENDED;
    SSL_set_accept_state(socket->session);
    return SNUG_FLOW_MOVED;
}

snug_flow snug_socket_read(snug_socket *socket, char *buffer, size_t size, size_t *count)
{
    snug_flow flow = socket->tls != NULL && !socket->has_begun ? begin(socket) : SNUG_FLOW_MOVED;
    if (flow != SNUG_FLOW_MOVED)
        return flow;
    SSL *session = socket->session;
    if (session == NULL)
        return plain_flow(recv(socket->fd, buffer, size, 0), SNUG_FLOW_WANTS_READ, count);
    ERR_clear_error();
    if (!SSL_is_init_finished(session))
        flow = tls_flow(session, SSL_do_handshake(session), true);
    if (flow != SNUG_FLOW_MOVED)
        return flow;
    return tls_flow(session, SSL_read_ex(session, buffer, size, count), false);
}

snug_flow snug_socket_write(snug_socket *socket, snug_bytes bytes, size_t *count)
{
    SSL *session = socket->session;
    if (session == NULL)
        return plain_flow(send(socket->fd, bytes.data, bytes.length, MSG_NOSIGNAL),
                          SNUG_FLOW_WANTS_WRITE, count);
    if (!SSL_is_init_finished(session))
        return SNUG_FLOW_ENDED;
    ERR_clear_error();
    return tls_flow(session, SSL_write_ex(session, bytes.data, bytes.length, count), false);
}

bool snug_socket_has_pending(const snug_socket *socket)
{
    return socket->session != NULL && SSL_has_pending(socket->session);
}

bool snug_socket_has_hung_up(const snug_socket *socket)
{
    return poll(&(struct pollfd){ socket->fd, POLLRDHUP }, 1, 0) > 0;
}

snug_peer snug_socket_peer(const snug_socket *socket)
{
    if (socket->session == NULL || SSL_get_verify_result(socket->session) != X509_V_OK)
        return SNUG_PEER_ANONYMOUS;
    X509 *certificate = SSL_get_peer_certificate(socket->session);
    const snug_peer peer = snug_tls_judge(socket->tls, certificate);
    X509_free(certificate);
    return peer;
}

bool snug_socket_is_exposed(const snug_socket *socket)
{
    snug_address peer = { 0 };
    socklen_t size = sizeof peer;
    return socket->session == NULL &&
           (getpeername(socket->fd, &peer.any, &size) != 0 || !snug_address_is_loopback(&peer));
}

static void end_session(snug_socket *socket)
{
    if (socket->session != NULL && SSL_is_init_finished(socket->session))
        SSL_shutdown(socket->session);
    SSL_free(socket->session);
    socket->session = NULL;
    socket->has_begun = true;
}

void snug_socket_finish(snug_socket *socket)
{
    end_session(socket);
    shutdown(socket->fd, SHUT_WR);
}

void snug_socket_close(snug_socket *socket)
{
    end_session(socket);
    close(socket->fd);
}
