#include "scheduler/model/k8s/storage.h"

snug_storage *snug_storage_new(snug_table *symbols)
{
    snug_arena arena = { 0 };
    snug_storage *storage = snug_arena_alloc(&arena, 1, sizeof *storage);
    if (storage != NULL)
        *storage = (snug_storage){ arena, snug_scope_holding(symbols, &storage->arena), 1 };
    return storage;
}

static void drop_user(snug_storage *storage)
{
    if (--storage->users > 0)
        return;
    if (storage->shared != NULL)
        snug_storage_unshare(storage->shared, storage->scope.holding);
    snug_scope_release(&storage->scope);
    snug_arena arena = storage->arena;
    snug_arena_release(&arena);
}

void snug_storage_free(snug_storage **storage)
{
    if (*storage == NULL)
        return;
    drop_user(*storage);
    *storage = NULL;
}

snug_result snug_storage_share(snug_storage *storage, snug_table *symbols)
{
    SNUG_TRY(snug_scope_list_in(&storage->scope, symbols));
    if (storage->shared != NULL && snug_storage_share(storage->shared, symbols) != SNUG_OK) {
        snug_scope_unlist_from(&storage->scope, symbols);
        return SNUG_ERR_NO_MEMORY;
    }
    storage->users++;
    return SNUG_OK;
}

void snug_storage_unshare(snug_storage *storage, snug_table *symbols)
{
    snug_scope_unlist_from(&storage->scope, symbols);
    if (storage->shared != NULL)
        snug_storage_unshare(storage->shared, symbols);
    drop_user(storage);
}

snug_storage *snug_storage_new_sharing(snug_storage *original, snug_table *symbols)
{
    snug_storage *storage = snug_storage_new(symbols);
    if (storage != NULL && snug_storage_share(original, symbols) == SNUG_OK)
        storage->shared = original;
    else
        snug_storage_free(&storage);
    return storage;
}
