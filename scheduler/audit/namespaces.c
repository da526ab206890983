/* The GPUs that each namespace holds, and those that it waits for. */
#include <stdlib.h>

#include "scheduler/audit/state.h"

/* `numbers` has each name under its place in the report, plus 1. */
static snug_result find_namespace(snug_audit_state *audit, snug_dictionary *numbers,
                                  const snug_pod *pod, Snug__Audit__Namespace **entry)
{
    Snug__Audit__Report *report = audit->report;
    const char *name = pod->namespace_name->text;
    const uint32_t number = snug_dictionary_hold(numbers, name, strlen(name));
    SNUG_ENSURE(number != 0, SNUG_ERR_NO_MEMORY);
    if (number > report->n_by_namespace) {
        SNUG_AUDIT_NEW(audit, *entry, namespace);
        SNUG_KEEP((*entry)->name, snug_arena_strdup(audit->arena, name));
        SNUG_PUSH(audit->arena, report->by_namespace, report->n_by_namespace, *entry);
    }
    *entry = report->by_namespace[number - 1];
    return SNUG_OK;
}

static int by_text(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static snug_result add_holders(snug_audit_state *audit, snug_dictionary *numbers,
                               const snug_node *node)
{
    const snug_audited_node *audited = &audit->by_id[node->id];
    Snug__Audit__Node *on_map = audited->entry;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        const double held = snug_gpus_held(&audited->usage, node, assignment);
        if (held == 0)
            continue;
        Snug__Audit__Namespace *entry;
        SNUG_TRY(find_namespace(audit, numbers, assignment->pod, &entry));
        entry->held_gpus += held / SNUG_WHOLE_GPU;
        entry->held_per_hour += snug_cost_of(audited, held);
        if (!snug_is_among(on_map->namespaces, on_map->n_namespaces, entry->name))
            SNUG_PUSH(audit->arena, on_map->namespaces, on_map->n_namespaces, entry->name);
    }
    if (on_map->n_namespaces > 1)
        qsort(on_map->namespaces, on_map->n_namespaces, sizeof *on_map->namespaces, by_text);
    return SNUG_OK;
}

static int by_gpus(const void *first, const void *second)
{
    const Snug__Audit__Namespace *a = *(void *const *)first, *b = *(void *const *)second;
    return snug_most_first(a->held_gpus, a->name, b->held_gpus, b->name);
}

snug_result snug_audit_namespaces(snug_audit_state *audit)
{
    Snug__Audit__Report *report = audit->report;
    snug_dictionary numbers = { .by_key.arena = &audit->scratch };
    for (size_t i = 0; i < audit->nodes.count; i++)
        SNUG_TRY(add_holders(audit, &numbers, audit->nodes.items[i]));
    for (size_t i = 0; i < audit->pending_count; i++) {
        const Snug__Audit__Pending *pending = report->pending[i];
        Snug__Audit__Namespace *entry;
        SNUG_TRY(find_namespace(audit, &numbers, audit->pending[i]->pod, &entry));
        entry->pending_pods++;
        snug_add_rounded(&entry->wanted_gpus, pending->wanted_gpus);
        if (pending->wait_seconds > entry->longest_wait_seconds)
            entry->longest_wait_seconds = pending->wait_seconds;
    }
    for (size_t i = 0; i < report->n_by_namespace; i++) {
        Snug__Audit__Namespace *entry = report->by_namespace[i];
        entry->held_gpus = snug_in_gpus(SNUG_WHOLE_GPU * entry->held_gpus);
        entry->held_per_hour = snug_rounded(entry->held_per_hour);
    }
    if (report->n_by_namespace > 1)
        qsort(report->by_namespace, report->n_by_namespace, sizeof *report->by_namespace, by_gpus);
    return SNUG_OK;
}
