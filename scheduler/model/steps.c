#include "scheduler/model/steps.h"

#include "scheduler/codec/quantity.h"

static snug_quantity quantity_of(Snug__K8s__QuantityEntry *const *entries, size_t count,
                                 const char *resource)
{
    const char *text = snug_map_quantity(entries, count, resource);
    snug_quantity quantity;
    snug_error unused;
    if (text == NULL || snug_quantity_parse(text, &quantity, &unused) != SNUG_OK || quantity < 0)
        return 0;
    return quantity;
}

static snug_quantity limit_of(const Snug__K8s__Container *container, const char *resource)
{
    const Snug__K8s__ResourceRequirements *asks = snug_container_resources(container);
    return quantity_of(asks->limits, asks->n_limits, resource);
}

/* In the kubelet's order, with the init containers first. */
static const Snug__K8s__Container *container_at(const Snug__K8s__PodSpec *spec, size_t index)
{
    return index < spec->n_initcontainers ? spec->initcontainers[index]
                                          : spec->containers[index - spec->n_initcontainers];
}

static bool lasts(const Snug__K8s__PodSpec *spec, size_t index)
{
    return index >= spec->n_initcontainers || snug_is_sidecar(container_at(spec, index));
}

static bool requests_its_limit(const Snug__K8s__Container *container, const char *resource)
{
    const Snug__K8s__ResourceRequirements *asks = snug_container_resources(container);
    const snug_quantity limit = limit_of(container, resource);
    return limit > 0 && (snug_map_quantity(asks->requests, asks->n_requests, resource) == NULL ||
                         quantity_of(asks->requests, asks->n_requests, resource) == limit);
}

static void classify(const Snug__K8s__PodSpec *spec, const char *resource, snug_gpu_steps *steps)
{
    steps->is_guaranteed = true;
    for (size_t i = 0; i < spec->n_initcontainers + spec->n_containers; i++) {
        const Snug__K8s__Container *container = container_at(spec, i);
        const Snug__K8s__ResourceRequirements *asks = snug_container_resources(container);
        steps->is_guaranteed = steps->is_guaranteed && requests_its_limit(container, "cpu") &&
                               requests_its_limit(container, "memory");
        for (size_t l = 0; l < asks->n_limits; l++)
            steps->has_other_devices |= strchr(asks->limits[l]->key, '/') != NULL &&
                                        !snug_equal(asks->limits[l]->key, resource);
    }
}

static uint16_t capped(snug_quantity cpus)
{
    return cpus < UINT16_MAX ? (uint16_t)cpus : UINT16_MAX;
}

static uint16_t larger(uint16_t a, uint16_t b)
{
    return a > b ? a : b;
}

/* A static CPU Manager pins only whole CPUs, and only for a Guaranteed pod. */
static uint16_t pinned_cpus(const Snug__K8s__Container *container, const snug_gpu_steps *steps)
{
    const snug_quantity limit = steps->is_guaranteed ? limit_of(container, "cpu") : 0;
    return limit % 1000 == 0 ? capped(limit / 1000) : 0;
}

static void count_pod_cpus(const Snug__K8s__PodSpec *spec, snug_gpu_steps *steps)
{
    uint16_t lasting = 0;
    for (size_t i = 0; i < spec->n_initcontainers + spec->n_containers; i++) {
        const uint16_t now = capped(lasting + pinned_cpus(container_at(spec, i), steps));
        steps->pod_cpus = larger(steps->pod_cpus, now);
        lasting = lasts(spec, i) ? now : lasting;
    }
}

snug_result snug_gpu_steps_compile(const Snug__K8s__PodSpec *spec, const char *resource,
                                   int64_t total, snug_arena *arena, snug_gpu_steps *steps)
{
    *steps = (snug_gpu_steps){ 0 };
    if (total < 1 || total > SNUG_MOST_STEPS)
        return SNUG_OK;
    classify(spec, resource, steps);
    count_pod_cpus(spec, steps);
    snug_gpu_step found[SNUG_MOST_STEPS];
    int64_t held = 0, reusable = 0;
    uint16_t lasting_cpus = 0; /* of the containers that only reuse the latest step's GPUs */
    for (size_t i = 0; i < spec->n_initcontainers + spec->n_containers; i++) {
        const Snug__K8s__Container *container = container_at(spec, i);
        const int64_t size = snug_quantity_amount(resource, limit_of(container, resource));
        const uint16_t cpus = pinned_cpus(container, steps);
        if (size - reusable > total - held)
            break;
        steps->has_uneven_cpus |= size <= reusable && cpus > 0;
        if (size > reusable) {
            found[steps->count++] =
                (snug_gpu_step){ (uint8_t)size, (uint8_t)reusable, .cpus = cpus };
            held += size - reusable;
            reusable = size;
            lasting_cpus = 0;
        } else if (size > 0 && steps->count > 0) {
            snug_gpu_step *step = &found[steps->count - 1];
            step->next_size =
                step->next_size != 0 && step->next_size < size ? step->next_size : (uint16_t)size;
            step->cpus = larger(step->cpus, capped(lasting_cpus + cpus));
            lasting_cpus = lasts(spec, i) ? capped(lasting_cpus + cpus) : lasting_cpus;
        }
        reusable -= lasts(spec, i) ? size : 0;
    }
    /* A request that the limits do not explain, which only a file can hold. */
    if (held != total) {
        found[0] = (snug_gpu_step){ (uint8_t)total };
        steps->count = 1;
    }
    snug_gpu_step *kept;
    SNUG_NEW(arena, kept, steps->count);
    steps->items = memcpy(kept, found, steps->count * sizeof *kept);
    return SNUG_OK;
}
