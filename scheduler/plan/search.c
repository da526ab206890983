/* Makes attempts under several strategies, verifies those that lead, and keeps the best. */
#include "scheduler/plan/attempt.h"

/* What an attempt decided, without its transaction: the nodes to launch, and who goes where. */
typedef struct snug_plan_draft {
    const snug_plan_offer **offers; /* of the planned hosts, in order */
    size_t offer_count;
    snug_planned_binding *bindings;
    size_t binding_count;
    snug_plan_cost total;
} snug_plan_draft;

/* How much of what an attempt shows replaces what was thought before. */
#define LEARNING 0.35

static snug_result draft_of(const snug_attempt *attempt, snug_arena *arena, snug_plan_draft *draft)
{
    *draft = (snug_plan_draft){ .offer_count = attempt->host_count - attempt->existing_count,
                                .binding_count = attempt->binding_count,
                                .total = attempt->total };
    SNUG_NEW(arena, draft->offers, draft->offer_count);
    SNUG_NEW(arena, draft->bindings, draft->binding_count);
    for (size_t i = 0; i < draft->offer_count; i++)
        draft->offers[i] = attempt->hosts[attempt->existing_count + i].offer;
    memcpy(draft->bindings, attempt->bindings, draft->binding_count * sizeof *draft->bindings);
    return SNUG_OK;
}

static snug_result find_cheaper(snug_problem *problem, snug_load load, const snug_quota *quota,
                                const snug_plan_offer **offer)
{
    const snug_plan_offer *now = *offer;
    snug_holders holders;
    SNUG_TRY(snug_load_holders(problem, load, &holders));
    for (size_t i = 0; i < holders.count && holders.items[i]->cost < now->cost; i++) {
        const snug_plan_offer *other = holders.items[i];
        const snug_min_values *missed;
        if (other->launch->pool->weight != now->launch->pool->weight ||
            !snug_quota_allows(quota, other) || !snug_load_can_move(problem, load, now, other))
            continue;
        SNUG_TRY(snug_load_misses_min_values(problem, load, other->pool, &missed));
        if (missed == NULL) {
            *offer = other;
            break;
        }
    }
    return SNUG_OK;
}

/* Pods that left a node part empty become dearer, so the next attempt packs around them. */
static void learn(snug_load load, double cost)
{
    double pod_cost = 0;
    for (size_t i = 0; i < load.count; i++)
        pod_cost += load.entries[i].type->pod_cost * (double)load.entries[i].count;
    for (size_t i = 0; pod_cost > 0 && i < load.count; i++) {
        snug_pod_type *type = load.entries[i].type;
        const double part = (double)load.entries[i].count / (double)type->count;
        type->pod_cost *= 1 + LEARNING * part * (cost / pod_cost - 1);
    }
}

/*
 * Gives each of the attempt's planned nodes the cheapest offer that holds what it got in the end.
 * It also corrects each type's `pod_cost` by what its pods' nodes cost, for the next attempt.
 */
static snug_result trim_draft(snug_plan_draft *draft, const snug_attempt *attempt)
{
    snug_problem *problem = attempt->problem;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_quota quota;
    SNUG_TRY(snug_quota_init(&quota, problem, &scratch));
    for (size_t i = 0; i < draft->offer_count; i++)
        snug_quota_count(&quota, draft->offers[i], +1);
    for (size_t i = 0; i < draft->offer_count && !snug_problem_is_spent(problem); i++) {
        const snug_plan_offer **offer = &draft->offers[i];
        snug_load load;
        SNUG_TRY(snug_attempt_load(attempt, attempt->existing_count + i, &scratch, &load));
        snug_quota_count(&quota, *offer, -1);
        draft->total.cost -= (*offer)->cost;
        SNUG_TRY(find_cheaper(problem, load, &quota, offer));
        draft->total.cost += (*offer)->cost;
        snug_quota_count(&quota, *offer, +1);
        learn(load, (*offer)->cost);
    }
    return SNUG_OK;
}

struct verification {
    snug_plan_draft draft;
    snug_attempt *attempt;
    bool *refused; /* by pending pod */
    size_t *hosts; /* by planned node: its host in the verification */
};

/* Its spread was judged without the new nodes, so the verification leaves that rule out. */
static snug_result prepare_early(snug_attempt *attempt, snug_batch *batch)
{
    if (batch->type != attempt->problem->types[batch->type->index])
        return SNUG_OK;
    snug_pod_type *type;
    SNUG_NEW(&attempt->arena, type, 1);
    *type = *batch->type;
    batch->type = type;
    type->spreads = false;
    return snug_incoming_pod_drop_spread(&type->incoming, &attempt->arena);
}

