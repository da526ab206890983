/* Why a pool gives a pod no node: told of the offer that came closest. */
#include <inttypes.h>

#include "scheduler/plan/report.h"
#include "scheduler/preempt/preemptor.h"

/* In the order in which an offer meets them. */
typedef enum hurdle {
    MACHINE,
    OVERHEAD,
    AVAILABILITY,
    MIN_VALUES,
    COMPANY,
    LIMIT,
    NO_HURDLE,
} hurdle;

struct miss {
    const snug_plan_offer *offer;
    hurdle hurdle;
    snug_fit *fit; /* that refused it */
    const snug_node *node;
    snug_refusal refusal;
};

struct hearing {
    snug_report *report;
    snug_shape *shape;
    const snug_team *team;
    snug_arena arena;
    snug_text text;
};

static void release(struct hearing *hearing)
{
    snug_arena_release(&hearing->arena);
    snug_text_release(&hearing->text);
}

static snug_result check_company(struct hearing *hearing, struct miss *miss)
{
    snug_attempt *attempt = hearing->report->attempt;
    snug_party *party = &attempt->parties[hearing->shape->index];
    snug_party_line_up(party, &hearing->shape->first, 1);
    SNUG_TRY(snug_attempt_fit(attempt, party, &miss->fit));
    return snug_fit_check(miss->fit, miss->node, &miss->refusal);
}

static snug_result try_offer(struct hearing *hearing, const snug_plan_offer *offer,
                             struct miss *miss)
{
    const snug_shape *shape = hearing->shape;
    snug_displacement found;
    SNUG_TRY(snug_displace(shape->alone, &offer->node, SNUG_YIELD_ANY, &hearing->arena, &found));
    *miss = (struct miss){ offer, MACHINE, shape->alone, found.node, found.refusal };
    if (!shape->grades[offer->index].holds) {
        miss->hurdle = snug_reason_is(found.refusal.reason, SNUG_LACKS_ROOM) ? OVERHEAD : MACHINE;
    } else if (!shape->grades[offer->index].suits) {
        miss->hurdle = offer->available ? MIN_VALUES : AVAILABILITY;
    } else {
        SNUG_TRY(check_company(hearing, miss));
        miss->hurdle =
            snug_quota_allows(&hearing->report->attempt->quota, offer) ? NO_HURDLE : LIMIT;
        /* A gang's pod is judged here without the rest of the gang, which it may be drawn to. */
        if (miss->refusal.reason != SNUG_FITS &&
            (hearing->team == NULL || miss->refusal.reason != SNUG_POD_AFFINITY))
            miss->hurdle = COMPANY;
    }
    return SNUG_OK;
}

static double part_met(snug_refusal refusal)
{
    return refusal.need > 0 ? (double)refusal.have / (double)refusal.need : 0;
}

static bool is_closer(const struct miss *a, const struct miss *b)
{
    if (a->hurdle != b->hurdle)
        return a->hurdle > b->hurdle;
    if (a->refusal.reason != b->refusal.reason)
        return snug_reasons[a->refusal.reason].progress > snug_reasons[b->refusal.reason].progress;
    /* The subject is the first requirement unmet, in an array of them. */
    if (a->refusal.reason == SNUG_NODE_SELECTOR && a->refusal.subject != b->refusal.subject)
        return (const char *)a->refusal.subject > (const char *)b->refusal.subject;
    if (part_met(a->refusal) != part_met(b->refusal))
        return part_met(a->refusal) > part_met(b->refusal);
    return a->offer->cost < b->offer->cost;
}

static void list_overhead(struct hearing *hearing, const struct miss *miss)
{
    const snug_candidate *candidate = &hearing->shape->candidate;
    snug_text *out = &hearing->text;
    snug_symbol resource = miss->refusal.reason == SNUG_RESOURCE_BUSY ? miss->refusal.subject
                                                                      : candidate->pod.gpu.resource;
    const char *before = "; DaemonSets take ";
    for (size_t i = 0; miss->refusal.reason != SNUG_HOST_PORT && i < miss->node->claims.count;
         i++) {
        const snug_pod *pod = miss->node->claims.items[i]->pod;
        if (snug_amounts_get(pod->request, resource) == 0)
            continue;
        snug_text_puts(out, before);
        snug_amount_format(out, resource->text, snug_amounts_get(pod->request, resource));
        snug_text_printf(out, " (%s/%s, priority %" PRId32 ")", pod->namespace_name->text,
                         pod->daemon_set->text, pod->priority);
        before = ", ";
    }
    if (snug_may_preempt(candidate))
        snug_text_printf(out,
                         "; only a DaemonSet below the pod's priority of %" PRId32 " gives way",
                         candidate->pod.priority);
    else
        snug_text_puts(out, "; no DaemonSet gives way, as the pod's preemptionPolicy is Never");
}

