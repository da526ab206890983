#include "scheduler/pool/dra.h"

#include <ctype.h>
#include <strings.h>

#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/model/k8s/names.h"

static bool has_class(const snug_cluster *cluster, const snug_cluster *shipped, const char *name)
{
    return snug_objects_find(cluster, SNUG_KIND_DEVICE_CLASS, "", name) != NULL ||
           (shipped != NULL && snug_objects_find(shipped, SNUG_KIND_DEVICE_CLASS, "", name));
}

snug_result snug_dra_signs_find(const snug_cluster *cluster, const snug_cluster *shipped,
                                snug_siblings siblings, snug_scope *scope, snug_dra_signs *signs)
{
    *signs = (snug_dra_signs){ siblings,
                               .has_nvidia_class = has_class(cluster, shipped, SNUG_DRIVER_NVIDIA),
                               .has_amd_class = has_class(cluster, shipped, SNUG_DRIVER_AMD) };
    if (!signs->has_nvidia_class && !signs->has_amd_class)
        return SNUG_OK;
    return snug_gpu_stack_find(cluster, scope, &signs->stack);
}

static bool has_driver(const snug_devices *devices, const char *driver)
{
    for (size_t i = 0; devices != NULL && i < devices->count; i++)
        if (snug_equal(devices->items[i].name.driver, driver))
            return true;
    return false;
}

const char *snug_missing_driver(const snug_machine *machine, const snug_devices *due)
{
    for (size_t i = 0; due != NULL && i < due->count; i++)
        if (!due->items[i].is_of_gpu && !has_driver(machine->devices, due->items[i].name.driver))
            return due->items[i].name.driver;
    return NULL;
}

/* It has none of the original's taints, and its UUID and the like equal only what they did there.
 */
static snug_result make_new(snug_scope *scope, size_t first_counter, snug_device *device)
{
    const snug_device original = *device;
    device->taints = (snug_taints){ 0 };
    device->nic = NULL;
    SNUG_NEW(scope->arena, device->uses, original.use_count);
    for (size_t i = 0; i < original.use_count; i++)
        device->uses[i] = (snug_counter_use){ original.uses[i].counter + (int64_t)first_counter,
                                              original.uses[i].amount };
    SNUG_NEW(scope->arena, device->identity, original.identity_count);
    for (size_t i = 0; i < original.identity_count; i++) {
        const char *text;
        snug_symbol own;
        SNUG_KEEP(text, snug_arena_printf(scope->arena, "new:%s", original.identity[i].text));
        SNUG_TRY(snug_intern(scope, text, &own));
        device->identity[i] = original.identity[i];
        device->identity[i].text = own->text;
    }
    return SNUG_OK;
}

snug_result snug_node_template_devices(snug_scope *scope, snug_node_template *template,
                                       const snug_devices *due, bool with_gpus)
{
    static const snug_devices none;
    const snug_devices *own = template->devices ? template->devices : &none;
    if (due == NULL || own->count + due->count > SNUG_MAX_DEVICES ||
        own->counter_count + due->counter_count > SNUG_MAX_COUNTERS)
        return SNUG_OK;
    snug_devices *all;
    SNUG_NEW(scope->arena, all, 1);
    *all = (snug_devices){ .has_gpus = own->has_gpus,
                           .is_too_large = own->is_too_large || due->is_too_large };
    for (size_t i = 0; i < own->count; i++)
        SNUG_PUSH(scope->arena, all->items, all->count, own->items[i]);
    for (size_t i = 0; i < own->counter_count + due->counter_count; i++)
        SNUG_PUSH(scope->arena, all->counters, all->counter_count,
                  i < own->counter_count ? own->counters[i]
                                         : due->counters[i - own->counter_count]);
    for (size_t i = 0; i < due->count; i++) {
        snug_device device = due->items[i];
        if ((device.is_of_gpu && !with_gpus) || has_driver(own, device.name.driver))
            continue;
        SNUG_TRY(make_new(scope, own->counter_count, &device));
        SNUG_PUSH(scope->arena, all->items, all->count, device);
        all->has_gpus |= device.is_of_gpu;
    }
    template->devices = all->count > 0 ? all : template->devices;
    return SNUG_OK;
}

/* GPU Feature Discovery writes a dash for each space, and the older names have dashes of their own.
 */
static char *product_name(const char *label, snug_arena *arena)
{
    char *name = snug_arena_strdup(arena, label);
    const bool has_dashes = strstr(label, "-SXM") != NULL || strstr(label, "-PCIE-") != NULL;
    for (char *dash = name ? strchr(name, '-') : NULL; dash != NULL;
         dash = has_dashes ? NULL : strchr(dash, '-'))
        *dash = ' ';
    return name;
}

