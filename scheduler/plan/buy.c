/* What each offer would hold of the waiting pods, and so which nodes to launch for them. */
#include <math.h>
#include <stdlib.h>

#include "scheduler/plan/bounds.h"
#include "scheduler/rules/domains.h"

enum {
    WINDOW = 24
};

typedef struct snug_launch_option {
    const snug_plan_offer *offer;
    uint32_t counts[WINDOW]; /* batch for batch with the window */
    double value;            /* the sum of those pods' `pod_cost` */
    unsigned daemons_lost;
    float bonus;  /* what the strategy puts before price */
    double score; /* value for the money */
} snug_launch_option;

typedef struct snug_launch_options {
    /* The batch that a node is sought for, then a sample of the others that could fill it. */
    snug_batch *window[WINDOW];
    size_t window_size;
    snug_launch_option *options; /* best first: by DaemonSets lost, pool weight, bonus, score */
    size_t count;
} snug_launch_options;

enum {
    /* Mixes tried for one offer: as many as this budget allows over all pod types and offers. */
    MOST_MIXES = 128,
    MIX_BUDGET = 100000,
};

/* How far a seed may move a score. */
#define MOST_NOISE 0.25

struct comparison {
    snug_attempt *attempt;
    snug_launch_options *launches;
    size_t most[WINDOW];        /* on one node */
    int32_t weight[WINDOW];     /* of the heaviest pool that is still open to it */
    uint32_t conflicts[WINDOW]; /* sets of places in the window */
    uint32_t affinities[WINDOW];
    uint32_t eligible; /* for the offer at hand */
    snug_room room;
    snug_launch_option mix, best;
};

