/* Which members a gang needs, where it has more than its size. Private to gang_forming.c. */
#pragma once

#include "scheduler/model/cluster/gang.h"
#include "scheduler/model/cluster/gang_source.h"

typedef struct snug_role_shortfall {
    const snug_role_minimum *minimum; /* the first that is not met, or NULL */
    size_t present;
} snug_role_shortfall;

/* Sets `counts`, and marks the others as surplus. `source` gives minimums, and may be NULL. */
snug_result snug_choose_needed(snug_arena *arena, const snug_gang_source *source, snug_gang *gang,
                               snug_role_shortfall *shortfall);
