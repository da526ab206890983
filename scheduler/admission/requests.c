/* A limit stands in for a request that is missing. */
#include "scheduler/admission/containers.h"
#include "scheduler/admission/edit.h"
#include "scheduler/admission/steps.h"

static snug_result requests_from_limits(snug_arena *arena, Snug__K8s__ResourceRequirements *of)
{
    return snug_default_quantities(arena, &of->requests, &of->n_requests, of->limits, of->n_limits);
}

/* The pod's own cpu and memory default to its containers', where those state any. */
static snug_result requests_from_containers(snug_arena *arena, Snug__K8s__PodSpec *spec)
{
    static const char *const resources[] = { "cpu", "memory" };
    for (size_t i = 0; i < SNUG_COUNT(resources); i++) {
        const snug_stated total = snug_stated_total(spec, SNUG_REQUESTS, resources[i]);
        snug_quantity_text text;
        if (total.present)
            SNUG_TRY(snug_default_quantity(arena, &spec->resources->requests,
                                           &spec->resources->n_requests, resources[i],
                                           snug_quantity_spell(total.value, &text)));
    }
    return SNUG_OK;
}

static snug_result huge_pages_from_containers(snug_arena *arena, Snug__K8s__PodSpec *spec)
{
    Snug__K8s__ResourceRequirements *pod = spec->resources;
    for (size_t c = 0; c < snug_container_count(spec); c++) {
        const Snug__K8s__ResourceRequirements *own =
            snug_container_resources(snug_container_at(spec, c));
        for (size_t i = 0; i < own->n_limits; i++) {
            const char *key = own->limits[i]->key;
            if (!snug_resource_is_huge_pages(key) ||
                snug_stated_in(pod, SNUG_REQUESTS, key).present)
                continue;
            snug_quantity_text text;
            snug_quantity_spell(snug_stated_total(spec, SNUG_LIMITS, key).value, &text);
            SNUG_TRY(snug_default_quantity(arena, &pod->limits, &pod->n_limits, key, text.text));
        }
    }
    return SNUG_OK;
}

/* Kubernetes 1.37 does this after admission, where earlier releases do it before. */
static snug_result default_pod_level(const snug_admission *admission, Snug__K8s__PodSpec *spec,
                                     bool is_after_admission)
{
    if (spec->resources == NULL || spec->resources->n_limits + spec->resources->n_requests == 0 ||
        snug_admission_is_since(admission, 37) != is_after_admission)
        return SNUG_OK;
    SNUG_TRY(huge_pages_from_containers(admission->arena, spec));
    if (spec->resources->n_limits > 0 || is_after_admission)
        SNUG_TRY(requests_from_containers(admission->arena, spec));
    return requests_from_limits(admission->arena, spec->resources);
}

snug_result snug_admit_requests(const snug_admission *admission, Snug__K8s__Pod *pod,
                                snug_error *error SNUG_UNUSED)
{
    Snug__K8s__PodSpec *spec = pod->spec;
    for (size_t i = 0; i < snug_container_count(spec); i++)
        if (snug_container_at(spec, i)->resources != NULL)
            SNUG_TRY(requests_from_limits(admission->arena, snug_container_at(spec, i)->resources));
    return default_pod_level(admission, spec, false);
}

snug_result snug_admit_late_requests(const snug_admission *admission, Snug__K8s__Pod *pod,
                                     snug_error *error SNUG_UNUSED)
{
    return default_pod_level(admission, pod->spec, true);
}
