#include "scheduler/plan/bid.h"

#include <math.h>
#include <stdlib.h>

#include "scheduler/rules/domains.h"

enum {
    /* Mixes tried for one offer: as many as this budget allows over all shapes and offers. */
    MOST_MIXES = 128,
    MIX_BUDGET = 100000,
};

/* How far a seed may move a score. */
#define SHAKE 0.25

struct auction {
    snug_attempt *attempt;
    snug_bidding *bidding;
    size_t most[SNUG_WINDOW];      /* on one node */
    int32_t weight[SNUG_WINDOW];   /* of the heaviest pool that is still open to it */
    uint32_t clashes[SNUG_WINDOW]; /* sets of places in the window */
    uint32_t leaders[SNUG_WINDOW];
    uint32_t eligible; /* for the offer at hand */
    snug_room room;
    snug_bid mix, best;
};

double snug_strategy_draw(snug_strategy strategy, uint64_t one, uint64_t other)
{
    uint64_t bits = strategy.seed;
    for (int round = 0; round < 3; round++) {
        bits = (bits + (round == 1 ? one : other)) * UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return (double)(bits >> 11) / (double)(UINT64_C(1) << 53);
}

/* Pods that spread over zones can send only their zone's part to any one node. */
static size_t most_on_one_node(const snug_party *party)
{
    const snug_shape *shape = party->shape;
    const size_t share = (snug_party_left(party) + shape->domains - 1) / shape->domains;
    return share < shape->per_node ? share : shape->per_node;
}

bool snug_bid_stands(const snug_bidding *bidding, const snug_bid *bid)
{
    for (size_t i = 0; i < bidding->window_size; i++)
        if (bid->counts[i] > most_on_one_node(bidding->window[i]))
            return false;
    return true;
}

static bool is_open(const snug_attempt *attempt, const snug_shape *shape,
                    const snug_plan_offer *offer)
{
    return shape->grades[offer->index].suits &&
           (!attempt->confined || offer->zone == attempt->zone) &&
           snug_quota_allows(&attempt->quota, offer);
}

static bool can_fill(const snug_party *party, const snug_party *lead)
{
    return party != lead && snug_party_left(party) > 0 && (!party->stuck || party->shape->follows);
}

static snug_result add_to_window(snug_attempt *attempt, snug_bidding *bidding, snug_party *party)
{
    SNUG_TRY(snug_problem_grade(attempt->problem, party->shape));
    /* Room set aside for a pod that spreads may well be in the wrong zone, so that is a gamble. */
    if (party->shape->domains == 1 || attempt->strategy.seed % 2 == 1)
        bidding->window[bidding->window_size++] = party;
    return SNUG_OK;
}

/* Half are the next in line. The rest are drawn evenly from the smaller ones, which fill gaps. */
static snug_result choose_window(snug_attempt *attempt, snug_party *lead, snug_parties others,
                                 snug_bidding *bidding)
{
    size_t waiting = 0, seen = 0;
    for (size_t i = 0; i < others.count; i++)
        waiting += can_fill(others.items[i], lead);
    attempt->problem->work += others.count / 8;
    const size_t next = SNUG_WINDOW / 2, stride = waiting < SNUG_WINDOW ? 1 : waiting / (next - 1);
    bidding->window[0] = lead;
    bidding->window_size = 1;
    for (int followers = 0; followers < 2; followers++) {
        for (size_t i = 0; i < others.count && bidding->window_size < SNUG_WINDOW; i++) {
            snug_party *party = others.items[i];
            if (!can_fill(party, lead) || party->shape->follows != followers)
                continue;
            if (seen < next || (waiting - 1 - seen) % stride == 0)
                SNUG_TRY(add_to_window(attempt, bidding, party));
            seen++;
        }
    }
    return SNUG_OK;
}

static bool is_drawn_to(const snug_problem *problem, const snug_shape *shape,
                        const snug_shape *other)
{
    for (size_t i = 0; i < shape->affinity.count; i++)
        if (!snug_term_matches(&problem->view, &shape->affinity.items[i], &other->candidate.pod))
            return false;
    return true;
}

static void size_up(struct auction *auction, size_t at)
{
    const snug_problem *problem = auction->attempt->problem;
    const snug_shape *shape = auction->bidding->window[at]->shape;
    auction->most[at] = most_on_one_node(auction->bidding->window[at]);
    auction->weight[at] = INT32_MIN;
    /* Offers are in the order of their pools, heaviest first. */
    for (size_t i = 0; i < problem->offer_count && auction->weight[at] == INT32_MIN; i++) {
        const int32_t weight = problem->offers[i].launch->pool->weight;
        if (weight <= shape->weight && is_open(auction->attempt, shape, &problem->offers[i]))
            auction->weight[at] = weight;
    }
    for (size_t i = 0; i < at; i++) {
        const snug_shape *other = auction->bidding->window[i]->shape;
        auction->clashes[at] |= (uint32_t)snug_shapes_clash(problem, shape, other) << i;
        auction->leaders[at] |= (uint32_t)is_drawn_to(problem, shape, other) << i;
    }
}

static size_t most_of(const struct auction *auction, size_t at, uint32_t chosen)
{
    const snug_shape *shape = auction->bidding->window[at]->shape;
    if (!(auction->eligible >> at & 1) || (auction->clashes[at] & chosen) ||
        (at > 0 && shape->follows && !(auction->leaders[at] & chosen)))
        return 0;
    return snug_room_count(&auction->room, shape, auction->most[at]);
}

/* Tries at most `mixes` ways to fill what is left, the first with as many of each as fit. */
static void explore(struct auction *auction, size_t at, uint32_t chosen, size_t mixes)
{
    snug_bid *mix = &auction->mix;
    if (at == auction->bidding->window_size) {
        auction->attempt->problem->work += 1 + at / 3;
        if (mix->virtue > auction->best.virtue ||
            (mix->virtue == auction->best.virtue && mix->worth > auction->best.worth * (1 + 1e-9)))
            auction->best = *mix;
        return;
    }
    const snug_shape *shape = auction->bidding->window[at]->shape;
    const size_t most = most_of(auction, at, chosen), least = at == 0 && most > 0;
    const bool last = at + 1 == auction->bidding->window_size;
    const size_t ways = last ? 1 : (size_t)fmin((double)(most - least + 1), fmin((double)mixes, 9));
    const double worth = mix->worth;
    const float virtue = mix->virtue;
    const snug_node gpus = auction->room.gpus;
    for (size_t way = 0; way < ways; way++) {
        const size_t count = way == 0 ? most : most - way * (most - least) / (ways - 1);
        mix->counts[at] = (uint32_t)count;
        mix->worth = worth + shape->worth * (double)count;
        if (auction->attempt->strategy.together && shape->follows)
            mix->virtue = virtue + (float)count;
        snug_room_take(&auction->room, shape, count);
        explore(auction, at + 1, chosen | (uint32_t)(count > 0) << at, mixes / ways);
        snug_room_give_back(&auction->room, shape, count, &gpus);
    }
    mix->worth = worth;
    mix->virtue = virtue;
}

static uint32_t eligible_for(const struct auction *auction, const snug_plan_offer *offer)
{
    const snug_bidding *bidding = auction->bidding;
    const unsigned toll = bidding->window[0]->shape->grades[offer->index].toll;
    uint32_t eligible = 1;
    for (size_t i = 1; i < bidding->window_size; i++) {
        const snug_shape *shape = bidding->window[i]->shape;
        const snug_grade grade = shape->grades[offer->index];
        if (grade.suits && grade.toll <= toll &&
            (offer->launch->pool->weight >= auction->weight[i] || shape->follows))
            eligible |= UINT32_C(1) << i;
    }
    return eligible;
}

static size_t mixes_per_offer(const snug_problem *problem)
{
    const size_t mixes = MIX_BUDGET / (problem->shape_count * (problem->offer_count + 100));
    return mixes < 1 ? 1 : mixes > MOST_MIXES ? MOST_MIXES : mixes;
}

/* The zones and capacity types of one instance type hold the same, so that is worked out once. */
static void find_mix(struct auction *auction, const snug_plan_offer *offer)
{
    const snug_shape *lead = auction->bidding->window[0]->shape;
    const snug_plan_offer *last = auction->best.offer;
    const uint32_t eligible = eligible_for(auction, offer);
    if (last != NULL && last->pool == offer->pool && last->launch->type == offer->launch->type &&
        eligible == auction->eligible && snug_offers_share_daemons(last, offer))
        return;
    auction->eligible = eligible;
    auction->mix = (snug_bid){ offer };
    auction->best = (snug_bid){ offer, .counts = { 1 }, .virtue = -1 };
    snug_room_open(&auction->room, offer, lead, lead->grades[offer->index].victims);
    explore(auction, 0, 0, mixes_per_offer(auction->attempt->problem));
}

static snug_bid make_bid(struct auction *auction, const snug_plan_offer *offer)
{
    const snug_attempt *attempt = auction->attempt;
    find_mix(auction, offer);
    snug_bid bid = auction->best;
    bid.offer = offer;
    bid.toll = auction->bidding->window[0]->shape->grades[offer->index].toll;
    bid.score = bid.worth / offer->cost;
    if (attempt->strategy.seed != 0)
        bid.score *=
            1 + SHAKE * snug_strategy_draw(attempt->strategy, offer->index, attempt->seat_count);
    if (attempt->strategy.thrifty && bid.virtue == 0) {
        const double share = snug_quota_share(&attempt->quota, offer);
        bid.virtue = share > 0 ? (float)(bid.worth / share) : INFINITY;
    }
    return bid;
}

static int best_first(const void *first, const void *second)
{
    const snug_bid *a = first, *b = second;
    const int32_t one = a->offer->launch->pool->weight, other = b->offer->launch->pool->weight;
    if (a->toll != b->toll)
        return a->toll < b->toll ? -1 : 1;
    if (one != other)
        return one > other ? -1 : 1;
    if (a->virtue != b->virtue)
        return a->virtue > b->virtue ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->offer->index < b->offer->index ? -1 : 1;
}

snug_result snug_bidding_hold(snug_attempt *attempt, snug_party *lead, snug_parties others,
                              snug_bidding *bidding)
{
    snug_problem *problem = attempt->problem;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct auction auction = { attempt, bidding };
    if (attempt->bids == NULL)
        SNUG_NEW(&attempt->arena, attempt->bids, problem->offer_count);
    *bidding = (snug_bidding){ .bids = attempt->bids };
    SNUG_TRY(snug_room_init(&auction.room, problem, &scratch));
    SNUG_TRY(snug_problem_grade(problem, lead->shape));
    SNUG_TRY(choose_window(attempt, lead, others, bidding));
    for (size_t i = 0; i < bidding->window_size; i++)
        size_up(&auction, i);
    for (size_t i = 0; i < problem->offer_count; i++)
        if (is_open(attempt, lead->shape, &problem->offers[i]))
            bidding->bids[bidding->count++] = make_bid(&auction, &problem->offers[i]);
    problem->work += problem->offer_count / 4 + 4 * bidding->count + 4 * bidding->window_size;
    qsort(bidding->bids, bidding->count, sizeof *bidding->bids, best_first);
    return SNUG_OK;
}
