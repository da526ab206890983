#include "scheduler/audit/usage.h"

#include <math.h>
#include <stdlib.h>

#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/node_template.h"

#define MIG_PREFIX "nvidia.com/mig-"
#define RENAMED_SLICES SNUG_RESOURCE_NVIDIA ".shared"

enum {
    MIG_SLICES = 7 /* of compute, in one GPU */
};

/* Slices of a device plugin */

/* The 3 of "3g.20gb". */
static int mig_slices(const char *profile)
{
    return *profile >= '1' && *profile <= '0' + MIG_SLICES ? *profile - '0' : 1;
}

static int64_t number_in(const snug_machine *machine, const char *label)
{
    const char *text = snug_machine_label(machine, label);
    int64_t number;
    return text != NULL && snug_parse_integer(text, &number) && number > 0 ? number : 0;
}

/* Where every GPU is split alike, and its MIG devices are offered as GPUs; else NULL. */
static const char *single_profile(const snug_machine *machine)
{
    const char *product = snug_machine_label(machine, "nvidia.com/gpu.product");
    const char *suffix = product ? strstr(product, "-MIG-") : NULL;
    return suffix ? suffix + strlen("-MIG-")
                  : snug_machine_label(machine, "cloud.google.com/gke-gpu-partition-size");
}

/* In GPUs; 0 for any other resource. */
static double mig_size(const char *resource)
{
    if (!snug_starts_with(resource, MIG_PREFIX))
        return 0;
    return (double)mig_slices(resource + strlen(MIG_PREFIX)) / MIG_SLICES;
}

static double nominal_size(const snug_machine *machine, snug_symbol resource)
{
    const snug_amount *gpus = snug_amounts_gpus(machine->capacity);
    const bool is_sliced =
        machine->gpus.source == SNUG_SOURCE_SLICED && gpus != NULL && gpus->resource == resource;
    if (!is_sliced && !snug_equal(resource->text, RENAMED_SLICES))
        return mig_size(resource->text);
    const char *profile = single_profile(machine);
    const int devices = profile ? MIG_SLICES / mig_slices(profile) : 1;
    int64_t replicas = number_in(machine, "nvidia.com/gpu.replicas");
    if (replicas == 0)
        replicas = number_in(machine, "cloud.google.com/gke-max-shared-clients-per-gpu");
    return 1.0 / devices / (double)(replicas ? replicas : 1);
}

static double nominal_sum(const snug_machine *machine, snug_amounts amounts)
{
    double sum = 0;
    for (size_t i = SNUG_FIXED_SLOTS; i < amounts.count; i++)
        sum += nominal_size(machine, amounts.items[i].resource) * (double)amounts.items[i].value;
    return sum;
}

static unsigned count_split_gpus(const snug_machine *machine, const snug_instance_type *type,
                                 unsigned whole, double nominal)
{
    /* Under MIG's single strategy, this label counts devices. */
    int64_t all = single_profile(machine) ? 0 : number_in(machine, "nvidia.com/gpu.count");
    if (all <= whole && type != NULL)
        all = type->gpus;
    const double split = all > whole ? (double)(all - whole) : ceil(nominal * (1 - 1e-9));
    return (unsigned)fmin(split, SNUG_MAX_GPUS);
}

static unsigned to_percent(double amount, unsigned most)
{
    return (unsigned)lround(fmin(fmax(amount, 0), most));
}

static void add_slices(const snug_node *node, const snug_instance_type *type, double nominal,
                       snug_gpu_usage *usage)
{
    const snug_machine *machine = node->machine;
    const unsigned split = count_split_gpus(machine, type, usage->installed, nominal);
    double held = 0, room = 0;
    usage->scale = SNUG_WHOLE_GPU * split / nominal;
    for (size_t i = 0; i < node->assignments.count; i++)
        held += nominal_sum(machine, node->assignments.items[i]->pod->request);
    for (size_t slot = SNUG_FIXED_SLOTS; slot < machine->allocatable.count; slot++)
        room += nominal_size(machine, machine->allocatable.items[slot].resource) *
                (double)snug_node_room(node, slot);
    const unsigned idle = to_percent((nominal - held) * usage->scale, SNUG_WHOLE_GPU * split);
    usage->installed += split;
    usage->idle += idle;
    usage->sliced += to_percent(room * usage->scale, idle);
}

