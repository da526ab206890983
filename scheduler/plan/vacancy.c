#include "scheduler/plan/vacancy.h"

#include <stdlib.h>

enum {
    /* Until an attempt has spent so much on it, each pod gets the best of all running nodes. */
    RANKING_WORK_LIMIT = SNUG_PLAN_WORK_LIMIT / 6,
    /* Otherwise the best of this many hosts with room will do, which keeps a large plan cheap. */
    SAMPLE = 32,
};

struct snug_lane {
    size_t *hosts;
    size_t count, next;
};

struct vacancy {
    size_t host;
    snug_preference preference;
    uint64_t rank;
    int64_t cpu_left;
};

struct survey {
    snug_vacancies *vacancies;
    snug_fit *fit;
    struct vacancy *found;
    size_t count, ready; /* the second counts those with plain room that are not starting */
};

static snug_preference preference_of(const snug_host *host, bool displacing)
{
    snug_preference plain = SNUG_PLANNED;
    if (host->arrival != NULL)
        plain = host->arrival->state == SNUG_NODE_STARTING ? SNUG_STARTING : SNUG_RUNNING;
    return displacing ? plain + SNUG_RUNNING_DISPLACING : plain;
}

/*
 * On a node that exists, kube-scheduler would evict any DaemonSet's pod of lower priority before a
 * new node could come. A planned node can be sized for them instead.
 */
static snug_yield yield_of(snug_preference preference)
{
    if (preference < SNUG_RUNNING_DISPLACING)
        return SNUG_YIELD_NONE;
    return preference == SNUG_PLANNED_DISPLACING ? SNUG_YIELD_PLACEHOLDERS : SNUG_YIELD_ANY;
}

static bool in_same_lane(const snug_vacancies *vacancies, size_t one, size_t other)
{
    const snug_shape *shape = vacancies->party->shape;
    const snug_labels a = snug_attempt_node(vacancies->attempt, one)->machine->labels;
    const snug_labels b = snug_attempt_node(vacancies->attempt, other)->machine->labels;
    for (size_t i = 0; i < shape->key_count; i++)
        if (snug_labels_get(a, shape->keys[i]) != snug_labels_get(b, shape->keys[i]))
            return false;
    return true;
}

static snug_result queue(snug_vacancies *vacancies, size_t host, snug_preference preference)
{
    struct snug_lanes *lanes = &vacancies->lanes[preference];
    size_t at = 0;
    while (at < lanes->count && !in_same_lane(vacancies, lanes->items[at].hosts[0], host))
        at++;
    vacancies->attempt->problem->work += at;
    if (at == lanes->count)
        SNUG_PUSH(&vacancies->arena, lanes->items, lanes->count, (struct snug_lane){ 0 });
    SNUG_PUSH(&vacancies->arena, lanes->items[at].hosts, lanes->items[at].count, host);
    return SNUG_OK;
}

static bool has_victims(const snug_node *node, const snug_shape *shape, snug_yield yield)
{
    for (size_t i = 0; i < node->claims.count; i++)
        if (snug_yields(node->claims.items[i]->pod, &shape->candidate, yield))
            return true;
    return false;
}

/* A resource that the node would lack even without any DaemonSet, or the number of resources. */
static size_t find_lack(const snug_problem *problem, const snug_node *node, const snug_shape *shape)
{
    const snug_amounts allocatable = node->machine->allocatable;
    /* Devices come last, and are what a host most often lacks. */
    for (size_t r = problem->resource_count; r-- > 0;) {
        const size_t slot = snug_amounts_slot(allocatable, problem->resources[r]);
        snug_sum room = slot < allocatable.count ? snug_node_room(node, slot) : 0;
        for (size_t i = 0; room < shape->need[r] && i < node->claims.count; i++) {
            const snug_pod *pod = node->claims.items[i]->pod;
            room += pod->daemon_set ? snug_amounts_get(pod->request, problem->resources[r]) : 0;
        }
        if (room < shape->need[r])
            return r;
    }
    return problem->resource_count;
}

static bool may_come_round(snug_reason reason)
{
    return reason == SNUG_FITS || reason == SNUG_SPREAD || reason == SNUG_POD_AFFINITY;
}

static snug_result add_host(snug_bitset *hosts, size_t host, size_t limit, snug_arena *arena)
{
    if (hosts->words == NULL)
        SNUG_TRY(snug_bitset_init(hosts, arena, limit));
    snug_bitset_add(hosts, host);
    return SNUG_OK;
}

/* Spares later surveys a host that cannot change its answer, unless its pods may be taken back. */
static snug_result rule_out(snug_attempt *attempt, snug_bitset *hosts, size_t host)
{
    return snug_transaction_mark(&attempt->transaction) > attempt->certain_steps
               ? SNUG_OK
               : add_host(hosts, host, attempt->host_limit, &attempt->arena);
}

/* What a host lacks before the plan has put any pod on it, it lacks in every attempt. */
static snug_result note_lack(snug_attempt *attempt, size_t level, size_t host)
{
    snug_problem *problem = attempt->problem;
    return host < attempt->existing_count && attempt->hosts[host].last_seat == 0
               ? add_host(&problem->short_of[level], host, attempt->host_limit, &problem->arena)
               : rule_out(attempt, &attempt->short_of[level], host);
}

