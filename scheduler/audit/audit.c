#include <stdlib.h>

#include "scheduler/audit/state.h"
#include "scheduler/audit/stranding.h"
#include "scheduler/pool/node_template.h"
#include "scheduler/pool/pool.h"

static snug_result find_nodes(snug_audit_state *audit)
{
    snug_node_list *nodes = &audit->nodes;
    SNUG_TRY(snug_nodes_by_name(audit->cluster, &audit->scratch, nodes));
    size_t kept = 0, left_out = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const snug_node *node = nodes->items[i];
        const unsigned installed = snug_gpus_installed(node);
        audit->report->gpus += installed;
        if (installed > 0)
            nodes->items[kept++] = node;
        else
            left_out += snug_gpu_units(node->machine->capacity) > 0 || snug_node_uses_dra(node);
    }
    audit->report->nodes = (uint32_t)(nodes->count = kept);
    if (left_out == 0)
        return SNUG_OK;
    return snug_notes_add(&audit->warnings, audit->arena,
                          "%zu %s GPUs are time-sliced, split by MIG or in no ResourceSlice yet",
                          left_out,
                          left_out == 1 ? "node is left out: its" : "nodes are left out: their");
}

static snug_result find_prices(snug_audit_state *audit, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    snug_pools pools;
    SNUG_TRY(snug_pools_read(audit->cluster, &(snug_pool_request){ .only_these_pools = true },
                             &scope, &pools, error));
    SNUG_NEW(&audit->scratch, audit->prices, audit->cluster->node_count);
    for (size_t i = 0; i < audit->nodes.count; i++) {
        const snug_machine *machine = audit->nodes.items[i]->machine;
        audit->prices[audit->nodes.items[i]->id] = snug_machine_price(
            snug_catalog_find(&pools.catalog, snug_machine_type(machine)), machine);
    }
    return SNUG_OK;
}

/* As kube-scheduler's queue has them: the higher priority, then the older. */
static int by_queue_order(const void *first, const void *second)
{
    const snug_pod *a = (*(const snug_record *const *)first)->pod;
    const snug_pod *b = (*(const snug_record *const *)second)->pod;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->renewed != b->renewed)
        return a->renewed < b->renewed ? -1 : 1;
    return snug_records_by_name(first, second);
}

static snug_result find_pods(snug_audit_state *audit)
{
    const snug_table *records = &audit->cluster->tables[SNUG_KIND_POD];
    SNUG_NEW(&audit->scratch, audit->running, snug_table_count(records));
    SNUG_NEW(&audit->scratch, audit->pending, snug_table_count(records));
    SNUG_EACH_ENTRY (const snug_record, record, records) {
        if (record->pod->gpu.resource == NULL || record->pod->terminating)
            continue;
        if (record->pending != NULL)
            audit->pending[audit->pending_count++] = record;
        else if (record->assignment->gpus != 0)
            audit->running[audit->running_count++] = record;
    }
    qsort(audit->running, audit->running_count, sizeof *audit->running, snug_records_by_name);
    qsort(audit->pending, audit->pending_count, sizeof *audit->pending, by_queue_order);
    /* Every real node runs some pod, so this is a dump of the nodes alone or of one namespace. */
    if (snug_table_count(records) > 0 || audit->nodes.count == 0)
        return SNUG_OK;
    return snug_notes_add(&audit->warnings, audit->arena,
                          "found no pods, so every GPU counts as idle; dump the cluster with "
                          "kubectl get nodes,pods -A -o yaml");
}

static void release(snug_audit_state *audit)
{
    snug_arena_release(&audit->scratch);
}

snug_result snug_audit(snug_cluster *cluster, snug_arena *arena, Snug__Audit__Report **report,
                       snug_error *error)
{
    SNUG_SCOPED(release) snug_audit_state audit = { cluster, arena };
    SNUG_AUDIT_NEW(&audit, audit.report, report);
    SNUG_NEW(&audit.scratch, audit.memo, 1);
    SNUG_TRY(snug_audit_restore_templates(&audit, error));
    SNUG_TRY(snug_warn_of_gpus_offered_twice(cluster, arena, &audit.warnings));
    SNUG_TRY(find_nodes(&audit));
    SNUG_TRY(find_prices(&audit, error));
    SNUG_TRY(find_pods(&audit));
    SNUG_TRY(snug_audit_idle(&audit));
    SNUG_TRY(snug_audit_links(&audit));
    SNUG_TRY(snug_audit_gangs(&audit));
    SNUG_TRY(snug_audit_pending(&audit, false, error));
    SNUG_TRY(snug_audit_repack(&audit, error));
    audit.report->warnings = audit.warnings.items;
    audit.report->n_warnings = audit.warnings.count;
    *report = audit.report;
    return SNUG_OK;
}