double snug_strategy_random(snug_strategy strategy, uint64_t one, uint64_t other)
{
    uint64_t bits = strategy.seed;
    for (int round = 0; round < 3; round++) {
        bits = (bits + (round == 1 ? one : other)) * UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return (double)(bits >> 11) / (double)(UINT64_C(1) << 53);
}

/* Pods that spread over zones can send only their zone's part to any one node. */
static size_t most_on_one_node(const snug_batch *batch)
{
    const snug_pod_type *type = batch->type;
    const size_t share = (snug_batch_left(batch) + type->domains - 1) / type->domains;
    return share < type->per_node ? share : type->per_node;
}

static bool still_waiting(const snug_launch_options *launches, const snug_launch_option *option)
{
    for (size_t i = 0; i < launches->window_size; i++)
        if (option->counts[i] > most_on_one_node(launches->window[i]))
            return false;
    return true;
}

static bool is_open(const snug_attempt *attempt, const snug_pod_type *type,
                    const snug_plan_offer *offer)
{
    return type->offer_fits[offer->index].usable &&
           snug_bounds_admit_offer(attempt->problem, attempt->bounds, offer) &&
           snug_quota_allows(&attempt->quota, offer);
}

static bool can_fill(const snug_batch *batch, const snug_batch *lead)
{
    return batch != lead && snug_batch_left(batch) > 0 && (!batch->stuck || batch->type->colocates);
}

static snug_result add_to_window(snug_attempt *attempt, snug_launch_options *launches,
                                 snug_batch *batch)
{
    SNUG_TRY(snug_problem_fit_offers(attempt->problem, batch->type));
    /* Room set aside for a pod that spreads may well be in the wrong zone, so that is a gamble. */
    if (batch->type->domains == 1 || attempt->strategy.seed % 2 == 1)
        launches->window[launches->window_size++] = batch;
    return SNUG_OK;
}

/* Half are the next in line. The rest are drawn evenly from the smaller ones, which fill gaps. */
static snug_result choose_window(snug_attempt *attempt, snug_batch *lead, snug_batches others,
                                 snug_launch_options *launches)
{
    size_t waiting = 0, seen = 0;
    for (size_t i = 0; i < others.count; i++)
        waiting += can_fill(others.items[i], lead);
    attempt->problem->work += others.count / 8;
    const size_t next = WINDOW / 2, stride = waiting < WINDOW ? 1 : waiting / (next - 1);
    launches->window[0] = lead;
    launches->window_size = 1;
    for (int colocating = 0; colocating < 2; colocating++) {
        for (size_t i = 0; i < others.count && launches->window_size < WINDOW; i++) {
            snug_batch *batch = others.items[i];
            if (!can_fill(batch, lead) || batch->type->colocates != colocating)
                continue;
            if (seen < next || (waiting - 1 - seen) % stride == 0)
                SNUG_TRY(add_to_window(attempt, launches, batch));
            seen++;
        }
    }
    return SNUG_OK;
}

static bool has_affinity_to(const snug_problem *problem, const snug_pod_type *type,
                            const snug_pod_type *other)
{
    for (size_t i = 0; i < type->affinity.count; i++)
        if (!snug_term_matches(&problem->view, &type->affinity.items[i], &other->incoming.pod))
            return false;
    return true;
}

static void size_up(struct comparison *comparison, size_t at)
{
    const snug_problem *problem = comparison->attempt->problem;
    const snug_pod_type *type = comparison->launches->window[at]->type;
    comparison->most[at] = most_on_one_node(comparison->launches->window[at]);
    comparison->weight[at] = INT32_MIN;
    /* Offers are in the order of their pools, heaviest first. */
    for (size_t i = 0; i < problem->offer_count && comparison->weight[at] == INT32_MIN; i++) {
        const int32_t weight = problem->offers[i].launch->pool->weight;
        if (weight <= type->weight && is_open(comparison->attempt, type, &problem->offers[i]))
            comparison->weight[at] = weight;
    }
    for (size_t i = 0; i < at; i++) {
        const snug_pod_type *other = comparison->launches->window[i]->type;
        comparison->conflicts[at] |= (uint32_t)snug_pod_types_conflict(problem, type, other) << i;
        comparison->affinities[at] |= (uint32_t)has_affinity_to(problem, type, other) << i;
    }
}

static size_t most_of(const struct comparison *comparison, size_t at, uint32_t chosen)
{
    const snug_pod_type *type = comparison->launches->window[at]->type;
    if (!(comparison->eligible >> at & 1) || (comparison->conflicts[at] & chosen) ||
        (at > 0 && type->colocates && !(comparison->affinities[at] & chosen)))
        return 0;
    return snug_room_count(&comparison->room, type, comparison->most[at]);
}

/* Tries at most `mixes` ways to fill what is left, the first with as many of each as fit. */
static void explore(struct comparison *comparison, size_t at, uint32_t chosen, size_t mixes)
{
    snug_launch_option *mix = &comparison->mix;
    if (at == comparison->launches->window_size) {
        comparison->attempt->problem->work += 1 + at / 3;
        if (mix->bonus > comparison->best.bonus ||
            (mix->bonus == comparison->best.bonus &&
             mix->value > comparison->best.value * (1 + 1e-9)))
            comparison->best = *mix;
        return;
    }
    const snug_pod_type *type = comparison->launches->window[at]->type;
    const size_t most = most_of(comparison, at, chosen), least = at == 0 && most > 0;
    const bool last = at + 1 == comparison->launches->window_size;
    const size_t ways = last ? 1 : (size_t)fmin((double)(most - least + 1), fmin((double)mixes, 9));
    const double value = mix->value;
    const float bonus = mix->bonus;
    const snug_room_use use = comparison->room.use;
    for (size_t way = 0; way < ways; way++) {
        const size_t count = way == 0 ? most : most - way * (most - least) / (ways - 1);
        mix->counts[at] = (uint32_t)count;
        mix->value = value + type->pod_cost * (double)count;
        if (comparison->attempt->strategy.colocating_first && type->colocates)
            mix->bonus = bonus + (float)count;
        snug_room_take(&comparison->room, type, count);
        explore(comparison, at + 1, chosen | (uint32_t)(count > 0) << at, mixes / ways);
        snug_room_give_back(&comparison->room, type, count, &use);
    }
    mix->value = value;
    mix->bonus = bonus;
}

static uint32_t eligible_for(const struct comparison *comparison, const snug_plan_offer *offer)
{
    const snug_launch_options *launches = comparison->launches;
    const unsigned daemons_lost = launches->window[0]->type->offer_fits[offer->index].daemons_lost;
    uint32_t eligible = 1;
    for (size_t i = 1; i < launches->window_size; i++) {
        const snug_pod_type *type = launches->window[i]->type;
        const snug_offer_fit offer_fit = type->offer_fits[offer->index];
        if (offer_fit.usable && offer_fit.daemons_lost <= daemons_lost &&
            (offer->launch->pool->weight >= comparison->weight[i] || type->colocates))
            eligible |= UINT32_C(1) << i;
    }
    return eligible;
}

static size_t mixes_per_offer(const snug_problem *problem)
{
    const size_t mixes = MIX_BUDGET / (problem->type_count * (problem->offer_count + 100));
    return mixes < 1 ? 1 : mixes > MOST_MIXES ? MOST_MIXES : mixes;
}

/* The zones and capacity types of one instance type hold the same, so that is worked out once. */
static void find_mix(struct comparison *comparison, const snug_plan_offer *offer)
{
    const snug_pod_type *lead = comparison->launches->window[0]->type;
    const snug_plan_offer *last = comparison->best.offer;
    const uint32_t eligible = eligible_for(comparison, offer);
    if (last != NULL && last->pool == offer->pool && last->launch->type == offer->launch->type &&
        eligible == comparison->eligible && snug_offers_share_daemons(last, offer))
        return;
    comparison->eligible = eligible;
    comparison->mix = (snug_launch_option){ offer };
    comparison->best = (snug_launch_option){ offer, .counts = { 1 }, .bonus = -1 };
    snug_room_open(&comparison->room, offer, lead, lead->offer_fits[offer->index].victims);
    explore(comparison, 0, 0, mixes_per_offer(comparison->attempt->problem));
}

static snug_launch_option make_option(struct comparison *comparison, const snug_plan_offer *offer)
{
    const snug_attempt *attempt = comparison->attempt;
    find_mix(comparison, offer);
    snug_launch_option option = comparison->best;
    option.offer = offer;
    option.daemons_lost =
        comparison->launches->window[0]->type->offer_fits[offer->index].daemons_lost;
    option.score = option.value / offer->cost;
    if (attempt->strategy.seed != 0)
        option.score *= 1 + MOST_NOISE * snug_strategy_random(attempt->strategy, offer->index,
                                                              attempt->binding_count);
    if (attempt->strategy.saves_quota && option.bonus == 0) {
        const double share = snug_quota_share(&attempt->quota, offer);
        option.bonus = share > 0 ? (float)(option.value / share) : INFINITY;
    }
    return option;
}

static int best_first(const void *first, const void *second)
{
    const snug_launch_option *a = first, *b = second;
    const int32_t one = a->offer->launch->pool->weight, other = b->offer->launch->pool->weight;
    if (a->daemons_lost != b->daemons_lost)
        return a->daemons_lost < b->daemons_lost ? -1 : 1;
    if (one != other)
        return one > other ? -1 : 1;
    if (a->bonus != b->bonus)
        return a->bonus > b->bonus ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->offer->index < b->offer->index ? -1 : 1;
}

/* The options are the attempt's, and last until its next comparison. */
static snug_result compare_launches(snug_attempt *attempt, snug_batch *lead, snug_batches others,
                                    snug_launch_options *launches)
{
    snug_problem *problem = attempt->problem;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct comparison comparison = { attempt, launches };
    if (attempt->options == NULL)
        SNUG_NEW(&attempt->arena, attempt->options, problem->offer_count);
    *launches = (snug_launch_options){ .options = attempt->options };
    SNUG_TRY(snug_room_init(&comparison.room, problem, &scratch));
    SNUG_TRY(snug_problem_fit_offers(problem, lead->type));
    SNUG_TRY(choose_window(attempt, lead, others, launches));
    for (size_t i = 0; i < launches->window_size; i++)
        size_up(&comparison, i);
    for (size_t i = 0; i < problem->offer_count; i++)
        if (is_open(attempt, lead->type, &problem->offers[i]))
            launches->options[launches->count++] = make_option(&comparison, &problem->offers[i]);
    problem->work += problem->offer_count / 4 + 4 * launches->count + 4 * launches->window_size;
    qsort(launches->options, launches->count, sizeof *launches->options, best_first);
    return SNUG_OK;
}

typedef enum verdict {
    PASS,  /* try the next option */
    STALE, /* compare the launches again */
    BOUGHT,
} verdict;

static snug_result load_node(snug_attempt *attempt, snug_batch *batch, size_t count)
{
    const size_t host = attempt->host_count - 1;
    const snug_offer_fit offer_fit = batch->type->offer_fits[attempt->hosts[host].offer->index];
    snug_displaceable displaceable =
        offer_fit.daemons_lost > 0 ? SNUG_DISPLACE_ANY : SNUG_DISPLACE_PLACEHOLDERS;
    snug_rejection rejection = SNUG_NO_REJECTION;
    for (size_t i = 0; i < count && rejection.reason == SNUG_FITS; i++) {
        SNUG_TRY(snug_attempt_place(attempt, batch, host, displaceable, &rejection));
        displaceable = SNUG_DISPLACE_PLACEHOLDERS;
    }
    return SNUG_OK;
}

/* What kept the pod off this node, such as a DaemonSet that repels it, is on these too. */
static void drop_alike(snug_launch_options *launches, const snug_plan_offer *failed)
{
    for (size_t i = 0; i < launches->count; i++) {
        const snug_plan_offer *offer = launches->options[i].offer;
        if (offer != NULL && offer->pool == failed->pool && offer->zone == failed->zone &&
            snug_offers_share_daemons(offer, failed))
            launches->options[i].offer = NULL;
    }
}

static snug_result open_node(snug_attempt *attempt, snug_launch_options *launches,
                             const snug_launch_option *option, verdict *result)
{
    const snug_mark mark = snug_attempt_mark(attempt);
    SNUG_TRY(snug_attempt_open(attempt, option->offer));
    SNUG_TRY(
        load_node(attempt, launches->window[0], option->counts[0] > 0 ? option->counts[0] : 1));
    if (attempt->binding_count == mark.bindings) {
        drop_alike(launches, option->offer);
        return snug_attempt_undo(attempt, mark);
    }
    for (size_t i = 1; i < launches->window_size; i++)
        SNUG_TRY(load_node(attempt, launches->window[i], option->counts[i]));
    *result = BOUGHT;
    return SNUG_OK;
}

static snug_result try_option(snug_attempt *attempt, snug_launch_options *launches,
                              const snug_launch_option *option, verdict *result)
{
    if (option->offer == NULL || !snug_quota_allows(&attempt->quota, option->offer))
        return SNUG_OK;
    /* Without its DaemonSets, which may have to make way, or be the company that the pod needs. */
    snug_node bare = { .machine = option->offer->node.machine, .id = SNUG_NO_NODE };
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    SNUG_NEW(&scratch, bare.requested, bare.machine->allocatable.count);
    snug_fit *fit;
    snug_rejection rejection;
    SNUG_TRY(snug_attempt_fit(attempt, launches->window[0], &fit));
    SNUG_TRY(snug_fit_check(fit, &bare, &rejection));
    attempt->problem->work += 2;
    if (rejection.reason != SNUG_FITS && rejection.reason != SNUG_POD_AFFINITY)
        return SNUG_OK;
    if (rejection.reason == SNUG_POD_AFFINITY &&
        (option->offer->daemons.count == 0 ||
         snug_rejection_key(rejection) != attempt->problem->hostname_key))
        return SNUG_OK;
    if (!still_waiting(launches, option)) {
        *result = STALE;
        return SNUG_OK;
    }
    return open_node(attempt, launches, option, result);
}

static snug_result buy_for(snug_attempt *attempt, snug_batch *batch, snug_batches others)
{
    SNUG_SCOPED(snug_host_queues_release) snug_host_queues queues = { attempt, batch };
    SNUG_TRY(snug_host_queues_fill(&queues));
    snug_launch_options launches;
    verdict result = STALE;
    while (result != PASS && snug_batch_left(batch) > 0 &&
           !snug_problem_is_spent(attempt->problem)) {
        if (result == STALE)
            SNUG_TRY(compare_launches(attempt, batch, others, &launches));
        result = PASS;
        for (size_t i = 0; result == PASS && i < launches.count; i++)
            SNUG_TRY(try_option(attempt, &launches, &launches.options[i], &result));
        if (result == BOUGHT)
            SNUG_TRY(snug_host_queues_fill(&queues));
    }
    batch->stuck = snug_batch_left(batch) > 0;
    return SNUG_OK;
}

snug_result snug_attempt_buy(snug_attempt *attempt, snug_batches batches)
{
    if (attempt->strategy.launches_nothing || attempt->problem->offer_count == 0)
        return SNUG_OK;
    for (size_t i = 0; i < batches.count && !snug_problem_is_spent(attempt->problem); i++)
        if (snug_batch_left(batches.items[i]) > 0)
            SNUG_TRY(buy_for(attempt, batches.items[i], batches));
    return SNUG_OK;
}
