/* Time, which the engine is told and never reads. */
#pragma once

#include <pthread.h>

#include "scheduler/base/text.h"

/* Milliseconds on a clock that never steps, for timeouts. */
int64_t snug_monotonic_ms(void);

/* The same clock in nanoseconds, for measuring. */
int64_t snug_monotonic_ns(void);

/* The processor time that the calling thread has used. */
int64_t snug_thread_cpu_ns(void);

/* Seconds since 1970. */
int64_t snug_wall_seconds(void);

void snug_sleep_ms(int64_t ms);

/* A condition for snug_wait_until. */
void snug_condition_init(pthread_cond_t *condition);

/* Waits for a signal. False once the monotonic clock has reached `ms`. */
bool snug_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t ms);

/* Stands in for the system's clocks, other than the processor's. */
typedef struct snug_clock {
    int64_t (*monotonic_ns)(void);
    int64_t (*wall_seconds)(void);
    void (*sleep_ms)(int64_t ms);
} snug_clock;

/* For tests, before any thread starts. */
void snug_clock_replace(const snug_clock *clock);

/* Appends the present time as a JSON string in RFC 3339, with 1 to 9 decimals. */
void snug_json_now(snug_text *out, int decimals);