/* Partitions under DRA */

static const char *text_of(const snug_device *device, const char *attribute)
{
    const snug_cel_field *field = snug_device_attribute(device, attribute);
    return field != NULL && field->text != NULL ? field->text : "";
}

static bool is_partition(const snug_device *device)
{
    return device->is_of_gpu && snug_device_gpu_resource(device) == NULL &&
           (device->use_count > 0 || !snug_is_empty(text_of(device, "parentUUID")));
}

/* Whether the device is the GPU that the partition is of, or another partition of it. */
static bool shares_gpu(const snug_devices *devices, const snug_device *partition,
                       const snug_device *device)
{
    if (partition->use_count == 0)
        return snug_equal(text_of(partition, "parentUUID"), text_of(device, "parentUUID"));
    return device->use_count > 0 && devices->counters[partition->uses[0].counter].set ==
                                        devices->counters[device->uses[0].counter].set;
}

/* In GPUs: its mean part of the GPU's counters, or else its part of the GPU's MIG devices. */
static double partition_size(const snug_devices *devices, const snug_device *partition)
{
    double part = 0, whole = 0;
    if (partition->use_count == 0) {
        for (size_t i = 0; i < devices->count; i++)
            if (shares_gpu(devices, partition, &devices->items[i]))
                whole += mig_slices(text_of(&devices->items[i], "profile"));
        return mig_slices(text_of(partition, "profile")) / whole;
    }
    for (size_t i = 0; i < devices->counter_count; i++)
        whole += devices->counters[i].set == devices->counters[partition->uses[0].counter].set;
    for (size_t i = 0; i < partition->use_count; i++)
        part += (double)partition->uses[i].amount /
                fmax((double)devices->counters[partition->uses[i].counter].total, 1);
    return fmin(part / whole, 1);
}

/* Adds the GPU of which this is the first partition, and marks its devices as seen. */
static void add_partitioned_gpu(const snug_node *node, const snug_device *first,
                                snug_device_set *seen, snug_gpu_usage *usage)
{
    const snug_devices *devices = node->machine->devices;
    bool is_listed_whole = false, has_room = false;
    double held = 0;
    int64_t left[SNUG_MAX_COUNTERS];
    snug_counters_left(devices, &node->devices->used, left);
    for (size_t i = 0; i < devices->count; i++) {
        const snug_device *device = &devices->items[i];
        if (!shares_gpu(devices, first, device))
            continue;
        snug_device_set_put(seen, i, true);
        if (!is_partition(device))
            is_listed_whole = true;
        else if (snug_device_set_has(&node->devices->used, i))
            held += partition_size(devices, device);
        else
            has_room |= snug_counters_allow(left, device);
    }
    /* One that is listed whole has been counted: as free, or as held if any part of it is. */
    if (is_listed_whole && held == 0)
        return;
    const unsigned idle = has_room ? to_percent(SNUG_WHOLE_GPU * (1 - held), SNUG_WHOLE_GPU) : 0;
    usage->installed += !is_listed_whole;
    usage->idle += idle;
    usage->sliced += idle;
}

static bool may_have_partitions(const snug_node *node)
{
    return node->devices != NULL && snug_offers_gpus_by_dra(node->machine) &&
           !node->machine->devices->is_too_large;
}

static void add_partitions(const snug_node *node, snug_gpu_usage *usage)
{
    const snug_devices *devices = node->machine->devices;
    snug_device_set seen = { 0 };
    for (size_t i = 0; i < devices->count; i++)
        if (!snug_device_set_has(&seen, i) && is_partition(&devices->items[i]))
            add_partitioned_gpu(node, &devices->items[i], &seen, usage);
}

/* Whole GPUs, and all together */

static double whole_gpus_held(const snug_node *node, const snug_assignment *assignment)
{
    const snug_gpu_ask *ask = &assignment->pod->gpu;
    if (node->machine->gpus.all != 0)
        return snug_gpu_count(assignment->gpus) * snug_gpu_ask_percent(ask);
    /* A pod keeps a GPU that fails under it. */
    const bool have_failed = node->machine->gpus.source != SNUG_SOURCE_SLICED && !ask->by_claim;
    return have_failed && ask->resource != NULL ? snug_ask_size(ask) : 0;
}

