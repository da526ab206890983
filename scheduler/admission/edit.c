#include "scheduler/admission/edit.h"

void *snug_concatenate(snug_arena *arena, const void *items, size_t count, const void *more,
                       size_t more_count)
{
    void **all = snug_arena_alloc(arena, count + more_count, sizeof *all);
    if (all != NULL && count > 0)
        memcpy(all, items, count * sizeof *all);
    if (all != NULL && more_count > 0)
        memcpy(all + count, more, more_count * sizeof *all);
    return all;
}

snug_result snug_set_string(snug_arena *arena, Snug__K8s__StringEntry ***entries, size_t *count,
                            const char *key, const char *value)
{
    Snug__K8s__StringEntry *entry;
    SNUG_KEEP(entry, snug_message_new(&snug__k8s__string_entry__descriptor, arena));
    SNUG_KEEP(entry->key, snug_arena_strdup(arena, key));
    SNUG_KEEP(entry->value, snug_arena_strdup(arena, value));
    for (size_t i = 0; i < *count; i++) {
        if (snug_equal((*entries)[i]->key, key)) {
            (*entries)[i] = entry;
            return SNUG_OK;
        }
    }
    SNUG_EXTEND(arena, *entries, *count, &entry, 1);
    return SNUG_OK;
}

snug_result snug_quantity_entry(snug_arena *arena, const char *key, const char *value,
                                Snug__K8s__QuantityEntry **entry)
{
    SNUG_KEEP(*entry, snug_message_new(&snug__k8s__quantity_entry__descriptor, arena));
    SNUG_KEEP((*entry)->value, snug_message_new(&snug__k8s__quantity__descriptor, arena));
    SNUG_KEEP((*entry)->key, snug_arena_strdup(arena, key));
    SNUG_KEEP((*entry)->value->string, snug_arena_strdup(arena, value));
    return SNUG_OK;
}

snug_result snug_default_quantities(snug_arena *arena, Snug__K8s__QuantityEntry ***entries,
                                    size_t *count, Snug__K8s__QuantityEntry *const *defaults,
                                    size_t default_count)
{
    Snug__K8s__QuantityEntry **absent;
    size_t absent_count = 0;
    SNUG_NEW(arena, absent, default_count);
    for (size_t i = 0; i < default_count; i++) {
        const char *key = defaults[i]->key;
        if (snug_map_quantity(*entries, *count, key) == NULL)
            SNUG_TRY(snug_quantity_entry(arena, key, snug_map_quantity(&defaults[i], 1, key),
                                         &absent[absent_count++]));
    }
    SNUG_EXTEND(arena, *entries, *count, absent, absent_count);
    return SNUG_OK;
}

snug_result snug_default_quantity(snug_arena *arena, Snug__K8s__QuantityEntry ***entries,
                                  size_t *count, const char *key, const char *value)
{
    if (snug_map_quantity(*entries, *count, key) != NULL)
        return SNUG_OK;
    Snug__K8s__QuantityEntry *entry;
    SNUG_TRY(snug_quantity_entry(arena, key, value, &entry));
    SNUG_EXTEND(arena, *entries, *count, &entry, 1);
    return SNUG_OK;
}

snug_result snug_add_tolerations(snug_arena *arena, Snug__K8s__PodSpec *spec,
                                 Snug__K8s__Toleration *const *tolerations, size_t count)
{
    Snug__K8s__Toleration **copies;
    SNUG_NEW(arena, copies, count);
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(snug_message_copy(&tolerations[i]->base, arena, &copies[i]));
    SNUG_EXTEND(arena, spec->tolerations, spec->n_tolerations, copies, count);
    return SNUG_OK;
}
