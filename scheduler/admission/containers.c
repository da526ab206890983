#include "scheduler/admission/containers.h"

#include <inttypes.h>
#include <stdio.h>

size_t snug_container_count(const Snug__K8s__PodSpec *spec)
{
    return spec->n_containers + spec->n_initcontainers;
}

Snug__K8s__Container *snug_container_at(const Snug__K8s__PodSpec *spec, size_t index)
{
    return index < spec->n_containers ? spec->containers[index]
                                      : spec->initcontainers[index - spec->n_containers];
}

snug_result snug_in_container(snug_result result, const Snug__K8s__PodSpec *spec, size_t index,
                              snug_error *error)
{
    if (index < spec->n_containers)
        SNUG_TRY_AT(result, error, "containers[%zu]", index);
    else
        SNUG_TRY_AT(result, error, "initContainers[%zu]", index - spec->n_containers);
    return SNUG_OK;
}

snug_stated snug_stated_from(const char *text)
{
    snug_stated stated = { .present = text != NULL };
    snug_error unused;
    if (text != NULL && snug_quantity_parse(text, &stated.value, &unused) != SNUG_OK)
        stated.value = 0;
    return stated;
}

snug_stated snug_stated_in(const Snug__K8s__ResourceRequirements *resources, snug_side side,
                           const char *resource)
{
    if (resources == NULL)
        return (snug_stated){ 0 };
    return snug_stated_from(
        side == SNUG_LIMITS
            ? snug_map_quantity(resources->limits, resources->n_limits, resource)
            : snug_map_quantity(resources->requests, resources->n_requests, resource));
}

snug_stated snug_stated_total(const Snug__K8s__PodSpec *spec, snug_side side, const char *resource)
{
    snug_stated total = { 0 };
    snug_quantity sidecars = 0, starting = 0;
    for (size_t i = 0; i < snug_container_count(spec); i++) {
        const Snug__K8s__Container *container = snug_container_at(spec, i);
        const snug_stated own = snug_stated_in(container->resources, side, resource);
        total.present |= own.present;
        if (i < spec->n_containers)
            total.value += own.value;
        else if (snug_is_sidecar(container))
            sidecars += own.value;
        else if (sidecars + own.value > starting)
            starting = sidecars + own.value;
    }
    total.value = total.value + sidecars > starting ? total.value + sidecars : starting;
    return total;
}

const char *snug_quantity_spell(snug_quantity quantity, snug_quantity_text *out)
{
    static const char *const suffixes[] = { "", "Ki", "Mi", "Gi", "Ti" };
    const char *suffix = "m";
    if (quantity % 1000 == 0 || quantity > INT64_MAX) {
        size_t power = 0;
        for (quantity /= 1000;
             quantity > 0 && quantity % 1024 == 0 && power + 1 < SNUG_COUNT(suffixes); power++)
            quantity /= 1024;
        suffix = suffixes[power];
    }
    snprintf(out->text, sizeof out->text, "%" PRId64 "%s",
             quantity > INT64_MAX ? INT64_MAX : (int64_t)quantity, suffix);
    return out->text;
}

bool snug_resource_is_extended(const char *resource)
{
    return strchr(resource, '/') != NULL && strstr(resource, "kubernetes.io/") == NULL;
}

bool snug_resource_is_huge_pages(const char *resource)
{
    return snug_starts_with(resource, "hugepages-");
}
