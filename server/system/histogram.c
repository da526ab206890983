#include "server/system/histogram.h"

#include <inttypes.h>

/* From a filter on a small cluster to a bind that waits out the API server. */
static const int64_t bounds_us[SNUG_HISTOGRAM_BOUNDS] = {
    100,    250,    500,    1000,    2500,    5000,    10000,    25000,    50000,
    100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, 30000000,
};

static int64_t bound_us(const snug_histogram *histogram, size_t bucket)
{
    return bounds_us[bucket] * (histogram->is_for_waits ? 1000 : 1);
}

void snug_histogram_observe(snug_histogram *histogram, int64_t ns)
{
    size_t bucket = 0;
    while (bucket < SNUG_HISTOGRAM_BOUNDS && ns > 1000 * bound_us(histogram, bucket))
        bucket++;
    atomic_fetch_add_explicit(&histogram->buckets[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum_ns, (uint64_t)ns, memory_order_relaxed);
}

/* The count is the sum of the buckets as they were read, so the two always agree. */
void snug_histogram_format(snug_text *out, const snug_histogram *histogram, const char *name,
                           const char *label)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= SNUG_HISTOGRAM_BOUNDS; bucket++) {
        count += atomic_load_explicit(&histogram->buckets[bucket], memory_order_relaxed);
        snug_text_printf(out, "%s_bucket{%s,le=\"", name, label);
        if (bucket < SNUG_HISTOGRAM_BOUNDS)
            snug_text_printf(out, "%g", (double)bound_us(histogram, bucket) / 1e6);
        else
            snug_text_puts(out, "+Inf");
        snug_text_printf(out, "\"} %" PRIu64 "\n", count);
    }
    const uint64_t sum_ns = atomic_load_explicit(&histogram->sum_ns, memory_order_relaxed);
    snug_text_printf(out, "%s_sum{%s} %.9f\n", name, label, (double)sum_ns / 1e9);
    snug_text_printf(out, "%s_count{%s} %" PRIu64 "\n", name, label, count);
}
