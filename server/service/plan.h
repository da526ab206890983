/* Planner/Plan, on the cluster as snugd has it. */
#pragma once

#include "server/service/service.h"
#include "snug/v1/plan.pb-c.h"

snug_result snug_service_plan(snug_service *service, const Snug__V1__PlanRequest *request,
                              const atomic_bool *cancelled, snug_arena *arena,
                              Snug__V1__PlanResponse **response, snug_error *error);
