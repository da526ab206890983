/* Reads and renews the secrets that a request needs. An error names the field that gave one. */
#pragma once

#include <stdatomic.h>

#include "server/kube/access.h"
#include "server/kube/waiting.h"

/* One reading, immutable and shared. Strings are "" where there is nothing. */
typedef struct snug_identity {
    const char *token;
    const char *authorization; /* the whole header */
    const char *authority, *certificate, *key;
    int64_t renew_at; /* as snug_monotonic_ms counts */
    atomic_size_t holders;
    snug_arena arena;
} snug_identity;

snug_identity *snug_identity_hold(snug_identity *identity);

/* Lets go, and sets the pointer to NULL. */
void snug_identity_release(snug_identity **identity);

/* Keeps the identity current for any number of threads, renewing it on one at a time. */
typedef struct snug_credentials {
    const snug_access *access;
    pthread_mutex_t lock;
    snug_identity *current; /* NULL until a plugin has answered */
    bool rejected, renewing;
    int64_t retry_at; /* after a renewal that failed with this: */
    snug_error failure;
} snug_credentials;

/* Reads and checks the files; a plugin is not run yet. Release it even after a failure. */
snug_result snug_credentials_init(snug_credentials *credentials, const snug_access *access,
                                  snug_error *error);
void snug_credentials_release(snug_credentials *credentials);

/* The caller holds the identity, and releases it. */
snug_result snug_credentials_get(snug_credentials *credentials, const snug_wait_limit *wait_limit,
                                 snug_identity **identity, snug_error *error);

/* The server answered 401 to this identity. */
void snug_credentials_reject(snug_credentials *credentials, const snug_identity *identity);
