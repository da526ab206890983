#include "scheduler/plan/buy.h"

#include "scheduler/plan/bid.h"
#include "scheduler/plan/vacancy.h"

typedef enum verdict {
    PASS,  /* try the next bid */
    STALE, /* hold a new bidding */
    BOUGHT,
} verdict;

static snug_result load_node(snug_attempt *attempt, snug_party *party, size_t count)
{
    const size_t host = attempt->host_count - 1;
    const snug_grade grade = party->shape->grades[attempt->hosts[host].offer->index];
    snug_yield yield = grade.toll > 0 ? SNUG_YIELD_ANY : SNUG_YIELD_PLACEHOLDERS;
    snug_refusal refusal = SNUG_NO_REFUSAL;
    for (size_t i = 0; i < count && refusal.reason == SNUG_FITS; i++) {
        SNUG_TRY(snug_attempt_place(attempt, party, host, yield, &refusal));
        yield = SNUG_YIELD_PLACEHOLDERS;
    }
    return SNUG_OK;
}

/* What kept the pod off this node, such as a DaemonSet that repels it, is on these too. */
static void strike_alike(snug_bidding *bidding, const snug_plan_offer *failed)
{
    for (size_t i = 0; i < bidding->count; i++) {
        const snug_plan_offer *offer = bidding->bids[i].offer;
        if (offer != NULL && offer->pool == failed->pool && offer->zone == failed->zone &&
            snug_offers_share_daemons(offer, failed))
            bidding->bids[i].offer = NULL;
    }
}

static snug_result open_node(snug_attempt *attempt, snug_bidding *bidding, const snug_bid *bid,
                             verdict *result)
{
    const snug_mark mark = snug_attempt_mark(attempt);
    SNUG_TRY(snug_attempt_open(attempt, bid->offer));
    SNUG_TRY(load_node(attempt, bidding->window[0], bid->counts[0] > 0 ? bid->counts[0] : 1));
    if (attempt->seat_count == mark.seats) {
        strike_alike(bidding, bid->offer);
        return snug_attempt_undo(attempt, mark);
    }
    for (size_t i = 1; i < bidding->window_size; i++)
        SNUG_TRY(load_node(attempt, bidding->window[i], bid->counts[i]));
    *result = BOUGHT;
    return SNUG_OK;
}

static snug_result try_bid(snug_attempt *attempt, snug_bidding *bidding, const snug_bid *bid,
                           verdict *result)
{
    if (bid->offer == NULL || !snug_quota_allows(&attempt->quota, bid->offer))
        return SNUG_OK;
    /* Without its DaemonSets, which may have to make way, or be the company that the pod needs. */
    snug_node bare = { .machine = bid->offer->node.machine, .id = SNUG_NO_NODE };
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    SNUG_NEW(&scratch, bare.requested, bare.machine->allocatable.count);
    snug_fit *fit;
    snug_refusal refusal;
    SNUG_TRY(snug_attempt_fit(attempt, bidding->window[0], &fit));
    SNUG_TRY(snug_fit_check(fit, &bare, &refusal));
    attempt->problem->work += 2;
    if (refusal.reason != SNUG_FITS && refusal.reason != SNUG_POD_AFFINITY)
        return SNUG_OK;
    if (refusal.reason == SNUG_POD_AFFINITY && bid->offer->daemons.count == 0)
        return SNUG_OK;
    if (refusal.reason == SNUG_POD_AFFINITY &&
        snug_refusal_key(refusal) != attempt->problem->hostname_key)
        return SNUG_OK;
    if (!snug_bid_stands(bidding, bid)) {
        *result = STALE;
        return SNUG_OK;
    }
    return open_node(attempt, bidding, bid, result);
}

static snug_result buy_for(snug_attempt *attempt, snug_party *party, snug_parties others)
{
    SNUG_SCOPED(snug_vacancies_release) snug_vacancies vacancies = { attempt, party };
    SNUG_TRY(snug_vacancies_fill(&vacancies));
    snug_bidding bidding;
    verdict result = STALE;
    while (result != PASS && snug_party_left(party) > 0 &&
           !snug_problem_is_spent(attempt->problem)) {
        if (result == STALE)
            SNUG_TRY(snug_bidding_hold(attempt, party, others, &bidding));
        result = PASS;
        for (size_t i = 0; result == PASS && i < bidding.count; i++)
            SNUG_TRY(try_bid(attempt, &bidding, &bidding.bids[i], &result));
        if (result == BOUGHT)
            SNUG_TRY(snug_vacancies_fill(&vacancies));
    }
    party->stuck = snug_party_left(party) > 0;
    return SNUG_OK;
}

snug_result snug_attempt_buy(snug_attempt *attempt, snug_parties parties)
{
    if (attempt->strategy.standing || attempt->problem->offer_count == 0)
        return SNUG_OK;
    for (size_t i = 0; i < parties.count && !snug_problem_is_spent(attempt->problem); i++)
        if (snug_party_left(parties.items[i]) > 0)
            SNUG_TRY(buy_for(attempt, parties.items[i], parties));
    return SNUG_OK;
}
