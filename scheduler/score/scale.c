#include "scheduler/score/scale.h"

#include "scheduler/score/penalties.h"
#include "scheduler/score/scorer.h"

enum {
    GRADES = SNUG_EXPOSURES * (SNUG_TIER_NVLINK + 1)
};

/* A radix sort, a byte at a time, over the bytes that differ. It gives `items` or `spare`. */
static const snug_node_rank *sorted(snug_node_rank *items, snug_node_rank *spare, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= items[i].rank ^ items[0].rank;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(differing >> shift) == 0)
            continue;
        uint32_t next[UINT8_MAX + 2] = { 0 };
        for (size_t i = 0; i < count; i++)
            next[(uint8_t)(items[i].rank >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            next[byte] += next[byte - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[(uint8_t)(items[i].rank >> shift)]++] = items[i];
        snug_node_rank *filled = spare;
        spare = items;
        items = filled;
    }
    return items;
}

/* The distinct ranks below the best. */
struct levels {
    size_t count, of_grade[GRADES];
    size_t grades; /* that have any */
};

static struct levels count_levels(const snug_node_rank *best_first, size_t count)
{
    struct levels levels = { 0 };
    for (size_t i = 1; i < count; i++) {
        if (best_first[i].rank == best_first[i - 1].rank)
            continue;
        levels.count++;
        levels.grades += levels.of_grade[snug_rank_grade(best_first[i].rank)]++ == 0;
    }
    return levels;
}

/* `level` counts from 1, the best but one. */
static size_t score_of(const struct levels *levels, size_t level)
{
    if (levels->count <= SNUG_TOP_SCORE)
        return SNUG_TOP_SCORE * (levels->count - level) / levels->count;
    size_t grade = 0, worse_grades = levels->grades - 1;
    for (; level > levels->of_grade[grade]; grade++) {
        level -= levels->of_grade[grade];
        worse_grades -= levels->of_grade[grade] > 0;
    }
    const size_t lowest = SNUG_TOP_SCORE * worse_grades / levels->grades;
    const size_t width = SNUG_TOP_SCORE * (worse_grades + 1) / levels->grades - lowest;
    return lowest + width * (levels->of_grade[grade] - level) / levels->of_grade[grade];
}

snug_result snug_spread_scores(snug_node_rank *ranks, size_t count, snug_arena *arena,
                               uint8_t *scores)
{
    snug_node_rank *spare;
    SNUG_NEW(arena, spare, count);
    const snug_node_rank *best_first = sorted(ranks, spare, count);
    const struct levels levels = count_levels(best_first, count);
    size_t score = SNUG_TOP_SCORE;
    for (size_t i = 0, level = 0; i < count; i++) {
        if (i > 0 && best_first[i].rank != best_first[i - 1].rank)
            score = score_of(&levels, ++level);
        scores[best_first[i].node] = (uint8_t)score;
    }
    return SNUG_OK;
}
