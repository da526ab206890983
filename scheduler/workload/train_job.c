/* A TrainJob's pods. Their template is in a runtime, which the TrainJob only amends. */
#include "scheduler/admission/edit.h"
#include "scheduler/workload/reading.h"
#include "snug/jobs/workloads.pb-c.h"

/* The name of the runtime's job that trains, and of its container. */
#define NODE "node"

static snug_result add_entries(snug_arena *arena, Snug__K8s__StringEntry ***entries, size_t *count,
                               Snug__K8s__StringEntry *const *more, size_t more_count)
{
    for (size_t i = 0; i < more_count; i++)
        SNUG_TRY(snug_set_string(arena, entries, count, more[i]->key, more[i]->value));
    return SNUG_OK;
}

/* `path` leads to a part of a pod template. */
static snug_result apply_patch(snug_reading *reading, const char *path, snug_error *error)
{
    snug_arena *arena = reading->arena;
    Snug__K8s__Pod *pod = reading->template.pod, *patch;
    SNUG_TRY(snug_read_message(reading, path, &snug__k8s__pod__descriptor, true, &patch, error));
    const Snug__K8s__ObjectMeta *meta = snug_meta(&patch->base);
    const Snug__K8s__PodSpec *spec = snug_pod_spec(patch);
    SNUG_TRY(add_entries(arena, &pod->metadata->labels, &pod->metadata->n_labels, meta->labels,
                         meta->n_labels));
    SNUG_TRY(add_entries(arena, &pod->metadata->annotations, &pod->metadata->n_annotations,
                         meta->annotations, meta->n_annotations));
    SNUG_TRY(add_entries(arena, &pod->spec->nodeselector, &pod->spec->n_nodeselector,
                         spec->nodeselector, spec->n_nodeselector));
    if (spec->affinity != NULL)
        pod->spec->affinity = spec->affinity;
    SNUG_EXTEND(arena, pod->spec->volumes, pod->spec->n_volumes, spec->volumes, spec->n_volumes);
    return snug_add_tolerations(arena, pod->spec, spec->tolerations, spec->n_tolerations);
}

/* Trainer 2.1 has these. */
static snug_result apply_overrides(snug_reading *reading, snug_error *error)
{
    size_t index = 0;
    SNUG_EACH_CHILD (override, snug_part_find(reading, "podTemplateOverrides")) {
        const char *path;
        SNUG_KEEP(path,
                  snug_arena_printf(reading->arena, "spec.podTemplateOverrides[%zu]", index++));
        SNUG_EACH_CHILD (target, snug_doc_find(override, "targetJobs"))
            if (snug_equal(snug_doc_text(target, "name"), NODE))
                SNUG_TRY(apply_patch(reading, path, error));
    }
    return SNUG_OK;
}

static snug_result apply_runtime_patches(snug_reading *reading, snug_error *error)
{
#define JOBS "trainingRuntimeSpec.template.spec.replicatedJobs"
    size_t index = 0;
    SNUG_EACH_CHILD (patch, snug_part_find(reading, "runtimePatches")) {
        size_t job_index = 0;
        SNUG_EACH_CHILD (job, snug_doc_find(patch, JOBS)) {
            const char *path;
            SNUG_KEEP(path, snug_arena_printf(reading->arena,
                                              "spec.runtimePatches[%zu]." JOBS
                                              "[%zu].template.spec.template",
                                              index, job_index++));
            if (snug_equal(snug_doc_text(job, "name"), NODE))
                SNUG_TRY(apply_patch(reading, path, error));
        }
        index++;
    }
    return SNUG_OK;
}

static snug_result add_trainer(snug_reading *reading, snug_error *error)
{
    static const char path[] = "spec.trainer.resourcesPerNode";
    SNUG_REQUIRE(snug_doc_find(reading->document, path) != NULL, error, path,
                 "found nothing, expected each pod's resources: snug does not read the runtime");
    Snug__K8s__PodSpec *spec = reading->template.pod->spec;
    Snug__K8s__Container *trainer = NULL;
    SNUG_FILL(reading->arena, trainer, snug__k8s__container__descriptor);
    trainer->name = NODE;
    SNUG_TRY(snug_read_message(reading, path, &snug__k8s__resource_requirements__descriptor, false,
                               &trainer->resources, error));
    SNUG_EXTEND(reading->arena, spec->containers, spec->n_containers, &trainer, 1);
    return snug_note_source(reading, "spec.containers[0].resources", path);
}

/* The JobSet that a TrainJob's controller would make, as far as it gives the size of the gang. */
static snug_result ship_job_set(snug_reading *reading, snug_error *error)
{
    Snug__Jobs__ReplicatedJob__Spec job_spec = SNUG__JOBS__REPLICATED_JOB__SPEC__INIT;
    Snug__Jobs__ReplicatedJob__Template template = SNUG__JOBS__REPLICATED_JOB__TEMPLATE__INIT;
    Snug__Jobs__ReplicatedJob job = SNUG__JOBS__REPLICATED_JOB__INIT, *jobs = &job;
    Snug__Jobs__JobSet__Spec spec = SNUG__JOBS__JOB_SET__SPEC__INIT;
    Snug__Jobs__JobSet set = SNUG__JOBS__JOB_SET__INIT;
    job_spec.parallelism = (int32_t)reading->pods_each;
    template.spec = &job_spec;
    job.name = (char *)reading->role;
    job.template_ = &template;
    spec.replicatedjobs = &jobs;
    spec.n_replicatedjobs = 1;
    set.metadata = reading->meta;
    set.spec = &spec;
    return snug_cluster_put(&reading->workloads->shipped, SNUG_KIND_JOB_SET, &set.base, error);
}

snug_result snug_finish_train_job(snug_reading *reading, snug_error *error)
{
    /* A TrainJob's own labels and annotations do not reach its pods. */
    Snug__K8s__ObjectMeta *meta = reading->template.pod->metadata;
    meta->n_labels = meta->n_annotations = 0;
    SNUG_TRY(add_trainer(reading, error));
    SNUG_TRY(apply_overrides(reading, error));
    SNUG_TRY(apply_runtime_patches(reading, error));
    SNUG_TRY(ship_job_set(reading, error));
    return snug_notes_add(&reading->template.unchecked, reading->arena,
                          "the training runtime, which may add jobs, a node selector, "
                          "tolerations, resources, and numNodes if that is left out");
}
