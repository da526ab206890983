#include "scheduler/place/gang_request.h"

#include <stdlib.h>

enum {
    MOST_GANGS_TRIED = 8
};

static const char *text_of(snug_symbol symbol)
{
    return symbol ? symbol->text : NULL;
}

snug_gang_request snug_gang_request_under(snug_domain_rule rule)
{
    return (snug_gang_request){ .within = text_of(rule.within),
                                .segment_within = text_of(rule.segment_within),
                                .preferred = text_of(rule.preferred),
                                .segment_size = rule.segment_size };
}

snug_result snug_gang_request_of(const snug_gang *gang, snug_scope *scope,
                                 snug_gang_request *request, snug_error *error)
{
    *request = snug_gang_request_under(gang->rule);
    snug_placed_member *placed;
    SNUG_NEW(scope->arena, placed, gang->count);
    SNUG_NEW(scope->arena, request->members, gang->count);
    request->placed = placed;
    for (const snug_member *each = gang->members; each < gang->members + gang->count; each++) {
        const int32_t rank = (int32_t)each->rank;
        if (snug_member_needs_node(each)) {
            snug_incoming_pod *incoming;
            SNUG_NEW(scope->arena, incoming, 1);
            SNUG_TRY(snug_incoming_pod_compile(scope, each->message, incoming, error));
            /* Only the stored pod knows of the GPUs that its claims ask for. */
            incoming->pod.gpu = each->pod->gpu;
            incoming->pod.claims_gpus = each->pod->claims_gpus;
            request->members[request->member_count++] = (snug_pod_to_place){ incoming, rank };
        } else if (each->state == SNUG_MEMBER_BOUND && each->assignment != NULL &&
                   snug_pod_uses_gpus(each->pod)) {
            placed[request->placed_count++] = (snug_placed_member){ each->assignment->node, rank };
        }
    }
    return SNUG_OK;
}

int snug_gang_order(const void *first, const void *second)
{
    const snug_gang *a = first, *b = second;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->created != b->created ? (a->created > b->created) - (a->created < b->created)
                                    : strcmp(a->key, b->key);
}

void snug_gangs_sort(snug_gangs gangs)
{
    if (gangs.count > 1)
        qsort(gangs.items, gangs.count, sizeof *gangs.items, snug_gang_order);
}

static snug_result find_nearest(const snug_cluster *cluster, const snug_scope *outer,
                                const snug_gang *gang, snug_bitset *nodes)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_within(outer, &scratch);
    snug_transaction transaction =
        snug_transaction_on(snug_view_of(cluster, &scratch), &scope, NULL);
    snug_gang_request request;
    SNUG_TRY(snug_gang_request_of(gang, &scope, &request, &(snug_error){ 0 }));
    return snug_gang_nearest_nodes(&transaction, &request, outer->arena, nodes);
}

snug_result snug_nodes_to_avoid(const snug_view *view, snug_scope *scope, int64_t now,
                                snug_bitset *nodes)
{
    snug_gangs gangs;
    SNUG_TRY(snug_bitset_init(nodes, scope->arena, view->node_count));
    SNUG_TRY(snug_gangs_list(view, scope, &gangs));
    snug_gangs_sort(gangs);
    for (size_t i = 0, tried = 0; i < gangs.count && tried < MOST_GANGS_TRIED; i++) {
        const snug_gang *gang = &gangs.items[i];
        if (gang->status != SNUG_GANG_COMPLETE || gang->counts[SNUG_MEMBER_PENDING] == 0 ||
            now - gang->created < SNUG_LONG_WAIT_SECONDS)
            continue;
        tried++;
        SNUG_TRY(find_nearest(view->cluster, scope, gang, nodes));
        if (snug_bitset_next(nodes, 0) < nodes->size)
            break;
    }
    return SNUG_OK;
}
