/* Gives equal byte strings one small number, which is free again once nobody holds it. */
#pragma once

#include "scheduler/base/table.h"

/*
 * Start it as { 0 }, or as { .by_key.arena = ... }. On the heap, it needs no clearing once every
 * number has been dropped.
 */
typedef struct snug_dictionary {
    snug_table by_key;
    struct snug_word **words; /* by number, with NULL for an unused one */
    uint32_t count;           /* numbers run from 1 to below this */
    uint32_t capacity, first_unused;
} snug_dictionary;

/* Each of these two gives 0 for no number: when memory runs out, or when the key is not held. */
uint32_t snug_dictionary_hold(snug_dictionary *dictionary, const void *key, size_t length);
uint32_t snug_dictionary_find(const snug_dictionary *dictionary, const void *key, size_t length);

/* These two do nothing for 0. */
void snug_dictionary_hold_again(snug_dictionary *dictionary, uint32_t number);
void snug_dictionary_drop(snug_dictionary *dictionary, uint32_t number);