static snug_gpu_usage whole_gpu_usage(const snug_node *node, bool has_slices)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    const snug_amount *capacity = snug_amounts_gpus(node->machine->capacity);
    snug_gpu_usage usage = { snug_gpu_count(gpus->all) };
    if (gpus->source == SNUG_SOURCE_SLICED)
        return usage;
    /* The links show GPUs in MIG mode too, and nothing where all have failed. */
    if (capacity != NULL && (has_slices || gpus->all == 0))
        usage.installed = (unsigned)fmin((double)capacity->value, SNUG_MAX_GPUS);
    double held = 0;
    SNUG_EACH_GPU (gpu, gpus->all)
        held += snug_node_percent_taken(node, gpu);
    for (size_t i = 0; gpus->all == 0 && i < node->assignments.count; i++)
        held += whole_gpus_held(node, node->assignments.items[i]);
    const unsigned all = SNUG_WHOLE_GPU * usage.installed;
    usage.idle = to_percent(all - held, all);
    usage.working = to_percent(
        SNUG_WHOLE_GPU * (double)snug_node_gpu_room(node) + snug_share_remainder(node), usage.idle);
    return usage;
}

snug_gpu_usage snug_gpu_usage_of(const snug_node *node, const snug_instance_type *type)
{
    const double nominal = nominal_sum(node->machine, node->machine->capacity);
    snug_gpu_usage usage = whole_gpu_usage(node, nominal > 0);
    if (nominal > 0)
        add_slices(node, type, nominal, &usage);
    else if (may_have_partitions(node))
        add_partitions(node, &usage);
    usage.working += usage.sliced;
    return usage;
}

double snug_gpus_held(const snug_gpu_usage *usage, const snug_node *node,
                      const snug_assignment *assignment)
{
    double held = whole_gpus_held(node, assignment);
    if (usage->scale > 0)
        return held + usage->scale * nominal_sum(node->machine, assignment->pod->request);
    if (assignment->grants == NULL || !may_have_partitions(node))
        return held;
    const snug_devices *devices = node->machine->devices;
    for (size_t i = 0; i < assignment->grants->count; i++) {
        const size_t at = snug_devices_find(devices, assignment->grants->items[i].name);
        if (at < devices->count && is_partition(&devices->items[at]))
            held += SNUG_WHOLE_GPU * partition_size(devices, &devices->items[at]);
    }
    return held;
}

/* Pending pods */

/* NULL unless it asks for slices under a name of their own. */
static const snug_amount *slices_wanted(const snug_pod *pod)
{
    for (size_t i = SNUG_FIXED_SLOTS; i < pod->request.count; i++) {
        const char *resource = pod->request.items[i].resource->text;
        if (mig_size(resource) > 0 || snug_equal(resource, RENAMED_SLICES))
            return &pod->request.items[i];
    }
    return NULL;
}

double snug_gpus_wanted(const snug_pod *pod)
{
    const snug_amount *slices = slices_wanted(pod);
    if (slices == NULL)
        return snug_ask_size(&pod->gpu);
    const double size = mig_size(slices->resource->text);
    return SNUG_WHOLE_GPU * (size > 0 ? size : 1) * (double)slices->value;
}

int64_t snug_gpu_units_wanted(const snug_pod *pod)
{
    const snug_amount *slices = slices_wanted(pod);
    return slices ? slices->value : snug_gpu_ask_amount(&pod->gpu);
}

int64_t snug_gpu_units_left(const snug_pod *pod, const snug_node *node)
{
    const snug_amount *slices = slices_wanted(pod);
    if (slices != NULL) {
        const size_t slot = snug_amounts_slot(node->machine->allocatable, slices->resource);
        return slot < node->machine->allocatable.count ? snug_node_room(node, slot) : 0;
    }
    const int64_t room = snug_node_gpu_room(node);
    return pod->gpu.percent != 0 ? SNUG_WHOLE_GPU * room + snug_share_remainder(node) : room;
}
