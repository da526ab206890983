/*
 * Holds back threads whose calls overlap, so that they send them together. One that comes while no
 * other is active never waits, so a caller that sends one call at a time loses nothing.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

typedef struct snug_batcher {
    /* Set these before snug_batcher_init, and leave the rest zero. */
    unsigned longest_wait_ms; /* a batch also goes once nobody has come for a quarter of this */
    unsigned batch_size;      /* or when so many wait */
    unsigned most_active;     /* or when so many wait or are sending */

    pthread_mutex_t lock;
    pthread_cond_t released;
    unsigned active, waiting;
    uint64_t batches;
    int64_t last_joined;
} snug_batcher;

void snug_batcher_init(snug_batcher *batcher);
void snug_batcher_release(snug_batcher *batcher);

/* Waits until its batch goes. Leave once the call is done. */
void snug_batcher_join(snug_batcher *batcher);
void snug_batcher_leave(snug_batcher *batcher);
