#include "scheduler/reply/reply.h"

#include <stdlib.h>

#include "scheduler/model/cluster/ledger.h"

snug_result snug_reply_gpus(snug_gpu_mask mask, snug_arena *arena, uint32_t **gpus, size_t *count)
{
    SNUG_NEW(arena, *gpus, snug_gpu_count(mask));
    *count = 0;
    SNUG_EACH_GPU (gpu, mask)
        (*gpus)[(*count)++] = gpu;
    return SNUG_OK;
}

snug_result snug_reply_push(const char *text, snug_arena *arena, char ***items, size_t *count)
{
    char *copy;
    SNUG_KEEP(copy, snug_arena_strdup(arena, text));
    SNUG_PUSH(arena, *items, *count, copy);
    return SNUG_OK;
}

char *snug_reply_pod_name(const snug_pod *pod, snug_arena *arena)
{
    return snug_arena_printf(arena, "%s/%s", pod->namespace_name->text, pod->name);
}

char *snug_reply_basis(const snug_assignment *assignment)
{
    if (assignment->state == SNUG_ASSIGNMENT_NOMINATED)
        return "nominated";
    if (assignment->state == SNUG_ASSIGNMENT_RESERVED)
        return "reserved";
    const bool is_granted =
        assignment->grants != NULL && !assignment->grants->is_unchecked &&
        (assignment->gpus == 0 ? assignment->pod->gpu.resource == NULL
                               : assignment->grants->count > 0 && assignment->pod->gpu.by_claim);
    if (snug_is_confirmed(assignment) || assignment->enforced || is_granted)
        return assignment->enforced ? "enforced" : "observed";
    if (assignment->assumed)
        return "assumed";
    return assignment->gpus != 0 ? "predicted" : "counted";
}

static int by_name(const void *a, const void *b)
{
    return strcmp(snug_node_name(*(const snug_node *const *)a),
                  snug_node_name(*(const snug_node *const *)b));
}

snug_result snug_nodes_by_name(const snug_cluster *cluster, snug_arena *arena,
                               snug_node_list *nodes)
{
    const snug_view view = snug_view_of(cluster, arena);
    nodes->count = 0;
    SNUG_NEW(arena, nodes->items, view.node_count);
    for (size_t id = 0; id < view.node_count; id++)
        if (snug_view_node(&view, id) != NULL)
            nodes->items[nodes->count++] = view.nodes[id];
    qsort(nodes->items, nodes->count, sizeof *nodes->items, by_name);
    return SNUG_OK;
}

int snug_records_by_name(const void *first, const void *second)
{
    const snug_pod *a = (*(const snug_record *const *)first)->pod;
    const snug_pod *b = (*(const snug_record *const *)second)->pod;
    const int order = strcmp(a->namespace_name->text, b->namespace_name->text);
    return order != 0 ? order : strcmp(a->name, b->name);
}

snug_result snug_warn_of_gpus_offered_twice(const snug_cluster *cluster, snug_arena *arena,
                                            snug_notes *warnings)
{
    const char *first = NULL;
    size_t count = 0;
    for (size_t id = 0; id < cluster->node_count; id++) {
        const snug_node *node = cluster->nodes[id];
        if (node == NULL || node->machine == NULL || !node->machine->gpus.is_offered_twice)
            continue;
        if (count++ == 0 || strcmp(snug_node_name(node), first) < 0)
            first = snug_node_name(node);
    }
    if (count > 1)
        return snug_notes_add(warnings, arena, "node %s, and %zu more: " SNUG_OFFERED_TWICE, first,
                              count - 1);
    return count ? snug_notes_add(warnings, arena, "node %s: " SNUG_OFFERED_TWICE, first) : SNUG_OK;
}
