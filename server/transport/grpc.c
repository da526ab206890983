/* The gRPC server's life: listening, polling and stopping. */
#include <grpc/compression.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#include <grpc/support/time.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "server/system/clock.h"
#include "server/system/log.h"
#include "server/system/workers.h"
#include "server/transport/grpc_internal.h"
#include "server/transport/tls.h"

enum {
    /* How long a stopping server lets replies drain and streams end by themselves. */
    GRACE_NS = 500 * 1000 * 1000,
    SECOND_NS = 1000 * 1000 * 1000,
    LOOK_EVERY_MS = 20,
    LONG_STEP_MS = 5, /* as for a large request, or a wait for the cluster's lock */
};

#ifdef SNUG_GRPC_HAS_LOG_HOOK
static void log_for_grpc(gpr_log_func_args *line)
{
    const bool severe = line->severity == GPR_LOG_SEVERITY_ERROR;
    snug_log_write(severe ? SNUG_LOG_WARNING : SNUG_LOG_DEBUG, "gRPC says",
                   &(snug_log_field){ "text", line->message }, 1);
}
#endif

/* Before main, because setenv is unsafe once there are threads. */
__attribute__((constructor)) static void keep_the_log_structured(void)
{
#ifdef SNUG_GRPC_HAS_LOG_HOOK
    gpr_set_log_function(log_for_grpc);
#else
    /* Newer cores log through Abseil, which C cannot redirect. */
    setenv("GRPC_VERBOSITY", "NONE", 0);
#endif
}

static grpc_arg number(char *name, int value)
{
    return (grpc_arg){ GRPC_ARG_INTEGER, name, .value.integer = value };
}

static int ms_or_never(unsigned seconds)
{
    return seconds > 0 ? 1000 * (int)seconds : INT_MAX;
}

static void make_core(snug_grpc_server *server)
{
    const snug_port *port = &server->port;
    grpc_resource_quota *quota = grpc_resource_quota_create("snug");
    if (port->memory != NULL)
        grpc_resource_quota_resize(quota, snug_call_memory_for_grpc_core(port->memory));
    const unsigned idle = port->client_timeout > 0 ? SNUG_IDLE_SECONDS : 0;
    grpc_arg settings[] = {
        /* By default two servers would silently share a port, and each get half of the binds. */
        number(GRPC_ARG_ALLOW_REUSEPORT, 0),
        number(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, SNUG_LARGEST_REQUEST),
        /* The core would inflate a message whole before any limit saw its size. */
        number(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1 << GRPC_COMPRESS_NONE),
        /* Nothing serves channelz, whose books every call would have to keep. */
        number(GRPC_ARG_ENABLE_CHANNELZ, 0),
        number(GRPC_ARG_MAX_METADATA_SIZE, SNUG_LARGEST_HEADERS),
        number(GRPC_ARG_MAX_CONCURRENT_STREAMS, SNUG_GRPC_STREAMS),
        number(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, ms_or_never(port->client_timeout)),
        number(GRPC_ARG_MAX_CONNECTION_IDLE_MS, ms_or_never(idle)),
        /* Calls under way finish on the old connection. */
        number(GRPC_ARG_MAX_CONNECTION_AGE_MS,
               snug_tls_checks_clients(port->tls) ? SNUG_TLS_TRUST_MS : INT_MAX),
        { GRPC_ARG_POINTER, GRPC_ARG_RESOURCE_QUOTA,
          .value.pointer = { quota, grpc_resource_quota_arg_vtable() } },
    };
    server->core = grpc_server_create(&(grpc_channel_args){ SNUG_COUNT(settings), settings }, NULL);
    grpc_resource_quota_unref(quota);
    server->queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(server->core, server->queue, NULL);
}

/*
 * The core gives no cause when it cannot listen, and takes a Unix socket from a live server, so
 * the address is tried here first.
 */
static snug_result add_port(snug_grpc_server *server, snug_address *address, snug_error *error)
{
    int trial;
    SNUG_TRY(snug_address_listen(address, &trial, error));
    snug_address_text text;
    snug_address_format(address, &text);
    grpc_server_credentials *credentials = server->port.tls
                                               ? snug_tls_credentials(server->port.tls)
                                               : grpc_insecure_server_credentials_create();
    close(trial);
    const int port = grpc_server_add_http2_port(server->core, text.text, credentials);
    grpc_server_credentials_release(credentials);
    if (port == 0)
        return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "cannot listen on %s", text.text);
    return SNUG_OK;
}

static void handle(snug_grpc_server *server, grpc_event event)
{
    if (event.tag != server) {
        snug_rpc_resume(event.tag, event.success);
        return;
    }
    pthread_mutex_lock(&server->lock);
    server->core_stopped = true;
    pthread_cond_broadcast(&server->changed);
    pthread_mutex_unlock(&server->lock);
}

