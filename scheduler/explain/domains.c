/* The network domains of the nodes that are listed, with their GPUs. */
#include "scheduler/explain/state.h"
#include "scheduler/model/cluster/network.h"

static snug_result count_node(const Snug__V1__NodeGpus *node, bool is_own, snug_arena *arena,
                              Snug__V1__NodeDomain *domain)
{
    domain->node_count++;
    domain->gpus += node->allocatable;
    domain->free_gpus += node->cordoned ? 0 : node->free;
    domain->free_nodes += !node->cordoned && node->free > 0 && node->free == node->allocatable;
    if (is_own)
        SNUG_PUSH(arena, domain->nodes, domain->n_nodes, node->name);
    return SNUG_OK;
}

snug_result snug_list_domains(const snug_view *view, snug_arena *arena,
                              Snug__V1__ListNodesResponse *response)
{
    snug_scope scope = snug_scope_borrowing(&view->cluster->symbols, view->arena);
    snug_network network;
    Snug__V1__NodeDomain **domains;
    SNUG_TRY(snug_network_of(view, &scope, NULL, 0, &network));
    SNUG_NEW(view->arena, domains, network.domain_count);
    for (size_t i = 0; i < response->n_nodes; i++) {
        const uint32_t own = network.domain_of[snug_view_id(view, response->nodes[i]->name)];
        for (uint32_t at = own; at != 0; at = network.domains[at].parent) {
            if (domains[at] == NULL)
                SNUG_REPLY(arena, domains[at], node_domain);
            SNUG_TRY(count_node(response->nodes[i], at == own, arena, domains[at]));
        }
    }
    for (uint32_t at = 1; at < network.domain_count; at++) {
        const snug_network_domain *domain = &network.domains[at];
        Snug__V1__NodeDomain *reply = domains[at];
        if (reply == NULL)
            continue;
        SNUG_KEEP(reply->label, snug_arena_strdup(arena, network.levels[domain->level]->text));
        SNUG_KEEP(reply->value, snug_arena_strdup(arena, domain->value->text));
        for (uint32_t wider = domain->parent; wider != 0; wider = network.domains[wider].parent)
            reply->depth++;
        SNUG_PUSH(arena, response->domains, response->n_domains, reply);
    }
    return SNUG_OK;
}
