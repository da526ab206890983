/* One reading of the secrets that a request needs, checked so that errors can name the field. */
#pragma once

#include <stdatomic.h>

#include "server/kube/access.h"
#include "server/kube/waiting.h"

/* Immutable and shared. Strings are "" where there is nothing. */
typedef struct snug_identity {
    const char *token;
    const char *authorization; /* the whole header */
    const char *authority, *certificate, *key;
    int64_t renew_at; /* as snug_monotonic_ms counts */
    atomic_size_t holders;
    snug_arena arena;
} snug_identity;

/* Reads the files and, unless `wait_limit` is NULL, runs the plugin. The caller holds the result.
 */
snug_result snug_identity_load(const snug_access *access, const snug_wait_limit *wait_limit,
                               snug_identity **identity, snug_error *error);

snug_identity *snug_identity_hold(snug_identity *identity);

/* Lets go, and sets the pointer to NULL. */
void snug_identity_release(snug_identity **identity);