static snug_result verify_binding(struct verification *verification,
                                  const snug_planned_binding *binding, bool *sound)
{
    snug_attempt *attempt = verification->attempt;
    const size_t existing = attempt->existing_count;
    const size_t host =
        binding->host < existing ? binding->host : verification->hosts[binding->host - existing];
    const snug_pending_pod *pod = binding->pod;
    /* Gangs need no batches of their own here, so the early pods borrow those. */
    snug_batch *batch =
        &attempt->batches[(binding->early ? attempt->problem->type_count : 0) + pod->type->index];
    if (binding->early)
        SNUG_TRY(prepare_early(attempt, batch));
    snug_rejection rejection;
    snug_batch_set_pods(batch, &attempt->problem->pods.items[pod->index], 1);
    SNUG_TRY(snug_attempt_place(attempt, batch, host, binding->displaceable, &rejection));
    if (rejection.reason == SNUG_FITS)
        return SNUG_OK;
    *sound = false;
    verification->refused[pod->index] = true;
    if (pod->gang == NULL || pod->member->is_surplus)
        return SNUG_OK;
    for (size_t i = 0; i < pod->gang->pods.count; i++)
        verification->refused[pod->gang->pods.items[i]->index] = true;
    for (size_t i = 0; i < pod->gang->surplus.count; i++)
        verification->refused[pod->gang->surplus.items[i]->index] = true;
    return SNUG_OK;
}

static snug_result verify_once(struct verification *verification, bool *sound)
{
    const snug_plan_draft *draft = &verification->draft;
    snug_attempt *attempt = verification->attempt;
    for (size_t i = 0; i < draft->offer_count; i++)
        verification->hosts[i] = SIZE_MAX;
    for (size_t i = 0; i < draft->binding_count; i++) {
        const snug_planned_binding *binding = &draft->bindings[i];
        if (binding->host < attempt->existing_count || verification->refused[binding->pod->index])
            continue;
        const size_t planned = binding->host - attempt->existing_count;
        if (verification->hosts[planned] == SIZE_MAX) {
            verification->hosts[planned] = attempt->host_count;
            SNUG_TRY(snug_attempt_open(attempt, draft->offers[planned]));
        }
    }
    *sound = true;
    for (size_t i = 0; i < draft->binding_count; i++)
        if (!verification->refused[draft->bindings[i].pod->index])
            SNUG_TRY(verify_binding(verification, &draft->bindings[i], sound));
    return SNUG_OK;
}

/*
 * Carries it out afresh with all its nodes in place, as the scheduler will meet them. A pod that
 * the rules refuse is left out, with its gang and any node that is then empty. `attempt` must be
 * { 0 } or one that may be released.
 */
static snug_result verify_draft(snug_plan_draft draft, snug_problem *problem, snug_attempt *attempt)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct verification verification = { draft, attempt };
    SNUG_NEW(&scratch, verification.refused, problem->pods.count);
    SNUG_NEW(&scratch, verification.hosts, draft.offer_count);
    /* This is charged to the work limit, but not stopped by it. */
    for (bool sound = false; !sound;) {
        snug_attempt_release(attempt);
        SNUG_TRY(snug_attempt_begin(attempt, problem, (snug_strategy){ 0 }));
        SNUG_TRY(verify_once(&verification, &sound));
    }
    return SNUG_OK;
}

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
    size_t *placed, *best_placed; /* by pod type */
    snug_arena arena;
};

static void release(struct search *search)
{
    snug_arena_release(&search->arena);
}

static void count_placed(const snug_problem *problem, const snug_attempt *attempt, size_t *placed)
{
    memset(placed, 0, problem->type_count * sizeof *placed);
    for (size_t i = 0; i < attempt->binding_count; i++)
        placed[attempt->bindings[i].pod->type->index]++;
}

/* More pods win, those of the highest priority first. */
static bool beats_best(struct search *search, const snug_attempt *attempt, snug_plan_cost total)
{
    const snug_problem *problem = search->problem;
    count_placed(problem, attempt, search->placed);
    if (search->solution->attempt == NULL)
        return true;
    int64_t lead = 0;
    for (size_t i = 0; i < problem->type_count; i++) {
        lead += (int64_t)search->placed[i] - (int64_t)search->best_placed[i];
        if (lead != 0 &&
            (i + 1 == problem->type_count || problem->types[i + 1]->incoming.pod.priority !=
                                                 problem->types[i]->incoming.pod.priority))
            return lead > 0;
    }
    return snug_plan_cost_is_better(total, search->solution->attempt->total);
}

