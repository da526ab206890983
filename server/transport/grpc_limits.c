/* Cuts off the gRPC port's clients when they are too many, or too slow to send or to read. */
#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "server/system/clock.h"
#include "server/transport/complaint.h"
#include "server/transport/grpc_internal.h"

/*
 * gRPC's core accepts without limit and tells nobody of its connections, so they are found among
 * the process's descriptors. One that is shut down looks to the core as if its client had left.
 */
struct connection {
    int fd;
    uint32_t silent_ms;
};

struct connection_list {
    snug_arena arena;
    struct connection *connections;
    size_t count;
};

static bool is_within(const snug_address *local, const snug_address *listening)
{
    if (local->any.sa_family == AF_INET && listening->any.sa_family == AF_INET)
        return local->v4.sin_port == listening->v4.sin_port &&
               (listening->v4.sin_addr.s_addr == INADDR_ANY ||
                local->v4.sin_addr.s_addr == listening->v4.sin_addr.s_addr);
    if (local->any.sa_family != AF_INET6 || local->v6.sin6_port != listening->v6.sin6_port)
        return false;
    if (listening->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_UNSPECIFIED(&listening->v6.sin6_addr) ||
               IN6_ARE_ADDR_EQUAL(&local->v6.sin6_addr, &listening->v6.sin6_addr);
    /* The core serves IPv4 through an IPv6 socket where it can. */
    return listening->v4.sin_addr.s_addr == INADDR_ANY ||
           (IN6_IS_ADDR_V4MAPPED(&local->v6.sin6_addr) &&
            local->v6.sin6_addr.s6_addr32[3] == listening->v4.sin_addr.s_addr);
}

static bool is_connection(const snug_grpc_server *server, struct connection *found)
{
    snug_address local = { 0 };
    struct tcp_info info;
    socklen_t address_size = sizeof local, info_size = sizeof info;
    if (getsockname(found->fd, &local.any, &address_size) != 0 ||
        !is_within(&local, &server->address) ||
        getsockopt(found->fd, IPPROTO_TCP, TCP_INFO, &info, &info_size) != 0)
        return false;
    found->silent_ms = info.tcpi_last_data_recv;
    return info.tcpi_state == TCP_ESTABLISHED;
}

static snug_result list_connections(const snug_grpc_server *server, DIR *descriptors,
                                    struct connection_list *list)
{
    for (const struct dirent *entry; (entry = readdir(descriptors)) != NULL;) {
        int64_t fd;
        if (!snug_parse_integer(entry->d_name, &fd))
            continue;
        struct connection found = { (int)fd };
        if (is_connection(server, &found))
            SNUG_PUSH(&list->arena, list->connections, list->count, found);
    }
    return SNUG_OK;
}

static int by_longer_silence(const void *left, const void *right)
{
    const struct connection *a = left, *b = right;
    return (a->silent_ms < b->silent_ms) - (a->silent_ms > b->silent_ms);
}

/* The number may have passed to something else meanwhile, but a copy of it cannot. */
static void shut_down(const snug_grpc_server *server, int fd)
{
    struct connection copy = { fcntl(fd, F_DUPFD_CLOEXEC, 0) };
    if (copy.fd < 0)
        return;
    if (is_connection(server, &copy))
        shutdown(copy.fd, SHUT_RDWR);
    close(copy.fd);
}

/* Closes the TCP connections beyond the port's limit, the longest silent first. */
static void shed_connections(const snug_grpc_server *server)
{
    const size_t limit = server->port.max_connections;
    const bool applies = limit > 0 && server->address.any.sa_family != AF_UNIX;
    DIR *descriptors = applies ? opendir("/proc/self/fd") : NULL;
    if (descriptors == NULL)
        return;
    struct connection_list list = { 0 };
    if (list_connections(server, descriptors, &list) == SNUG_OK && list.count > limit) {
        snug_error error;
        snug_error_set(
            &error, "the gRPC port is at its limit of %zu connections (--max-connections)", limit);
        snug_complain(SNUG_COMPLAINT_CONNECTIONS, error.message);
        qsort(list.connections, list.count, sizeof *list.connections, by_longer_silence);
        for (size_t i = 0; i < list.count - limit; i++)
            shut_down(server, list.connections[i].fd);
    }
    snug_arena_release(&list.arena);
    closedir(descriptors);
}

/* All wait equally long, so the list is in the order of their deadlines. */
void snug_rpc_await_client(snug_rpc *rpc, const char *task)
{
    snug_grpc_server *server = rpc->server;
    if (server->port.client_timeout == 0)
        return;
    rpc->patience.task = task;
    rpc->patience.due = snug_monotonic_ms() + 1000 * (int64_t)server->port.client_timeout;
    DL_APPEND2(server->awaited, rpc, patience.prev, patience.next);
}

void snug_rpc_stop_awaiting(snug_rpc *rpc)
{
    if (rpc->patience.task == NULL)
        return;
    rpc->patience.task = NULL;
    DL_DELETE2(rpc->server->awaited, rpc, patience.prev, patience.next);
}

static void cut_off(snug_rpc *rpc)
{
    snug_error error;
    snug_error_set(&error, "the client took more than %u s to %s (--client-timeout)",
                   rpc->server->port.client_timeout, rpc->patience.task);
    snug_complain(SNUG_COMPLAINT_SLOW, error.message);
    snug_rpc_stop_awaiting(rpc);
    grpc_call_cancel_with_status(rpc->core, GRPC_STATUS_DEADLINE_EXCEEDED, error.message, NULL);
}

void *snug_grpc_keep_watch(void *context)
{
    snug_grpc_server *server = context;
    pthread_mutex_lock(&server->lock);
    while (!server->core_stopped) {
        pthread_mutex_unlock(&server->lock);
        shed_connections(server);
        pthread_mutex_lock(&server->lock);
        const int64_t now = snug_monotonic_ms();
        while (server->awaited != NULL && server->awaited->patience.due <= now)
            cut_off(server->awaited);
        struct timespec next_round;
        clock_gettime(CLOCK_REALTIME, &next_round);
        next_round.tv_sec++;
        if (!server->core_stopped)
            pthread_cond_timedwait(&server->changed, &server->lock, &next_round);
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}
