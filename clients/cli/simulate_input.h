/* The nodes, and the pods or jobs, that `snug simulate` is given. */
#pragma once

#include "clients/cli/backend.h"
#include "clients/cli/subjects.h"
#include "scheduler/defrag/limits.h"
#include "scheduler/simulate/trace.h"
#include "scheduler/workload/workload.h"

typedef struct snug_simulate_options {
    snug_subject_options subjects;
    const char *node_trace, *pod_trace, *job_trace;
    const char *racks, *trace_cluster, *within;
    const char **policies;
    size_t policy_count;
    const char *load;
    unsigned runs, seed;
    bool defrag;
    snug_move_limits moves;
    unsigned restart_cost;
} snug_simulate_options;

/* Start it as { 0 }, do not move it, and close it even if reading failed. */
typedef struct snug_scenario {
    snug_backend backend; /* its warnings are those of the whole scenario */
    snug_workloads workloads;
    snug_pod_list pods;
    snug_job_trace jobs;
} snug_scenario;

snug_result snug_scenario_read(snug_scenario *scenario, snug_cli *cli, snug_error *error);
void snug_scenario_close(snug_scenario *scenario);

/* Marks which of the names, a list that ends with NULL, --policy asks for, and counts them. */
snug_result snug_read_policies(snug_cli *cli, const char *const *names, bool *wanted, size_t *count,
                               snug_error *error);