static snug_result describe_min_values(struct hearing *hearing, const snug_plan_offer *offer)
{
    const snug_min_values *missed;
    SNUG_TRY(snug_shape_misses_min_values(hearing->report->problem, hearing->shape, offer->pool,
                                          &missed));
    snug_text_printf(&hearing->text,
                     "the instance types that would hold the pod span fewer than the %zu values "
                     "of %s that minValues demands",
                     missed->count, missed->key->text);
    return SNUG_OK;
}

static const char *describe_no_hurdle(struct hearing *hearing, const snug_plan_offer *offer)
{
    const snug_node_pool *pool = offer->launch->pool;
    if (hearing->team == NULL) {
        snug_text_printf(&hearing->text,
                         "a %s would hold the pod, but its affinity or spread fails once the "
                         "plan's other nodes and their DaemonSets are there",
                         offer->launch->type->name);
        return "Conflict";
    }
    snug_text_printf(&hearing->text, "a %s would hold the pod, but not the gang with it%s",
                     offer->launch->type->name,
                     pool->max_size != SIZE_MAX ? " within the pool's maximum size"
                     : pool->limit_count > 0    ? " within the pool's limits"
                                                : "");
    return "Gang";
}

static snug_result describe(struct hearing *hearing, const struct miss *miss, const char **code)
{
    const snug_launch *launch = miss->offer->launch;
    snug_text *out = &hearing->text;
    if (miss->hurdle == NO_HURDLE) {
        *code = describe_no_hurdle(hearing, miss->offer);
    } else if (miss->hurdle == LIMIT) {
        *code = snug_quota_describe(&hearing->report->attempt->quota, miss->offer, out);
    } else if (miss->hurdle == MIN_VALUES) {
        *code = "MinValues";
        SNUG_TRY(describe_min_values(hearing, miss->offer));
    } else if (miss->hurdle == AVAILABILITY) {
        *code = "Unavailable";
        snug_text_printf(out, "no instance type that would hold the pod is available, such as %s",
                         launch->type->name);
    } else {
        *code =
            miss->hurdle == OVERHEAD ? "DaemonSetOverhead" : snug_reason_name(miss->refusal.reason);
        snug_text_printf(out, "%s: ", launch->type->name);
        snug_fit_describe(miss->fit, miss->node, miss->refusal, SNUG_WORDING_DETAILED, out);
        if (miss->hurdle == OVERHEAD)
            list_overhead(hearing, miss);
        if (miss->refusal.reason == SNUG_NODE_SELECTOR ||
            miss->refusal.reason == SNUG_NODE_AFFINITY)
            snug_node_pool_advise(launch->pool, &hearing->shape->candidate, miss->node->machine,
                                  out);
    }
    return SNUG_OK;
}

snug_result snug_report_reason(snug_report *report, snug_shape *shape, const snug_team *team,
                               size_t pool, Snug__V1__PoolReason **result)
{
    snug_problem *problem = report->problem;
    SNUG_SCOPED(release) struct hearing hearing = { report, shape, team };
    struct miss closest = { 0 };
    SNUG_TRY(snug_problem_grade(problem, shape));
    for (size_t i = 0; i < problem->offer_count; i++) {
        struct miss miss;
        if (problem->offers[i].pool != pool)
            continue;
        SNUG_TRY(try_offer(&hearing, &problem->offers[i], &miss));
        if (closest.offer == NULL || is_closer(&miss, &closest))
            closest = miss;
    }
    const char *code = "PoolClosed";
    if (closest.offer != NULL)
        SNUG_TRY(describe(&hearing, &closest, &code));
    else
        snug_text_printf(&hearing.text, "it can launch nothing: %s",
                         problem->pools.items[pool].closed);
    SNUG_REPLY(problem->reply, *result, pool_reason);
    (*result)->reason = (char *)code;
    SNUG_KEEP((*result)->pool, snug_arena_strdup(problem->reply, problem->pools.items[pool].name));
    SNUG_KEEP((*result)->message, snug_text_take(&hearing.text, problem->reply));
    return SNUG_OK;
}
