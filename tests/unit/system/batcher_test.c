#include "server/system/batcher.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <unistd.h>

/* A wait of an hour ends only by the rule under test, or by the suite's timeout. */
enum {
    AN_HOUR_MS = 3600 * 1000
};

TestSuite(batcher, .timeout = 60);

static atomic_uint set_out;

static void *join(void *batcher)
{
    snug_batcher_join(batcher);
    set_out++;
    return NULL;
}

static unsigned waiting_in(snug_batcher *batcher)
{
    pthread_mutex_lock(&batcher->lock);
    const unsigned waiting = batcher->waiting;
    pthread_mutex_unlock(&batcher->lock);
    return waiting;
}

/* With one errand out, two more wait, and the next sends them off. */
static void expect_the_fourth_to_release(snug_batcher batcher)
{
    snug_batcher_init(&batcher);
    snug_batcher_join(&batcher);
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, join, &batcher), 0);
    while (waiting_in(&batcher) < 2)
        usleep(1000);
    cr_expect_eq(set_out, 0);
    snug_batcher_join(&batcher);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    cr_expect_eq(set_out, 2);
    snug_batcher_release(&batcher);
}

Test(batcher, releases_when_full)
{
    expect_the_fourth_to_release((snug_batcher){ AN_HOUR_MS, .batch_size = 3, .most_active = 100 });
}

Test(batcher, releases_when_threads_run_short)
{
    expect_the_fourth_to_release((snug_batcher){ AN_HOUR_MS, .batch_size = 100, .most_active = 4 });
}

Test(batcher, calls_in_turn_never_wait)
{
    snug_batcher batcher = { AN_HOUR_MS, .batch_size = 100, .most_active = 100 };
    snug_batcher_init(&batcher);
    for (int i = 0; i < 3; i++) {
        snug_batcher_join(&batcher);
        snug_batcher_leave(&batcher);
    }
    cr_expect_eq(batcher.batches, 3);
    snug_batcher_release(&batcher);
}

Test(batcher, releases_half_empty_when_the_wait_is_over)
{
    for (unsigned wait_ms = 0; wait_ms <= 20; wait_ms += 20) {
        snug_batcher batcher = { wait_ms, .batch_size = 100, .most_active = 100 };
        snug_batcher_init(&batcher);
        snug_batcher_join(&batcher);
        snug_batcher_join(&batcher);
        cr_expect_eq(batcher.batches, 2);
        snug_batcher_release(&batcher);
    }
}
