#include "scheduler/admission/admit.h"
#include "scheduler/admission/steps.h"

/* A profile is applied by whoever submits the pod. The rest is in the API server's order. */
static snug_admission_step *const steps[] = {
    snug_admit_profile,       snug_admit_requests,    snug_admit_limit_defaults,
    snug_admit_priority,      snug_admit_tolerations, snug_admit_runtime_class,
    snug_admit_late_requests, snug_admit_label_keys,  snug_admit_valid_spec,
    snug_admit_limit_bounds,
};

snug_result snug_admission_run(const snug_admission *admission, Snug__K8s__Pod *pod,
                               snug_error *error)
{
    SNUG_REQUIRE(snug_pod_spec(pod)->n_containers > 0, error, "spec.containers",
                 "found none, expected at least one container");
    if (snug_pod_is_stored(pod))
        return SNUG_OK;
    SNUG_TRY_AT(snug_validate_metadata(snug_meta(&pod->base), error), error, "metadata");
    for (size_t i = 0; i < SNUG_COUNT(steps); i++)
        SNUG_TRY_AT(steps[i](admission, pod, error), error, "spec");
    return SNUG_OK;
}

snug_result snug_admit(const snug_cluster *cluster, Snug__K8s__Pod *pod, snug_arena *arena,
                       snug_error *error)
{
    return snug_admission_run(&(snug_admission){ .cluster = cluster, .arena = arena }, pod, error);
}

snug_result snug_admit_classes(const snug_admission *admission, Snug__K8s__Pod *pod,
                               snug_error *error)
{
    if (!pod->spec->has_priority)
        SNUG_TRY_AT(snug_admit_priority(admission, pod, error), error, "spec");
    if (pod->spec->n_overhead == 0 && !snug_pod_is_stored(pod))
        SNUG_TRY_AT(snug_admit_overhead(admission, pod, error), error, "spec");
    return SNUG_OK;
}

snug_admit_options snug_admit_options_of(const Snug__V1__AdmissionOptions *asked)
{
    if (asked == NULL)
        return (snug_admit_options){ 0 };
    return (snug_admit_options){
        .tolerate_extended_resources = asked->extended_resource_toleration,
        .profile = snug_is_empty(asked->accelerator_profile) ? NULL : asked->accelerator_profile,
    };
}
