/* A coordination.k8s.io Lease, read and written as client-go's leader election does. */
#pragma once

#include "server/kube/connection.h"

typedef struct snug_lease_ref {
    snug_kube *kube;
    snug_kube_connection *connection; /* NULL for the shared connection */
    const char *namespace_name, *name;
    int timeout_ms;
} snug_lease_ref;

typedef struct snug_lease {
    snug_bytes metadata; /* as it was read, in JSON; empty when there is no such Lease */
    const char *uid, *version;
    const char *holder;   /* "" when it is free */
    const char *acquired; /* a time, or "" */
    int64_t seconds, transitions;
} snug_lease;

/* A Lease that does not exist is an answer. */
snug_result snug_lease_read(const snug_lease_ref *ref, snug_arena *arena, snug_lease *lease,
                            snug_error *error);

/*
 * Creates the Lease, or replaces the version that was read, as renewed now; an empty `acquired` is
 * now too. It then holds what was stored. If another writer came first, `*written` is false.
 */
snug_result snug_lease_write(const snug_lease_ref *ref, snug_arena *arena, snug_lease *lease,
                             bool *written, snug_error *error);
