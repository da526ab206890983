#include "scheduler/audit/audit.h"
#include "server/service/capacity_metrics.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"

enum {
    REST_FACTOR = 100 /* so that surveys take a hundredth of one core */
};

static snug_result survey(snug_surveyor *surveyor, snug_arena *arena, Snug__Audit__Report **report)
{
    SNUG_SNAPSHOT(surveyor->service, surveyor->stopping, cluster);
    const int64_t began = snug_thread_cpu_ns();
    snug_error unused = { 0 };
    const snug_result result = snug_survey(cluster, snug_wall_seconds(), arena, report, &unused);
    surveyor->rests_until = snug_monotonic_ns() + REST_FACTOR * (snug_thread_cpu_ns() - began);
    return result;
}

static snug_result survey_and_publish(snug_surveyor *surveyor)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    Snug__Audit__Report *report;
    SNUG_TRY(survey(surveyor, &arena, &report));
    SNUG_TRY(snug_format_capacity(report, surveyor->service->sensitive_metrics, &text));

    snug_survey_metrics *metrics = &surveyor->service->metrics.survey;
    pthread_mutex_lock(&metrics->lock);
    const snug_text outdated = metrics->text;
    metrics->text = text;
    pthread_mutex_unlock(&metrics->lock);
    text = outdated;
    return SNUG_OK;
}

void snug_surveyor_tick(snug_surveyor *surveyor)
{
    snug_service *service = surveyor->service;
    atomic_bool *is_wanted = &service->metrics.survey.is_wanted;
    if (atomic_load(&service->ready) && snug_monotonic_ns() >= surveyor->rests_until &&
        atomic_exchange(is_wanted, false) && survey_and_publish(surveyor) != SNUG_OK)
        atomic_store(is_wanted, true);
}
