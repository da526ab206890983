/*
 * One run over time: jobs arrive, wait, run and leave. Whenever one comes or goes, every waiting
 * job that fits starts, oldest first, even ahead of an older one that does not.
 */
#pragma once

#include "scheduler/defrag/limits.h"
#include "scheduler/simulate/trace.h"

typedef enum snug_job_policy {
    SNUG_JOBS_SNUG,
    SNUG_JOBS_BEST_FIT,
    SNUG_JOBS_RACK_FIT,
    SNUG_JOBS_SPREAD,
    SNUG_JOB_POLICY_COUNT
} snug_job_policy;

/* It ends with NULL. */
extern const char *const snug_job_policy_names[];

typedef struct snug_timeline {
    snug_cluster *cluster; /* its own pods stay throughout; it is left with the same pods */
    snug_job_trace jobs;
    const char *within; /* the node label that tells racks apart */
    snug_job_policy policy;
    /* NULL unless running jobs are moved, which only SNUG_JOBS_SNUG does. A move takes no time. */
    const snug_move_limits *moves;
    int64_t restart_seconds; /* that a job runs longer each time it is moved */
    uint64_t seed;
    void (*on_progress)(void *context, size_t jobs_arrived); /* may be NULL */
    void *context;
} snug_timeline;

enum {
    SNUG_LARGE_JOB_GPUS = 8 /* a large job has more */
};

/* In seconds, from submission to start. */
typedef struct snug_waits {
    size_t count;
    double sum;
    int64_t longest;
} snug_waits;

typedef struct snug_job_outcome {
    snug_waits large, other;
    size_t racks;
    size_t restarts;           /* of jobs, by moves */
    int64_t restarted_gpus;    /* summed over those */
    size_t left_out;           /* jobs that would not fit even if no other were running */
    int64_t smallest_left_out; /* in GPUs */
} snug_job_outcome;

snug_result snug_timeline_run(const snug_timeline *timeline, snug_job_outcome *outcome,
                              snug_error *error);
