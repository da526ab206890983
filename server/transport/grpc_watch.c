/* grpc.health.v1.Health and the feed: each stream sends the latest value, and every later one. */
#include <utlist.h>

#include "grpc/health.pb-c.h"
#include "scheduler/codec/wire.h"
#include "server/transport/grpc_internal.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

struct packed_status {
    uint8_t bytes[16];
};

static snug_bytes pack_status(int status, struct packed_status *out)
{
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    response.status = status;
    return (snug_bytes){ (const char *)out->bytes,
                         protobuf_c_message_pack(&response.base, out->bytes) };
}

/* Needs the server's lock. */
static int current_status(const snug_grpc_server *server)
{
    return server->serving && !server->stopping ? STATUS(SERVING) : STATUS(NOT_SERVING);
}

/* Fails with SNUG_ERR_NOT_FOUND unless the request names a service of this server, or none. */
static snug_result find_service(snug_rpc *rpc, snug_error *error)
{
    const Grpc__Health__V1__HealthCheckRequest *request;
    SNUG_TRY(snug_unpack_request(rpc->call.body,
                                 &grpc__health__v1__health_check_request__descriptor,
                                 &rpc->call.arena, &request, error));
    if (snug_is_empty(request->service))
        return SNUG_OK;
    for (size_t i = 0; i < rpc->server->service_count; i++)
        if (snug_equal(rpc->server->services[i], request->service))
            return SNUG_OK;
    return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "there is no service %s", request->service);
}

void snug_health_check(void *unused SNUG_UNUSED, snug_call *call)
{
    snug_rpc *rpc = (snug_rpc *)call;
    snug_error error = { 0 };
    const snug_result result = find_service(rpc, &error);
    if (result != SNUG_OK) {
        snug_call_fail(call, result, &error);
        return;
    }
    pthread_mutex_lock(&rpc->server->lock);
    const int status = current_status(rpc->server);
    pthread_mutex_unlock(&rpc->server->lock);
    struct packed_status packed;
    snug_call_reply(call, pack_status(status, &packed));
}

/* The feed is one of the port's routes, and a health watch is built in. */
static bool follows_feed(const snug_rpc *rpc)
{
    return rpc->route != NULL;
}

static snug_rpc **watchers_like(const snug_rpc *rpc)
{
    return follows_feed(rpc) ? &rpc->server->feed.followers : &rpc->server->watchers;
}

static snug_rpc_step on_sent;

/* Needs the server's lock. A watcher that is being written to catches up afterwards. */
static void send_latest(snug_rpc *rpc)
{
    const snug_grpc_server *server = rpc->server;
    const int status = rpc->watch.service_known ? current_status(server) : STATUS(SERVICE_UNKNOWN);
    const int latest = follows_feed(rpc) ? server->feed.edition : status;
    if (rpc->watch.writing || rpc->watch.reported == latest)
        return;
    rpc->watch.writing = true;
    rpc->watch.reported = latest;
    struct packed_status packed;
    const snug_bytes message =
        follows_feed(rpc) ? snug_text_bytes(&server->feed.message) : pack_status(status, &packed);
    snug_rpc_write(rpc, message, on_sent);
}

static void on_sent(snug_rpc *rpc, bool succeeded)
{
    if (!succeeded)
        return;
    pthread_mutex_lock(&rpc->server->lock);
    rpc->watch.writing = false;
    send_latest(rpc);
    pthread_mutex_unlock(&rpc->server->lock);
}

static void on_watcher_gone(snug_rpc *rpc, bool succeeded SNUG_UNUSED)
{
    snug_rpc **watchers = watchers_like(rpc);
    pthread_mutex_lock(&rpc->server->lock);
    DL_DELETE(*watchers, rpc);
    pthread_mutex_unlock(&rpc->server->lock);
}

void snug_rpc_watch(snug_rpc *rpc, bool succeeded)
{
    if (!succeeded || !snug_rpc_take_message(rpc))
        return;
    snug_error error = { 0 };
    const snug_result result = follows_feed(rpc) ? SNUG_OK : find_service(rpc, &error);
    if (result != SNUG_OK && result != SNUG_ERR_NOT_FOUND) {
        snug_rpc_fail(rpc, result, &error);
        return;
    }
    snug_rpc **watchers = watchers_like(rpc);
    pthread_mutex_lock(&rpc->server->lock);
    rpc->watch.service_known = result == SNUG_OK;
    DL_APPEND(*watchers, rpc);
    snug_rpc_await_close(rpc, on_watcher_gone);
    send_latest(rpc);
    pthread_mutex_unlock(&rpc->server->lock);
}

void snug_grpc_set_serving(snug_grpc_server *server, bool serving)
{
    pthread_mutex_lock(&server->lock);
    server->serving = serving;
    for (snug_rpc *watcher = server->watchers; watcher != NULL; watcher = watcher->next)
        send_latest(watcher);
    pthread_mutex_unlock(&server->lock);
}

snug_result snug_grpc_feed(snug_grpc_server *server, snug_bytes message)
{
    SNUG_SCOPED(snug_text_release) snug_text copy = { 0 };
    snug_text_append(&copy, message.data, message.length);
    SNUG_TRY(snug_text_result(&copy));
    pthread_mutex_lock(&server->lock);
    const snug_text old = server->feed.message;
    server->feed.message = copy;
    copy = old;
    server->feed.edition++;
    for (snug_rpc *follower = server->feed.followers; follower != NULL; follower = follower->next)
        send_latest(follower);
    pthread_mutex_unlock(&server->lock);
    return SNUG_OK;
}

bool snug_grpc_is_followed(snug_grpc_server *server)
{
    pthread_mutex_lock(&server->lock);
    const bool followed = server->feed.followers != NULL;
    pthread_mutex_unlock(&server->lock);
    return followed;
}
