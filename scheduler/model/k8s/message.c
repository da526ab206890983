#include "scheduler/model/k8s/message.h"

const Snug__K8s__ObjectMeta *snug_meta(const ProtobufCMessage *object)
{
    static const Snug__K8s__ObjectMeta empty = SNUG__K8S__OBJECT_META__INIT;
    const ProtobufCFieldDescriptor *first = &object->descriptor->fields[0];
    const Snug__K8s__ObjectMeta *meta;
    memcpy(&meta, (const char *)object + first->offset, sizeof meta);
    return meta ? meta : &empty;
}

const Snug__K8s__PodSpec *snug_pod_spec(const Snug__K8s__Pod *pod)
{
    static const Snug__K8s__PodSpec empty = SNUG__K8S__POD_SPEC__INIT;
    return pod->spec ? pod->spec : &empty;
}

const Snug__K8s__PodStatus *snug_pod_status(const Snug__K8s__Pod *pod)
{
    static const Snug__K8s__PodStatus empty = SNUG__K8S__POD_STATUS__INIT;
    return pod->status ? pod->status : &empty;
}

const Snug__K8s__NodeSpec *snug_node_spec(const Snug__K8s__Node *node)
{
    static const Snug__K8s__NodeSpec empty = SNUG__K8S__NODE_SPEC__INIT;
    return node->spec ? node->spec : &empty;
}

const Snug__K8s__NodeStatus *snug_node_status(const Snug__K8s__Node *node)
{
    static const Snug__K8s__NodeStatus empty = SNUG__K8S__NODE_STATUS__INIT;
    return node->status ? node->status : &empty;
}

const Snug__K8s__ResourceRequirements *snug_container_resources(const Snug__K8s__Container *of)
{
    static const Snug__K8s__ResourceRequirements empty = SNUG__K8S__RESOURCE_REQUIREMENTS__INIT;
    return of->resources ? of->resources : &empty;
}

const char *snug_namespace_of(const Snug__K8s__ObjectMeta *meta)
{
    return snug_is_empty(meta->namespace_) ? "default" : meta->namespace_;
}

const char *snug_map_string(Snug__K8s__StringEntry *const *entries, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (snug_equal(entries[i]->key, key))
            return entries[i]->value;
    return NULL;
}

const char *snug_map_quantity(Snug__K8s__QuantityEntry *const *entries, size_t count,
                              const char *key)
{
    for (size_t i = 0; i < count; i++) {
        const Snug__K8s__Quantity *value = entries[i]->value;
        if (snug_equal(entries[i]->key, key))
            return value && !snug_is_empty(value->string) ? value->string : "0";
    }
    return NULL;
}

const char *snug_meta_label(const Snug__K8s__ObjectMeta *meta, const char *key)
{
    return snug_map_string(meta->labels, meta->n_labels, key);
}

const char *snug_meta_annotation(const Snug__K8s__ObjectMeta *meta, const char *key)
{
    return snug_map_string(meta->annotations, meta->n_annotations, key);
}

const Snug__K8s__Condition *snug_condition(Snug__K8s__Condition *const *conditions, size_t count,
                                           const char *type)
{
    for (size_t i = 0; i < count; i++)
        if (snug_equal(conditions[i]->type, type))
            return conditions[i];
    return NULL;
}

bool snug_pod_is_stored(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&pod->base);
    return !snug_is_empty(meta->uid) && !snug_is_empty(meta->resourceversion);
}

bool snug_pod_has_claims(const Snug__K8s__Pod *pod)
{
    return snug_pod_spec(pod)->n_resourceclaims > 0 ||
           snug_pod_status(pod)->extendedresourceclaimstatus != NULL;
}

bool snug_pod_has_finished(const Snug__K8s__Pod *pod)
{
    const char *phase = snug_pod_status(pod)->phase;
    return snug_equal(phase, "Succeeded") || snug_equal(phase, "Failed");
}

bool snug_is_sidecar(const Snug__K8s__Container *init_container)
{
    return snug_equal(init_container->restartpolicy, "Always");
}

bool snug_version_is_later(const char *a, const char *b)
{
    int64_t first, second;
    return snug_parse_integer(a, &first) && (!snug_parse_integer(b, &second) || first > second);
}
