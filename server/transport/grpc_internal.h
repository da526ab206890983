/* What the gRPC server (grpc.c), its calls (grpc_rpc.c) and its built-in services share. */
#pragma once

#include <grpc/grpc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "server/transport/address.h"
#include "server/transport/port.h"

enum {
    /* Calls beyond these wait inside the core until a thread has taken one. */
    SNUG_GRPC_EXPECTED_CALLS = 64,
    SNUG_GRPC_THREADS = 3,
    SNUG_GRPC_STREAMS = 1024, /* on one connection */
    SNUG_GRPC_CALLS = 4096,   /* on all of them, streams too */
};

typedef struct snug_rpc snug_rpc;
typedef struct snug_schema snug_schema;

/* What a call does next, once an operation has succeeded or failed. */
typedef void snug_rpc_step(snug_rpc *rpc, bool succeeded);

typedef struct snug_rpc_tag {
    snug_rpc *rpc;
    /* Atomic to show ThreadSanitizer the hand-over, which it cannot see inside gRPC. */
    snug_rpc_step *_Atomic step;
} snug_rpc_tag;

/* A call lives while it has an operation under way or a handler holds it. */
struct snug_rpc {
    snug_call call;
    snug_grpc_server *server;
    atomic_int holders;
    snug_rpc_tag progress, closing;
    const snug_route *route;
    snug_rpc_step *on_first_message;

    grpc_call *core;
    grpc_call_details details;
    grpc_metadata_array metadata;
    grpc_byte_buffer *received, *sending;
    grpc_slice status_text;
    bool sent_headers, awaits_close;
    int cancelled;

    /* Of a health watch or a feed's follower, and guarded by the server's lock. */
    struct {
        bool service_known, writing;
        int reported;
    } watch;
    snug_rpc *prev, *next;

    /* While it is the client's turn. Guarded by the server's lock too. */
    struct {
        const char *task; /* NULL otherwise */
        int64_t due;
        snug_rpc *prev, *next;
    } patience;
};

struct snug_grpc_server {
    snug_port port;
    snug_address address;
    snug_arena arena;
    const snug_schema *schema;
    const char **services; /* those with routes, and the built-in ones */
    size_t service_count;

    grpc_server *core;
    grpc_completion_queue *queue;
    pthread_t threads[SNUG_GRPC_THREADS];
    size_t thread_count;
    _Atomic int64_t busy_since; /* of the thread that always polls, or 0 while it does */

    pthread_mutex_t lock;
    pthread_cond_t changed; /* signalled only while stopping */
    size_t rpc_count, unanswered;
    snug_rpc *watchers, *awaited;
    struct {
        snug_text message;
        int edition; /* 0 before the first */
        snug_rpc *followers;
    } feed;
    bool serving, stopping, core_stopped;
};

/* Asks the core for one more incoming call. */
snug_result snug_rpc_expect(snug_grpc_server *server);

/* Continues a call whose operation has ended. */
void snug_rpc_resume(snug_rpc_tag *tag, bool succeeded);

/* Operations. A call has one at a time under way, beside snug_rpc_await_close. */
void snug_rpc_read(snug_rpc *rpc, snug_rpc_step *step);
void snug_rpc_write(snug_rpc *rpc, snug_bytes message, snug_rpc_step *step);
void snug_rpc_end(snug_rpc *rpc, grpc_status_code status, const char *text);
void snug_rpc_await_close(snug_rpc *rpc, snug_rpc_step *step);

/* Moves the message just read into `call.body`. If there is none, ends the call and says false. */
bool snug_rpc_take_message(snug_rpc *rpc);

/* Ends the call with the status that matches the result. */
void snug_rpc_fail(snug_rpc *rpc, snug_result result, const snug_error *error);

/* Start and stop the client's time for a task, such as "send its request". They need the lock. */
void snug_rpc_await_client(snug_rpc *rpc, const char *task);
void snug_rpc_stop_awaiting(snug_rpc *rpc);

/* A thread that applies that time and the limit on connections each second, until the end. */
void *snug_grpc_keep_watch(void *context);

/* The built-in services: a route's handler, and the streams that start by reading. */
void snug_health_check(void *unused, snug_call *call);
snug_rpc_step snug_rpc_watch, snug_reflection_answer;

/* Fills in the server's `schema` and `services`. */
snug_result snug_reflection_prepare(snug_grpc_server *server, snug_error *error);
