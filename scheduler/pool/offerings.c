#include "scheduler/pool/offerings.h"

#include "scheduler/catalog/check.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/pool/known_labels.h"
#include "scheduler/pool/open_label.h"
#include "scheduler/pool/price.h"

struct launch_search {
    const snug_pool_context *context;
    snug_scope *scope;
    snug_node_pool *pool;
    const Snug__V1__Pool *spec;
    snug_symbol zone_key, capacity_key;
    const snug_requirement *unmet; /* the last in the pool's list to have ruled a type out */
    snug_notes unknown_types;
    bool names_types;
    snug_error *error;
};

static snug_result note_zone(snug_pool_context *context, const char *key, const char *zone)
{
    if (snug_is_zone_label(key) && !snug_is_empty(zone) &&
        !snug_is_among(context->zones.items, context->zones.count, zone))
        SNUG_PUSH(context->scope->arena, context->zones.items, context->zones.count, (char *)zone);
    return SNUG_OK;
}

static snug_result note_labelled_zones(snug_pool_context *context, snug_labels labels)
{
    for (size_t i = 0; i < labels.count; i++)
        SNUG_TRY(note_zone(context, labels.items[i].key->text, labels.items[i].value->text));
    return SNUG_OK;
}

static snug_result note_selected_zones(snug_pool_context *context, const snug_selector *terms,
                                       size_t count)
{
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < terms[t].count; i++) {
            const snug_requirement *each = &terms[t].requirements[i];
            for (size_t v = 0; each->op == SNUG_OP_IN && v < each->value_count; v++)
                SNUG_TRY(note_zone(context, each->key->text, each->values[v]->text));
        }
    }
    return SNUG_OK;
}

static snug_result note_volume_zones(snug_pool_context *context,
                                     const Snug__K8s__PersistentVolume *volume)
{
    if (volume->spec == NULL || volume->spec->nodeaffinity == NULL ||
        volume->spec->nodeaffinity->required == NULL)
        return SNUG_OK;
    snug_node_terms terms;
    SNUG_TRY(snug_node_terms_compile(context->scope, volume->spec->nodeaffinity->required, &terms));
    return note_selected_zones(context, terms.terms, terms.count);
}

snug_result snug_pool_find_zones(snug_pool_context *context, const snug_cluster *cluster,
                                 const snug_pool_request *request)
{
    for (size_t id = 0; id < cluster->node_count; id++)
        if (cluster->nodes[id] != NULL && cluster->nodes[id]->machine != NULL)
            SNUG_TRY(note_labelled_zones(context, cluster->nodes[id]->machine->labels));
    SNUG_EACH_ENTRY (const snug_object, volume, &cluster->tables[SNUG_KIND_VOLUME]) {
        SNUG_TRY(note_labelled_zones(context, volume->labels));
        SNUG_TRY(note_volume_zones(context, volume->message));
    }
    for (size_t i = 0; i < request->pod_count; i++) {
        const snug_incoming_pod *pod = request->pods[i];
        SNUG_TRY(note_selected_zones(context, &pod->node_selector, 1));
        if (pod->node_affinity != NULL)
            SNUG_TRY(
                note_selected_zones(context, pod->node_affinity->terms, pod->node_affinity->count));
    }
    return SNUG_OK;
}

/* Spot has to be asked for, by a requirement that admits it or by an offering; reserved by name. */
static bool may_buy(const struct launch_search *at, const snug_instance_type *type,
                    snug_symbol capacity_type)
{
    const snug_selector *requirements = &at->pool->requirements;
    if (!snug_selector_admits(requirements, at->capacity_key, capacity_type))
        return false;
    if (at->spec->n_capacity_types > 0)
        return snug_is_among(at->spec->capacity_types, at->spec->n_capacity_types,
                             capacity_type->text);
    for (size_t i = 0; i < requirements->count; i++)
        if (requirements->requirements[i].key == at->capacity_key &&
            (requirements->requirements[i].op == SNUG_OP_IN ||
             snug_equal(capacity_type->text, SNUG_SPOT)))
            return true;
    return type->n_offerings > 0 || snug_equal(capacity_type->text, SNUG_ON_DEMAND);
}

