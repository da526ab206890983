/* The HTTP server's life: listening, its event loop, and stopping. */
#include <errno.h>
#include <event2/listener.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/system/log.h"
#include "server/system/workers.h"
#include "server/transport/address.h"
#include "server/transport/http_internal.h"

static const struct timeval accept_pause = { .tv_usec = 250000 };

static void log_for_libevent(int severity, const char *text)
{
    snug_log_write(severity >= EVENT_LOG_WARN ? SNUG_LOG_WARNING : SNUG_LOG_DEBUG, "libevent says",
                   &(snug_log_field){ "text", text }, 1);
}

static void on_accept(struct evconnlistener *listener SNUG_UNUSED, evutil_socket_t fd,
                      struct sockaddr *client SNUG_UNUSED, int client_size SNUG_UNUSED,
                      void *server)
{
    snug_http_connection_open(server, fd);
}

/* Out of descriptors, the listener stays readable, and retrying at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    const snug_http_server *server = context;
    char cause[128];
    SNUG_LOG(WARNING, "cannot accept an HTTP connection",
             { "error", strerror_r(errno, cause, sizeof cause) });
    if (evtimer_add(server->resume_accepting, &accept_pause) == 0)
        evconnlistener_disable(listener);
}

static void on_resume_accepting(evutil_socket_t unused SNUG_UNUSED, short events SNUG_UNUSED,
                                void *context)
{
    const snug_http_server *server = context;
    if (server->listener != NULL)
        evconnlistener_enable(server->listener);
}

static void on_wake(evutil_socket_t wake_fd, short events SNUG_UNUSED, void *context)
{
    snug_http_server *server = context;
    eventfd_t count;
    eventfd_read(wake_fd, &count);
    snug_http_send_answered(server);

    pthread_mutex_lock(&server->lock);
    const bool told_to_stop = server->told_to_stop;
    pthread_mutex_unlock(&server->lock);
    if (told_to_stop && server->listener != NULL) {
        evconnlistener_free(server->listener);
        server->listener = NULL;
        snug_http_check_drained(server);
    }
}

static void *serve(void *context)
{
    const snug_http_server *server = context;
    /* Writing to a client that left must be an error, whatever the process does with signals. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    event_base_dispatch(server->base);
    return NULL;
}

static snug_result make_loop(snug_http_server *server, snug_error *error)
{
    event_set_log_callback(log_for_libevent);
    server->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (server->wake_fd < 0 || (server->base = event_base_new()) == NULL)
        return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "cannot create the HTTP server's event loop");
    SNUG_KEEP(server->resume_accepting, evtimer_new(server->base, on_resume_accepting, server));
    SNUG_KEEP(server->wake,
              event_new(server->base, server->wake_fd, EV_READ | EV_PERSIST, on_wake, server));
    SNUG_ENSURE(event_add(server->wake, NULL) == 0, SNUG_ERR_NO_MEMORY);
    return SNUG_OK;
}

static snug_result accept_on(snug_http_server *server, snug_address *address, snug_error *error)
{
    int listener;
    SNUG_TRY(snug_address_listen(address, &listener, error));
    server->listener =
        evconnlistener_new(server->base, on_accept, server,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, listener);
    if (server->listener == NULL) {
        close(listener);
        return SNUG_ERR_NO_MEMORY;
    }
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    return SNUG_OK;
}

static snug_result launch(snug_http_server *server, const char *text, snug_error *error)
{
    snug_address address;
    SNUG_TRY(snug_address_resolve(text, &address, error));
    if (address.any.sa_family == AF_UNIX)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "cannot listen on \"%s\": HTTP needs HOST:PORT",
                         text);
    SNUG_TRY(make_loop(server, error));
    SNUG_TRY(accept_on(server, &address, error));
    SNUG_TRY(snug_thread_start("http", serve, server, &server->thread, error));
    snug_address_text bound;
    SNUG_LOG(INFO, "listening", { "protocol", server->port.name ? server->port.name : "http" },
             { "address", snug_address_format(&address, &bound) });
    return SNUG_OK;
}

static void release(snug_http_server *server)
{
    for (snug_http_connection *each = server->connections, *next; each != NULL; each = next) {
        next = each->next;
        snug_http_connection_free(each);
    }
    if (server->listener != NULL)
        evconnlistener_free(server->listener);
    if (server->wake != NULL)
        event_free(server->wake);
    if (server->resume_accepting != NULL)
        event_free(server->resume_accepting);
    if (server->base != NULL)
        event_base_free(server->base);
    if (server->wake_fd >= 0)
        close(server->wake_fd);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

snug_result snug_http_start(const snug_port *port, snug_http_server **server, snug_error *error)
{
    snug_http_server *made;
    SNUG_KEEP(made, calloc(1, sizeof *made));
    made->port = *port;
    made->wake_fd = -1;
    pthread_mutex_init(&made->lock, NULL);
    const snug_result result = launch(made, port->address, error);
    if (result == SNUG_OK)
        *server = made;
    else
        release(made);
    return result;
}

void snug_http_stop(snug_http_server *server)
{
    if (server == NULL)
        return;
    pthread_mutex_lock(&server->lock);
    server->told_to_stop = true;
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->wake_fd, 1);
    pthread_join(server->thread, NULL);
    release(server);
}
