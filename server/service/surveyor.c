#include "server/service/surveyor.h"

#include "server/system/clock.h"

enum {
    SLICE_NS = 250 * 1000,
    PODS_PER_LOOK = 64, /* at the clock */
    REST_FACTOR = 100,  /* so that surveys take a hundredth of one core */
};

/* The cluster moves on between slices, so the sums are those of no single moment. */
struct survey {
    snug_service *service;
    snug_arena *arena;
    snug_examples examples;
    const char *next_pod; /* a key; NULL before the first */
    size_t next_node;
    bool has_pods, has_nodes;
    uint64_t pending, stranded[SNUG_STRANDING_CAUSES];
};

static bool is_waiting(const snug_record *record)
{
    const bool is_bound = record->claim != NULL && record->claim->state == SNUG_CLAIM_BOUND;
    return record->pod->gpu.resource != NULL && !record->pod->terminating && !is_bound;
}

static snug_result read_some_pods(struct survey *survey)
{
    SNUG_READ_LOCK(survey->service, cluster);
    const int64_t end = snug_monotonic_ns() + SLICE_NS;
    const snug_record *record = (const void *)cluster->tables[SNUG_KIND_POD].first;
    if (survey->next_pod != NULL) {
        record = snug_ledger_find(cluster, survey->next_pod);
        /* That very pod has just gone, and with it the place. */
        SNUG_ENSURE(record != NULL, SNUG_ERR_NOT_FOUND);
    }
    for (size_t seen = 1; record != NULL; record = record->entry.hh.next, seen++) {
        if (seen % PODS_PER_LOOK == 0 && snug_monotonic_ns() > end) {
            SNUG_KEEP(survey->next_pod, snug_arena_strdup(survey->arena, record->key));
            return SNUG_OK;
        }
        survey->pending += is_waiting(record);
        SNUG_TRY(snug_examples_note(&survey->examples, record));
    }
    survey->has_pods = true;
    return SNUG_OK;
}

static snug_result fill_some_nodes(struct survey *survey)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_READ_LOCK(survey->service, cluster);
    const int64_t began = snug_monotonic_ns();
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    snug_sample_pods samples;
    SNUG_TRY(
        snug_sample_pods_init(&samples, cluster, &survey->examples, snug_thread_memo(), &scope));
    /* They last only as long as the lock, so they are used for as long as they took to make. */
    const int64_t ready = snug_monotonic_ns();
    const int64_t end = ready + (ready - began > SLICE_NS ? ready - began : SLICE_NS);
    while (survey->next_node < cluster->node_count) {
        const snug_node *node = snug_view_node(&samples.view, survey->next_node++);
        if (node == NULL || snug_gpus_installed(node) == 0)
            continue;
        snug_stranding stranding;
        SNUG_TRY(snug_stranding_of(&samples, node, &stranding));
        for (size_t cause = 0; cause < SNUG_STRANDING_CAUSES; cause++)
            survey->stranded[cause] += stranding.by_cause[cause];
        if (snug_monotonic_ns() > end)
            return SNUG_OK;
    }
    survey->has_nodes = true;
    return SNUG_OK;
}

static snug_result survey_and_publish(const snug_surveyor *surveyor)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    struct survey survey = { surveyor->service, &arena, { .kinds.arena = &arena } };
    while (!survey.has_nodes) {
        SNUG_ENSURE(!atomic_load(surveyor->stopping), SNUG_ERR_UNAVAILABLE);
        SNUG_TRY(survey.has_pods ? fill_some_nodes(&survey) : read_some_pods(&survey));
    }
    snug_survey_metrics *metrics = &surveyor->service->metrics.survey;
    atomic_store(&metrics->pending, survey.pending);
    for (size_t cause = 0; cause < SNUG_STRANDING_CAUSES; cause++)
        atomic_store(&metrics->stranded[cause], survey.stranded[cause]);
    atomic_store(&metrics->is_known, true);
    return SNUG_OK;
}

void snug_surveyor_tick(snug_surveyor *surveyor)
{
    snug_service *service = surveyor->service;
    atomic_bool *is_wanted = &service->metrics.survey.is_wanted;
    if (!atomic_load(&service->ready) || snug_monotonic_ns() < surveyor->rests_until ||
        !atomic_exchange(is_wanted, false))
        return;
    const int64_t began = snug_thread_cpu_ns();
    if (survey_and_publish(surveyor) != SNUG_OK)
        atomic_store(is_wanted, true);
    surveyor->rests_until = snug_monotonic_ns() + REST_FACTOR * (snug_thread_cpu_ns() - began);
}
