/* The instance types that snug knows: the built-in ones, under whatever users add. */
#pragma once

#include "scheduler/base/table.h"
#include "scheduler/base/text.h"
#include "snug/v1/provisioning.pb-c.h"

typedef Snug__V1__InstanceType snug_instance_type;

/* It lives in its arena, and borrows from the messages that were added. */
typedef struct snug_catalog {
    snug_arena *arena;
    snug_instance_type **types; /* in the order that they were first added */
    size_t count;
    snug_table by_name;
} snug_catalog;

/* Starts it with the built-in types. */
snug_result snug_catalog_init(snug_catalog *catalog, snug_arena *arena, snug_error *error);

/* Adds each type, or overrides what it sets. An error's path starts with instanceTypes[i]. */
snug_result snug_catalog_add_all(snug_catalog *catalog, snug_instance_type *const *types,
                                 size_t count, snug_error *error);

/* NULL when there is none. Case does not matter, as it does not to Azure. */
const snug_instance_type *snug_catalog_find(const snug_catalog *catalog, const char *name);
