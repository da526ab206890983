#include "scheduler/base/random.h"

size_t snug_random_below(snug_rng *rng, size_t bound)
{
    uint64_t bits = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (size_t)(((bits ^ bits >> 31) >> 32) * bound >> 32);
}

snug_result snug_shuffle(snug_rng *rng, size_t count, snug_arena *arena, size_t **order)
{
    SNUG_NEW(arena, *order, count);
    for (size_t i = 0; i < count; i++) {
        const size_t other = snug_random_below(rng, i + 1);
        (*order)[i] = (*order)[other];
        (*order)[other] = i;
    }
    return SNUG_OK;
}
