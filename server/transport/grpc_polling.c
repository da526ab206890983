/* One thread drives the calls. A second polls only while one call holds up the first. */
#include <grpc/support/time.h>
#include <unistd.h>

#include "server/system/clock.h"
#include "server/transport/grpc_internal.h"

enum {
    LOOK_EVERY_MS = 20,
    LONG_STEP_MS = 5, /* as for a large request, or a wait for the cluster's lock */
};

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

void *snug_grpc_poll(void *context)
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

void *snug_grpc_stand_by(void *context)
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
