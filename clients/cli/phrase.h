/* Numbers and lists as a person reads them. Each is a value: use `snug_figure(n).text` in place. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "scheduler/base/arena.h"

typedef struct snug_phrase {
    char text[320];
} snug_phrase;

/* 5,000 */
snug_phrase snug_figure(uint64_t number);

/* 1 node; 5,000 nodes */
snug_phrase snug_counted(uint64_t number, const char *noun);

/* 12 of 5,000. This one is for a table, so it is in the arena; NULL when memory runs out. */
char *snug_part_of(snug_arena *arena, uint64_t part, uint64_t whole);

/* 1,204.35, with no more decimals than it has, and two at most. */
snug_phrase snug_fraction(double number);

/* $1,204; $8.50 */
snug_phrase snug_dollars(double amount);

/* 45s; 12m; 3h 5m; 2d 4h */
snug_phrase snug_duration(uint64_t seconds);

/* Ascending GPU indices: 0-3,6,7 */
snug_phrase snug_indices(const uint32_t *indices, size_t count);

/* The text, cut short with "..." if it would take more than a few lines. */
snug_phrase snug_clipped(const char *text);
