/* The cluster's objects as they would be once the shipped ones were applied. */
#include "scheduler/admission/steps.h"
#include "scheduler/model/node/node.h"

const void *snug_admission_find(const snug_admission *admission, snug_kind kind,
                                const char *namespace_name, const char *name)
{
    const void *shipped = admission->shipped
                              ? snug_objects_message(admission->shipped, kind, namespace_name, name)
                              : NULL;
    return shipped ? shipped : snug_objects_message(admission->cluster, kind, namespace_name, name);
}

static snug_result list_from(const snug_admission *admission, const snug_cluster *cluster,
                             snug_kind kind, snug_messages *list)
{
    SNUG_EACH_ENTRY (const snug_object, object, &cluster->tables[kind]) {
        const Snug__K8s__ObjectMeta *meta = snug_meta(object->message);
        if (snug_admission_find(admission, kind, snug_namespace_of(meta), meta->name) ==
            object->message)
            SNUG_PUSH(admission->arena, list->items, list->count, object->message);
    }
    return SNUG_OK;
}

snug_result snug_admission_list(const snug_admission *admission, snug_kind kind,
                                snug_messages *list)
{
    *list = (snug_messages){ 0 };
    SNUG_TRY(list_from(admission, admission->cluster, kind, list));
    return admission->shipped ? list_from(admission, admission->shipped, kind, list) : SNUG_OK;
}

bool snug_admission_has_listed(const snug_admission *admission, snug_kind kind)
{
    /* An empty list proves nothing: snug may lack the right to read it. */
    return admission->cluster->listing[kind] > 0 && admission->cluster->tables[kind].first != NULL;
}

/* No kubelet is newer than its API server, and files have nothing else that tells. */
bool snug_admission_is_since(const snug_admission *admission, unsigned minor)
{
    for (size_t id = 0; id < admission->cluster->node_count; id++) {
        const snug_node *node = admission->cluster->nodes[id];
        if (node != NULL && node->machine != NULL && node->machine->kubelet.minor >= minor)
            return true;
    }
    return false;
}
