#include "scheduler/plan/run.h"

#include <stdlib.h>

#include "scheduler/plan/buy.h"
#include "scheduler/plan/vacancy.h"

struct course {
    snug_attempt *attempt;
    snug_parties loose; /* in the order in which they are served */
    snug_symbol *zones; /* NULL stands for nodes that are in none */
    size_t zone_count;
    bool *seated; /* by team */
    bool foresees;
};

static size_t count_left(snug_parties parties)
{
    size_t left = 0;
    for (size_t i = 0; i < parties.count; i++)
        left += snug_party_left(parties.items[i]);
    return left;
}

/* Again while it helps, since one party's pods can be what another's affinity or spread awaits. */
static snug_result serve(snug_attempt *attempt, snug_parties parties)
{
    bool sociable = false;
    for (size_t i = 0; i < parties.count; i++)
        sociable |= parties.items[i]->shape->sociable;
    size_t before;
    do {
        before = attempt->seat_count;
        for (size_t i = 0; i < parties.count; i++)
            SNUG_TRY(snug_attempt_accommodate(attempt, parties.items[i]));
        SNUG_TRY(snug_attempt_buy(attempt, parties));
    } while (sociable && attempt->seat_count > before && count_left(parties) > 0);
    return SNUG_OK;
}

static snug_result line_up_team(const struct course *course, const snug_team *team,
                                snug_arena *arena, snug_parties *parties)
{
    snug_attempt *attempt = course->attempt;
    const snug_applicants pods = team->pods;
    for (size_t from = 0, to = 0; from < pods.count; from = to) {
        const snug_shape *shape = pods.items[from]->shape;
        while (to < pods.count && pods.items[to]->shape == shape)
            to++;
        snug_party *party = &attempt->parties[attempt->problem->shape_count + shape->index];
        snug_party_line_up(party, pods.items + from, to - from);
        snug_party_foresee(party, course->foresees);
        SNUG_PUSH(arena, parties->items, parties->count, party);
    }
    return SNUG_OK;
}

static snug_result try_zone(snug_attempt *attempt, snug_team *team, snug_parties parties,
                            snug_symbol zone, bool *whole)
{
    for (size_t i = 0; i < parties.count; i++)
        parties.items[i]->stuck = false;
    attempt->zone = zone;
    SNUG_TRY(serve(attempt, parties));
    const size_t placed = team->pods.count - count_left(parties);
    team->most_placed = placed > team->most_placed ? placed : team->most_placed;
    *whole = placed == team->pods.count;
    return SNUG_OK;
}

/* Tries every zone, and keeps the last try if it is the best, or one that cannot be bettered. */
static snug_result find_zone(const struct course *course, snug_team *team, snug_parties parties,
                             bool *whole)
{
    snug_attempt *attempt = course->attempt;
    const snug_mark mark = snug_attempt_mark(attempt);
    const snug_symbol *zones = team->running ? &team->zone : course->zones, *best = NULL;
    const size_t count = team->running ? 1 : course->zone_count;
    snug_plan_cost least = { 0 };
    for (size_t i = 0; i < count; i++) {
        SNUG_TRY(try_zone(attempt, team, parties, zones[i], whole));
        if (*whole && (best == NULL || snug_plan_cost_is_better(attempt->tally, least))) {
            best = &zones[i];
            least = attempt->tally;
            if (i + 1 == count || !snug_plan_cost_is_better(mark.tally, least))
                return SNUG_OK;
        }
        SNUG_TRY(snug_attempt_undo(attempt, mark));
    }
    *whole = false;
    if (best != NULL)
        SNUG_TRY(try_zone(attempt, team, parties, *best, whole));
    return *whole ? SNUG_OK : snug_attempt_undo(attempt, mark);
}

static snug_result serve_team(struct course *course, size_t index)
{
    snug_attempt *attempt = course->attempt;
    snug_team *team = attempt->problem->teams[index];
    if (course->seated[index] || snug_problem_is_spent(attempt->problem))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_parties parties = { 0 };
    SNUG_TRY(line_up_team(course, team, &scratch, &parties));
    attempt->confined = true;
    attempt->certain_steps = snug_transaction_mark(&attempt->transaction);
    SNUG_TRY(find_zone(course, team, parties, &course->seated[index]));
    attempt->confined = false;
    attempt->certain_steps = SIZE_MAX;
    return SNUG_OK;
}

static snug_result has_offers(snug_attempt *attempt, snug_shape *shape, bool *any)
{
    const snug_problem *problem = attempt->problem;
    SNUG_TRY(snug_problem_grade(attempt->problem, shape));
    *any = false;
    for (size_t i = 0; !*any && i < problem->offer_count; i++)
        *any = shape->grades[i].suits && snug_quota_allows(&attempt->quota, &problem->offers[i]);
    return SNUG_OK;
}

static bool needs_new_node(const snug_attempt *attempt, const snug_party *party, snug_mark since)
{
    for (size_t i = since.seats; i < attempt->seat_count; i++)
        if (attempt->seats[i].host >= attempt->existing_count)
            return true;
    return party->shape->affinity.count > 0 && attempt->host_count > attempt->existing_count;
}

/*
 * kube-scheduler knows only the domains that have a node. If it can place them all as things stand,
 * nothing is launched for the sake of a wider spread.
 */
