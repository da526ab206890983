/* What kube-scheduler sets aside for a pod, and the order in which its containers get GPUs. */
#include "scheduler/base/dictionary.h"
#include "scheduler/model/pod/pod.h"

/* One resource, summed in thousandths and rounded once at the end, as Kubernetes does. */
struct total {
    const char *resource;
    snug_quantity running;  /* containers and sidecars */
    snug_quantity sidecars; /* those started so far */
    snug_quantity starting; /* the most that any init container needs, with its sidecars */
    snug_quantity current;  /* of the container being read */
};

/* Resources past this many are hashed: a pod's author can name tens of thousands. */
enum {
    MOST_SEARCHED = 32
};

struct totals {
    snug_arena *arena;
    struct total *items;
    size_t count;
    snug_dictionary hashed; /* the resources after the first MOST_SEARCHED, numbered from 1 */
};

static snug_quantity larger(snug_quantity a, snug_quantity b)
{
    return a > b ? a : b;
}

static struct total *find(const struct totals *totals, const char *resource)
{
    for (size_t i = 0; i < totals->count && i < MOST_SEARCHED; i++)
        if (snug_equal(totals->items[i].resource, resource))
            return &totals->items[i];
    const uint32_t number = snug_dictionary_find(&totals->hashed, resource, strlen(resource));
    return number ? &totals->items[MOST_SEARCHED + number - 1] : NULL;
}

static snug_result add(struct totals *totals, const char *resource)
{
    SNUG_PUSH(totals->arena, totals->items, totals->count, (struct total){ .resource = resource });
    if (totals->count > MOST_SEARCHED)
        SNUG_ENSURE(snug_dictionary_hold(&totals->hashed, resource, strlen(resource)) != 0,
                    SNUG_ERR_NO_MEMORY);
    return SNUG_OK;
}

static snug_result read_entry(struct totals *totals, Snug__K8s__QuantityEntry *entry,
                              struct total **total, snug_quantity *quantity, snug_error *error)
{
    SNUG_TRY_AT(snug_quantity_parse(snug_map_quantity(&entry, 1, entry->key), quantity, error),
                error, "[%s]", entry->key);
    *total = find(totals, entry->key);
    if (*total == NULL) {
        SNUG_TRY(add(totals, entry->key));
        *total = &totals->items[totals->count - 1];
    }
    return SNUG_OK;
}

enum merge {
    REPLACE,
    RAISE
};

static snug_result read_current(struct totals *totals, Snug__K8s__QuantityEntry *const *entries,
                                size_t count, enum merge merge, snug_error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct total *total;
        snug_quantity quantity;
        SNUG_TRY(read_entry(totals, entries[i], &total, &quantity, error));
        total->current = merge == RAISE ? larger(total->current, quantity) : quantity;
    }
    return SNUG_OK;
}

static const Snug__K8s__ContainerStatus *status_among(Snug__K8s__ContainerStatus *const *statuses,
                                                      size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (snug_equal(statuses[i]->name, name) && statuses[i]->resources != NULL)
            return statuses[i];
    return NULL;
}

static bool resize_is_infeasible(const Snug__K8s__PodStatus *status)
{
    const Snug__K8s__Condition *pending =
        snug_condition(status->conditions, status->n_conditions, "PodResizePending");
    return pending != NULL && snug_equal(pending->reason, "Infeasible");
}

/* During a resize, a container holds the most of what it had, was granted and asks for. */
static snug_result read_container(struct totals *totals, const Snug__K8s__Container *container,
                                  const Snug__K8s__ContainerStatus *status, bool infeasible,
                                  snug_error *error)
{
    for (size_t i = 0; i < totals->count; i++)
        totals->items[i].current = 0;
    const Snug__K8s__ResourceRequirements *asked = snug_container_resources(container);
    if (status == NULL || !infeasible) {
        SNUG_TRY_AT(read_current(totals, asked->limits, asked->n_limits, REPLACE, error), error,
                    "resources.limits");
        SNUG_TRY_AT(read_current(totals, asked->requests, asked->n_requests, REPLACE, error), error,
                    "resources.requests");
    }
    if (status == NULL)
        return SNUG_OK;
    SNUG_TRY(read_current(totals, status->resources->requests, status->resources->n_requests, RAISE,
                          error));
    return read_current(totals, status->allocatedresources, status->n_allocatedresources, RAISE,
                        error);
}

