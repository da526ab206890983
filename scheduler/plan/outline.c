#include "scheduler/plan/outline.h"

/* How much of what an attempt shows replaces what was thought before. */
#define LEARNING 0.35

snug_result snug_outline_of(const snug_attempt *attempt, snug_arena *arena, snug_outline *outline)
{
    *outline = (snug_outline){ .offer_count = attempt->host_count - attempt->existing_count,
                               .seat_count = attempt->seat_count,

                               .tally = attempt->tally };
    SNUG_NEW(arena, outline->offers, outline->offer_count);
    SNUG_NEW(arena, outline->seats, outline->seat_count);
    for (size_t i = 0; i < outline->offer_count; i++)
        outline->offers[i] = attempt->hosts[attempt->existing_count + i].offer;
    memcpy(outline->seats, attempt->seats, outline->seat_count * sizeof *outline->seats);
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
    double worth = 0;
    for (size_t i = 0; i < load.count; i++)
        worth += load.lots[i].shape->worth * (double)load.lots[i].count;
    for (size_t i = 0; worth > 0 && i < load.count; i++) {
        snug_shape *shape = load.lots[i].shape;
        const double part = (double)load.lots[i].count / (double)shape->count;
        shape->worth *= 1 + LEARNING * part * (cost / worth - 1);
    }
}

snug_result snug_outline_trim(snug_outline *outline, const snug_attempt *attempt)
{
    snug_problem *problem = attempt->problem;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_quota quota;
    SNUG_TRY(snug_quota_init(&quota, problem, &scratch));
    for (size_t i = 0; i < outline->offer_count; i++)
        snug_quota_count(&quota, outline->offers[i], +1);
    for (size_t i = 0; i < outline->offer_count && !snug_problem_is_spent(problem); i++) {
        const snug_plan_offer **offer = &outline->offers[i];
        snug_load load;
        SNUG_TRY(snug_attempt_load(attempt, attempt->existing_count + i, &scratch, &load));
        snug_quota_count(&quota, *offer, -1);
        outline->tally.cost -= (*offer)->cost;
        SNUG_TRY(find_cheaper(problem, load, &quota, offer));
        outline->tally.cost += (*offer)->cost;
        snug_quota_count(&quota, *offer, +1);
        learn(load, (*offer)->cost);
    }
    return SNUG_OK;
}

struct proof {
    snug_outline outline;
    snug_attempt *attempt;
    bool *refused; /* by applicant */
    size_t *hosts; /* by planned node: its host in the proof */
};

/* Its spread was judged without the new nodes, so the proof leaves that rule out. */
static snug_result prepare_early(snug_attempt *attempt, snug_party *party)
{
    if (party->shape != attempt->problem->shapes[party->shape->index])
        return SNUG_OK;
    snug_shape *shape;
    SNUG_NEW(&attempt->arena, shape, 1);
    *shape = *party->shape;
    party->shape = shape;
    shape->spreads = false;
    return snug_candidate_drop_spread(&shape->candidate, &attempt->arena);
}

static snug_result prove_seat(struct proof *proof, const snug_seat *seat, bool *sound)
{
    snug_attempt *attempt = proof->attempt;
    const size_t existing = attempt->existing_count;
    const size_t host = seat->host < existing ? seat->host : proof->hosts[seat->host - existing];
    const snug_applicant *pod = seat->pod;
    /* Gangs need no parties of their own here, so the early pods borrow those. */
    snug_party *party =
        &attempt->parties[(seat->early ? attempt->problem->shape_count : 0) + pod->shape->index];
    if (seat->early)
        SNUG_TRY(prepare_early(attempt, party));
    snug_refusal refusal;
    snug_party_line_up(party, &attempt->problem->pods.items[pod->index], 1);
    SNUG_TRY(snug_attempt_place(attempt, party, host, seat->yield, &refusal));
    if (refusal.reason == SNUG_FITS)
        return SNUG_OK;
    *sound = false;
    proof->refused[pod->index] = true;
    for (size_t i = 0; pod->team != NULL && i < pod->team->pods.count; i++)
        proof->refused[pod->team->pods.items[i]->index] = true;
    return SNUG_OK;
}

static snug_result prove_once(struct proof *proof, bool *sound)
{
    const snug_outline *outline = &proof->outline;
    snug_attempt *attempt = proof->attempt;
    for (size_t i = 0; i < outline->offer_count; i++)
        proof->hosts[i] = SIZE_MAX;
    for (size_t i = 0; i < outline->seat_count; i++) {
        const snug_seat *seat = &outline->seats[i];
        if (seat->host < attempt->existing_count || proof->refused[seat->pod->index])
            continue;
        const size_t planned = seat->host - attempt->existing_count;
        if (proof->hosts[planned] == SIZE_MAX) {
            proof->hosts[planned] = attempt->host_count;
            SNUG_TRY(snug_attempt_open(attempt, outline->offers[planned]));
        }
    }
    *sound = true;
    for (size_t i = 0; i < outline->seat_count; i++)
        if (!proof->refused[outline->seats[i].pod->index])
            SNUG_TRY(prove_seat(proof, &outline->seats[i], sound));
    return SNUG_OK;
}

snug_result snug_outline_prove(snug_outline outline, snug_problem *problem, snug_attempt *attempt)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct proof proof = { outline, attempt };
    SNUG_NEW(&scratch, proof.refused, problem->pods.count);
    SNUG_NEW(&scratch, proof.hosts, outline.offer_count);
    /* This is charged to the work limit, but not stopped by it. */
    for (bool sound = false; !sound;) {
        snug_attempt_release(attempt);
        SNUG_TRY(snug_attempt_begin(attempt, problem, (snug_strategy){ 0 }));
        SNUG_TRY(prove_once(&proof, &sound));
    }
    return SNUG_OK;
}
