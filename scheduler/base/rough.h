/* An amount in 16 bits, to within 1%, so that a scan compares eight at once and reads little. */
#pragma once

#include <stdint.h>

/* A larger amount is never roughly smaller. So where two differ roughly, they differ that way. */
typedef int16_t snug_rough;

static inline snug_rough snug_roughly(int64_t amount)
{
    if (amount <= UINT8_MAX)
        return (snug_rough)(amount < 0 ? -1 : amount);
    const int dropped = 56 - __builtin_clzll((uint64_t)amount);
    return (snug_rough)((dropped << 7) + (int)(amount >> dropped));
}
