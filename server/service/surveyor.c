#include "server/service/upkeep.h"
#include "server/system/clock.h"

enum {
    REST_FACTOR = 100 /* so that surveys take a hundredth of one core */
};

static bool is_waiting(const snug_record *record)
{
    const bool is_bound =
        record->assignment != NULL && record->assignment->state == SNUG_ASSIGNMENT_BOUND;
    return record->pod->gpu.resource != NULL && !record->pod->terminating && !is_bound;
}

static snug_result count_stranded(const snug_cluster *cluster,
                                  uint64_t stranded[SNUG_STRANDING_CAUSES])
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    snug_sample_pods samples;
    SNUG_TRY(snug_sample_pods_init(&samples, cluster, snug_thread_memo(), &scope));
    for (size_t id = 0; id < cluster->node_count; id++) {
        SNUG_TRY(snug_cluster_check_cancelled(cluster));
        const snug_node *node = snug_view_node(&samples.view, id);
        if (node == NULL || snug_gpus_installed(node) == 0)
            continue;
        snug_stranding stranding;
        SNUG_TRY(snug_stranding_of(&samples, node, &stranding));
        for (size_t cause = 0; cause < SNUG_STRANDING_CAUSES; cause++)
            stranded[cause] += stranding.by_cause[cause];
    }
    return SNUG_OK;
}

static snug_result survey_and_publish(snug_surveyor *surveyor)
{
    SNUG_SNAPSHOT(surveyor->service, surveyor->stopping, cluster);
    const int64_t began = snug_thread_cpu_ns();
    uint64_t pending = 0, stranded[SNUG_STRANDING_CAUSES] = { 0 };
    SNUG_EACH_ENTRY (const snug_record, record, &cluster->tables[SNUG_KIND_POD])
        pending += is_waiting(record);
    const snug_result result = count_stranded(cluster, stranded);
    surveyor->rests_until = snug_monotonic_ns() + REST_FACTOR * (snug_thread_cpu_ns() - began);
    SNUG_TRY(result);

    snug_survey_metrics *metrics = &surveyor->service->metrics.survey;
    atomic_store(&metrics->pending, pending);
    for (size_t cause = 0; cause < SNUG_STRANDING_CAUSES; cause++)
        atomic_store(&metrics->stranded[cause], stranded[cause]);
    atomic_store(&metrics->is_known, true);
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
