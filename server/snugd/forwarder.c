#include "server/snugd/forwarder.h"

#include <unistd.h>

#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    WORKERS = 8,
    MOST_BINDS = 32, /* at the leader at once, besides those that it parks */
    MOST_OTHERS = 8,
    QUEUE = 16384,
    LONGEST_CALL_MS = 30 * 1000, /* more than the leader spends on a bind, unless it is parked */
    TAKEOVER_MS = 5000,          /* allowed for, after a Lease has run out */
    OUTAGE_GAP_MS = 60 * 1000,   /* failures this far apart are of different outages */
    DRAIN_MS = 5000,
    RETRY_US = 50000,
};

/* Its workers start calls, and pause between attempts. Its relay waits for the answers. */
struct lane {
    snug_workers *workers;
    snug_relay *relay;
};

struct snug_forwarder {
    snug_service *service;
    struct lane binds, others; /* binds wait on the API server, and must hold up no filter */
    int64_t patience_ms;
    atomic_int_least64_t failing_since; /* 0 if the last attempt reached a leader */
    atomic_int_least64_t failed_at;
    atomic_int_least64_t drained_at; /* 0 until snugd stops */
};

struct forward_job {
    snug_forwarder *forwarder;
    const struct lane *lane;
    snug_forward_options options;
    snug_call *call;
    const char *path;
    int64_t deadline;
    snug_leader leader;
};

/* A frozen leader never answers, and its connection never breaks. It does lose the Lease. */
static bool is_wanted(void *context)
{
    const struct forward_job *job = context;
    snug_forwarder *forwarder = job->forwarder;
    const int64_t now = snug_monotonic_ms(), drained_at = atomic_load(&forwarder->drained_at);
    const snug_leader leader = snug_election_leader(forwarder->service->election);
    return now < job->deadline && (drained_at == 0 || now < drained_at + DRAIN_MS) &&
           leader.changes == job->leader.changes;
}

/*
 * Calls wait out a change of leader, which spares their pods kube-scheduler's backoff. Its one loop
 * waits too, though, so once there has been time for that change they fail at once.
 */
static bool should_wait(const struct forward_job *job)
{
    snug_forwarder *forwarder = job->forwarder;
    const int64_t now = snug_monotonic_ms();
    int_least64_t since = 0;
    if (now - atomic_exchange(&forwarder->failed_at, now) > OUTAGE_GAP_MS)
        atomic_store(&forwarder->failing_since, 0);
    if (atomic_compare_exchange_strong(&forwarder->failing_since, &since, now))
        since = now;
    return now - since < forwarder->patience_ms && now < job->deadline &&
           atomic_load(&forwarder->drained_at) == 0;
}

static void give_up(const struct forward_job *job, const snug_error *cause)
{
    snug_error error;
    snug_error_set(&error, "no leader answers: %s", cause->message);
    snug_metrics_count(&job->forwarder->service->metrics, SNUG_COUNTER_FORWARD_FAILED);
    SNUG_LOG(WARNING, "call not forwarded", { "path", job->options.path },
             { "error", cause->message });
    snug_call_fail(job->call, SNUG_ERR_UNAVAILABLE, &error);
}

static void run_job(void *argument);

static void pause_and_run_job(void *job)
{
    usleep(RETRY_US);
    run_job(job);
}

/* Every call that comes here is safe to repeat. */
static void conclude(void *context, snug_result result, snug_bytes reply, const snug_error *error)
{
    struct forward_job *job = context;
    snug_forwarder *forwarder = job->forwarder;
    if (result == SNUG_ERR_UNAVAILABLE) {
        if (!should_wait(job) ||
            snug_workers_submit(job->lane->workers, pause_and_run_job, job) != SNUG_OK)
            give_up(job, error);
        return;
    }
    atomic_store(&forwarder->failing_since, 0);
    snug_metrics_count(&forwarder->service->metrics, SNUG_COUNTER_FORWARD_ANSWERED);
    if (result == SNUG_OK)
        snug_call_reply(job->call, reply);
    else
        job->options.answer_here(job->options.context, job->call, result, error);
}

static snug_result ask_leader(struct forward_job *job, snug_error *error)
{
    snug_forwarder *forwarder = job->forwarder;
    job->leader = snug_election_leader(forwarder->service->election);
    if (snug_is_empty(job->leader.address))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s",
                         snug_held_term(forwarder->service) ? "this replica is still taking over"
                                                            : "no replica holds the Lease");
    if (!is_wanted(job))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "the call waited too long for its turn");
    const snug_relay_call call = { job->leader.address, job->path, job->call->body,
                                   is_wanted,           conclude,  job };
    return snug_relay_post(job->lane->relay, call, error);
}

static void run_job(void *argument)
{
    struct forward_job *job = argument;
    if (snug_leading_term(job->forwarder->service) != 0) {
        atomic_store(&job->forwarder->failing_since, 0);
        job->options.answer_here(job->options.context, job->call, SNUG_OK, NULL);
        return;
    }
    snug_error error = { 0 };
    const snug_result result = ask_leader(job, &error);
    if (result != SNUG_OK)
        conclude(job, result, snug_bytes_of(""), &error);
}

snug_result snug_forward(snug_forwarder *forwarder, snug_forward_options options, snug_call *call,
                         snug_error *error)
{
    struct forward_job *job;
    SNUG_NEW(&call->arena, job, 1);
    *job =
        (struct forward_job){ forwarder, options.is_bind ? &forwarder->binds : &forwarder->others,
                              options, call, .deadline = snug_monotonic_ms() + LONGEST_CALL_MS };
    SNUG_KEEP(job->path, snug_arena_printf(&call->arena, SNUG_FORWARDED_PREFIX "%s", options.path));
    if (snug_workers_submit(job->lane->workers, run_job, job) != SNUG_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "too many calls are waiting for the leader");
    return SNUG_OK;
}

static snug_result open_lane(const char *name, snug_relay_tls tls, size_t most_calls,
                             struct lane *lane, snug_error *error)
{
    SNUG_TRY(snug_relay_open(tls, most_calls, &lane->relay, error));
    return snug_workers_start(name, WORKERS, QUEUE, &lane->workers, error);
}

snug_result snug_forwarder_start(snug_service *service, unsigned lease_seconds, snug_relay_tls tls,
                                 snug_forwarder **forwarder, snug_error *error)
{
    snug_forwarder *made;
    SNUG_KEEP(made, malloc(sizeof *made));
    *made = (snug_forwarder){ service, .patience_ms = 1000 * (int64_t)lease_seconds + TAKEOVER_MS };
    snug_result result = open_lane("forward-bind", tls, MOST_BINDS + service->most_parked_binds,
                                   &made->binds, error);
    if (result == SNUG_OK)
        result = open_lane("forward", tls, MOST_OTHERS, &made->others, error);
    if (result == SNUG_OK)
        *forwarder = made;
    else
        snug_forwarder_stop(made);
    return result;
}

void snug_forwarder_drain(snug_forwarder *forwarder)
{
    if (forwarder != NULL)
        atomic_store(&forwarder->drained_at, snug_monotonic_ms());
}

void snug_forwarder_stop(snug_forwarder *forwarder)
{
    if (forwarder == NULL)
        return;
    snug_workers_stop(forwarder->binds.workers);
    snug_workers_stop(forwarder->others.workers);
    snug_relay_close(forwarder->binds.relay);
    snug_relay_close(forwarder->others.relay);
    free(forwarder);
}
