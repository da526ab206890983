/*
 * Node ids by name. A filter looks up thousands of names, and in a chained table that was a third
 * of the call, so this one is a flat array that is probed for many names at a time.
 */
#pragma once

#include "scheduler/base/arena.h"

/* Start it as { 0 }. */
typedef struct snug_node_names {
    struct snug_name_slot *slots;
    size_t count, capacity;
} snug_node_names;

/* The name is not copied, and must not be there yet. */
snug_result snug_node_names_add(snug_node_names *index, const char *name, uint32_t id);
void snug_node_names_remove(snug_node_names *index, const char *name);

/* Name for name; SNUG_NO_NODE for one that is not there. */
void snug_node_names_find(const snug_node_names *index, const char *const *names, size_t count,
                          uint32_t *ids);
