#include <stdlib.h>

#include "scheduler/audit/state.h"
#include "scheduler/audit/waiting.h"
#include "scheduler/defrag/answer.h"
#include "scheduler/pool/definitions.h"
#include "scheduler/pool/gpu_model.h"
#include "scheduler/pool/node_prices.h"
#include "scheduler/pool/node_template.h"

static snug_result find_nodes(snug_audit_state *audit, snug_error *error)
{
    snug_node_list *nodes = &audit->nodes;
    snug_catalog catalog;
    SNUG_TRY(snug_catalog_of(audit->cluster, &audit->scratch, &catalog, error));
    SNUG_TRY(snug_nodes_by_name(audit->cluster, &audit->scratch, nodes));
    SNUG_NEW(&audit->scratch, audit->by_id, audit->cluster->node_count);
    size_t kept = 0, left_out = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const snug_node *node = nodes->items[i];
        snug_audited_node *audited = &audit->by_id[node->id];
        audited->type = snug_catalog_find(&catalog, snug_machine_type(node->machine));
        audited->usage = snug_gpu_usage_of(node, audited->type);
        if (audited->usage.installed == 0) {
            left_out += snug_gpu_units(node->machine->capacity) > 0 || snug_node_uses_dra(node);
            continue;
        }
        SNUG_KEEP(audited->model, snug_gpu_model_of(node->machine, audited->type, audit->arena));
        audit->report->gpus += audited->usage.installed;
        nodes->items[kept++] = node;
    }
    audit->report->nodes = (uint32_t)(nodes->count = kept);
    if (left_out == 0)
        return SNUG_OK;
    return snug_notes_add(
        &audit->warnings, audit->arena,
        "%zu %s GPUs are in no ResourceSlice yet, or of a kind that snug does not know", left_out,
        left_out == 1 ? "node is left out: its" : "nodes are left out: their");
}

static snug_result find_prices(snug_audit_state *audit, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    snug_node_prices prices = { 0 };
    SNUG_TRY(snug_node_prices_of(audit->cluster, &scope, &prices, error));
    for (size_t i = 0; i < audit->nodes.count; i++) {
        const snug_machine *machine = audit->nodes.items[i]->machine;
        snug_audited_node *node = &audit->by_id[audit->nodes.items[i]->id];
        node->price = snug_node_prices_find(&prices, machine, node->model, node->usage.installed);
        if (!node->price.known)
            node->price = snug_machine_price(node->type, machine);
    }
    for (size_t i = 0; i < prices.count; i++)
        if (!prices.items[i].has_matched)
            SNUG_TRY(snug_notes_add(
                &audit->warnings, audit->arena,
                "no GPU node matches the price with gpuModel \"%s\" and selector \"%s\"",
                prices.items[i].stated->gpu_model, prices.items[i].stated->selector));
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
        if (!snug_pod_uses_gpus(record->pod) || record->pod->terminating ||
            snug_is_kept_room(record->assignment))
            continue;
        const snug_assignment *assignment = record->assignment;
        if (record->pending != NULL &&
            (assignment == NULL || assignment->state < SNUG_ASSIGNMENT_BINDING))
            audit->pending[audit->pending_count++] = record;
        else if (assignment != NULL && assignment->gpus != 0 && record->pod->gpu.resource != NULL &&
                 audit->cluster->nodes[assignment->node]->machine != NULL)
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

static snug_result survey(snug_audit_state *audit, snug_error *error)
{
    SNUG_AUDIT_NEW(audit, audit->report, report);
    SNUG_NEW(&audit->scratch, audit->memo, 1);
    SNUG_TRY(snug_warn_of_gpus_offered_twice(audit->cluster, audit->arena, &audit->warnings));
    SNUG_TRY(find_nodes(audit, error));
    SNUG_TRY(find_prices(audit, error));
    SNUG_TRY(find_pods(audit));
    SNUG_TRY(snug_audit_idle(audit));
    SNUG_TRY(snug_audit_links(audit));
    SNUG_TRY(snug_audit_gangs(audit));
    SNUG_TRY(snug_audit_pending(audit, false, error));
    SNUG_TRY(snug_audit_totals(audit));
    SNUG_TRY(snug_audit_namespaces(audit));
    audit->report->warnings = audit->warnings.items;
    audit->report->n_warnings = audit->warnings.count;
    return SNUG_OK;
}

static snug_result find_moves(snug_audit_state *audit, snug_error *error)
{
    Snug__Audit__Report *report = audit->report;
    if (report->waiting[SNUG_WAITING_FRAGMENTED]->pods == 0)
        return SNUG_OK;
    const Snug__V1__DefragRequest request = SNUG__V1__DEFRAG_REQUEST__INIT;
    SNUG_TRY(snug_answer_defrag(audit->cluster, &request, audit->arena, &report->defrag, error));
    snug_dictionary starts = { .by_key.arena = &audit->scratch };
    for (size_t i = 0; i < report->defrag->n_starts; i++) {
        const char *pod = report->defrag->starts[i];
        SNUG_ENSURE(snug_dictionary_hold(&starts, pod, strlen(pod)) != 0, SNUG_ERR_NO_MEMORY);
    }
    for (size_t i = 0; i < report->n_pending; i++) {
        const char *pod = report->pending[i]->pod;
        report->pending[i]->fits_after_moves = snug_dictionary_find(&starts, pod, strlen(pod)) != 0;
    }
    return SNUG_OK;
}

snug_result snug_survey(const snug_cluster *cluster, int64_t now, snug_arena *arena,
                        Snug__Audit__Report **report, snug_error *error)
{
    SNUG_SCOPED(release) snug_audit_state audit = { cluster, now, arena };
    SNUG_TRY(survey(&audit, error));
    *report = audit.report;
    return SNUG_OK;
}

snug_result snug_audit(snug_cluster *cluster, snug_arena *arena, Snug__Audit__Report **report,
                       snug_error *error)
{
    SNUG_SCOPED(release) snug_audit_state audit = { cluster, cluster->now, arena };
    SNUG_TRY(snug_audit_restore_templates(cluster, error));
    SNUG_TRY(survey(&audit, error));
    SNUG_TRY(find_moves(&audit, error));
    SNUG_TRY(snug_audit_repack(&audit, cluster, error));
    *report = audit.report;
    return SNUG_OK;
}
