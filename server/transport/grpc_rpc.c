/* One gRPC call, as a chain of steps that the completion queue drives. */
#include <grpc/byte_buffer_reader.h>
#include <grpc/support/alloc.h>
#include <stdlib.h>

#include "server/system/log.h"
#include "server/transport/complaint.h"
#include "server/transport/grpc_internal.h"
#include "server/transport/tls.h"

static const snug_route health_check = { .path = "/grpc.health.v1.Health/Check",
                                         .handle = snug_health_check };

static const struct {
    const char *path;
    snug_rpc_step *on_message;
} streams[] = {
    { "/grpc.health.v1.Health/Watch", snug_rpc_watch },
    { "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", snug_reflection_answer },
    { "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", snug_reflection_answer },
};

static grpc_status_code status_of(snug_result result)
{
    switch (result) {
    case SNUG_OK:
        return GRPC_STATUS_OK;
    case SNUG_ERR_INVALID:
        return GRPC_STATUS_INVALID_ARGUMENT;
    case SNUG_ERR_LIMIT:
        return GRPC_STATUS_RESOURCE_EXHAUSTED;
    case SNUG_ERR_NOT_FOUND:
        return GRPC_STATUS_NOT_FOUND;
    case SNUG_ERR_UNAUTHENTICATED:
        return GRPC_STATUS_UNAUTHENTICATED;
    case SNUG_ERR_DENIED:
        return GRPC_STATUS_PERMISSION_DENIED;
    case SNUG_ERR_UNAVAILABLE:
        return GRPC_STATUS_UNAVAILABLE;
    default:
        return GRPC_STATUS_INTERNAL;
    }
}

/* Takes one from a count that snug_grpc_stop waits on. The server may be gone afterwards. */
static void count_down(snug_grpc_server *server, size_t *count)
{
    pthread_mutex_lock(&server->lock);
    if (--*count == 0 && server->stopping)
        pthread_cond_broadcast(&server->changed);
    pthread_mutex_unlock(&server->lock);
}

static void let_go(snug_rpc *rpc)
{
    if (atomic_fetch_sub(&rpc->holders, 1) > 1)
        return;
    snug_grpc_server *server = rpc->server;
    pthread_mutex_lock(&server->lock);
    snug_rpc_stop_awaiting(rpc);
    pthread_mutex_unlock(&server->lock);
    if (rpc->core != NULL)
        grpc_call_unref(rpc->core);
    grpc_call_details_destroy(&rpc->details);
    grpc_metadata_array_destroy(&rpc->metadata);
    grpc_byte_buffer_destroy(rpc->received);
    grpc_byte_buffer_destroy(rpc->sending);
    grpc_slice_unref(rpc->status_text);
    snug_arena_release(&rpc->call.arena);
    snug_account_settle(&rpc->call.account);
    free(rpc);
    count_down(server, &server->rpc_count);
}

void snug_rpc_resume(snug_rpc_tag *tag, bool succeeded)
{
    snug_rpc_step *step = tag->step;
    snug_rpc *rpc = tag->rpc;
    if (step != NULL)
        step(rpc, succeeded);
    let_go(rpc);
}

/* The caller holds the call, so that it outlives this function whatever other threads do. */
static void start(snug_rpc_tag *tag, const grpc_op *ops, size_t count, snug_rpc_step *step)
{
    snug_rpc *rpc = tag->rpc;
    rpc->holders++;
    tag->step = step;
    const grpc_call_error refusal = grpc_call_start_batch(rpc->core, ops, count, tag, NULL);
    if (refusal == GRPC_CALL_OK)
        return;
    SNUG_LOG(ERROR, "gRPC refused an operation", { "error", grpc_call_error_to_string(refusal) });
    grpc_call_cancel(rpc->core, NULL);
    rpc->holders--;
}

/* Sends a message, a status or both in one batch, so that a unary reply is one write. */
static void send_batch(snug_rpc *rpc, const snug_bytes *message, const grpc_op *status,
                       snug_rpc_step *step)
{
    grpc_op ops[4] = { 0 };
    size_t count = 0;
    if (!rpc->sent_headers)
        ops[count++].op = GRPC_OP_SEND_INITIAL_METADATA;
    rpc->sent_headers = true;
    if (message != NULL) {
        grpc_slice slice = grpc_slice_from_copied_buffer(message->data, message->length);
        grpc_byte_buffer_destroy(rpc->sending);
        rpc->sending = grpc_raw_byte_buffer_create(&slice, 1);
        grpc_slice_unref(slice);
        ops[count].op = GRPC_OP_SEND_MESSAGE;
        ops[count++].data.send_message.send_message = rpc->sending;
    }
    if (status != NULL)
        ops[count++] = *status;
    if (status != NULL && !rpc->awaits_close) {
        ops[count].op = GRPC_OP_RECV_CLOSE_ON_SERVER;
        ops[count++].data.recv_close_on_server.cancelled = &rpc->cancelled;
    }
    start(&rpc->progress, ops, count, step);
}