static snug_result spread_as_things_stand(snug_attempt *attempt, snug_party *party)
{
    const snug_mark mark = snug_attempt_mark(attempt);
    snug_party_foresee(party, false);
    attempt->certain_steps = mark.steps;
    SNUG_TRY(snug_attempt_accommodate(attempt, party));
    attempt->certain_steps = SIZE_MAX;
    bool waits = needs_new_node(attempt, party, mark);
    if (!waits && snug_party_left(party) > 0)
        SNUG_TRY(has_offers(attempt, party->shape, &waits));
    if (waits)
        return snug_attempt_undo(attempt, mark);
    for (size_t i = mark.seats; i < attempt->seat_count; i++)
        attempt->seats[i].early = true;
    return SNUG_OK;
}

static snug_result accommodate(const struct course *course, snug_party *party)
{
    snug_attempt *attempt = course->attempt;
    if (party->shape->spreads && course->foresees && party->placed == 0 &&
        attempt->existing_count > 0)
        SNUG_TRY(spread_as_things_stand(attempt, party));
    snug_party_foresee(party, course->foresees);
    return snug_attempt_accommodate(attempt, party);
}

static int32_t priority_of(const snug_party *party)
{
    return party->shape->candidate.pod.priority;
}

static bool team_goes_first(const snug_team *team, const snug_party *party)
{
    const snug_shape *shape = team->pods.items[0]->shape;
    return shape->candidate.pod.priority != priority_of(party)
               ? shape->candidate.pod.priority > priority_of(party)
               : shape->candidate.pod.gpu.count >= party->shape->candidate.pod.gpu.count;
}

/* Loose pods wait to be bought for together, unless a gang of lower priority would go before. */
static snug_result run_round(struct course *course)
{
    snug_attempt *attempt = course->attempt;
    const snug_problem *problem = attempt->problem;
    const snug_parties loose = course->loose;
    size_t bought = 0;
    for (size_t party = 0, team = 0; party < loose.count || team < problem->team_count;) {
        if (team == problem->team_count ||
            (party < loose.count && !team_goes_first(problem->teams[team], loose.items[party]))) {
            SNUG_TRY(accommodate(course, loose.items[party++]));
            continue;
        }
        const int32_t priority = problem->teams[team]->pods.items[0]->shape->candidate.pod.priority;
        if (bought < party && priority_of(loose.items[bought]) > priority) {
            SNUG_TRY(
                snug_attempt_buy(attempt, (snug_parties){ loose.items + bought, party - bought }));
            bought = party;
        }
        SNUG_TRY(serve_team(course, team++));
    }
    return snug_attempt_buy(attempt, (snug_parties){ loose.items + bought, loose.count - bought });
}

static snug_result note_zone(struct course *course, snug_symbol zone)
{
    for (size_t i = 0; i < course->zone_count; i++)
        if (course->zones[i] == zone)
            return SNUG_OK;
    SNUG_PUSH(&course->attempt->arena, course->zones, course->zone_count, zone);
    return SNUG_OK;
}

static int by_urgency(const void *first, const void *second)
{
    const snug_party *a = *(snug_party *const *)first, *b = *(snug_party *const *)second;
    if (priority_of(a) != priority_of(b))
        return priority_of(a) > priority_of(b) ? -1 : 1;
    if (a->shape->urgency != b->shape->urgency)
        return a->shape->urgency > b->shape->urgency ? -1 : 1;
    return a->shape->index < b->shape->index ? -1 : 1;
}

static snug_result set_out(struct course *course)
{
    snug_attempt *attempt = course->attempt;
    const snug_problem *problem = attempt->problem;
    SNUG_NEW(&attempt->arena, course->seated, problem->team_count);
    SNUG_NEW(&attempt->arena, course->loose.items, problem->shape_count);
    for (size_t i = 0; i < problem->shape_count; i++)
        if (attempt->parties[i].count > 0)
            course->loose.items[course->loose.count++] = &attempt->parties[i];
    qsort(course->loose.items, course->loose.count, sizeof *course->loose.items, by_urgency);
    for (size_t i = 0; problem->team_count > 0 && i < attempt->host_count; i++)
        SNUG_TRY(note_zone(course, attempt->hosts[i].zone));
    for (size_t i = 0; problem->team_count > 0 && i < problem->offer_count; i++)
        SNUG_TRY(note_zone(course, problem->offers[i].zone));
    return SNUG_OK;
}

/* Only a pod with affinity or spread can gain by what is placed after its turn. */
static bool could_gain(const struct course *course)
{
    const snug_problem *problem = course->attempt->problem;
    for (size_t i = 0; i < course->loose.count; i++)
        if (snug_party_left(course->loose.items[i]) > 0 && course->loose.items[i]->shape->sociable)
            return true;
    for (size_t t = 0; t < problem->team_count; t++)
        for (size_t i = 0; !course->seated[t] && i < problem->teams[t]->pods.count; i++)
            if (problem->teams[t]->pods.items[i]->shape->sociable)
                return true;
    return false;
}

snug_result snug_attempt_run(snug_attempt *attempt)
{
    struct course course = { attempt, .foresees = !attempt->strategy.standing };
    SNUG_TRY(set_out(&course));
    for (;;) {
        const size_t before = attempt->seat_count;
        SNUG_TRY(run_round(&course));
        if (!could_gain(&course) || snug_problem_is_spent(attempt->problem))
            return SNUG_OK;
        if (attempt->seat_count == before && !course.foresees)
            return SNUG_OK;
        /* A domain that has not come to be by now holds no pod back. */
        course.foresees &= attempt->seat_count > before;
    }
}
