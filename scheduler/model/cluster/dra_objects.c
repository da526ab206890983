#include "scheduler/model/cluster/dra_objects.h"

#include <stdio.h>
#include <utlist.h>

#include "scheduler/model/cluster/claims.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"

static bool is_slice(const snug_object *object)
{
    return ((const ProtobufCMessage *)object->message)->descriptor ==
           &snug__k8s__resource_slice__descriptor;
}

static const char *node_named_by(snug_kind kind, const snug_object *object)
{
    if (kind == SNUG_KIND_RESOURCE_CLAIM)
        return snug_allocation_node(snug_allocation_of(object->message));
    const Snug__K8s__ResourceSlice *slice = object->message;
    return kind == SNUG_KIND_RESOURCE_SLICE && slice->spec != NULL ? slice->spec->nodename : NULL;
}

snug_result snug_dra_object_link(snug_cluster *cluster, snug_kind kind, snug_object *object)
{
    const char *name = node_named_by(kind, object);
    object->node = SNUG_NO_NODE;
    if (snug_is_empty(name)) {
        cluster->attached_slices += kind == SNUG_KIND_RESOURCE_SLICE;
        return SNUG_OK;
    }
    snug_node *node;
    SNUG_TRY(snug_node_table_open(cluster, name, &node));
    object->node = node->id;
    LL_PREPEND2(*snug_node_table_dra_objects(node), object, next_on_node);
    return SNUG_OK;
}

static snug_result update_every_node(snug_cluster *cluster)
{
    snug_result result = SNUG_OK;
    for (size_t id = 0; id < cluster->node_count; id++) {
        snug_node *node = cluster->nodes[id];
        if (node != NULL && node->devices != NULL &&
            snug_node_table_update_devices(cluster, node) != SNUG_OK)
            result = SNUG_ERR_NO_MEMORY;
    }
    return result;
}

/* A node for which this fails is tried again when the cluster is next told the time. */
static snug_result update_nodes(snug_cluster *cluster, snug_kind kind, const snug_object *object)
{
    if (kind == SNUG_KIND_DEVICE_TAINT_RULE)
        return update_every_node(cluster);
    if (object->node == SNUG_NO_NODE)
        return SNUG_OK;
    if (kind == SNUG_KIND_RESOURCE_SLICE)
        return snug_node_table_update_devices(cluster, cluster->nodes[object->node]);
    snug_node_table_settle(cluster, cluster->nodes[object->node]);
    return SNUG_OK;
}

static snug_record *find_pod(const snug_cluster *cluster, const Snug__K8s__ResourceClaim *claim,
                             const char *uid, const char *name)
{
    snug_record *record = snug_ledger_find(cluster, uid);
    if (record != NULL)
        return record;
    char key[400];
    snprintf(key, sizeof key, "%s/%s", snug_namespace_of(snug_meta(&claim->base)), name);
    return snug_ledger_find(cluster, key);
}

static snug_result refresh_consumers(snug_cluster *cluster, const Snug__K8s__ResourceClaim *claim)
{
    for (size_t i = 0; claim->status != NULL && i < claim->status->n_reservedfor; i++) {
        const Snug__K8s__ResourceClaimConsumerReference *consumer = claim->status->reservedfor[i];
        snug_record *record = find_pod(cluster, claim, consumer->uid, consumer->name);
        if (record != NULL)
            SNUG_TRY(snug_ledger_refresh(cluster, record));
    }
    return SNUG_OK;
}

static snug_result refresh_waiting(snug_cluster *cluster, snug_kind kind, const snug_object *object)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(object->message);
    snug_symbol awaited = snug_awaited_symbol(cluster, kind, meta);
    for (snug_record *record = cluster->records; awaited != NULL && record; record = record->next) {
        if (!record->awaits_object || !snug_scope_holds(&record->storage->scope, awaited))
            continue;
        SNUG_TRY(snug_ledger_refresh(cluster, record));
        awaited = snug_awaited_symbol(cluster, kind, meta);
    }
    return SNUG_OK;
}

snug_result snug_dra_object_apply(snug_cluster *cluster, snug_kind kind, const snug_object *object)
{
    SNUG_TRY(update_nodes(cluster, kind, object));
    if (kind == SNUG_KIND_RESOURCE_CLAIM)
        SNUG_TRY(refresh_consumers(cluster, object->message));
    const bool may_be_awaited = kind == SNUG_KIND_RESOURCE_CLAIM ||
                                kind == SNUG_KIND_CLAIM_TEMPLATE || kind == SNUG_KIND_DEVICE_CLASS;
    return may_be_awaited ? refresh_waiting(cluster, kind, object) : SNUG_OK;
}

void snug_dra_object_unlink(snug_cluster *cluster, snug_kind kind, snug_object *object,
                            const snug_object *successor)
{
    if (object->node != SNUG_NO_NODE)
        LL_DELETE2(*snug_node_table_dra_objects(cluster->nodes[object->node]), object,
                   next_on_node);
    else
        cluster->attached_slices -= kind == SNUG_KIND_RESOURCE_SLICE;
    if (successor != NULL && successor->node == object->node)
        return;
    (void)update_nodes(cluster, kind, object);
    /* Short of memory, a pod keeps the devices until its next report. */
    if (kind == SNUG_KIND_RESOURCE_CLAIM && successor != NULL)
        (void)refresh_consumers(cluster, object->message);
}

