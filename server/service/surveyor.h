/*
 * Counts the stranded GPUs and the pending GPU pods for /metrics. That visits every pod and fills
 * every node, so it is done after a scrape and not during one, on a snapshot.
 */
#pragma once

#include "server/service/service.h"

/* Start it as { service, stopping }. */
typedef struct snug_surveyor {
    snug_service *service;
    const atomic_bool *stopping;
    int64_t rests_until;
} snug_surveyor;

/* Makes a survey if a scrape has asked for one, and the last has been paid for. */
void snug_surveyor_tick(snug_surveyor *surveyor);
