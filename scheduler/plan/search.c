#include "scheduler/plan/search.h"

#include "scheduler/plan/bid.h"
#include "scheduler/plan/outline.h"
#include "scheduler/plan/run.h"

/* One node too many is a large part of a small plan's price, and trying again costs it little. */
enum {
    SMALL_PLAN = 200, /* pods */
    MOST_RETRIES = 48,
    RETRY_WORK = 1000000,
};

struct search {
    snug_problem *problem;
    snug_solution *solution;
    snug_strategy best;
    size_t *placed, *best_placed; /* by shape */
    snug_arena arena;
};

static void release(struct search *search)
{
    snug_arena_release(&search->arena);
}

static void count_placed(const snug_problem *problem, const snug_attempt *attempt, size_t *placed)
{
    memset(placed, 0, problem->shape_count * sizeof *placed);
    for (size_t i = 0; i < attempt->seat_count; i++)
        placed[attempt->seats[i].pod->shape->index]++;
}

/* More pods win, those of the highest priority first. */
static bool beats_best(struct search *search, const snug_attempt *attempt, snug_plan_cost tally)
{
    const snug_problem *problem = search->problem;
    count_placed(problem, attempt, search->placed);
    if (search->solution->attempt == NULL)
        return true;
    int64_t lead = 0;
    for (size_t i = 0; i < problem->shape_count; i++) {
        lead += (int64_t)search->placed[i] - (int64_t)search->best_placed[i];
        if (lead != 0 &&
            (i + 1 == problem->shape_count || problem->shapes[i + 1]->candidate.pod.priority !=
                                                  problem->shapes[i]->candidate.pod.priority))
            return lead > 0;
    }
    return snug_plan_cost_is_better(tally, search->solution->attempt->tally);
}

static snug_result keep_if_better(struct search *search, snug_strategy strategy,
                                  snug_outline outline, bool *intact)
{
    snug_solution *solution = search->solution;
    snug_attempt *proved = &solution->attempts[solution->attempt == &solution->attempts[0]];
    SNUG_TRY(snug_outline_prove(outline, search->problem, proved));
    *intact = proved->seat_count == outline.seat_count;
    if (beats_best(search, proved, proved->tally)) {
        solution->attempt = proved;
        search->best = strategy;
        count_placed(search->problem, proved, search->best_placed);
    }
    return SNUG_OK;
}

/* Whoever was left out goes earlier next time. Now and then, so does another. */
static void set_urgency(const struct search *search, snug_strategy strategy)
{
    for (size_t i = 0; i < search->problem->shape_count; i++) {
        snug_shape *shape = search->problem->shapes[i];
        const double draw = snug_strategy_draw(strategy, i, UINT64_MAX);
        if (search->placed[i] < shape->count && draw < 0.7)
            shape->urgency = 2;
        else
            shape->urgency = draw < 0.15;
    }
}

static snug_result try_strategy(struct search *search, snug_strategy strategy)
{
    SNUG_SCOPED(snug_attempt_release) snug_attempt attempt = { 0 };
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_outline plain, trimmed;
    bool intact;
    SNUG_TRY(snug_attempt_begin(&attempt, search->problem, strategy));
    SNUG_TRY(snug_attempt_run(&attempt));
    if (search->solution->attempt == NULL)
        search->solution->cut_short = snug_problem_is_spent(search->problem);
    SNUG_TRY(snug_outline_of(&attempt, &arena, &plain));
    SNUG_TRY(snug_outline_of(&attempt, &arena, &trimmed));
    SNUG_TRY(snug_outline_trim(&trimmed, &attempt));
    if (!beats_best(search, &attempt, trimmed.tally))
        return SNUG_OK;
    snug_attempt_release(&attempt);
    SNUG_TRY(keep_if_better(search, strategy, trimmed, &intact));
    return intact ? SNUG_OK : keep_if_better(search, strategy, plain, &intact);
}

static bool has_limits(const snug_problem *problem)
{
    for (size_t i = 0; i < problem->pools.count; i++)
        if (problem->pools.items[i].max_size != SIZE_MAX || problem->pools.items[i].limit_count > 0)
            return true;
    return false;
}

/* The strategies that answer one kind of shortfall each, where the best plan so far has it. */
static snug_result try_remedies(struct search *search)
{
    const snug_problem *problem = search->problem;
    bool left_out = false, follower_left_out = false, gang_spreads = false;
    for (size_t i = 0; i < problem->shape_count; i++) {
        const snug_shape *shape = problem->shapes[i];
        left_out |= search->best_placed[i] < shape->count;
        follower_left_out |= search->best_placed[i] < shape->count && shape->follows;
        gang_spreads |= shape->spreads && shape->loose.count < shape->count;
    }
    if (gang_spreads)
        SNUG_TRY(try_strategy(search, (snug_strategy){ .standing = true }));
    if (follower_left_out)
        SNUG_TRY(try_strategy(search, (snug_strategy){ .together = true }));
    if ((left_out || search->solution->attempt->tally.lost_weight > 0) && has_limits(problem))
        SNUG_TRY(try_strategy(search, (snug_strategy){ true, search->best.together }));
    return SNUG_OK;
}

static bool could_be_better(const struct search *search)
{
    const snug_attempt *best = search->solution->attempt;
    size_t wanted = 0;
    for (size_t i = 0; i < search->problem->shape_count; i++)
        wanted += search->problem->shapes[i]->count;
    return wanted > 1 && wanted <= SMALL_PLAN &&
           (best->seat_count < wanted || best->host_count > best->existing_count);
}

snug_result snug_problem_solve(snug_problem *problem, snug_solution *solution)
{
    SNUG_SCOPED(release) struct search search = { problem, solution };
    SNUG_NEW(&search.arena, search.placed, problem->shape_count);
    SNUG_NEW(&search.arena, search.best_placed, problem->shape_count);
    SNUG_TRY(try_strategy(&search, (snug_strategy){ 0 }));
    if (!snug_problem_is_spent(problem))
        SNUG_TRY(try_remedies(&search));
    const uint64_t last_work = problem->work + RETRY_WORK;
    for (uint64_t seed = 1;
         seed <= MOST_RETRIES && problem->work < last_work && could_be_better(&search); seed++) {
        snug_strategy strategy = { .thrifty = search.best.thrifty && seed % 3 != 0,
                                   .together = search.best.together,
                                   .seed = seed };
        set_urgency(&search, strategy);
        SNUG_TRY(try_strategy(&search, strategy));
    }
    return SNUG_OK;
}

void snug_solution_release(snug_solution *solution)
{
    snug_attempt_release(&solution->attempts[0]);
    snug_attempt_release(&solution->attempts[1]);
}
