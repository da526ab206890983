/* HTTP calls from one replica to another. A call blocks; any number of threads may call at once. */
#pragma once

#include "scheduler/base/text.h"

typedef struct snug_relay snug_relay;

/* All NULL for plain HTTP. The files are read again for each call. */
typedef struct snug_relay_tls {
    const char *certificate, *key; /* to present */
    const char *authority;         /* to trust; NULL leaves the peer unchecked */
    const char *name;              /* to expect in a peer's certificate; NULL for its host */
} snug_relay_tls;

/* The strings must outlast it. */
snug_result snug_relay_open(snug_relay_tls tls, snug_relay **relay, snug_error *error);

/* No call may be under way. NULL is fine. */
void snug_relay_close(snug_relay *relay);

typedef struct snug_relay_call {
    const char *address, *path;
    snug_bytes body;
    bool (*is_wanted)(void *context); /* asked several times a second while there is no answer */
    void *context;
} snug_relay_call;

/* Fails as the peer did, or with SNUG_ERR_UNAVAILABLE if no answer came. */
snug_result snug_relay_post(snug_relay *relay, const snug_relay_call *call, snug_text *reply,
                            snug_error *error);
