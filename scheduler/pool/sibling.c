#include "scheduler/pool/sibling.h"

#include <strings.h>

#include "scheduler/pool/known_labels.h"
#include "scheduler/pool/members.h"

static struct snug_sibling *find(const snug_siblings *siblings, const snug_node_pool *pool,
                                 const char *type)
{
    for (size_t i = 0; i < siblings->count; i++)
        if (siblings->items[i].pool == pool && strcasecmp(siblings->items[i].type, type) == 0)
            return &siblings->items[i];
    return NULL;
}

/* Of two, the one that has come further: it shows GPUs, and then their links. */
static int rank(const snug_machine *machine)
{
    return 2 * (snug_gpu_units(machine->allocatable) > 0) +
           (machine->gpus.source == SNUG_SOURCE_ANNOTATION);
}

snug_result snug_siblings_find(const snug_pools *pools, snug_arena *arena, snug_siblings *siblings)
{
    *siblings = (snug_siblings){ 0 };
    for (size_t i = 0; i < pools->member_count; i++) {
        const snug_member *member = &pools->members[i];
        const snug_machine *machine = member->node ? member->node->machine : NULL;
        if (machine == NULL || machine->life.unready ||
            machine->allocatable.items[SNUG_SLOT_CPU].value == 0)
            continue;
        const char *own_type = member->pool ? member->pool->draft->own_type : NULL;
        const struct snug_sibling sibling = { member->pool,
                                              own_type ? own_type : snug_machine_type(machine),
                                              machine };
        struct snug_sibling *known = find(siblings, sibling.pool, sibling.type);
        if (known == NULL)
            SNUG_PUSH(arena, siblings->items, siblings->count, sibling);
        else if (rank(machine) > rank(known->machine))
            *known = sibling;
    }
    return SNUG_OK;
}

const snug_machine *snug_sibling_in(const snug_siblings *siblings, const snug_node_pool *pool,
                                    const char *type)
{
    const struct snug_sibling *found = find(siblings, pool, type);
    return found ? found->machine : NULL;
}

/* Fewer whole GPUs than the type has, and nothing in their place, is a fault, and is not copied. */
static bool shows_all_gpus(const snug_machine *sibling, const snug_instance_type *type)
{
    const int64_t units = snug_gpu_units(sibling->capacity);
    return units >= type->gpus ||
           units > snug_amounts_get(sibling->capacity, sibling->gpus.resource);
}

snug_result snug_sibling_copy_amounts(const snug_machine *sibling, const snug_node_pool *pool,
                                      const snug_instance_type *type, snug_scope *scope,
                                      snug_node_template *template)
{
    const bool gpus = shows_all_gpus(sibling, type);
    if (gpus)
        SNUG_TRY(snug_node_template_resource(scope, template, snug_type_gpu_resource(type), 0));
    /* Settings that the pool states may be newer than the node, so they are not overruled. */
    const Snug__V1__Pool *spec = &pool->draft->pool;
    for (size_t i = 0; i < sibling->capacity.count; i++) {
        const snug_amount has = sibling->capacity.items[i];
        const char *name = has.resource->text;
        const bool stated =
            type->cpus > 0 &&
            (i < SNUG_FIXED_SLOTS ? spec->kubelet != NULL
                                  : snug_equal(name, "ephemeral-storage") && spec->disk != NULL);
        if (has.value == 0 || stated || (snug_is_gpu_resource(name) && !gpus))
            continue;
        SNUG_TRY(snug_node_template_resource(scope, template, name, has.value));
        /* A device that is not allocatable has failed, which the next node's need not. */
        if (strchr(name, '/') == NULL)
            SNUG_TRY(snug_amounts_put(scope, &template->allocatable, name,
                                      snug_amounts_get(sibling->allocatable, has.resource)));
    }
    return SNUG_OK;
}

static bool tells_of_hardware(const char *key)
{
    return snug_equal(key, "nvidia.com/gpu.product") || snug_equal(key, "nvidia.com/gpu.memory") ||
           snug_equal(key, "nvidia.com/gpu.family") ||
           snug_starts_with(key, "nvidia.com/gpu.compute.");
}

static bool is_one_nodes(const char *key)
{
    return snug_equal(key, SNUG_LABEL_HOSTNAME) || snug_is_zone_label(key) ||
           snug_ends_with(key, "/zone-id") || snug_ends_with(key, "/instance-id") ||
           snug_equal(key, "nvidia.com/gpu.clique") || snug_ends_with(key, "-upgrade-state");
}

static snug_result copy_hardware(const snug_machine *machine, const snug_instance_type *type,
                                 snug_scope *scope, snug_node_template *template)
{
    if (machine->gpus.source == SNUG_SOURCE_ANNOTATION &&
        machine->gpus.topology->count >= type->gpus)
        template->printout = machine->printout;
    const bool whole = machine->gpus.all != 0 &&
                       snug_gpu_units(template->capacity) == snug_gpu_count(machine->gpus.all);
    for (size_t i = 0; whole && i < machine->labels.count; i++) {
        const snug_label label = machine->labels.items[i];
        if (tells_of_hardware(label.key->text))
            SNUG_TRY(snug_node_template_label(scope, template, label.key->text, label.value->text));
    }
    return SNUG_OK;
}

static snug_result copy_own(const snug_machine *machine, const snug_node_pool *pool,
                            snug_scope *scope, snug_node_template *template)
{
    const bool everything = pool->draft->tool->hidden_labels;
    for (size_t i = 0; i < machine->labels.count; i++) {
        const char *key = machine->labels.items[i].key->text;
        if ((everything || snug_is_discovered_label(key)) && !is_one_nodes(key))
            SNUG_TRY(snug_node_template_label(scope, template, key,
                                              machine->labels.items[i].value->text));
    }
    for (size_t i = 0; everything && i < machine->taints.count; i++) {
        const snug_taint *taint = &machine->taints.items[i];
        if (!snug_is_startup_taint(taint, pool->startup_taints) && !snug_is_draining_taint(taint) &&
            !snug_starts_with(taint->key->text, "node.kubernetes.io/"))
            SNUG_TRY(snug_node_template_taint(scope, template, *taint));
    }
    return SNUG_OK;
}

snug_result snug_siblings_copy_hardware(const snug_siblings *siblings,
                                        const snug_instance_type *type, snug_scope *scope,
                                        snug_node_template *template)
{
    for (size_t i = 0; i < siblings->count; i++)
        if (strcasecmp(siblings->items[i].type, type->name) == 0)
            SNUG_TRY(copy_hardware(siblings->items[i].machine, type, scope, template));
    return SNUG_OK;
}

snug_result snug_siblings_copy_labels_and_taints(const snug_siblings *siblings,
                                                 const snug_node_pool *pool,
                                                 const snug_instance_type *type, snug_scope *scope,
                                                 snug_node_template *template)
{
    SNUG_TRY(snug_siblings_copy_hardware(siblings, type, scope, template));
    const snug_machine *own = snug_sibling_in(siblings, pool, type->name);
    if (own == NULL)
        return SNUG_OK;
    SNUG_TRY(copy_hardware(own, type, scope, template));
    return copy_own(own, pool, scope, template);
}
