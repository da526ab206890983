#include "server/service/planner.h"

#include "scheduler/defrag/answer.h"
#include "scheduler/explain/explain.h"
#include "scheduler/plan/plan.h"
#include "server/system/clock.h"

enum {
    MOST_ENTRIES = 1000000, /* about 100 MB of reply */
    MOST_ASKED = 5000,
};

static const snug_explain_limits limits = { .most_entries = MOST_ENTRIES,
                                            .most_asked = MOST_ASKED };

static Snug__V1__PreemptionPolicy with_settings(const snug_service *service,
                                                const Snug__V1__PreemptionPolicy *asked)
{
    Snug__V1__PreemptionPolicy policy = SNUG__V1__PREEMPTION_POLICY__INIT;
    if (asked != NULL)
        policy = *asked;
    policy.strict_budgets |= service->preempt_policy.strict_budgets;
    policy.other_schedulers |= service->preempt_policy.other_schedulers;
    return policy;
}

snug_result snug_service_explain(snug_service *service, const Snug__V1__ExplainRequest *request,
                                 const atomic_bool *cancelled, snug_arena *arena,
                                 Snug__V1__ExplainResponse **response, snug_error *error)
{
    Snug__V1__PreemptionPolicy policy = with_settings(service, request->preemption);
    Snug__V1__ExplainRequest settled = *request;
    settled.preemption = &policy;
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_explain(cluster, &settled, limits, arena, response, error);
}

snug_result snug_service_place_gang(snug_service *service,
                                    const Snug__V1__PlaceGangRequest *request,
                                    const atomic_bool *cancelled, snug_arena *arena,
                                    Snug__V1__PlaceGangResponse **response, snug_error *error)
{
    Snug__V1__PreemptionPolicy policy = with_settings(service, request->preemption);
    Snug__V1__PlaceGangRequest settled = *request;
    settled.preemption = &policy;
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_place_gangs(cluster, &settled, limits, arena, response, error);
}

snug_result snug_service_defrag(snug_service *service, const Snug__V1__DefragRequest *request,
                                const atomic_bool *cancelled, snug_arena *arena,
                                Snug__V1__DefragResponse **response, snug_error *error)
{
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_answer_defrag(cluster, request, arena, response, error);
}

snug_result snug_service_list_nodes(snug_service *service,
                                    const Snug__V1__ListNodesRequest *request,
                                    const atomic_bool *cancelled, snug_arena *arena,
                                    Snug__V1__ListNodesResponse **response, snug_error *error)
{
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_list_nodes(cluster, request, arena, response, error);
}

snug_result snug_service_plan(snug_service *service, const Snug__V1__PlanRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Snug__V1__PlanResponse **response, snug_error *error)
{
    const snug_startup_clock clock = { snug_wall_seconds(), service->startup_timeout };
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_plan(cluster, request, clock, arena, response, error);
}