void snug_rpc_write(snug_rpc *rpc, snug_bytes message, snug_rpc_step *step)
{
    send_batch(rpc, &message, NULL, step);
}

void snug_rpc_end(snug_rpc *rpc, grpc_status_code status, const char *text)
{
    rpc->status_text = grpc_slice_from_copied_string(text);
    const grpc_op op = {
        GRPC_OP_SEND_STATUS_FROM_SERVER,
        .data.send_status_from_server = { .status = status, .status_details = &rpc->status_text },
    };
    send_batch(rpc, NULL, &op, NULL);
}

void snug_rpc_fail(snug_rpc *rpc, snug_result result, const snug_error *error)
{
    snug_error_text text;
    snug_rpc_end(rpc, status_of(result), snug_error_format(result, error, &text));
}

void snug_rpc_read(snug_rpc *rpc, snug_rpc_step *step)
{
    const grpc_op op = { GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &rpc->received };
    start(&rpc->progress, &op, 1, step);
}

void snug_rpc_await_close(snug_rpc *rpc, snug_rpc_step *step)
{
    const grpc_op op = { GRPC_OP_RECV_CLOSE_ON_SERVER,
                         .data.recv_close_on_server.cancelled = &rpc->cancelled };
    rpc->awaits_close = true;
    start(&rpc->closing, &op, 1, step);
}

/* Before the call is answered, only a cancellation or its deadline closes it. */
static void on_closed(snug_rpc *rpc, bool succeeded SNUG_UNUSED)
{
    atomic_store(&rpc->call.cancelled, true);
}

/* It costs a second operation, which a quick call is spared. */
static void watch_caller(snug_call *call)
{
    snug_rpc_await_close((snug_rpc *)call, on_closed);
}