static snug_result add_zone(const struct launch_search *at, const char *name, snug_notes *zones)
{
    snug_symbol zone;
    SNUG_TRY(snug_intern(at->scope, name, &zone));
    if (!snug_is_empty(name) && !snug_is_among(zones->items, zones->count, name) &&
        snug_selector_admits(&at->pool->requirements, at->zone_key, zone))
        SNUG_PUSH(at->scope->arena, zones->items, zones->count, (char *)zone->text);
    return SNUG_OK;
}

static snug_result find_zones(const struct launch_search *at, const snug_instance_type *type,
                              snug_notes *zones)
{
    for (size_t i = 0; i < at->spec->n_zones; i++)
        SNUG_TRY(add_zone(at, at->spec->zones[i], zones));
    if (at->spec->n_zones > 0)
        return SNUG_OK;
    for (size_t i = 0; i < at->context->zones.count; i++)
        SNUG_TRY(add_zone(at, at->context->zones.items[i], zones));
    for (size_t i = 0; i < type->n_offerings; i++)
        SNUG_TRY(add_zone(at, type->offerings[i]->zone, zones));
    bool named = false;
    for (size_t i = 0; i < at->pool->requirements.count; i++) {
        const snug_requirement *each = &at->pool->requirements.requirements[i];
        if (each->key != at->zone_key || each->op != SNUG_OP_IN)
            continue;
        named = true;
        for (size_t v = 0; v < each->value_count; v++)
            SNUG_TRY(add_zone(at, each->values[v]->text, zones));
    }
    if (zones->count == 0 && !named)
        SNUG_PUSH(at->scope->arena, zones->items, zones->count, "");
    return SNUG_OK;
}

/* `launch` has the type's machine, and is given a copy with its own labels. */
static snug_result add_launch(struct launch_search *at, snug_launch launch)
{
    snug_node_template template;
    SNUG_TRY(snug_node_template_start(at->scope, launch.machine, at->pool->name, &template));
    SNUG_TRY(snug_label_zone(at->scope, launch.type->provider, launch.zone, &template));
    if (at->pool->draft->tool->karpenter_labels)
        SNUG_TRY(snug_node_template_label(at->scope, &template, SNUG_LABEL_CAPACITY_TYPE,
                                          launch.capacity_type));
    snug_machine *machine;
    SNUG_NEW(at->scope->arena, machine, 1);
    *machine = *launch.machine;
    machine->labels = template.labels;
    launch.machine = machine;
    SNUG_PUSH(at->scope->arena, at->pool->launches, at->pool->launch_count, launch);
    return SNUG_OK;
}

static snug_result add_launches(struct launch_search *at, snug_launch launch)
{
    static const char *const capacity_types[] = { SNUG_ON_DEMAND, SNUG_SPOT, SNUG_RESERVED };
    snug_notes zones = { 0 };
    SNUG_TRY(find_zones(at, launch.type, &zones));
    for (size_t c = 0; c < SNUG_COUNT(capacity_types); c++) {
        snug_symbol capacity_type;
        SNUG_TRY(snug_intern(at->scope, capacity_types[c], &capacity_type));
        launch.capacity_type = capacity_types[c];
        for (size_t z = 0; z < zones.count && may_buy(at, launch.type, capacity_type); z++) {
            launch.zone = zones.items[z];
            if (snug_launch_find_price(&launch))
                SNUG_TRY(add_launch(at, launch));
        }
    }
    return SNUG_OK;
}

