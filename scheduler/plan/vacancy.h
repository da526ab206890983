/* The hosts that have room for a party's pods, in the order in which they are to be filled. */
#pragma once

#include "scheduler/plan/attempt.h"

/* Nothing is displaced while there is plain room, and no pod waits that could run now. */
typedef enum snug_preference {
    SNUG_RUNNING,
    SNUG_STARTING,
    SNUG_PLANNED,
    SNUG_RUNNING_DISPLACING,
    SNUG_STARTING_DISPLACING,
    SNUG_PLANNED_DISPLACING,
    SNUG_PREFERENCE_COUNT,
} snug_preference;

/* Start it as { attempt, party }, and release it when done. */
typedef struct snug_vacancies {
    snug_attempt *attempt;
    snug_party *party;
    snug_arena arena;
    snug_bitset running; /* by node id: those that may still take a pod; empty until it is asked */
    size_t surveyed;     /* hosts are looked at only as far as the pods need */
    /* A lane's hosts are in the same topology domains, so one refusal for spread holds for all. */
    struct snug_lanes {
        struct snug_lane *items;
        size_t count;
    } lanes[SNUG_PREFERENCE_COUNT];
} snug_vacancies;

/* Places the party's pods until none is left, or no host takes the next. More may be planned then.
 */
snug_result snug_vacancies_fill(snug_vacancies *vacancies);

void snug_vacancies_release(snug_vacancies *vacancies);

/* Places as many of the party as the attempt's hosts will take. */
snug_result snug_attempt_accommodate(snug_attempt *attempt, snug_party *party);
