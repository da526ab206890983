#include "scheduler/pool/prediction.h"

#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/known_labels.h"

static snug_result state_resources(Snug__K8s__QuantityEntry *const *entries, size_t count,
                                   snug_scope *scope, snug_node_template *template,
                                   snug_error *error)
{
    SNUG_TRY(snug_amounts_override(scope, &template->capacity, entries, count, error));
    return snug_amounts_override(scope, &template->allocatable, entries, count, error);
}

static snug_result build_amounts(const snug_node_pool *pool, const snug_instance_type *type,
                                 const snug_machine *sibling, snug_scope *scope,
                                 snug_node_template *template, snug_error *error)
{
    const Snug__V1__Pool *spec = &pool->draft->pool;
    snug_node_setup setup = pool->draft->setup;
    setup.kubelet = spec->kubelet;
    setup.disk = spec->disk;
    SNUG_TRY(
        snug_type_amounts(type, &setup, scope, &template->capacity, &template->allocatable, error));
    if (sibling != NULL)
        SNUG_TRY(snug_sibling_copy_amounts(sibling, pool, type, scope, template));
    SNUG_TRY(state_resources(type->resources, type->n_resources, scope, template, error));
    SNUG_TRY(snug_amounts_override(scope, &template->allocatable, type->allocatable,
                                   type->n_allocatable, error));
    return state_resources(spec->resources, spec->n_resources, scope, template, error);
}

static bool runs_without_shares(const snug_siblings *siblings, const snug_node_pool *pool)
{
    bool seen_without = false;
    for (size_t i = 0; i < siblings->count; i++) {
        const snug_machine_gpus *gpus = &siblings->items[i].machine->gpus;
        if (siblings->items[i].pool != pool || gpus->resource == NULL)
            continue;
        if (gpus->share_slot != 0)
            return false;
        seen_without = true;
    }
    return seen_without;
}

/*
 * Adds 100 percent for each NVIDIA GPU, as snug-agent in enforce mode would, unless the pool or the
 * type states an amount, or the pool's running GPU nodes all have none.
 */
static snug_result predict_shares(const snug_siblings *siblings, const snug_node_pool *pool,
                                  const snug_instance_type *type, snug_scope *scope,
                                  snug_node_template *template)
{
    const Snug__V1__Pool *spec = &pool->draft->pool;
    const snug_amount *gpus = snug_amounts_gpus(template->allocatable);
    if (gpus == NULL || !snug_equal(gpus->resource->text, SNUG_RESOURCE_NVIDIA) ||
        gpus->value > SNUG_MAX_GPUS || runs_without_shares(siblings, pool) ||
        snug_map_quantity(spec->resources, spec->n_resources, SNUG_RESOURCE_PERCENT) != NULL ||
        snug_map_quantity(type->resources, type->n_resources, SNUG_RESOURCE_PERCENT) != NULL)
        return SNUG_OK;
    return snug_node_template_resource(scope, template, SNUG_RESOURCE_PERCENT,
                                       SNUG_WHOLE_GPU * gpus->value);
}

/* A word stands for the printout of a machine with that link between every two GPUs. */
snug_result snug_predict_links(const snug_instance_type *type, snug_scope *scope,
                               snug_node_template *template)
{
    if (strchr(type->links, '\n') != NULL)
        return snug_intern(scope, type->links, &template->printout);
    if (snug_is_empty(type->links) || type->gpus < 2)
        return SNUG_OK;
    const char *link = snug_equal(type->links, "nvlink") ? "\tNV1" : "\tSYS";
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (unsigned gpu = 0; gpu < type->gpus; gpu++)
        snug_text_printf(&text, "\tGPU%u", gpu);
    for (unsigned gpu = 0; gpu < type->gpus; gpu++) {
        snug_text_printf(&text, "\nGPU%u", gpu);
        for (unsigned peer = 0; peer < type->gpus; peer++)
            snug_text_puts(&text, peer == gpu ? "\t X " : link);
    }
    snug_text_puts(&text, "\n");
    SNUG_TRY(snug_text_result(&text));
    return snug_intern(scope, text.data, &template->printout);
}

static snug_result mark_as_kops(snug_scope *scope, snug_node_template *template)
{
    snug_taint taint = { .effect = SNUG_EFFECT_NO_SCHEDULE };
    SNUG_TRY(snug_intern(scope, SNUG_RESOURCE_NVIDIA, &taint.key));
    SNUG_TRY(snug_intern(scope, "", &taint.value));
    if (snug_amounts_get(template->capacity, taint.key) == 0)
        return SNUG_OK;
    SNUG_TRY(snug_node_template_label(scope, template, "kops.k8s.io/gpu", "1"));
    return snug_node_template_taint(scope, template, taint);
}

snug_result snug_predict_node(const snug_node_pool *pool, const snug_instance_type *type,
                              const snug_siblings *siblings, snug_scope *scope,
                              snug_node_template *template, snug_error *error)
{
    const snug_pool_draft *draft = pool->draft;
    SNUG_TRY(snug_node_template_start(scope, NULL, pool->name, template));
    SNUG_TRY(build_amounts(pool, type, snug_sibling_in(siblings, pool, type->name), scope, template,
                           error));
    SNUG_TRY(predict_shares(siblings, pool, type, scope, template));
    SNUG_TRY(snug_label_type(scope, draft, type, template));
    SNUG_TRY(snug_label_gpus(scope, type, template));
    SNUG_TRY(snug_siblings_copy_labels_and_taints(siblings, pool, type, scope, template));
    SNUG_TRY(snug_predict_links(type, scope, template));
    SNUG_TRY(snug_node_template_labels(scope, template, type->labels, type->n_labels));
    if (draft->taints_nvidia)
        SNUG_TRY(mark_as_kops(scope, template));
    for (size_t i = 0; i < pool->taints.count; i++)
        SNUG_TRY(snug_node_template_taint(scope, template, pool->taints.items[i]));
    for (size_t i = 0; i < draft->pool.n_labels; i++)
        if (!snug_label_narrows(draft, draft->pool.labels[i]->key))
            SNUG_TRY(snug_node_template_labels(scope, template, draft->pool.labels + i, 1));
    return snug_node_template_labels(scope, template, draft->pool.node_selector,
                                     draft->pool.n_node_selector);
}