/* From ada-lovelace to Ada Lovelace. */
static char *architecture(const char *family, snug_arena *arena)
{
    char *name = product_name(family, arena);
    for (size_t i = 0; name != NULL && name[i] != '\0'; i++)
        if (i == 0 || name[i - 1] == ' ')
            name[i] = (char)toupper((unsigned char)name[i]);
    return name;
}

/* An attribute without a value is one whose value is unknown: a selector that reads it is
 * unchecked. */
static snug_result add_attribute(snug_arena *arena, Snug__K8s__Device *device, char *name,
                                 char *string, char *version)
{
    Snug__K8s__DeviceAttributeEntry *entry;
    SNUG_KEEP(entry, snug_message_new(&snug__k8s__device_attribute_entry__descriptor, arena));
    SNUG_KEEP(entry->value, snug_message_new(&snug__k8s__device_attribute__descriptor, arena));
    entry->key = name;
    entry->value->string = string;
    entry->value->version = version;
    SNUG_PUSH(arena, device->attributes, device->n_attributes, entry);
    return SNUG_OK;
}

static snug_result add_memory(snug_arena *arena, Snug__K8s__Device *device, char *quantity)
{
    Snug__K8s__CounterEntry *entry;
    SNUG_KEEP(entry, snug_message_new(&snug__k8s__counter_entry__descriptor, arena));
    SNUG_KEEP(entry->value, snug_message_new(&snug__k8s__counter__descriptor, arena));
    SNUG_KEEP(entry->value->value, snug_message_new(&snug__k8s__quantity__descriptor, arena));
    entry->key = "memory";
    SNUG_KEEP(entry->value->value->string, quantity);
    SNUG_PUSH(arena, device->capacity, device->n_capacity, entry);
    return SNUG_OK;
}

/* As the vendor's driver describes a GPU, as far as the template's labels and the catalog tell. */
static snug_result describe_gpu(const snug_node_template *template, const snug_instance_type *type,
                                bool is_amd, snug_arena *arena, Snug__K8s__Device *gpu)
{
    static char *const unknown[] = { "uuid",
                                     "brand",
                                     "driverVersion",
                                     "cudaDriverVersion",
                                     "addressingMode",
                                     "resource.kubernetes.io/pciBusID",
                                     "resource.kubernetes.io/pcieRoot",
                                     "resource.kubernetes.io/numaNode" };
    for (size_t i = 0; i < SNUG_COUNT(unknown); i++)
        SNUG_TRY(add_attribute(arena, gpu, unknown[i], NULL, NULL));
    const char *product = snug_machine_label(template, "nvidia.com/gpu.product");
    const char *family = snug_machine_label(template, "nvidia.com/gpu.family");
    const char *major = snug_machine_label(template, "nvidia.com/gpu.compute.major");
    const char *minor = snug_machine_label(template, "nvidia.com/gpu.compute.minor");
    const char *memory = snug_machine_label(template, "nvidia.com/gpu.memory");
    char *name = NULL, *generation = NULL, *capability = NULL;
    if (product != NULL)
        SNUG_KEEP(name, product_name(product, arena));
    if (family != NULL)
        SNUG_KEEP(generation, architecture(family, arena));
    if (major != NULL && minor != NULL)
        SNUG_KEEP(capability, snug_arena_printf(arena, "%s.%s.0", major, minor));
    SNUG_TRY(add_attribute(arena, gpu, "type", is_amd ? "amdgpu" : "gpu", NULL));
    SNUG_TRY(add_attribute(arena, gpu, "productName", name, NULL));
    SNUG_TRY(add_attribute(arena, gpu, "architecture", generation, NULL));
    SNUG_TRY(add_attribute(arena, gpu, "cudaComputeCapability", NULL, capability));
    if (memory != NULL)
        return add_memory(arena, gpu, snug_arena_printf(arena, "%sMi", memory));
    return type->gpu_memory_mib > 0
               ? add_memory(arena, gpu, snug_arena_printf(arena, "%uMi", type->gpu_memory_mib))
               : SNUG_OK;
}

