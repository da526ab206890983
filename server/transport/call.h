/* One request as HTTP and gRPC both hand it over: bytes in, bytes or an error out. */
#pragma once

#include <stdatomic.h>

#include "scheduler/base/text.h"
#include "server/system/histogram.h"
#include "server/transport/call_memory.h"

/* What the client's certificate proves. */
typedef enum snug_peer {
    SNUG_PEER_ANONYMOUS, /* it showed none, or was asked for none */
    SNUG_PEER_UNLISTED,  /* it is genuine, but its names are not among those allowed */
    SNUG_PEER_TRUSTED,
} snug_peer;

typedef struct snug_call snug_call;

struct snug_call {
    snug_arena arena; /* for the handler; released once the call is answered */
    snug_bytes body;  /* lasts as long as the arena */
    snug_peer peer;
    const char *token;      /* its bearer token, or NULL; lasts as long as the arena */
    bool token_was_exposed; /* it came in plain text from another machine */
    snug_account account;   /* pays for the body, the arena and the reply */
    snug_timing *timing;    /* NULL unless it is being timed */
    int64_t began_ns;
    /* Set once the caller has gone, provided that `watch_caller` was called or is NULL. */
    atomic_bool cancelled;
    void (*watch_caller)(snug_call *call);
    /* The transport's. With a failure, `reply` is its NUL-terminated text. */
    void (*finish)(snug_call *call, snug_result result, snug_bytes reply);
};

/* For a transport: ties the arena to the memory, if any. The call must not move afterwards. */
void snug_call_open(snug_call *call, snug_call_memory *memory);

/*
 * For a transport: takes the token from the value of an Authorization header, if that has one.
 * False when memory runs out.
 */
bool snug_call_take_token(snug_call *call, snug_bytes authorization);

/* For a handler: the time from now to the answer, and any failure, count there. */
void snug_call_time(snug_call *call, snug_timing *timing);

/*
 * Every call is answered exactly once, by one of these two, from any thread and at any time, even
 * after the client left. The answer is copied, and the call is gone when they return.
 */
void snug_call_reply(snug_call *call, snug_bytes reply);
void snug_call_fail(snug_call *call, snug_result result, const snug_error *error);

typedef struct snug_route {
    const char *method;       /* HTTP only: GET or POST */
    const char *path;         /* /filter, or /snug.v1.Extender/Filter */
    const char *content_type; /* HTTP only: of a reply that is no error */
    /* Runs on a transport thread, so it must not wait for anything. */
    void (*handle)(void *context, snug_call *call);
    void *context;
} snug_route;
