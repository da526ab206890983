#include "server/system/pool.h"

#include <stdlib.h>

#include "server/system/thread.h"

struct job {
    void (*run)(void *argument);
    void *argument;
};

struct snug_pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct job *ring;
    size_t capacity, first, count;
    bool stopping;
    size_t thread_count;
    pthread_t threads[];
};

/* Waits for a job. False once the pool is stopping and none is left. */
static bool take_job(snug_pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->count == 0 && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->lock);
    const bool found = pool->count > 0;
    if (found) {
        *job = pool->ring[pool->first];
        pool->first = (pool->first + 1) % pool->capacity;
        pool->count--;
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}

static void *work(void *pool)
{
    for (struct job job; take_job(pool, &job);)
        job.run(job.argument);
    return NULL;
}

static snug_result fill(snug_pool *pool, const char *name, size_t threads, snug_error *error)
{
    pool->ring = calloc(pool->capacity, sizeof *pool->ring);
    SNUG_ENSURE(pool->ring != NULL, SNUG_ERR_NO_MEMORY);
    for (; pool->thread_count < threads; pool->thread_count++)
        SNUG_TRY(snug_thread_start(name, work, pool, &pool->threads[pool->thread_count], error));
    return SNUG_OK;
}

snug_result snug_pool_start(const char *name, size_t threads, size_t queue_limit, snug_pool **pool,
                            snug_error *error)
{
    snug_pool *made = malloc(sizeof *made + threads * sizeof *made->threads);
    SNUG_ENSURE(made != NULL, SNUG_ERR_NO_MEMORY);
    *made = (snug_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .capacity = queue_limit };
    const snug_result result = fill(made, name, threads, error);
    if (result == SNUG_OK)
        *pool = made;
    else
        snug_pool_stop(made);
    return result;
}

snug_result snug_pool_submit(snug_pool *pool, void (*job)(void *argument), void *argument)
{
    pthread_mutex_lock(&pool->lock);
    const bool has_room = pool->count < pool->capacity;
    if (has_room) {
        pool->ring[(pool->first + pool->count++) % pool->capacity] = (struct job){ job, argument };
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return has_room ? SNUG_OK : SNUG_ERR_UNAVAILABLE;
}

static struct job *waiting_at(const snug_pool *pool, size_t place)
{
    return &pool->ring[(pool->first + place) % pool->capacity];
}

void *snug_pool_withdraw(snug_pool *pool, bool (*matches)(const void *argument))
{
    pthread_mutex_lock(&pool->lock);
    size_t place = 0;
    while (place < pool->count && !matches(waiting_at(pool, place)->argument))
        place++;
    void *argument = NULL;
    if (place < pool->count) {
        argument = waiting_at(pool, place)->argument;
        for (pool->count--; place < pool->count; place++)
            *waiting_at(pool, place) = *waiting_at(pool, place + 1);
    }
    pthread_mutex_unlock(&pool->lock);
    return argument;
}

void snug_pool_stop(snug_pool *pool)
{
    if (pool == NULL)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool->ring);
    free(pool);
}
