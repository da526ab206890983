/* HTTP calls from one replica to another. One thread waits for them all: a gang's may be many. */
#pragma once

#include "scheduler/base/text.h"

typedef struct snug_relay snug_relay;

/* All NULL for plain HTTP. The files are read again for each call. */
typedef struct snug_relay_tls {
    const char *certificate, *key; /* to present */
    const char *authority;         /* to trust; NULL leaves the peer unchecked */
    const char *name;              /* to expect in a peer's certificate; NULL for its host */
} snug_relay_tls;

/* The strings must outlast it. Close it even if this fails. */
snug_result snug_relay_open(snug_relay_tls tls, size_t most_calls, snug_relay **relay,
                            snug_error *error);

/* No call may be under way. NULL is fine. */
void snug_relay_close(snug_relay *relay);

/* What it points to must last until `done`. Both functions run on the relay's thread. */
typedef struct snug_relay_call {
    const char *address, *path;
    snug_bytes body;
    bool (*is_wanted)(void *context); /* asked several times a second while there is no answer */
    /* The result is the peer's, or SNUG_ERR_UNAVAILABLE if no answer came. */
    void (*done)(void *context, snug_result result, snug_bytes reply, const snug_error *error);
    void *context;
} snug_relay_call;

/* It waits only while `most_calls` are under way. Unless it fails, `done` is called once. */
snug_result snug_relay_post(snug_relay *relay, snug_relay_call call, snug_error *error);
