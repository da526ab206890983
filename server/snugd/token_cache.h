/* What the API server last said of each bearer token. It keeps their digests, never the tokens. */
#pragma once

#include <openssl/sha.h>
#include <pthread.h>

#include "scheduler/base/text.h"

enum {
    SNUG_TOKEN_CACHE_MS = 10 * 1000, /* as in Kubernetes' own delegating servers */
    SNUG_TOKEN_CACHE_SLOTS = 1024,
};

typedef struct snug_token_digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
} snug_token_digest;

typedef struct snug_token_entry {
    snug_token_digest digest;
    int64_t expires; /* in monotonic milliseconds; 0 in an empty slot */
    snug_result result;
    char cause[sizeof((snug_error *)0)->message];
} snug_token_entry;

/* Start it as zeros, with an initialized lock. Any number of threads may use it. */
typedef struct snug_token_cache {
    pthread_mutex_t lock;
    /* Apart, so that no number of bad tokens pushes a good one out. */
    snug_token_entry allowed[SNUG_TOKEN_CACHE_SLOTS], refused[SNUG_TOKEN_CACHE_SLOTS];
} snug_token_cache;

typedef enum snug_token_state {
    SNUG_TOKEN_UNKNOWN,
    SNUG_TOKEN_WAS_ALLOWED, /* too long ago to go by */
    SNUG_TOKEN_CACHED,
} snug_token_state;

snug_result snug_token_digest_of(const char *token, snug_token_digest *digest);

/* Sets `result` and `error` only for SNUG_TOKEN_CACHED. */
snug_token_state snug_token_cache_get(snug_token_cache *cache, const snug_token_digest *digest,
                                      snug_result *result, snug_error *error);

/* It takes the place of any other token that has the same slot. */
void snug_token_cache_put(snug_token_cache *cache, const snug_token_digest *digest,
                          snug_result result, const snug_error *error);
