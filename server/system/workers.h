/* Threads, and pools of them for work that waits, which must stay off the transport threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "scheduler/base/result.h"
#include <pthread.h>

typedef struct snug_workers snug_workers;

/* At most `queue_limit` jobs wait for a thread. Both counts are at least 1. */
snug_result snug_workers_start(const char *name, size_t threads, size_t queue_limit,
                               snug_workers **workers, snug_error *error);

/* Jobs start in order. Fails with SNUG_ERR_UNAVAILABLE when the queue is full. */
snug_result snug_workers_submit(snug_workers *workers, void (*job)(void *argument), void *argument);

/* Takes back the first waiting job whose argument matches. Gives that argument, or NULL. */
void *snug_pool_withdraw(snug_workers *workers, bool (*matches)(const void *argument));

/* Runs what is queued, and what those jobs submit, then frees the pool. NULL is fine. */
void snug_workers_stop(snug_workers *workers);

/* A thread by itself. The name shows in top and in debuggers, cut to 15 bytes. */
snug_result snug_thread_start(const char *name, void *(*run)(void *argument), void *argument,
                              pthread_t *thread, snug_error *error);
