/* One attempt from start to end: the nodes that exist first, then new ones, and gangs whole. */
#include <stdlib.h>

#include "scheduler/plan/attempt.h"

struct run {
    snug_attempt *attempt;
    snug_batches ungrouped; /* in the order in which they are served */
    bool *gang_placed;      /* by gang */
    bool counts_future_domains;
};

static size_t count_left(snug_batches batches)
{
    size_t left = 0;
    for (size_t i = 0; i < batches.count; i++)
        left += snug_batch_left(batches.items[i]);
    return left;
}

/* One batch's pods can be what another's affinity or spread awaits. */
snug_result snug_attempt_serve(snug_attempt *attempt, snug_batches batches)
{
    bool has_pod_rules = false;
    for (size_t i = 0; i < batches.count; i++)
        has_pod_rules |= batches.items[i]->type->has_pod_rules;
    size_t before;
    do {
        before = attempt->binding_count;
        for (size_t i = 0; i < batches.count; i++)
            SNUG_TRY(snug_attempt_fill(attempt, batches.items[i]));
        SNUG_TRY(snug_attempt_buy(attempt, batches));
    } while (has_pod_rules && attempt->binding_count > before && count_left(batches) > 0);
    return SNUG_OK;
}

static snug_result serve_gang(struct run *run, size_t index)
{
    snug_attempt *attempt = run->attempt;
    if (run->gang_placed[index] || snug_problem_is_spent(attempt->problem))
        return SNUG_OK;
    return snug_attempt_place_gang(attempt, attempt->problem->gangs[index],
                                   run->counts_future_domains, &run->gang_placed[index]);
}

static snug_result has_offers(snug_attempt *attempt, snug_pod_type *type, bool *any)
{
    const snug_problem *problem = attempt->problem;
    SNUG_TRY(snug_problem_fit_offers(attempt->problem, type));
    *any = false;
    for (size_t i = 0; !*any && i < problem->offer_count; i++)
        *any =
            type->offer_fits[i].usable && snug_quota_allows(&attempt->quota, &problem->offers[i]);
    return SNUG_OK;
}

static bool needs_new_node(const snug_attempt *attempt, const snug_batch *batch, snug_mark since)
{
    for (size_t i = since.bindings; i < attempt->binding_count; i++)
        if (attempt->bindings[i].host >= attempt->existing_count)
            return true;
    return batch->type->affinity.count > 0 && attempt->host_count > attempt->existing_count;
}

/*
 * kube-scheduler knows only the domains that have a node. If it can place them all as things stand,
 * nothing is launched for the sake of a wider spread.
 */
static snug_result spread_without_launching(snug_attempt *attempt, snug_batch *batch)
{
    const snug_mark mark = snug_attempt_mark(attempt);
    snug_batch_count_future_domains(batch, false);
    attempt->certain_steps = mark.steps;
    SNUG_TRY(snug_attempt_fill(attempt, batch));
    attempt->certain_steps = SIZE_MAX;
    bool waits = needs_new_node(attempt, batch, mark);
    if (!waits && snug_batch_left(batch) > 0)
        SNUG_TRY(has_offers(attempt, batch->type, &waits));
    if (waits)
        return snug_attempt_undo(attempt, mark);
    for (size_t i = mark.bindings; i < attempt->binding_count; i++)
        attempt->bindings[i].early = true;
    return SNUG_OK;
}

static snug_result fill_hosts(const struct run *run, snug_batch *batch)
{
    snug_attempt *attempt = run->attempt;
    if (batch->type->spreads && run->counts_future_domains && batch->placed == 0 &&
        attempt->existing_count > 0)
        SNUG_TRY(spread_without_launching(attempt, batch));
    snug_batch_count_future_domains(batch, run->counts_future_domains);
    return snug_attempt_fill(attempt, batch);
}

static int32_t priority_of(const snug_batch *batch)
{
    return batch->type->incoming.pod.priority;
}

