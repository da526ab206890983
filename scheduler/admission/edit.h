/* Adding to a decoded pod. Whatever is added is a copy in the arena. */
#pragma once

#include "scheduler/codec/wire.h"
#include "scheduler/model/k8s/message.h"

/* A new array of the pointers of both, or NULL. Use it through SNUG_EXTEND. */
void *snug_concatenate(snug_arena *arena, const void *items, size_t count, const void *more,
                       size_t more_count);

/* Appends to a repeated field of messages, which has no spare room for SNUG_PUSH to use. */
#define SNUG_EXTEND(arena, items, count, more, more_count)                         \
    do {                                                                           \
        SNUG_KEEP(items, snug_concatenate(arena, items, count, more, more_count)); \
        (count) += (more_count);                                                   \
    } while (0)

/* Gives an absent submessage an empty value. */
#define SNUG_FILL(arena, field, descriptor) \
    SNUG_KEEP(field, (field) ? (field) : snug_message_new(&(descriptor), arena))

/* Adds the key, or replaces its value. */
snug_result snug_set_string(snug_arena *arena, Snug__K8s__StringEntry ***entries, size_t *count,
                            const char *key, const char *value);

snug_result snug_quantity_entry(snug_arena *arena, const char *key, const char *value,
                                Snug__K8s__QuantityEntry **entry);

/* Adds those of the defaults whose keys are absent. */
snug_result snug_default_quantities(snug_arena *arena, Snug__K8s__QuantityEntry ***entries,
                                    size_t *count, Snug__K8s__QuantityEntry *const *defaults,
                                    size_t default_count);

/* The same for one key. */
snug_result snug_default_quantity(snug_arena *arena, Snug__K8s__QuantityEntry ***entries,
                                  size_t *count, const char *key, const char *value);

snug_result snug_add_tolerations(snug_arena *arena, Snug__K8s__PodSpec *spec,
                                 Snug__K8s__Toleration *const *tolerations, size_t count);
