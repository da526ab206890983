#include "scheduler/model/cluster/cluster.h"

#include "scheduler/model/cluster/gang_source.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/model/cluster/workload_mix.h"

bool snug_cluster_keep(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(object);
    if (snug_gang_source_is_idle(kind, object))
        return snug_objects_find(cluster, kind, snug_namespace_of(meta), meta->name) == NULL;
    if (snug_is_empty(meta->resourceversion))
        return false;
    if (kind == SNUG_KIND_NODE)
        return snug_node_table_keep(cluster, meta);
    return kind == SNUG_KIND_POD && snug_ledger_keep(cluster, meta);
}

snug_result snug_cluster_put(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object,
                             snug_error *error)
{
    if (snug_cluster_keep(cluster, kind, object))
        return SNUG_OK;
    cluster->changes++;
    if (kind == SNUG_KIND_NODE)
        return snug_node_table_put(cluster, (const Snug__K8s__Node *)object, error);
    if (kind == SNUG_KIND_POD)
        return snug_ledger_observe(cluster, (const Snug__K8s__Pod *)object, error);
    return snug_objects_put(cluster, kind, object);
}

snug_result snug_cluster_remove(snug_cluster *cluster, snug_kind kind,
                                const ProtobufCMessage *object)
{
    cluster->changes++;
    if (kind == SNUG_KIND_POD) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        const char *key;
        SNUG_KEEP(key, snug_pod_key((const Snug__K8s__Pod *)object, &scratch));
        snug_ledger_forget(cluster, key);
    } else if (kind == SNUG_KIND_NODE) {
        snug_node_table_remove(cluster, snug_meta(object)->name);
    } else {
        snug_objects_remove(cluster, kind, snug_meta(object));
    }
    return SNUG_OK;
}

void snug_cluster_set_time(snug_cluster *cluster, int64_t now)
{
    cluster->now = now;
    for (size_t id = 0; id < cluster->node_count; id++) {
        snug_node *node = cluster->nodes[id];
        if (node == NULL)
            continue;
        if (node->has_stale_devices && snug_node_table_update_devices(cluster, node) == SNUG_OK)
            cluster->changes++;
        if (node->report != NULL && node->report->expires <= now)
            node->report = NULL;
        else if (node->next_stuck_at == 0 || node->next_stuck_at > now)
            continue;
        snug_node_table_settle(cluster, node);
        cluster->changes++;
    }
}

void snug_cluster_begin_list(snug_cluster *cluster, snug_kind kind)
{
    cluster->listing[kind]++;
    cluster->changes++;
}

void snug_cluster_end_list(snug_cluster *cluster, snug_kind kind)
{
    cluster->changes++;
    if (kind == SNUG_KIND_NODE)
        snug_node_table_sweep(cluster);
    else if (kind == SNUG_KIND_POD)
        snug_ledger_sweep(cluster);
    else
        snug_objects_sweep(cluster, kind);
}

void snug_cluster_release(snug_cluster *cluster)
{
    /* Nodes first, so that dropping each pod has no totals to work out again. */
    for (snug_kind kind = 0; kind < SNUG_KIND_COUNT; kind++) {
        snug_cluster_begin_list(cluster, kind);
        snug_cluster_end_list(cluster, kind);
    }
    SNUG_EACH_ENTRY (snug_record, record, &cluster->tables[SNUG_KIND_POD])
        snug_ledger_forget(cluster, record->key);
    snug_arena_release(&cluster->definitions.arena);
    snug_workload_mix_release(cluster);
    snug_node_table_release(cluster);
    free(cluster->tentative.items);
    *cluster = (snug_cluster){ 0 };
}
