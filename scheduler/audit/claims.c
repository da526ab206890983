/* An audit tries pods' claims anew, on other devices than those that they have. */
#include "scheduler/audit/state.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/objects.h"

static const Snug__K8s__ResourceClaim *find_claim(const snug_cluster *cluster,
                                                  const Snug__K8s__Pod *pod, const char *name)
{
    return snug_objects_message(cluster, SNUG_KIND_RESOURCE_CLAIM,
                                snug_namespace_of(snug_meta(&pod->base)), name);
}

/* As the claim that was made from it shows it; NULL if the cluster has it, or lacks both. */
static snug_result find_lost_template(const snug_cluster *cluster, snug_arena *arena,
                                      const Snug__K8s__Pod *pod,
                                      const Snug__K8s__PodResourceClaim *entry,
                                      Snug__K8s__ResourceClaimTemplate **template)
{
    const char *namespace_name = snug_namespace_of(snug_meta(&pod->base));
    const Snug__K8s__ResourceClaim *claim =
        find_claim(cluster, pod, snug_generated_claim_name(pod, entry->name));
    *template = NULL;
    if (claim == NULL || claim->spec == NULL ||
        snug_objects_find(cluster, SNUG_KIND_CLAIM_TEMPLATE, namespace_name,
                          entry->resourceclaimtemplatename))
        return SNUG_OK;
    Snug__K8s__ObjectMeta meta = SNUG__K8S__OBJECT_META__INIT;
    Snug__K8s__ResourceClaimTemplateSpec spec = SNUG__K8S__RESOURCE_CLAIM_TEMPLATE_SPEC__INIT;
    Snug__K8s__ResourceClaimTemplate made = SNUG__K8S__RESOURCE_CLAIM_TEMPLATE__INIT;
    meta.name = entry->resourceclaimtemplatename;
    meta.namespace_ = (char *)namespace_name;
    spec.spec = claim->spec;
    made.metadata = &meta;
    made.spec = &spec;
    return snug_message_copy(&made.base, arena, template);
}

snug_result snug_audit_restore_templates(snug_cluster *cluster, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__K8s__ResourceClaimTemplate **lost = NULL;
    size_t count = 0;
    SNUG_EACH_ENTRY (const snug_record, record, &cluster->tables[SNUG_KIND_POD]) {
        for (size_t i = 0; record->pod->uses_dra && i < record->message->spec->n_resourceclaims;
             i++) {
            Snug__K8s__ResourceClaimTemplate *template;
            SNUG_TRY(find_lost_template(cluster, &arena, record->message,
                                        record->message->spec->resourceclaims[i], &template));
            if (template != NULL)
                SNUG_PUSH(&arena, lost, count, template);
        }
    }
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(snug_cluster_put(cluster, SNUG_KIND_CLAIM_TEMPLATE, &lost[i]->base, error));
    return SNUG_OK;
}

bool snug_shares_a_claim(const snug_record *record)
{
    for (size_t i = 0; record->pod->uses_dra && i < record->message->spec->n_resourceclaims; i++)
        if (!snug_is_empty(record->message->spec->resourceclaims[i]->resourceclaimname))
            return true;
    return false;
}

static void remove_claim(snug_cluster *cluster, const Snug__K8s__Pod *pod, char *name)
{
    Snug__K8s__ObjectMeta meta = SNUG__K8S__OBJECT_META__INIT;
    meta.namespace_ = (char *)snug_namespace_of(snug_meta(&pod->base));
    meta.name = name;
    snug_objects_remove(cluster, SNUG_KIND_RESOURCE_CLAIM, &meta);
}

void snug_audit_remove_claims(snug_cluster *cluster, const Snug__K8s__Pod *pod)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    for (size_t i = 0; i < status->n_resourceclaimstatuses; i++)
        remove_claim(cluster, pod, status->resourceclaimstatuses[i]->resourceclaimname);
    if (status->extendedresourceclaimstatus != NULL)
        remove_claim(cluster, pod, status->extendedresourceclaimstatus->resourceclaimname);
}
