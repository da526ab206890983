#include "scheduler/base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum {
    RED_ZONE = 16
};
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum {
    RED_ZONE = 0
};
#endif

/* Every stored pod has an arena, so it starts small and grows by half of what it has. */
enum {
    FIRST_BLOCK = 640,
    LARGEST_BLOCK = 64 * 1024,
    FIRST_CAPACITY = 4
};

struct snug_arena_block {
    struct snug_arena_block *older;
    size_t size;
    alignas(max_align_t) unsigned char bytes[];
};

static snug_result add_block(snug_arena *arena, size_t needed)
{
    size_t size = arena->newest ? arena->held / 2 : FIRST_BLOCK;
    if (size > LARGEST_BLOCK)
        size = LARGEST_BLOCK;
    if (size < needed)
        size = needed;
    snug_meter *meter = arena->meter;
    SNUG_ENSURE(meter == NULL || meter->take(meter, size), SNUG_ERR_NO_MEMORY);
    struct snug_arena_block *block = malloc(sizeof *block + size);
    if (block == NULL && meter != NULL)
        meter->give_back(meter, size);
    SNUG_ENSURE(block != NULL, SNUG_ERR_NO_MEMORY);
    block->older = arena->newest;
    block->size = size;
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    *arena = (snug_arena){ .newest = block, .held = arena->held + size, .meter = meter };
    return SNUG_OK;
}

static void *take(snug_arena *arena, size_t size, size_t alignment)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    size_t start = (arena->used + RED_ZONE + alignment - 1) & ~(alignment - 1);
    if (arena->newest == NULL || start + size > arena->newest->size) {
        if (add_block(arena, size) != SNUG_OK)
            return NULL;
        start = 0;
    }
    arena->used = start + size;
    ASAN_UNPOISON_MEMORY_REGION(arena->newest->bytes + start, size);
    return arena->newest->bytes + start;
}

void *snug_arena_alloc(snug_arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return NULL;
    /* A type's alignment divides its size. */
    const size_t alignment = size % alignof(max_align_t) ? sizeof(void *) : alignof(max_align_t);
    void *room = take(arena, total, alignment);
    return room ? memset(room, 0, total) : NULL;
}

char *snug_arena_copy(snug_arena *arena, const void *bytes, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (copy == NULL)
        return NULL;
    if (length > 0)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *snug_arena_strdup(snug_arena *arena, const char *text)
{
    return snug_arena_copy(arena, text, strlen(text));
}

char *snug_arena_printf(snug_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1, 1);
    if (text == NULL)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void snug_arena_rewind(snug_arena *arena, snug_arena mark)
{
    while (arena->newest != mark.newest) {
        struct snug_arena_block *block = arena->newest;
        arena->newest = block->older;
        if (arena->meter != NULL)
            arena->meter->give_back(arena->meter, block->size);
        free(block);
    }
    mark.meter = arena->meter;
    *arena = mark;
    if (mark.newest != NULL)
        ASAN_POISON_MEMORY_REGION(mark.newest->bytes + mark.used, mark.newest->size - mark.used);
}

void snug_arena_release(snug_arena *arena)
{
    snug_arena_rewind(arena, (snug_arena){ 0 });
}

void *snug_arena_take(snug_arena *arena, size_t size)
{
    return take(arena, size, sizeof(uint64_t));
}

void *snug_arena_grow(snug_arena *arena, void *items, size_t count, size_t size)
{
    if (count == 0)
        return snug_arena_alloc(arena, FIRST_CAPACITY, size);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
        return items;
    void *grown = snug_arena_alloc(arena, 2 * count, size);
    return grown ? memcpy(grown, items, count * size) : NULL;
}

snug_result snug_heap_grow(void *array, size_t old_count, size_t count, size_t size)
{
    char *items;
    memcpy(&items, array, sizeof items);
    SNUG_KEEP(items, realloc(items, count * size));
    memset(items + old_count * size, 0, (count - old_count) * size);
    memcpy(array, &items, sizeof items);
    return SNUG_OK;
}
