/* The zones that a pool may use when it does not say. */
#include "scheduler/model/cluster/objects.h"
#include "scheduler/pool/known_labels.h"
#include "scheduler/pool/offerings.h"

static snug_result add_zone(snug_pool_context *context, const char *key, const char *zone)
{
    if (!snug_is_zone_label(key) || snug_is_empty(zone))
        return SNUG_OK;
    for (size_t i = 0; i < context->zones.count; i++)
        if (snug_equal(context->zones.items[i], zone))
            return SNUG_OK;
    SNUG_PUSH(context->scope->arena, context->zones.items, context->zones.count, (char *)zone);
    return SNUG_OK;
}

static snug_result add_labelled(snug_pool_context *context, snug_labels labels)
{
    for (size_t i = 0; i < labels.count; i++)
        SNUG_TRY(add_zone(context, labels.items[i].key->text, labels.items[i].value->text));
    return SNUG_OK;
}

static snug_result add_selected(snug_pool_context *context, const snug_selector *terms,
                                size_t count)
{
    for (size_t t = 0; t < count; t++) {
        for (size_t i = 0; i < terms[t].count; i++) {
            const snug_requirement *each = &terms[t].requirements[i];
            for (size_t v = 0; each->op == SNUG_OP_IN && v < each->value_count; v++)
                SNUG_TRY(add_zone(context, each->key->text, each->values[v]->text));
        }
    }
    return SNUG_OK;
}

static snug_result add_volume(snug_pool_context *context, const Snug__K8s__PersistentVolume *volume)
{
    if (volume->spec == NULL || volume->spec->nodeaffinity == NULL ||
        volume->spec->nodeaffinity->required == NULL)
        return SNUG_OK;
    snug_node_terms terms;
    SNUG_TRY(snug_node_terms_compile(context->scope, volume->spec->nodeaffinity->required, &terms));
    return add_selected(context, terms.terms, terms.count);
}

snug_result snug_pool_find_zones(snug_pool_context *context, const snug_cluster *cluster,
                                 const snug_pool_request *request)
{
    for (size_t id = 0; id < cluster->node_count; id++)
        if (cluster->nodes[id] != NULL && cluster->nodes[id]->machine != NULL)
            SNUG_TRY(add_labelled(context, cluster->nodes[id]->machine->labels));
    SNUG_EACH_ENTRY (const snug_object, volume, &cluster->tables[SNUG_KIND_VOLUME]) {
        SNUG_TRY(add_labelled(context, volume->labels));
        SNUG_TRY(add_volume(context, volume->message));
    }
    for (size_t i = 0; i < request->pod_count; i++) {
        const snug_incoming_pod *pod = request->pods[i];
        SNUG_TRY(add_selected(context, &pod->node_selector, 1));
        if (pod->node_affinity != NULL)
            SNUG_TRY(add_selected(context, pod->node_affinity->terms, pod->node_affinity->count));
    }
    return SNUG_OK;
}