static uint64_t word_around(const snug_bitset *hosts, size_t host)
{
    return hosts->words ? hosts->words[host / 64] : 0;
}

/* Which of the 64 hosts around this one are ruled out. */
static uint64_t ruled_out(const snug_vacancies *vacancies, size_t host)
{
    const snug_attempt *attempt = vacancies->attempt;
    const snug_party *party = vacancies->party;
    uint64_t hosts = word_around(&party->closed, host);
    for (size_t r = 0; r < attempt->problem->resource_count; r++) {
        const size_t level = party->shape->levels[r];
        hosts |= word_around(&attempt->short_of[level], host) |
                 word_around(&attempt->problem->short_of[level], host);
    }
    return hosts;
}

static snug_result note(struct survey *survey, size_t host, bool displacing, uint64_t rank)
{
    const snug_attempt *attempt = survey->vacancies->attempt;
    SNUG_PUSH(&survey->vacancies->arena, survey->found, survey->count,
              (struct vacancy){ host, preference_of(&attempt->hosts[host], displacing), rank,
                                snug_node_room(snug_attempt_node(attempt, host), SNUG_SLOT_CPU) });
    return SNUG_OK;
}

static snug_result note_displacing(struct survey *survey, size_t host)
{
    snug_attempt *attempt = survey->vacancies->attempt;
    const snug_shape *shape = survey->vacancies->party->shape;
    const snug_node *node = snug_attempt_node(attempt, host);
    const snug_yield yield = yield_of(preference_of(&attempt->hosts[host], true));
    if (!has_victims(node, shape, yield))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_displacement found;
    SNUG_TRY(snug_displace(survey->fit, node, yield, &scratch, &found));
    attempt->problem->work += 1 + 20 * found.count;
    return may_come_round(found.refusal.reason) ? note(survey, host, true, found.count) : SNUG_OK;
}

static snug_result survey_host(struct survey *survey, size_t host)
{
    snug_attempt *attempt = survey->vacancies->attempt;
    snug_party *party = survey->vacancies->party;
    const snug_node *node = snug_attempt_node(attempt, host);
    const size_t lack = find_lack(attempt->problem, node, party->shape);
    attempt->problem->work += 2;
    if (lack < attempt->problem->resource_count && !snug_node_uses_dra(node))
        return note_lack(attempt, party->shape->levels[lack], host);
    if (attempt->confined && attempt->hosts[host].zone != attempt->zone)
        return SNUG_OK;
    snug_refusal refusal;
    SNUG_TRY(snug_fit_check(survey->fit, node, &refusal));
    if (may_come_round(refusal.reason)) {
        snug_placement placement;
        SNUG_TRY(snug_place(survey->fit, node, &placement));
        SNUG_TRY(note(survey, host, false, placement.rank));
        survey->ready += preference_of(&attempt->hosts[host], false) != SNUG_STARTING;
        attempt->problem->work += 6;
    } else if (!snug_reason_is(refusal.reason, SNUG_LACKS_ROOM)) {
        return rule_out(attempt, &party->closed, host);
    }
    return note_displacing(survey, host);
}

static int best_first(const void *first, const void *second)
{
    const struct vacancy *a = first, *b = second;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->cpu_left != b->cpu_left)
        return a->cpu_left < b->cpu_left ? -1 : 1;
    return (a->host > b->host) - (a->host < b->host);
}

static snug_result survey_more(snug_vacancies *vacancies)
{
    snug_attempt *attempt = vacancies->attempt;
    const size_t enough = SAMPLE + 2 * snug_party_left(vacancies->party);
    struct survey survey = { vacancies };
    SNUG_TRY(snug_attempt_fit(attempt, vacancies->party, &survey.fit));
    size_t host = vacancies->surveyed;
    while (host < attempt->host_count && survey.ready < enough) {
        const uint64_t open = ~ruled_out(vacancies, host) >> host % 64;
        if (open & 1)
            SNUG_TRY(survey_host(&survey, host));
        host = open == 0 ? (host | 63) + 1 : host + (open & 1 ? 1 : (size_t)__builtin_ctzll(open));
    }
    vacancies->surveyed = host < attempt->host_count ? host : attempt->host_count;
    if (survey.found == NULL)
        return SNUG_OK;
    qsort(survey.found, survey.count, sizeof *survey.found, best_first);
    for (size_t i = 0; i < survey.count; i++)
        SNUG_TRY(queue(vacancies, survey.found[i].host, survey.found[i].preference));
    return SNUG_OK;
}

static snug_result place_in_lane(snug_vacancies *vacancies, struct snug_lane *lane,
                                 snug_yield yield, bool *placed)
{
    for (; lane->next < lane->count; lane->next++) {
        snug_refusal refusal;
        SNUG_TRY(snug_attempt_place(vacancies->attempt, vacancies->party, lane->hosts[lane->next],
                                    yield, &refusal));
        *placed = refusal.reason == SNUG_FITS;
        if (*placed || (may_come_round(refusal.reason) &&
                        snug_refusal_key(refusal) != vacancies->attempt->problem->hostname_key))
            break;
    }
    return SNUG_OK;
}