static snug_result keep_if_better(struct search *search, snug_strategy strategy,
                                  snug_plan_draft draft, bool *intact)
{
    snug_solution *solution = search->solution;
    snug_attempt *verified = &solution->attempts[solution->attempt == &solution->attempts[0]];
    SNUG_TRY(verify_draft(draft, search->problem, verified));
    *intact = verified->binding_count == draft.binding_count;
    if (beats_best(search, verified, verified->total)) {
        solution->attempt = verified;
        search->best = strategy;
        count_placed(search->problem, verified, search->best_placed);
    }
    return SNUG_OK;
}

/* Whoever was left out goes earlier next time. Now and then, so does another. */
static void set_boosts(const struct search *search, snug_strategy strategy)
{
    for (size_t i = 0; i < search->problem->type_count; i++) {
        snug_pod_type *type = search->problem->types[i];
        const double random = snug_strategy_random(strategy, i, UINT64_MAX);
        if (search->placed[i] < type->count && random < 0.7)
            type->boost = 2;
        else
            type->boost = random < 0.15;
    }
}

static snug_result try_strategy(struct search *search, snug_strategy strategy)
{
    SNUG_SCOPED(snug_attempt_release) snug_attempt attempt = { 0 };
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_plan_draft plain, trimmed;
    bool intact;
    SNUG_TRY(snug_attempt_begin(&attempt, search->problem, strategy));
    SNUG_TRY(snug_attempt_run(&attempt));
    if (search->solution->attempt == NULL)
        search->solution->cut_short = snug_problem_is_spent(search->problem);
    SNUG_TRY(draft_of(&attempt, &arena, &plain));
    SNUG_TRY(draft_of(&attempt, &arena, &trimmed));
    SNUG_TRY(trim_draft(&trimmed, &attempt));
    if (!beats_best(search, &attempt, trimmed.total))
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
    bool left_out = false, colocating_left_out = false, gang_spreads = false;
    for (size_t i = 0; i < problem->type_count; i++) {
        const snug_pod_type *type = problem->types[i];
        left_out |= search->best_placed[i] < type->count;
        colocating_left_out |= search->best_placed[i] < type->count && type->colocates;
        gang_spreads |= type->spreads && type->ungrouped.count < type->count;
    }
    if (gang_spreads)
        SNUG_TRY(try_strategy(search, (snug_strategy){ .launches_nothing = true }));
    if (colocating_left_out)
        SNUG_TRY(try_strategy(search, (snug_strategy){ .colocating_first = true }));
    if ((left_out || search->solution->attempt->total.lost_weight > 0) && has_limits(problem))
        SNUG_TRY(try_strategy(search, (snug_strategy){ true, search->best.colocating_first }));
    return SNUG_OK;
}

static bool could_be_better(const struct search *search)
{
    const snug_attempt *best = search->solution->attempt;
    size_t wanted = 0;
    for (size_t i = 0; i < search->problem->type_count; i++)
        wanted += search->problem->types[i]->count;
    return wanted > 1 && wanted <= SMALL_PLAN &&
           (best->binding_count < wanted || best->host_count > best->existing_count);
}

snug_result snug_problem_solve(snug_problem *problem, snug_solution *solution)
{
    SNUG_SCOPED(release) struct search search = { problem, solution };
    SNUG_NEW(&search.arena, search.placed, problem->type_count);
    SNUG_NEW(&search.arena, search.best_placed, problem->type_count);
    SNUG_TRY(try_strategy(&search, (snug_strategy){ 0 }));
    if (!snug_problem_is_spent(problem))
        SNUG_TRY(try_remedies(&search));
    const uint64_t last_work = problem->work + RETRY_WORK;
    for (uint64_t seed = 1;
         seed <= MOST_RETRIES && problem->work < last_work && could_be_better(&search); seed++) {
        snug_strategy strategy = { .saves_quota = search.best.saves_quota && seed % 3 != 0,
                                   .colocating_first = search.best.colocating_first,
                                   .seed = seed };
        set_boosts(&search, strategy);
        SNUG_TRY(try_strategy(&search, strategy));
    }
    return SNUG_OK;
}

void snug_solution_release(snug_solution *solution)
{
    snug_attempt_release(&solution->attempts[0]);
    snug_attempt_release(&solution->attempts[1]);
}