static snug_result sum_containers(struct totals *totals, const Snug__K8s__Pod *pod,
                                  snug_error *error)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(pod);
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    const bool infeasible = resize_is_infeasible(status);
    for (size_t c = 0; c < spec->n_containers; c++) {
        const Snug__K8s__Container *container = spec->containers[c];
        const Snug__K8s__ContainerStatus *now =
            status_among(status->containerstatuses, status->n_containerstatuses, container->name);
        SNUG_TRY_AT(read_container(totals, container, now, infeasible, error), error,
                    "containers[%zu]", c);
        for (size_t i = 0; i < totals->count; i++)
            totals->items[i].running += totals->items[i].current;
    }
    for (size_t c = 0; c < spec->n_initcontainers; c++) {
        const Snug__K8s__Container *container = spec->initcontainers[c];
        const bool sidecar = snug_is_sidecar(container);
        const Snug__K8s__ContainerStatus *now = status_among(
            status->initcontainerstatuses, status->n_initcontainerstatuses, container->name);
        SNUG_TRY_AT(read_container(totals, container, sidecar ? now : NULL, infeasible, error),
                    error, "initContainers[%zu]", c);
        for (size_t i = 0; i < totals->count; i++) {
            struct total *total = &totals->items[i];
            total->starting = larger(total->starting, total->sidecars + total->current);
            total->sidecars += sidecar ? total->current : 0;
            total->running += sidecar ? total->current : 0;
        }
    }
    for (size_t i = 0; i < totals->count; i++)
        totals->items[i].running = larger(totals->items[i].running, totals->items[i].starting);
    return SNUG_OK;
}

static bool is_cpu_or_memory(const char *resource)
{
    return snug_equal(resource, "cpu") || snug_equal(resource, "memory");
}

static snug_result replace_total(struct totals *totals, Snug__K8s__QuantityEntry *entry,
                                 snug_error *error)
{
    if (!is_cpu_or_memory(entry->key) && !snug_starts_with(entry->key, "hugepages-"))
        return SNUG_OK;
    struct total *total;
    snug_quantity quantity;
    SNUG_TRY(read_entry(totals, entry, &total, &quantity, error));
    total->running = quantity;
    return SNUG_OK;
}

/* A pod-level limit stands in for a request, except for cpu or memory that a container names. */
static snug_result apply_pod_level(struct totals *totals,
                                   const Snug__K8s__ResourceRequirements *resources,
                                   snug_error *error)
{
    for (size_t i = 0; i < resources->n_limits; i++) {
        Snug__K8s__QuantityEntry *limit = resources->limits[i];
        if (!is_cpu_or_memory(limit->key) || find(totals, limit->key) == NULL)
            SNUG_TRY_AT(replace_total(totals, limit, error), error, "limits");
    }
    for (size_t i = 0; i < resources->n_requests; i++)
        SNUG_TRY_AT(replace_total(totals, resources->requests[i], error), error, "requests");
    return SNUG_OK;
}

static snug_result sum_pod(struct totals *totals, const Snug__K8s__Pod *pod, snug_error *error)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(pod);
    SNUG_TRY(sum_containers(totals, pod, error));
    if (spec->resources != NULL)
        SNUG_TRY_AT(apply_pod_level(totals, spec->resources, error), error, "resources");
    for (size_t i = 0; i < spec->n_overhead; i++) {
        struct total *total;
        snug_quantity quantity;
        SNUG_TRY_AT(read_entry(totals, spec->overhead[i], &total, &quantity, error), error,
                    "overhead");
        total->running += quantity;
    }
    return SNUG_OK;
}

snug_result snug_request_compile(snug_scope *scope, const Snug__K8s__Pod *pod,
                                 snug_amounts *request, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct totals totals = { .arena = &scratch, .hashed.by_key.arena = &scratch };
    SNUG_TRY_AT(sum_pod(&totals, pod, error), error, "spec");
    SNUG_TRY(snug_amounts_init(scope, request));
    for (size_t i = 0; i < totals.count; i++)
        SNUG_TRY(
            snug_amounts_add(scope, request, totals.items[i].resource, totals.items[i].running));
    request->items[SNUG_SLOT_PODS].value = 1;
    return SNUG_OK;
}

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

static uint16_t larger_count(uint16_t a, uint16_t b)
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
        steps->pod_cpus = larger_count(steps->pod_cpus, now);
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
            step->cpus = larger_count(step->cpus, capped(lasting_cpus + cpus));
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
