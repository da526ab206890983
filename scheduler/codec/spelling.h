/* Finds the word that a misspelling was meant to be. */
#pragma once

#include <stddef.h>

/* A search among words that are given one at a time. Start it as { .word = ... }. */
typedef struct snug_spelling {
    const char *word;
    const char *closest; /* NULL while nothing is close; the first wins a tie */
    size_t edits;
} snug_spelling;

/*
 * A candidate is close when, case aside, it is one edit away, plus one for every eight characters
 * of the word. An edit adds, drops, changes or swaps characters. The word itself is close too.
 */
void snug_spelling_consider(snug_spelling *search, const char *candidate);

/* The closest of the candidates, or NULL if none is close. */
const char *snug_closest_word(const char *word, const char *const *candidates, size_t count);