/* One thread drives the calls. A second polls only while one call holds up the first. */
static void *drive_calls(void *context)
{
    snug_grpc_server *server = context;
    for (;;) {
        const grpc_event event =
            grpc_completion_queue_next(server->queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
        if (event.type != GRPC_OP_COMPLETE)
            return NULL;
        server->busy_since = snug_monotonic_ms();
        handle(server, event);
        server->busy_since = 0;
    }
}

static bool is_held_up(const snug_grpc_server *server)
{
    const int64_t busy_since = server->busy_since;
    return busy_since != 0 && snug_monotonic_ms() - busy_since >= LONG_STEP_MS;
}

static bool has_stopped(snug_grpc_server *server)
{
    pthread_mutex_lock(&server->lock);
    const bool stopped = server->core_stopped;
    pthread_mutex_unlock(&server->lock);
    return stopped;
}

static void *stand_by(void *context)
{
    snug_grpc_server *server = context;
    while (!has_stopped(server)) {
        if (!is_held_up(server)) {
            usleep(1000 * LOOK_EVERY_MS);
            continue;
        }
        const grpc_event event = grpc_completion_queue_next(
            server->queue, gpr_time_from_millis(LOOK_EVERY_MS, GPR_TIMESPAN), NULL);
        if (event.type == GRPC_OP_COMPLETE)
            handle(server, event);
    }
    return NULL;
}

static snug_result add_thread(snug_grpc_server *server, const char *name, void *(*run)(void *),
                              snug_error *error)
{
    SNUG_TRY(snug_thread_start(name, run, server, &server->threads[server->thread_count], error));
    server->thread_count++;
    return SNUG_OK;
}

static snug_result launch(snug_grpc_server *server, snug_address *address, snug_error *error)
{
    SNUG_TRY(snug_reflection_prepare(server, error));
    SNUG_TRY(add_port(server, address, error));
    server->address = *address;
    SNUG_TRY(add_thread(server, "grpc", drive_calls, error));
    SNUG_TRY(add_thread(server, "grpc-standby", stand_by, error));
    SNUG_TRY(add_thread(server, "grpc-watch", snug_grpc_keep_watch, error));
    grpc_server_start(server->core);
    for (int i = 0; i < SNUG_GRPC_EXPECTED_CALLS; i++)
        SNUG_TRY(snug_rpc_expect(server));
    snug_address_text text;
    SNUG_LOG(INFO, "listening", { "protocol", "grpc" },
             { "address", snug_address_format(address, &text) });
    return SNUG_OK;
}

snug_result snug_grpc_start(const snug_port *port, snug_grpc_server **server, snug_error *error)
{
    snug_address resolved;
    SNUG_TRY(snug_address_resolve(port->address, &resolved, error));
    snug_grpc_server *made;
    SNUG_KEEP(made, malloc(sizeof *made));
    *made = (snug_grpc_server){ *port, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER };
    grpc_init();
    make_core(made);
    const snug_result result = launch(made, &resolved, error);
    if (result == SNUG_OK)
        *server = made;
    else
        snug_grpc_stop(made);
    return result;
}

static void await_answers_and_grace(snug_grpc_server *server)
{
    pthread_mutex_lock(&server->lock);
    while (server->unanswered > 0)
        pthread_cond_wait(&server->changed, &server->lock);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + GRACE_NS) / SECOND_NS;
    deadline.tv_nsec = (deadline.tv_nsec + GRACE_NS) % SECOND_NS;
    for (int late = 0; !server->core_stopped && !late;)
        late = pthread_cond_timedwait(&server->changed, &server->lock, &deadline);
    pthread_mutex_unlock(&server->lock);
}

static void drain(snug_grpc_server *server)
{
    pthread_mutex_lock(&server->lock);
    server->stopping = true;
    pthread_mutex_unlock(&server->lock);
    snug_grpc_set_serving(server, false);
    grpc_server_shutdown_and_notify(server->core, server->queue, server);
    await_answers_and_grace(server);

    grpc_server_cancel_all_calls(server->core);
    pthread_mutex_lock(&server->lock);
    while (!server->core_stopped || server->rpc_count > 0)
        pthread_cond_wait(&server->changed, &server->lock);
    pthread_mutex_unlock(&server->lock);
}

void snug_grpc_stop(snug_grpc_server *server)
{
    if (server == NULL)
        return;
    if (server->thread_count > 0)
        drain(server);
    grpc_server_destroy(server->core);
    grpc_completion_queue_shutdown(server->queue);
    for (size_t i = 0; i < server->thread_count; i++)
        pthread_join(server->threads[i], NULL);
    grpc_completion_queue_destroy(server->queue);
    grpc_shutdown_blocking();
    pthread_cond_destroy(&server->changed);
    pthread_mutex_destroy(&server->lock);
    snug_text_release(&server->feed.message);
    snug_arena_release(&server->arena);
    free(server);
}