/* A label that the hardware is known to get, and that the pool admits, is no longer a choice. */
static snug_result open_labels(const struct launch_search *at, snug_node_template *template,
                               snug_launch *launch)
{
    for (size_t i = 0; i < at->pool->open_label_count; i++) {
        snug_symbol key = at->pool->open_labels[i], known = snug_labels_get(template->labels, key),
                    value;
        SNUG_TRY(snug_label_choose(at->scope, &at->pool->requirements, key, known, &value));
        if (value == NULL || value == known)
            continue;
        SNUG_TRY(snug_node_template_label(at->scope, template, key->text, value->text));
        SNUG_PUSH(at->scope->arena, launch->open_labels, launch->open_label_count, key);
    }
    return SNUG_OK;
}

static bool meets_requirements(struct launch_search *at, snug_labels labels)
{
    for (size_t i = 0; i < at->pool->requirements.count; i++) {
        const snug_requirement *each = &at->pool->requirements.requirements[i];
        if (each->key == at->zone_key || each->key == at->capacity_key ||
            snug_requirement_holds(each, snug_labels_get(labels, each->key)))
            continue;
        at->unmet = at->unmet == NULL || each > at->unmet ? each : at->unmet;
        return false;
    }
    return true;
}

static snug_result add_type(struct launch_search *at, const snug_instance_type *type)
{
    snug_launch launch = { at->pool, type };
    snug_node_template template;
    SNUG_TRY(
        snug_predict_node(at->pool, type, &at->context->siblings, at->scope, &template, at->error));
    SNUG_TRY(open_labels(at, &template, &launch));
    if (!meets_requirements(at, template.labels))
        return SNUG_OK;
    bool is_assumed;
    SNUG_TRY(
        snug_predict_devices(at->context->dra, at->pool, type, at->scope, &template, &is_assumed));
    if (is_assumed)
        SNUG_TRY(snug_notes_add(
            at->context->warnings, at->scope->arena,
            "pool %s: its GPUs are taken to come through DRA, since the cluster has a DeviceClass "
            "for them and no device plugin; the label " SNUG_LABEL_DRA_DRIVER
            ", true or false, settles it",
            at->pool->name));
    SNUG_TRY(snug_node_template_finish(at->scope, &template, &launch.machine, at->error));
    return add_launches(at, launch);
}

/* A type that the catalog lacks will do if a running node or the pool itself gives its size. */
static snug_result add_unknown(struct launch_search *at, const char *name)
{
    const bool sized = snug_sibling_in(&at->context->siblings, at->pool, name) != NULL ||
                       (snug_map_quantity(at->spec->resources, at->spec->n_resources, "cpu") &&
                        snug_map_quantity(at->spec->resources, at->spec->n_resources, "memory"));
    snug_arena *arena = at->scope->arena;
    if (at->pool->draft->own_type == NULL)
        SNUG_TRY(snug_notes_add(
            at->context->warnings, arena,
            "pool %s: instance type %s is not in the catalog, so %s; a Catalog can add it",
            at->pool->name, name, sized ? "its price is unknown" : "it is left out"));
    if (!sized)
        return snug_notes_add(&at->unknown_types, arena, "%s", name);
    snug_instance_type *type;
    SNUG_NEW(arena, type, 1);
    *type = (snug_instance_type)SNUG__V1__INSTANCE_TYPE__INIT;
    type->name = (char *)name;
    return add_type(at, type);
}

static bool is_wanted(const snug_instance_type *type, const snug_instance_type *wanted)
{
    return (snug_is_empty(wanted->provider) || snug_is_empty(type->provider) ||
            snug_equal(wanted->provider, type->provider)) &&
           (snug_is_empty(wanted->arch) ||
            snug_equal(wanted->arch, snug_is_empty(type->arch) ? "amd64" : type->arch)) &&
           (!wanted->has_cpus || wanted->cpus == type->cpus) &&
           (!wanted->has_gpus || wanted->gpus == type->gpus) &&
           (!wanted->has_memory_mib || wanted->memory_mib == type->memory_mib);
}