static bool gang_goes_first(const snug_pending_gang *gang, const snug_batch *batch)
{
    const snug_pod_type *type = snug_pending_gang_first(gang)->type;
    return type->incoming.pod.priority != priority_of(batch)
               ? type->incoming.pod.priority > priority_of(batch)
               : type->incoming.pod.gpu.count >= batch->type->incoming.pod.gpu.count;
}

/* Nodes are bought for all ungrouped pods at once, unless a lower gang would then go first. */
static snug_result run_round(struct run *run)
{
    snug_attempt *attempt = run->attempt;
    const snug_problem *problem = attempt->problem;
    const snug_batches ungrouped = run->ungrouped;
    size_t bought = 0;
    for (size_t batch = 0, gang = 0; batch < ungrouped.count || gang < problem->gang_count;) {
        if (gang == problem->gang_count ||
            (batch < ungrouped.count &&
             !gang_goes_first(problem->gangs[gang], ungrouped.items[batch]))) {
            SNUG_TRY(fill_hosts(run, ungrouped.items[batch++]));
            continue;
        }
        const int32_t priority =
            snug_pending_gang_first(problem->gangs[gang])->type->incoming.pod.priority;
        if (bought < batch && priority_of(ungrouped.items[bought]) > priority) {
            SNUG_TRY(snug_attempt_buy(attempt,
                                      (snug_batches){ ungrouped.items + bought, batch - bought }));
            bought = batch;
        }
        SNUG_TRY(serve_gang(run, gang++));
    }
    return snug_attempt_buy(attempt,
                            (snug_batches){ ungrouped.items + bought, ungrouped.count - bought });
}

static int by_boost(const void *first, const void *second)
{
    const snug_batch *a = *(snug_batch *const *)first, *b = *(snug_batch *const *)second;
    if (priority_of(a) != priority_of(b))
        return priority_of(a) > priority_of(b) ? -1 : 1;
    if (a->type->boost != b->type->boost)
        return a->type->boost > b->type->boost ? -1 : 1;
    return a->type->index < b->type->index ? -1 : 1;
}

static snug_result set_out(struct run *run)
{
    snug_attempt *attempt = run->attempt;
    const snug_problem *problem = attempt->problem;
    SNUG_NEW(&attempt->arena, run->gang_placed, problem->gang_count);
    SNUG_NEW(&attempt->arena, run->ungrouped.items, problem->type_count);
    for (size_t i = 0; i < problem->type_count; i++)
        if (attempt->batches[i].count > 0)
            run->ungrouped.items[run->ungrouped.count++] = &attempt->batches[i];
    qsort(run->ungrouped.items, run->ungrouped.count, sizeof *run->ungrouped.items, by_boost);
    return SNUG_OK;
}

/* Only a pod with affinity or spread can gain by what is placed after its turn. */
static bool could_gain(const struct run *run)
{
    const snug_problem *problem = run->attempt->problem;
    for (size_t i = 0; i < run->ungrouped.count; i++)
        if (snug_batch_left(run->ungrouped.items[i]) > 0 &&
            run->ungrouped.items[i]->type->has_pod_rules)
            return true;
    for (size_t t = 0; t < problem->gang_count; t++)
        for (size_t i = 0; !run->gang_placed[t] && i < problem->gangs[t]->pods.count; i++)
            if (problem->gangs[t]->pods.items[i]->type->has_pod_rules)
                return true;
    return false;
}

snug_result snug_attempt_run(snug_attempt *attempt)
{
    struct run run = { attempt, .counts_future_domains = !attempt->strategy.launches_nothing };
    SNUG_TRY(set_out(&run));
    for (;;) {
        const size_t before = attempt->binding_count;
        SNUG_TRY(run_round(&run));
        if (!could_gain(&run) || snug_problem_is_spent(attempt->problem))
            return SNUG_OK;
        if (attempt->binding_count == before && !run.counts_future_domains)
            return SNUG_OK;
        /* A domain that has not come to be by now holds no pod back. */
        run.counts_future_domains &= attempt->binding_count > before;
    }
}
