#include "server/service/plan.h"

#include "scheduler/plan/plan.h"
#include "server/system/clock.h"

snug_result snug_service_plan(snug_service *service, const Snug__V1__PlanRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Snug__V1__PlanResponse **response, snug_error *error)
{
    const snug_startup_clock clock = { snug_wall_seconds(), service->startup_timeout };
    SNUG_SNAPSHOT(service, cancelled, cluster);
    return snug_plan(cluster, request, clock, arena, response, error);
}