static bool flatten(grpc_byte_buffer *buffer, snug_call *call)
{
    char *bytes = snug_arena_alloc(&call->arena, grpc_byte_buffer_length(buffer), 1);
    grpc_byte_buffer_reader reader;
    if (bytes == NULL || !grpc_byte_buffer_reader_init(&reader, buffer))
        return false;
    size_t length = 0;
    for (grpc_slice slice; grpc_byte_buffer_reader_next(&reader, &slice); grpc_slice_unref(slice)) {
        memcpy(bytes + length, GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
        length += GRPC_SLICE_LENGTH(slice);
    }
    grpc_byte_buffer_reader_destroy(&reader);
    call->body = (snug_bytes){ bytes, length };
    return true;
}

bool snug_rpc_take_message(snug_rpc *rpc)
{
    if (rpc->received == NULL) {
        snug_rpc_end(rpc, GRPC_STATUS_INVALID_ARGUMENT, "the call has no request message");
        return false;
    }
    const bool taken = flatten(rpc->received, &rpc->call);
    grpc_byte_buffer_destroy(rpc->received);
    rpc->received = NULL;
    if (!taken) {
        snug_error error;
        snug_rpc_fail(rpc, snug_account_explain(&rpc->call.account, &error), &error);
    }
    return taken;
}

static void finish(snug_call *call, snug_result result, snug_bytes reply)
{
    snug_rpc *rpc = (snug_rpc *)call;
    if (result == SNUG_OK)
        send_batch(rpc, &reply, &(grpc_op){ GRPC_OP_SEND_STATUS_FROM_SERVER }, NULL);
    else
        snug_rpc_end(rpc, status_of(result), reply.data);
    snug_arena_release(&call->arena);
    snug_account_overdraw(&call->account, reply.length);
    pthread_mutex_lock(&rpc->server->lock);
    snug_rpc_await_client(rpc, "read its reply");
    pthread_mutex_unlock(&rpc->server->lock);
    count_down(rpc->server, &rpc->server->unanswered);
    let_go(rpc);
}

/* The core tells the peer only as a URI, whose brackets newer versions escape. */
static bool is_from_loopback(grpc_call *call)
{
    static const char *const loopback[] = { "unix:", "ipv4:127.",
                                            "ipv6:[::1]:", "ipv6:%5B::1%5D:" };
    char *peer = grpc_call_get_peer(call);
    bool found = false;
    for (size_t i = 0; i < SNUG_COUNT(loopback); i++)
        found |= snug_starts_with(peer, loopback[i]);
    gpr_free(peer);
    return found;
}

/* False when memory runs out. */
static bool take_token(snug_rpc *rpc)
{
    for (size_t i = 0; i < rpc->metadata.count; i++) {
        const grpc_metadata *header = &rpc->metadata.metadata[i];
        if (grpc_slice_str_cmp(header->key, "authorization") != 0)
            continue;
        const snug_bytes value = { (const char *)GRPC_SLICE_START_PTR(header->value),
                                   GRPC_SLICE_LENGTH(header->value) };
        rpc->call.token_was_exposed = rpc->server->port.tls == NULL && !is_from_loopback(rpc->core);
        return snug_call_take_token(&rpc->call, value);
    }
    return true;
}

static void on_request(snug_rpc *rpc, bool succeeded)
{
    if (!succeeded || !snug_rpc_take_message(rpc))
        return;
    snug_grpc_server *server = rpc->server;
    pthread_mutex_lock(&server->lock);
    const bool admitted = !server->stopping;
    server->unanswered += admitted;
    pthread_mutex_unlock(&server->lock);
    if (!admitted) {
        snug_rpc_end(rpc, GRPC_STATUS_UNAVAILABLE, "the server is stopping");
        return;
    }
    rpc->holders++;
    if (take_token(rpc))
        rpc->route->handle(rpc->route->context, &rpc->call);
    else
        snug_call_fail(&rpc->call, SNUG_ERR_NO_MEMORY, &(snug_error){ 0 });
}

static bool is_for(const snug_rpc *rpc, const char *path)
{
    return grpc_slice_eq(rpc->details.method, grpc_slice_from_static_string(path));
}

/* What to do with the call's first message, or NULL for a method that does not exist. */
static snug_rpc_step *find_method(snug_rpc *rpc)
{
    for (size_t i = 0; i < rpc->server->port.route_count && rpc->route == NULL; i++)
        if (is_for(rpc, rpc->server->port.routes[i].path))
            rpc->route = &rpc->server->port.routes[i];
    if (is_for(rpc, health_check.path))
        rpc->route = &health_check;
    if (rpc->route != NULL)
        return rpc->route->handle ? on_request : snug_rpc_watch;
    for (size_t i = 0; i < SNUG_COUNT(streams); i++)
        if (is_for(rpc, streams[i].path))
            return streams[i].on_message;
    return NULL;
}

static void on_first_message(snug_rpc *rpc, bool succeeded)
{
    pthread_mutex_lock(&rpc->server->lock);
    snug_rpc_stop_awaiting(rpc);
    pthread_mutex_unlock(&rpc->server->lock);
    rpc->on_first_message(rpc, succeeded);
}

/* Whoever has a trusted certificate gets in however many calls others hold open. */
static void admit(snug_rpc *rpc)
{
    snug_grpc_server *server = rpc->server;
    rpc->call.peer = snug_tls_judge_call(server->port.tls, rpc->core);
    rpc->call.account.is_trusted = rpc->call.peer == SNUG_PEER_TRUSTED;
    pthread_mutex_lock(&server->lock);
    const bool admitted = server->rpc_count <= SNUG_GRPC_EXPECTED_CALLS + SNUG_GRPC_CALLS ||
                          rpc->call.peer == SNUG_PEER_TRUSTED;
    snug_rpc_await_client(rpc, "send its request");
    pthread_mutex_unlock(&server->lock);
    if (admitted) {
        snug_rpc_read(rpc, on_first_message);
        return;
    }
    snug_error error;
    snug_error_set(&error, "the gRPC port is at its limit of %d calls", SNUG_GRPC_CALLS);
    snug_complain(SNUG_COMPLAINT_CALLS, error.message);
    snug_rpc_end(rpc, GRPC_STATUS_UNAVAILABLE, error.message);
}

static void on_arrival(snug_rpc *rpc, bool succeeded)
{
    pthread_mutex_lock(&rpc->server->lock);
    const bool wants_more = !rpc->server->stopping;
    pthread_mutex_unlock(&rpc->server->lock);
    if (wants_more && snug_rpc_expect(rpc->server) != SNUG_OK)
        SNUG_LOG(ERROR, "cannot wait for another gRPC call", { "error", "out of memory" });
    if (!succeeded)
        return;
    rpc->on_first_message = find_method(rpc);
    if (rpc->on_first_message != NULL) {
        admit(rpc);
        return;
    }
    snug_error error;
    snug_error_set(&error, "there is no method %.*s", (int)GRPC_SLICE_LENGTH(rpc->details.method),
                   (const char *)GRPC_SLICE_START_PTR(rpc->details.method));
    snug_rpc_end(rpc, GRPC_STATUS_UNIMPLEMENTED, error.message);
}

snug_result snug_rpc_expect(snug_grpc_server *server)
{
    snug_rpc *rpc;
    SNUG_KEEP(rpc, malloc(sizeof *rpc));
    *rpc = (snug_rpc){ .call = { .watch_caller = watch_caller, .finish = finish },
                       .server = server,
                       .holders = 1,
                       .progress.rpc = rpc,
                       .closing.rpc = rpc,
                       .status_text = grpc_empty_slice() };
    snug_call_open(&rpc->call, server->port.memory);
    grpc_call_details_init(&rpc->details);
    grpc_metadata_array_init(&rpc->metadata);
    pthread_mutex_lock(&server->lock);
    server->rpc_count++;
    pthread_mutex_unlock(&server->lock);

    rpc->progress.step = on_arrival;
    if (grpc_server_request_call(server->core, &rpc->core, &rpc->details, &rpc->metadata,
                                 server->queue, server->queue, &rpc->progress) == GRPC_CALL_OK)
        return SNUG_OK;
    let_go(rpc);
    return SNUG_ERR_NO_MEMORY;
}
