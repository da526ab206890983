#include "scheduler/plan/journal.h"

static snug_result record(snug_attempt *attempt, const snug_claim *claim, int change, uint32_t node)
{
    SNUG_PUSH(&attempt->arena, attempt->steps, attempt->step_count,
              (snug_step){ claim, change, node });
    attempt->problem->work += 8;
    return SNUG_OK;
}

snug_result snug_journal_add_node(snug_attempt *attempt, uint32_t node)
{
    return record(attempt, NULL, +1, node);
}

snug_result snug_journal_add_pod(snug_attempt *attempt, const snug_pod *pod, uint32_t node,
                                 snug_gpu_mask gpus)
{
    snug_pod *copy;
    const snug_claim *claim;
    SNUG_NEW(&attempt->arena, copy, 1);
    *copy = *pod;
    SNUG_TRY(snug_view_add_pod(&attempt->view, copy, node, gpus, &claim));
    return record(attempt, claim, +1, node);
}

snug_result snug_journal_remove_pod(snug_attempt *attempt, const snug_claim *claim)
{
    SNUG_TRY(snug_view_remove_pod(&attempt->view, claim));
    return record(attempt, claim, -1, claim->node);
}

snug_result snug_journal_restore_pod(snug_attempt *attempt, const snug_claim *claim)
{
    SNUG_TRY(snug_view_restore_pod(&attempt->view, claim,
                                   attempt->view.nodes[claim->node]->claims.count));
    return record(attempt, claim, +1, claim->node);
}

void snug_party_foresee(snug_party *party, bool foresees)
{
    if (party->foresees != foresees && party->shape->spreads)
        party->fit = NULL;
    party->foresees = foresees;
}

static snug_result foresee_domains(snug_attempt *attempt, const snug_party *party)
{
    snug_problem *problem = attempt->problem;
    SNUG_TRY(snug_problem_grade(problem, party->shape));
    problem->work += 2 * problem->offer_count;
    for (size_t i = 0; i < problem->offer_count; i++)
        if (party->shape->grades[i].suits &&
            snug_quota_allows(&attempt->quota, &problem->offers[i]))
            SNUG_TRY(snug_fit_add_node(party->fit, &problem->offers[i].node));
    return SNUG_OK;
}

static snug_result prepare(snug_attempt *attempt, snug_party *party)
{
    const snug_shape *shape = party->shape;
    attempt->problem->work += 20 + (shape->spreads ? 6 * attempt->view.node_count : 0);
    party->steps_seen = attempt->step_count;
    SNUG_TRY(snug_fit_prepare(
        &attempt->view, &shape->candidate, &attempt->scope,
        (snug_fit_options){ .memo = attempt->problem->memo, .looks_ahead = true }, &party->fit));
    return party->foresees && shape->spreads ? foresee_domains(attempt, party) : SNUG_OK;
}

/* Preparing anew visits the pods that match, which its own stand for, and for spread every node. */
static bool is_far_behind(const snug_attempt *attempt, const snug_party *party)
{
    const snug_shape *shape = party->shape;
    const size_t own = party->pods[0]->team ? attempt->seat_count : party->placed;
    return attempt->step_count - party->steps_seen >
           256 + (shape->sociable ? own : 0) + (shape->spreads ? 4 * attempt->view.node_count : 0);
}

snug_result snug_attempt_fit(snug_attempt *attempt, snug_party *party, snug_fit **fit)
{
    if (party->fit == NULL || is_far_behind(attempt, party))
        SNUG_TRY(prepare(attempt, party));
    attempt->problem->work += (attempt->step_count - party->steps_seen) / 2;
    for (; party->steps_seen < attempt->step_count; party->steps_seen++) {
        const snug_step step = attempt->steps[party->steps_seen];
        SNUG_TRY(step.claim ? snug_fit_adjust(party->fit, step.claim, step.change)
                            : snug_fit_add_node(party->fit, attempt->view.nodes[step.node]));
    }
    *fit = party->fit;
    return SNUG_OK;
}

snug_mark snug_attempt_mark(const snug_attempt *attempt)
{
    return (snug_mark){ attempt->step_count, attempt->seat_count, attempt->tally };
}

/* A node that it saw stays an empty domain, as one that a pool could create would be anyway. */
static snug_result unlearn(const snug_attempt *attempt, snug_party *party, size_t steps)
{
    for (; party->fit != NULL && party->steps_seen > steps; party->steps_seen--) {
        const snug_step step = attempt->steps[party->steps_seen - 1];
        if (step.claim != NULL)
            SNUG_TRY(snug_fit_adjust(party->fit, step.claim, -step.change));
        else if (party->shape->spreads && !party->foresees)
            party->fit = NULL;
    }
    return SNUG_OK;
}

static snug_result take_back(snug_attempt *attempt, snug_step step)
{
    if (step.claim != NULL)
        return step.change > 0
                   ? snug_view_remove_pod(&attempt->view, step.claim)
                   : snug_view_restore_pod(&attempt->view, step.claim,
                                           attempt->view.nodes[step.node]->claims.count);
    snug_quota_count(&attempt->quota, attempt->hosts[--attempt->host_count].offer, -1);
    SNUG_TRY(snug_view_take_back_machine(&attempt->view, step.node, NULL));
    return SNUG_OK;
}

snug_result snug_attempt_undo(snug_attempt *attempt, snug_mark mark, snug_parties parties)
{
    for (size_t i = 0; i < parties.count; i++)
        SNUG_TRY(unlearn(attempt, parties.items[i], mark.steps));
    while (attempt->seat_count > mark.seats) {
        const snug_seat *seat = &attempt->seats[--attempt->seat_count];
        const size_t first = seat->pod->team ? attempt->problem->shape_count : 0;
        attempt->parties[first + seat->pod->shape->index].placed--;
        attempt->hosts[seat->host].last_seat = seat->earlier;
        attempt->hosts[seat->host].displaced.count = seat->first_victim;
    }
    while (attempt->step_count > mark.steps)
        SNUG_TRY(take_back(attempt, attempt->steps[--attempt->step_count]));
    attempt->tally = mark.tally;
    return SNUG_OK;
}
