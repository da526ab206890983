/* The memory and the symbols of one version of one stored object, which snapshots may share. */
#pragma once

#include <stdlib.h>

#include "scheduler/base/symbol.h"

typedef struct snug_storage {
    snug_arena arena;
    snug_scope scope;
    size_t users;
    struct snug_storage *shared; /* another's, which this one keeps alive; may be NULL */
} snug_storage;

/* NULL when memory runs out. */
snug_storage *snug_storage_new(snug_table *symbols);

/* Takes the variable's address, so that it suits SNUG_SCOPED. It lasts while it is shared. */
void snug_storage_free(snug_storage **storage);

/* Keeps it alive for a snapshot, and lists its symbols in the snapshot's table. */
snug_result snug_storage_share(snug_storage *storage, snug_table *symbols);
void snug_storage_unshare(snug_storage *storage, snug_table *symbols);

/* A new one that shares the original until it is freed. NULL when memory runs out. */
snug_storage *snug_storage_new_sharing(snug_storage *original, snug_table *symbols);

/* Moves `*fresh` into `*kept`, and what was there into `*fresh` to be freed. */
static inline void snug_storage_swap(snug_storage **kept, snug_storage **fresh)
{
    snug_storage *old = *kept;
    *kept = *fresh;
    *fresh = old;
}