snug_result snug_device_sources_of(const snug_cluster *cluster, const snug_object *list,
                                   snug_arena *arena, snug_device_sources *sources)
{
    *sources = (snug_device_sources){ 0 };
    for (const snug_object *object = list; object != NULL; object = object->next_on_node)
        if (is_slice(object))
            SNUG_PUSH(arena, sources->slices, sources->slice_count, object->message);
    if (sources->slice_count == 0)
        return SNUG_OK;
    SNUG_EACH_ENTRY (const snug_object, rule, &cluster->tables[SNUG_KIND_DEVICE_TAINT_RULE])
        SNUG_PUSH(arena, sources->taint_rules, sources->taint_rule_count, rule->message);
    return SNUG_OK;
}

/* How an allocation counts on its node. */
typedef enum standing {
    FIRM,       /* no pod's eviction or booking bears on it */
    YIELDING,   /* it is some pod's, and yields to the devices that assignments name */
    RELEASING,  /* the same, but its pods have gone */
    SUPERSEDED, /* snug has booked devices for its pod, and will write those */
} standing;

static standing standing_by_pod(const snug_record *record, const snug_node *node)
{
    if (record == NULL)
        return RELEASING;
    const snug_assignment *held = record->assignment;
    const bool is_booked =
        held != NULL && held->node == node->id &&
        (held->state == SNUG_ASSIGNMENT_RESERVED || held->state == SNUG_ASSIGNMENT_BINDING) &&
        (held->grants ? held->grants->is_booked : held->stated != 0);
    return is_booked ? SUPERSEDED : YIELDING;
}

static standing standing_unreserved(const snug_cluster *cluster,
                                    const Snug__K8s__ResourceClaim *claim, const snug_node *node)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&claim->base);
    for (size_t i = 0; i < meta->n_ownerreferences; i++) {
        const Snug__K8s__OwnerReference *owner = meta->ownerreferences[i];
        if (snug_equal(owner->kind, "Pod"))
            return standing_by_pod(find_pod(cluster, claim, owner->uid, owner->name), node);
    }
    const snug_claim_name name = snug_shared_claim_name(snug_namespace_of(meta), meta->name);
    for (size_t i = 0; i < node->assignments.count; i++)
        if (snug_grants_share(node->assignments.items[i]->grants, name.text))
            return YIELDING;
    return FIRM;
}

static standing standing_of(const snug_cluster *cluster, const Snug__K8s__ResourceClaim *claim,
                            const snug_node *node)
{
    const Snug__K8s__ResourceClaimStatus *status = claim->status;
    if (status->n_reservedfor == 0)
        return standing_unreserved(cluster, claim, node);
    standing all = RELEASING;
    for (size_t i = 0; i < status->n_reservedfor; i++) {
        const Snug__K8s__ResourceClaimConsumerReference *consumer = status->reservedfor[i];
        if (!snug_is_empty(consumer->resource) && !snug_equal(consumer->resource, "pods"))
            return FIRM;
        const standing each =
            standing_by_pod(find_pod(cluster, claim, consumer->uid, consumer->name), node);
        if (each != RELEASING)
            all = status->n_reservedfor == 1 ? each : YIELDING;
    }
    return all;
}

/* The devices that assignments name, be it only by their GPUs' indices. */
static snug_device_set assigned_devices(const snug_node *node)
{
    const snug_devices *devices = node->machine->devices;
    snug_device_set set = { 0 };
    snug_gpu_mask stated = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        snug_grants_mark(assignment->grants, devices, &set, true);
        stated |= assignment->grants ? 0 : assignment->stated;
    }
    for (size_t i = 0; stated != 0 && i < devices->count; i++)
        if (stated & snug_gpu_bit(devices->items[i].gpu))
            snug_device_set_put(&set, i, true);
    return set;
}

void snug_find_unassigned_devices(const snug_cluster *cluster, const snug_object *list,
                                  snug_node *node)
{
    const snug_device_set assigned = assigned_devices(node);
    snug_device_set staying = { 0 };
    snug_device_use *use = node->devices;
    *use = (snug_device_use){ 0 };
    for (const snug_object *object = list; object != NULL; object = object->next_on_node) {
        const standing how =
            is_slice(object) ? SUPERSEDED : standing_of(cluster, object->message, node);
        if (how == SUPERSEDED)
            continue;
        const snug_device_set set =
            snug_allocation_devices(snug_allocation_of(object->message), node->machine->devices);
        for (size_t i = 0; i < SNUG_COUNT(set.words); i++) {
            const uint64_t word = set.words[i] & (how == FIRM ? UINT64_MAX : ~assigned.words[i]);
            use->unassigned.words[i] |= word;
            staying.words[i] |= how == RELEASING ? 0 : word;
            use->releasing.words[i] = use->unassigned.words[i] & ~staying.words[i];
        }
    }
}
