/* Refuses nothing: it notes what kube-scheduler will judge and snug cannot. */
#include "scheduler/model/k8s/names.h"
#include "scheduler/rules/rule.h"

/* The highest field number of PodSpec in Kubernetes 1.34. */
enum {
    NEWEST_KNOWN_FIELD = 41
};

static bool is_known_operator(const char *name)
{
    return snug_is_empty(name) || snug_equal(name, "Equal") || snug_equal(name, "Exists");
}

static snug_result prepare(snug_cycle *cycle, void **state SNUG_UNUSED)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(cycle->incoming->message);
    const snug_gpu_ask *gpu = &cycle->incoming->pod.gpu;
    snug_notes *notes = &cycle->unchecked;
    snug_arena *arena = cycle->scope->arena;

    for (size_t i = 0; i < spec->n_tolerations; i++)
        if (!is_known_operator(spec->tolerations[i]->operator_))
            SNUG_TRY(snug_notes_add(notes, arena, "toleration operator %s: taken to tolerate %s",
                                    spec->tolerations[i]->operator_, spec->tolerations[i]->key));
    for (size_t i = 0; i < spec->base.n_unknown_fields; i++)
        if (spec->base.unknown_fields[i].tag > NEWEST_KNOWN_FIELD)
            SNUG_TRY(snug_notes_add(notes, arena, "spec field number %u, of a newer Kubernetes",
                                    spec->base.unknown_fields[i].tag));
    if (gpu->demand != 0 && gpu->resource == NULL && !cycle->incoming->pod.claims_gpus)
        SNUG_TRY(snug_notes_add(notes, arena, "%s: it applies only to whole GPUs, %s or %s",
                                SNUG_ANNOTATION_REQUIRE, SNUG_RESOURCE_NVIDIA, SNUG_RESOURCE_AMD));
    return SNUG_OK;
}

const snug_rule snug_rule_unchecked = { .prepare = prepare };
