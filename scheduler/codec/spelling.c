#include "scheduler/codec/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 128
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The optimal string alignment distance, on the last three rows of its table. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1] = { 0 };
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = least(least(row[j - 1], above[j]) + 1,
                           above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void snug_spelling_consider(snug_spelling *search, const char *candidate)
{
    const size_t length = strlen(search->word), candidate_length = strlen(candidate);
    const size_t allowed = 1 + length / 8;
    if (candidate_length > LONGEST_WORD || length > candidate_length + allowed ||
        candidate_length > length + allowed)
        return;
    const size_t edits = count_edits(search->word, length, candidate, candidate_length);
    if (edits <= allowed && edits < length && (search->closest == NULL || edits < search->edits)) {
        search->closest = candidate;
        search->edits = edits;
    }
}

const char *snug_closest_word(const char *word, const char *const *candidates, size_t count)
{
    snug_spelling search = { .word = word };
    for (size_t i = 0; i < count; i++)
        snug_spelling_consider(&search, candidates[i]);
    return search.closest;
}
