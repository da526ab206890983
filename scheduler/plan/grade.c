/* How a shape fares on each offer's empty node, by the rules that need no other node. */
#include <math.h>

#include "scheduler/plan/displace.h"
#include "scheduler/plan/load.h"

snug_result snug_candidate_drop_spread(snug_candidate *candidate, snug_arena *arena)
{
    Snug__K8s__Pod *message;
    SNUG_NEW(arena, message, 1);
    *message = *candidate->message;
    SNUG_NEW(arena, message->spec, 1);
    *message->spec = *snug_pod_spec(candidate->message);
    message->spec->n_topologyspreadconstraints = 0;
    candidate->message = message;
    return SNUG_OK;
}

snug_result snug_shape_prepare_alone(snug_problem *problem, const snug_shape *shape, bool blind,
                                     snug_fit **fit)
{
    snug_candidate *copy;
    SNUG_NEW(&problem->arena, copy, 1);
    *copy = shape->candidate;
    SNUG_TRY(snug_candidate_drop_spread(copy, &problem->arena));
    /* The node affinity is already compiled. */
    copy->message->spec->affinity = NULL;
    copy->pod.anti_affinity.count = 0;
    copy->pod.labels.count = 0;
    if (blind)
        copy->pod.gpu.demand = 0;
    return snug_fit_prepare(&problem->view, copy, &problem->scope,
                            (snug_fit_options){ .memo = problem->memo, .looks_ahead = true }, fit);
}

/* A larger type would run these, and they outrank the pod. Lacking a device is another matter. */
static uint8_t count_left_out(const snug_plan_offer *offer, const snug_pod *pod)
{
    uint8_t count = 0;
    for (size_t i = 0; i < offer->unfit.count && count < SNUG_MOST_VICTIMS; i++) {
        const snug_pod *daemon = &offer->unfit.items[i]->candidate.pod;
        bool wants_device = false;
        for (size_t r = SNUG_FIXED_SLOTS; r < daemon->request.count; r++)
            wants_device |= strchr(daemon->request.items[r].resource->text, '/') != NULL;
        count += daemon->priority >= pod->priority && !wants_device;
    }
    return count;
}

static snug_result grade_offer(const snug_shape *shape, const snug_plan_offer *offer,
                               snug_grade *grade)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_displacement found;
    SNUG_TRY(snug_displace(shape->alone, &offer->node, SNUG_YIELD_PLACEHOLDERS, &scratch, &found));
    if (snug_reason_is(found.refusal.reason, SNUG_LACKS_ROOM))
        SNUG_TRY(snug_displace(shape->alone, &offer->node, SNUG_YIELD_ANY, &scratch, &found));
    if (!snug_reason_is(found.refusal.reason, SNUG_HAS_ROOM))
        return SNUG_OK;
    *grade = (snug_grade){ .toll = count_left_out(offer, &shape->candidate.pod),
                           .holds = true,
                           .suits = offer->available };
    for (size_t i = 0; i < found.count; i++) {
        const snug_pod *victim = found.victims[i]->pod;
        const size_t at = snug_claims_find(&offer->node.claims, victim);
        grade->victims |= at < SNUG_MOST_VICTIMS ? UINT32_C(1) << at : 0;
        grade->toll += !snug_yields(victim, &shape->candidate, SNUG_YIELD_PLACEHOLDERS);
    }
    return SNUG_OK;
}

static snug_result require_variety(snug_problem *problem, snug_shape *shape, size_t pool)
{
    const snug_min_values *missed;
    SNUG_TRY(snug_shape_misses_min_values(problem, shape, pool, &missed));
    for (size_t i = 0; missed != NULL && i < problem->offer_count; i++)
        shape->grades[i].suits &= problem->offers[i].pool != pool;
    return SNUG_OK;
}

static bool in_same_domain(const snug_shape *shape, const snug_plan_offer *a,
                           const snug_plan_offer *b)
{
    for (size_t i = 0; i < shape->key_count; i++)
        if (snug_labels_get(a->node.machine->labels, shape->keys[i]) !=
            snug_labels_get(b->node.machine->labels, shape->keys[i]))
            return false;
    return true;
}

static size_t count_domains(const snug_problem *problem, const snug_shape *shape)
{
    const snug_plan_offer *seen[16];
    size_t count = 0;
    for (size_t i = 0; shape->spreads && i < problem->offer_count && count < SNUG_COUNT(seen);
         i++) {
        size_t at = 0;
        while (at < count && !in_same_domain(shape, seen[at], &problem->offers[i]))
            at++;
        if (at == count && shape->grades[i].suits)
            seen[count++] = &problem->offers[i];
    }
    return count > 0 ? count : 1;
}

/* Its worth is what a pod costs on the best node that holds nothing but its like. */
static snug_result appraise(snug_problem *problem, snug_shape *shape)
{
    snug_room room;
    SNUG_TRY(snug_room_init(&room, problem, &problem->arena));
    unsigned toll = UINT8_MAX + 1;
    for (size_t i = 0; i < problem->offer_count; i++) {
        const snug_grade grade = shape->grades[i];
        const int32_t weight = problem->offers[i].launch->pool->weight;
        if (!grade.suits || grade.toll > toll || (grade.toll == toll && weight < shape->weight))
            continue;
        if (grade.toll < toll || weight > shape->weight)
            shape->worth = INFINITY;
        toll = grade.toll;
        shape->weight = weight;
        snug_room_open(&room, &problem->offers[i], shape, grade.victims);
        const size_t pods = snug_room_count(&room, shape, shape->per_node);
        shape->worth = fmin(shape->worth, problem->offers[i].cost / (double)(pods ? pods : 1));
    }
    return SNUG_OK;
}

snug_result snug_problem_grade(snug_problem *problem, snug_shape *shape)
{
    if (shape->grades != NULL)
        return SNUG_OK;
    SNUG_NEW(&problem->arena, shape->grades, problem->offer_count);
    SNUG_TRY(snug_shape_prepare_alone(problem, shape, false, &shape->alone));
    problem->work += 4 * problem->offer_count;
    for (size_t i = 0; i < problem->offer_count; i++)
        SNUG_TRY(grade_offer(shape, &problem->offers[i], &shape->grades[i]));
    for (size_t pool = 0; pool < problem->pools.count; pool++)
        SNUG_TRY(require_variety(problem, shape, pool));
    shape->domains = count_domains(problem, shape);
    return appraise(problem, shape);
}
