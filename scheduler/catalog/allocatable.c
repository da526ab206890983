#include "scheduler/catalog/allocatable.h"

#include <math.h>
#include <stdlib.h>

#include "scheduler/model/k8s/names.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

enum {
    DEFAULT_PODS = 110,
    DEFAULT_DISK_GIB = 20,
    HYPERVISOR_PER_MILLE = 75,
    GRAVITON_KEEPS_MIB = 64,
};

/* One resource of which the kubelet keeps a part. */
struct share {
    const char *resource;
    int64_t capacity, kube_reserved;
    const char *signal, *threshold; /* of hard eviction, and its default; NULL for none */
};

const char *snug_type_gpu_resource(const snug_instance_type *type)
{
    return snug_equal(type->gpu_vendor, "amd") ? SNUG_RESOURCE_AMD : SNUG_RESOURCE_NVIDIA;
}

/* Leaves the amount as it is when there is no text. */
static snug_result read_amount(const char *resource, const char *text, int64_t *amount,
                               snug_error *error)
{
    if (text == NULL)
        return SNUG_OK;
    snug_quantity quantity;
    SNUG_TRY(snug_quantity_parse(text, &quantity, error));
    *amount = quantity > 0 ? snug_quantity_amount(resource, quantity) : 0;
    return SNUG_OK;
}

snug_result snug_eviction_threshold(const char *text, int64_t whole, int64_t *amount,
                                    snug_error *error)
{
    if (!snug_ends_with(text, "%"))
        return read_amount("memory", text, amount, error);
    char *end;
    const double percent = strtod(text, &end);
    if (end == text || !snug_equal(end, "%") || !(percent >= 0 && percent <= 100))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "found \"%s\", expected 0%% to 100%%", text);
    /* To the kubelet, 100% turns the signal off. */
    *amount = percent == 100 ? 0 : (int64_t)ceil((double)whole / 100 * percent);
    return SNUG_OK;
}

static int64_t reserved_millicores(int64_t cpus)
{
    const int64_t third_and_fourth = cpus < 2 ? 0 : cpus < 4 ? cpus - 2 : 2;
    return 60 + (cpus > 1 ? 10 : 0) + 5 * third_and_fourth + (cpus > 4 ? 5 * (cpus - 4) / 2 : 0);
}

static int64_t memory_of(const snug_instance_type *type)
{
    const int64_t mib =
        (int64_t)type->memory_mib - (snug_equal(type->arch, "arm64") ? GRAVITON_KEEPS_MIB : 0);
    return (mib - (mib * HYPERVISOR_PER_MILLE + 999) / 1000) * MIB;
}

static int64_t default_pods(const snug_instance_type *type, snug_image image)
{
    return type->has_max_pods && image != SNUG_IMAGE_WINDOWS ? type->max_pods : DEFAULT_PODS;
}

static int64_t pods_of(const snug_instance_type *type, const Snug__V1__Kubelet *kubelet,
                       snug_image image)
{
    const int64_t pods = kubelet->has_max_pods ? kubelet->max_pods : default_pods(type, image);
    const uint64_t by_core = (uint64_t)kubelet->pods_per_core * type->cpus;
    return by_core > 0 && by_core < (uint64_t)pods && image != SNUG_IMAGE_BOTTLEROCKET
               ? (int64_t)by_core
               : pods;
}

static snug_result left_of(struct share share, const Snug__V1__Kubelet *kubelet, int64_t *left,
                           snug_error *error)
{
    const char *name = share.resource;
    int64_t system_reserved = 0, evicts_at = 0;
    SNUG_TRY(read_amount(name,
                         snug_map_quantity(kubelet->kube_reserved, kubelet->n_kube_reserved, name),
                         &share.kube_reserved, error));
    SNUG_TRY(read_amount(
        name, snug_map_quantity(kubelet->system_reserved, kubelet->n_system_reserved, name),
        &system_reserved, error));
    if (share.signal != NULL) {
        const char *stated =
            snug_map_string(kubelet->eviction_hard, kubelet->n_eviction_hard, share.signal);
        SNUG_TRY(snug_eviction_threshold(stated ? stated : share.threshold, share.capacity,
                                         &evicts_at, error));
    }
    const snug_sum rest =
        (snug_sum)share.capacity - share.kube_reserved - system_reserved - evicts_at;
    *left = rest > 0 ? (int64_t)rest : 0;
    return SNUG_OK;
}

snug_result snug_type_amounts(const snug_instance_type *type, const snug_node_setup *setup,
                              snug_scope *scope, snug_amounts *capacity, snug_amounts *allocatable,
                              snug_error *error)
{
    static const Snug__V1__Kubelet defaults = SNUG__V1__KUBELET__INIT;
    const Snug__V1__Kubelet *kubelet = setup->kubelet ? setup->kubelet : &defaults;
    const int64_t pods = pods_of(type, kubelet, setup->image);
    /* Amazon Linux reserves by the network's pod limit, whatever maxPods says. */
    const int64_t reserves_for =
        setup->image == SNUG_IMAGE_LINUX ? default_pods(type, setup->image) : pods;
    int64_t disk = DEFAULT_DISK_GIB * GIB;
    SNUG_TRY(
        read_amount("ephemeral-storage", setup->disk ? setup->disk->string : NULL, &disk, error));
    if (setup->instance_store && type->local_nvme_gb > 0)
        disk = type->local_nvme_gb * INT64_C(1000000000);

    const struct share shares[] = {
        { "cpu", type->cpus * INT64_C(1000), reserved_millicores(type->cpus) },
        { "memory", memory_of(type), (11 * reserves_for + 255) * MIB, "memory.available", "100Mi" },
        { "ephemeral-storage", disk, GIB, "nodefs.available", "10%" },
        { "pods", pods },
        { snug_type_gpu_resource(type), type->gpus },
        { "vpc.amazonaws.com/efa", setup->efa ? type->efa_interfaces : 0 },
    };
    SNUG_TRY(snug_amounts_init(scope, capacity));
    SNUG_TRY(snug_amounts_init(scope, allocatable));
    for (size_t i = 0; i < SNUG_COUNT(shares); i++) {
        int64_t left;
        SNUG_TRY(left_of(shares[i], kubelet, &left, error));
        SNUG_TRY(snug_amounts_put(scope, capacity, shares[i].resource, shares[i].capacity));
        SNUG_TRY(snug_amounts_put(scope, allocatable, shares[i].resource, left));
    }
    return SNUG_OK;
}