/* A type of no cloud is the operator's own. Any other is known by a running node of that cloud. */
static bool is_of_its_cloud(const struct launch_search *at, const snug_instance_type *type)
{
    if (!at->pool->draft->cloud_is_unknown || snug_is_empty(type->provider))
        return true;
    const snug_siblings *siblings = &at->context->siblings;
    for (size_t i = 0; i < siblings->count; i++) {
        const snug_instance_type *running =
            siblings->items[i].pool == at->pool
                ? snug_catalog_find(at->context->catalog, siblings->items[i].type)
                : NULL;
        if (running != NULL && snug_equal(running->provider, type->provider))
            return true;
    }
    return false;
}

static snug_result find_names(const struct launch_search *at, snug_notes *names)
{
    snug_arena *arena = at->scope->arena;
    if (at->pool->draft->own_type != NULL)
        return snug_notes_add(names, arena, "%s", at->pool->draft->own_type);
    for (size_t i = 0; i < at->spec->n_instance_types; i++)
        SNUG_TRY(snug_notes_add(names, arena, "%s", at->spec->instance_types[i]));
    for (size_t i = 0; i < at->spec->n_requirements && at->spec->n_instance_types == 0; i++) {
        const Snug__V1__PoolRequirement *each = at->spec->requirements[i];
        const bool names_types =
            snug_equal(each->key, SNUG_LABEL_TYPE) && snug_equal(each->operator_, "In");
        for (size_t v = 0; names_types && v < each->n_values; v++)
            SNUG_TRY(snug_notes_add(names, arena, "%s", each->values[v]));
    }
    return SNUG_OK;
}

static snug_result explain_closure(const struct launch_search *at)
{
    SNUG_SCOPED(snug_text_release) snug_text why = { 0 };
    if (at->unknown_types.count > 0 && at->pool->draft->own_type != NULL) {
        snug_text_puts(&why, "it states no cpu and memory to scale from zero with");
    } else if (at->unknown_types.count > 0) {
        for (size_t i = 0; i < at->unknown_types.count; i++)
            snug_text_printf(&why, "%s%s", i ? ", " : "the catalog lacks ",
                             at->unknown_types.items[i]);
    } else if (at->unmet != NULL) {
        snug_text_puts(&why, "no instance type in the catalog meets its requirement ");
        snug_requirement_format(&why, at->unmet);
    } else if (at->pool->draft->cloud_is_unknown && !at->names_types) {
        snug_text_puts(&why, "its node class is of an unknown cloud; list its instance types in a "
                             "requirement on " SNUG_LABEL_TYPE);
    } else {
        snug_text_puts(&why, "no instance type is offered in its zones and capacity types");
    }
    SNUG_KEEP(at->pool->closed, snug_text_take(&why, at->scope->arena));
    return snug_notes_add(at->context->warnings, at->scope->arena, "pool %s can launch nothing: %s",
                          at->pool->name, at->pool->closed);
}

snug_result snug_pool_find_launches(const snug_pool_context *context, snug_node_pool *pool,
                                    snug_error *error)
{
    struct launch_search at = { context, context->scope, pool, &pool->draft->pool, .error = error };
    SNUG_TRY(snug_intern(at.scope, SNUG_LABEL_ZONE, &at.zone_key));
    SNUG_TRY(snug_intern(at.scope, SNUG_LABEL_CAPACITY_TYPE, &at.capacity_key));
    snug_notes names = { 0 };
    SNUG_TRY(find_names(&at, &names));
    at.names_types = names.count > 0;
    for (size_t i = 0; i < names.count; i++) {
        const snug_instance_type *type = snug_catalog_find(context->catalog, names.items[i]);
        SNUG_TRY(type ? add_type(&at, type) : add_unknown(&at, names.items[i]));
    }
    for (size_t i = 0; names.count == 0 && i < context->catalog->count; i++)
        if (is_wanted(context->catalog->types[i], &pool->draft->wanted) &&
            is_of_its_cloud(&at, context->catalog->types[i]))
            SNUG_TRY(add_type(&at, context->catalog->types[i]));
    return pool->launch_count > 0 ? SNUG_OK : explain_closure(&at);
}
