#include "clients/cli/simulate_jobs.h"

#include <math.h>

#include "clients/cli/progress.h"
#include "clients/cli/simulate_input.h"
#include "clients/cli/simulate_text.h"
#include "scheduler/codec/wire.h"
#include "scheduler/simulate/replay.h"
#include "scheduler/simulate/timeline.h"

struct comparison {
    snug_cli *cli;
    const snug_simulate_options *options;
    snug_timeline timeline;
    snug_job_outcome last; /* all runs agree on which jobs ran */
    size_t policy_count, policies_done;
    unsigned runs, runs_done; /* of the present policy */
    snug_progress progress;
};

static const char *policy_name(const snug_timeline *timeline)
{
    return timeline->moves ? "defrag" : snug_job_policy_names[timeline->policy];
}

static void show_progress(void *context, size_t jobs_done)
{
    struct comparison *comparison = context;
    const double of_run = (double)jobs_done / (double)comparison->timeline.jobs.count;
    const double of_policy = (comparison->runs_done + of_run) / comparison->runs;
    snug_progress_show(&comparison->progress, policy_name(&comparison->timeline),
                       ((double)comparison->policies_done + of_policy) /
                           (double)comparison->policy_count);
}

static double mean_of(snug_waits waits)
{
    return waits.count > 0 ? waits.sum / (double)waits.count : 0;
}

static snug_result run_policy(struct comparison *comparison, Snug__Cli__Waits **result,
                              snug_error *error)
{
    snug_timeline *timeline = &comparison->timeline;
    Snug__Cli__Waits *mean;
    SNUG_KEEP(mean, snug_message_new(&snug__cli__waits__descriptor, &comparison->cli->arena));
    mean->policy = (char *)policy_name(timeline);
    /* The seed settles only the other policies' ties. */
    comparison->runs = timeline->policy == SNUG_JOBS_SNUG ? 1 : comparison->options->runs;
    for (comparison->runs_done = 0; comparison->runs_done < comparison->runs;
         comparison->runs_done++) {
        timeline->seed = (uint64_t)comparison->options->seed + comparison->runs_done;
        SNUG_TRY(snug_timeline_run(timeline, &comparison->last, error));
        mean->large_mean += mean_of(comparison->last.large);
        mean->large_longest += (double)comparison->last.large.longest;
        mean->other_mean += mean_of(comparison->last.other);
        mean->other_longest += (double)comparison->last.other.longest;
    }
    double *const sums[] = { &mean->large_mean, &mean->large_longest, &mean->other_mean,
                             &mean->other_longest };
    for (size_t i = 0; i < SNUG_COUNT(sums); i++)
        *sums[i] = round(*sums[i] / comparison->runs);
    mean->restarts = (uint32_t)comparison->last.restarts;
    mean->lost_gpu_seconds =
        (double)comparison->last.restarted_gpus * (double)timeline->restart_seconds;
    *result = mean;
    return SNUG_OK;
}

static snug_result run_policies(struct comparison *comparison, const bool *wanted,
                                Snug__Cli__JobSimulation *simulation, snug_error *error)
{
    SNUG_NEW(&comparison->cli->arena, simulation->policies, comparison->policy_count);
    comparison->progress = snug_progress_begin();
    snug_result result = SNUG_OK;
    for (snug_job_policy policy = 0; result == SNUG_OK && policy < SNUG_JOB_POLICY_COUNT;
         policy++) {
        if (!wanted[policy])
            continue;
        comparison->timeline.policy = policy;
        result = run_policy(comparison, &simulation->policies[comparison->policies_done], error);
        simulation->n_policies = ++comparison->policies_done;
    }
    if (result == SNUG_OK && comparison->options->defrag) {
        comparison->timeline.policy = SNUG_JOBS_SNUG;
        comparison->timeline.moves = &comparison->options->moves;
        result = run_policy(comparison, &simulation->policies[simulation->n_policies++], error);
    }
    snug_progress_end(&comparison->progress);
    return result;
}

static snug_result warn_of_left_out(const snug_job_outcome *outcome, snug_arena *arena,
                                    snug_notes *warnings)
{
    if (outcome->left_out == 0)
        return SNUG_OK;
    return snug_notes_add(warnings, arena,
                          "left out %zu of the jobs, which no rack could ever hold; the smallest "
                          "has %lld GPUs",
                          outcome->left_out, (long long)outcome->smallest_left_out);
}

snug_result snug_simulate_jobs(snug_cli *cli, snug_error *error)
{
    const snug_simulate_options *options = (const snug_simulate_options *)cli->options;
    struct comparison comparison = { cli, options };
    bool wanted[SNUG_JOB_POLICY_COUNT] = { 0 };
    SNUG_TRY(
        snug_read_policies(cli, snug_job_policy_names, wanted, &comparison.policy_count, error));
    comparison.policy_count += options->defrag;
    SNUG_SCOPED(snug_scenario_close) snug_scenario scenario = { 0 };
    SNUG_TRY(snug_scenario_read(&scenario, cli, error));
    snug_cluster *cluster = &scenario.backend.cluster;
    comparison.timeline = (snug_timeline){
        .cluster = cluster,
        .jobs = scenario.jobs,
        .within = options->within ? options->within : SNUG_TRACE_RACK_LABEL,
        .restart_seconds = options->restart_cost,
        .on_progress = show_progress,
        .context = &comparison,
    };

    Snug__Cli__JobSimulation simulation = SNUG__CLI__JOB_SIMULATION__INIT;
    SNUG_TRY(run_policies(&comparison, wanted, &simulation, error));
    SNUG_TRY(warn_of_left_out(&comparison.last, &cli->arena, &scenario.backend.warnings));
    simulation.nodes = (uint32_t)snug_bitset_count(&cluster->columns.known);
    simulation.gpus = (uint32_t)(snug_gpu_totals_of(cluster).capacity / SNUG_WHOLE_GPU);
    simulation.racks = (uint32_t)comparison.last.racks;
    simulation.large_jobs = (uint32_t)comparison.last.large.count;
    simulation.other_jobs = (uint32_t)comparison.last.other.count;
    simulation.runs = options->runs;
    simulation.warnings = scenario.backend.warnings.items;
    simulation.n_warnings = scenario.backend.warnings.count;
    return snug_cli_print_json(cli, &simulation.base) ? SNUG_OK
                                                      : snug_print_job_simulation(cli, &simulation);
}
