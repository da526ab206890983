/* Memory that is released all at once: one arena for a request, one for a stored object. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>

#include "scheduler/base/result.h"

/* Hears of each block that an arena takes or frees, and may refuse one. */
typedef struct snug_meter {
    bool (*take)(struct snug_meter *meter, size_t bytes);
    void (*give_back)(struct snug_meter *meter, size_t bytes);
} snug_meter;

/* Start it as { 0 }. */
typedef struct snug_arena {
    struct snug_arena_block *newest;
    size_t used;       /* of the newest block */
    size_t held;       /* the size of all its blocks */
    snug_meter *meter; /* NULL for none */
} snug_arena;

/* Zeroed room for `count` items, or NULL when memory runs out. A count of 0 is no failure. */
void *snug_arena_alloc(snug_arena *arena, size_t count, size_t size);

/* A NUL-terminated copy of `length` bytes, or NULL. */
char *snug_arena_copy(snug_arena *arena, const void *bytes, size_t length);
char *snug_arena_strdup(snug_arena *arena, const char *text);
char *snug_arena_printf(snug_arena *arena, const char *format, ...) SNUG_PRINTF(2, 3);

/* Frees what was allocated since `mark` was copied from the arena. */
void snug_arena_rewind(snug_arena *arena, snug_arena mark);

/* Frees everything, and leaves the arena ready for use. */
void snug_arena_release(snug_arena *arena);

/* Room that is not zeroed, aligned as a protobuf-c message needs, or NULL. */
void *snug_arena_take(snug_arena *arena, size_t size);

/* `items` with room for one more, or NULL. Use it through SNUG_PUSH. */
void *snug_arena_grow(snug_arena *arena, void *items, size_t count, size_t size);

/* Grows the heap array that `array` points to, zeroing the new items. A failure changes nothing. */
snug_result snug_heap_grow(void *array, size_t old_count, size_t count, size_t size);

/* Points `pointer` at `count` zeroed items, or returns SNUG_ERR_NO_MEMORY. */
#define SNUG_NEW(arena, pointer, count)                                                  \
    SNUG_ENSURE(((pointer) = snug_arena_alloc(arena, count, sizeof *(pointer))) != NULL, \
                SNUG_ERR_NO_MEMORY)

/* Assigns the result of an allocating call, or returns SNUG_ERR_NO_MEMORY. */
#define SNUG_KEEP(pointer, call) SNUG_ENSURE(((pointer) = (call)) != NULL, SNUG_ERR_NO_MEMORY)

/*
 * Appends to an array, or returns SNUG_ERR_NO_MEMORY. The capacity follows from the count, so the
 * array must have started empty and have grown only this way.
 */
#define SNUG_PUSH(arena, items, count, ...)                                   \
    do {                                                                      \
        void *grown_ = snug_arena_grow(arena, items, count, sizeof *(items)); \
        SNUG_ENSURE(grown_ != NULL, SNUG_ERR_NO_MEMORY);                      \
        (items) = grown_;                                                     \
        (items)[count] = (__VA_ARGS__);                                       \
        (count)++;                                                            \
    } while (0)
