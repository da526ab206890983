#include "server/system/batcher.h"

#include "server/system/clock.h"

void snug_batcher_init(snug_batcher *batcher)
{
    snug_condition_init(&batcher->released);
    pthread_mutex_init(&batcher->lock, NULL);
}

void snug_batcher_release(snug_batcher *batcher)
{
    pthread_cond_destroy(&batcher->released);
    pthread_mutex_destroy(&batcher->lock);
}

static void release_batch(snug_batcher *batcher)
{
    batcher->waiting = 0;
    batcher->batches++;
    pthread_cond_broadcast(&batcher->released);
}

/* The first to wait does this for all, so that the others sleep undisturbed. */
static void time_batch(snug_batcher *batcher)
{
    const uint64_t own = batcher->batches;
    const int64_t latest = batcher->last_joined + batcher->longest_wait_ms;
    while (batcher->batches == own) {
        const int64_t quiet = batcher->last_joined + batcher->longest_wait_ms / 4;
        const int64_t due = quiet < latest ? quiet : latest;
        if (snug_monotonic_ms() >= due)
            release_batch(batcher);
        else
            snug_wait_until(&batcher->released, &batcher->lock, due);
    }
}

void snug_batcher_join(snug_batcher *batcher)
{
    pthread_mutex_lock(&batcher->lock);
    const uint64_t own = batcher->batches;
    batcher->last_joined = snug_monotonic_ms();
    batcher->active++;
    batcher->waiting++;
    if (batcher->active == 1 || batcher->active >= batcher->most_active ||
        batcher->waiting >= batcher->batch_size)
        release_batch(batcher);
    else if (batcher->waiting == 1)
        time_batch(batcher);
    while (batcher->batches == own)
        pthread_cond_wait(&batcher->released, &batcher->lock);
    pthread_mutex_unlock(&batcher->lock);
}

void snug_batcher_leave(snug_batcher *batcher)
{
    pthread_mutex_lock(&batcher->lock);
    batcher->active--;
    pthread_mutex_unlock(&batcher->lock);
}