static snug_result place_in_lanes(snug_vacancies *vacancies, snug_preference from,
                                  snug_preference to, bool *placed)
{
    *placed = false;
    for (snug_preference preference = from; preference < to; preference++) {
        const struct snug_lanes lanes = vacancies->lanes[preference];
        for (size_t i = 0; !*placed && i < lanes.count; i++)
            SNUG_TRY(place_in_lane(vacancies, &lanes.items[i], yield_of(preference), placed));
    }
    return SNUG_OK;
}

static snug_result find_running(snug_vacancies *vacancies)
{
    snug_attempt *attempt = vacancies->attempt;
    snug_bitset *nodes = &vacancies->running;
    if (nodes->words == NULL)
        SNUG_TRY(snug_bitset_init(nodes, &vacancies->arena, attempt->problem->cluster->node_count));
    for (size_t first = 0; first < attempt->existing_count; first += 64) {
        SNUG_EACH_BIT_OF (bit, ~ruled_out(vacancies, first)) {
            if (first + bit >= attempt->existing_count)
                break;
            const snug_host *host = &attempt->hosts[first + bit];
            if (preference_of(host, false) == SNUG_RUNNING &&
                (!attempt->confined || host->zone == attempt->zone))
                snug_bitset_add(nodes, host->node);
        }
    }
    return SNUG_OK;
}

/* A node that the plan has changed is off the cluster's columns, so it costs far more to rank. */
static uint64_t work_of_ranking(const snug_view *view, const snug_bitset *nodes)
{
    uint64_t changed = 0;
    for (size_t word = 0; view->changed.words != NULL && word <= nodes->size / 64; word++)
        changed += (uint64_t)__builtin_popcountll(nodes->words[word] & view->changed.words[word]);
    return 20 + snug_bitset_count(nodes) / 16 + 4 * changed;
}

/* On the running node that a bind would choose. */
static snug_result place_as_bind_would(snug_vacancies *vacancies, bool *placed)
{
    snug_attempt *attempt = vacancies->attempt;
    snug_party *party = vacancies->party;
    snug_bitset *nodes = &vacancies->running;
    *placed = false;
    if (attempt->existing_count == 0 || attempt->ranking_work > RANKING_WORK_LIMIT)
        return SNUG_OK;
    /* Only for spread and affinity can a pod that is placed open a node to the next. */
    if (nodes->words == NULL || party->shape->spreads || party->shape->affinity.count > 0)
        SNUG_TRY(find_running(vacancies));
    if (snug_bitset_next(nodes, 0) == nodes->size)
        return SNUG_OK;
    snug_fit *fit;
    snug_placement best;
    SNUG_TRY(snug_attempt_fit(attempt, party, &fit));
    const uint64_t before = attempt->problem->work;
    attempt->problem->work += work_of_ranking(&attempt->transaction.view, nodes);
    SNUG_TRY(snug_place_best(fit, nodes, NULL, &best));
    attempt->ranking_work += attempt->problem->work - before;
    if (best.node == NULL)
        return SNUG_OK;
    snug_refusal refusal;
    SNUG_TRY(snug_attempt_place(attempt, party, attempt->host_of[best.node->id], SNUG_YIELD_NONE,
                                &refusal));
    *placed = refusal.reason == SNUG_FITS;
    return SNUG_OK;
}

static snug_result place_one(snug_vacancies *vacancies, bool *placed)
{
    SNUG_TRY(place_as_bind_would(vacancies, placed));
    if (*placed)
        return SNUG_OK;
    for (;;) {
        SNUG_TRY(place_in_lanes(vacancies, SNUG_RUNNING, SNUG_RUNNING_DISPLACING, placed));
        if (*placed)
            return SNUG_OK;
        if (vacancies->surveyed == vacancies->attempt->host_count)
            return place_in_lanes(vacancies, SNUG_RUNNING_DISPLACING, SNUG_PREFERENCE_COUNT,
                                  placed);
        SNUG_TRY(survey_more(vacancies));
    }
}

snug_result snug_vacancies_fill(snug_vacancies *vacancies)
{
    bool placed = true;
    while (placed && snug_party_left(vacancies->party) > 0 &&
           !snug_problem_is_spent(vacancies->attempt->problem))
        SNUG_TRY(place_one(vacancies, &placed));
    return SNUG_OK;
}

void snug_vacancies_release(snug_vacancies *vacancies)
{
    snug_arena_release(&vacancies->arena);
}

snug_result snug_attempt_accommodate(snug_attempt *attempt, snug_party *party)
{
    while (snug_party_left(party) > 0 && !snug_problem_is_spent(attempt->problem)) {
        const size_t before = party->placed;
        SNUG_SCOPED(snug_vacancies_release) snug_vacancies vacancies = { attempt, party };
        SNUG_TRY(snug_vacancies_fill(&vacancies));
        /* A host that was passed over for its skew may be next, now that the others have more. */
        if (party->placed == before || !party->shape->spreads)
            break;
    }
    return SNUG_OK;
}
