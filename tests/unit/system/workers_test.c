#include "server/system/workers.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>

static void count(void *counter)
{
    ++*(atomic_int *)counter;
}

static void meet(void *barrier)
{
    pthread_barrier_wait(barrier);
}

static void meet_twice(void *barrier)
{
    meet(barrier);
    meet(barrier);
}

Test(workers, refuses_when_full_and_runs_the_rest_before_stopping, .timeout = 60)
{
    enum {
        THREADS = 3,
        LIMIT = 5
    };
    snug_workers *workers;
    cr_assert_eq(snug_workers_start("test", THREADS, LIMIT, &workers, &(snug_error){ 0 }), SNUG_OK);
    /* Nobody passes unless all the threads run at once. */
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(snug_workers_submit(workers, meet_twice, &barrier), SNUG_OK);
    meet(&barrier);

    atomic_int done = 0;
    for (int i = 0; i < LIMIT; i++)
        cr_expect_eq(snug_workers_submit(workers, count, &done), SNUG_OK);
    cr_expect_eq(snug_workers_submit(workers, count, &done), SNUG_ERR_UNAVAILABLE);
    meet(&barrier);
    snug_workers_stop(workers);
    cr_expect_eq(done, LIMIT);
    pthread_barrier_destroy(&barrier);
}

static bool is_negative(const void *counter)
{
    return *(const atomic_int *)counter < 0;
}

Test(workers, a_withdrawn_job_makes_room_and_never_runs, .timeout = 60)
{
    snug_workers *workers;
    cr_assert_eq(snug_workers_start("test", 1, 3, &workers, &(snug_error){ 0 }), SNUG_OK);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    cr_assert_eq(snug_workers_submit(workers, meet_twice, &barrier), SNUG_OK);
    meet(&barrier);

    atomic_int counters[] = { 0, -5, 0, 0 };
    for (int i = 0; i < 3; i++)
        cr_expect_eq(snug_workers_submit(workers, count, &counters[i]), SNUG_OK);
    cr_expect_eq(snug_pool_withdraw(workers, is_negative), &counters[1]);
    cr_expect_null(snug_pool_withdraw(workers, is_negative));
    cr_expect_eq(snug_workers_submit(workers, count, &counters[3]), SNUG_OK);
    meet(&barrier);
    snug_workers_stop(workers);
    cr_expect(counters[0] == 1 && counters[1] == -5 && counters[2] == 1 && counters[3] == 1);
    pthread_barrier_destroy(&barrier);
}