static snug_result add_catalog_gpus(const snug_amount *gpus, const snug_instance_type *type,
                                    snug_scope *scope, snug_node_template *template)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    Snug__K8s__ResourceSliceSpec spec = SNUG__K8S__RESOURCE_SLICE_SPEC__INIT;
    Snug__K8s__Device first = SNUG__K8S__DEVICE__INIT;
    spec.driver = snug_is_amd(gpus->resource) ? SNUG_DRIVER_AMD : SNUG_DRIVER_NVIDIA;
    SNUG_TRY(describe_gpu(template, type, snug_is_amd(gpus->resource), &scratch, &first));
    for (int index = 0; index < gpus->value && index < SNUG_MAX_GPUS; index++) {
        Snug__K8s__Device *gpu;
        SNUG_NEW(&scratch, gpu, 1);
        *gpu = first;
        SNUG_KEEP(gpu->name, snug_arena_printf(&scratch, "gpu-%d", index));
        SNUG_PUSH(&scratch, spec.devices, spec.n_devices, gpu);
    }
    Snug__K8s__ResourceSlice slice = SNUG__K8S__RESOURCE_SLICE__INIT;
    const Snug__K8s__ResourceSlice *slices[] = { &slice };
    slice.spec = &spec;
    snug_devices devices;
    SNUG_TRY(snug_devices_compile(scope, (snug_device_sources){ slices, 1 }, &devices));
    /* They are all alike, so any order is the printout's. */
    for (size_t i = 0; i < devices.count; i++)
        devices.items[i].gpu = (uint8_t)i;
    template->gpus.by_dra = true;
    return snug_node_template_devices(scope, template, &devices, true);
}

/* How running nodes offer their GPUs. */
typedef enum way {
    UNKNOWN,
    BY_DRA,
    BY_PLUGIN,
} way;

static way way_of(const snug_machine *machine)
{
    if (snug_offers_gpus_by_dra(machine))
        return BY_DRA;
    return snug_gpu_units(machine->allocatable) > 0 ? BY_PLUGIN : UNKNOWN;
}

/* Of the pool's nodes, or of all if that is NULL. One device plugin settles it. */
static way way_among(const snug_siblings *siblings, const snug_node_pool *pool)
{
    way found = UNKNOWN;
    for (size_t i = 0; i < siblings->count; i++) {
        const way each = way_of(siblings->items[i].machine);
        if ((pool == NULL || siblings->items[i].pool == pool) && each > found)
            found = each;
    }
    return found;
}

static way foresee_way(const snug_dra_signs *signs, const snug_node_pool *pool,
                       const snug_machine *own, const snug_node_template *template,
                       bool *is_assumed)
{
    const char *label = snug_machine_label(template, SNUG_LABEL_DRA_DRIVER);
    const snug_amount *gpus = snug_amounts_gpus(template->capacity);
    way known = own ? way_of(own) : UNKNOWN;
    if (known == UNKNOWN && label != NULL)
        known = snug_equal(label, "true") ? BY_DRA : BY_PLUGIN;
    if (known == UNKNOWN && pool != NULL)
        known = way_among(&signs->siblings, pool);
    if (known != UNKNOWN || gpus == NULL)
        return known;
    *is_assumed = (snug_is_amd(gpus->resource) ? signs->has_amd_class : signs->has_nvidia_class) &&
                  way_among(&signs->siblings, NULL) != BY_PLUGIN &&
                  !snug_gpu_stack_has_plugin_for(&signs->stack, template);
    return *is_assumed ? BY_DRA : BY_PLUGIN;
}

/* Any pool's node of the type that offers its GPUs that way, or NULL. */
static const snug_machine *find_alike(const snug_siblings *siblings, const char *type, way wanted)
{
    for (size_t i = 0; !snug_is_empty(type) && i < siblings->count; i++)
        if (strcasecmp(siblings->items[i].type, type) == 0 &&
            way_of(siblings->items[i].machine) == wanted)
            return siblings->items[i].machine;
    return NULL;
}

snug_result snug_predict_devices(const snug_dra_signs *signs, const snug_node_pool *pool,
                                 const snug_instance_type *type, snug_scope *scope,
                                 snug_node_template *template, bool *is_assumed)
{
    *is_assumed = false;
    const snug_machine *own = pool ? snug_sibling_in(&signs->siblings, pool, type->name) : NULL;
    const way foreseen = foresee_way(signs, pool, own, template, is_assumed);
    const snug_machine *model =
        own && way_of(own) == foreseen ? own : find_alike(&signs->siblings, type->name, foreseen);
    if (model != NULL && foreseen == BY_DRA) {
        template->gpus.by_dra = model->gpus.by_dra;
        template->gpus.is_unjoined = model->gpus.is_unjoined || model->gpus.topology == NULL;
    }
    if (model != NULL)
        return snug_node_template_devices(scope, template, model->devices, foreseen == BY_DRA);
    const snug_amount *gpus = snug_amounts_gpus(template->capacity);
    return foreseen == BY_DRA && gpus != NULL ? add_catalog_gpus(gpus, type, scope, template)
                                              : SNUG_OK;
}
