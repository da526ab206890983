/* Durations, counted into fixed buckets by any number of threads without a lock. */
#pragma once

#include <stdatomic.h>

#include "scheduler/base/text.h"

enum {
    SNUG_HISTOGRAM_BOUNDS = 17
};

/* Start it as { 0 }. */
typedef struct snug_histogram {
    atomic_uint_least64_t buckets[SNUG_HISTOGRAM_BOUNDS + 1];
    atomic_uint_least64_t sum_ns;
    bool is_for_waits; /* its bounds are a thousand times as long, up to eight hours */
} snug_histogram;

/* How one kind of call has fared. */
typedef struct snug_timing {
    snug_histogram durations;
    atomic_uint_least64_t errors;
} snug_timing;

void snug_histogram_observe(snug_histogram *histogram, int64_t ns);

/* Its series in Prometheus' text format, in seconds. `label` is such as verb="filter". */
void snug_histogram_format(snug_text *out, const snug_histogram *histogram, const char *name,
                           const char *label);
