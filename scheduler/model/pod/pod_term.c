#include "scheduler/model/pod/pod_term.h"

static snug_result compile_term(snug_scope *scope, const Snug__K8s__PodAffinityTerm *message,
                                snug_symbol own_namespace, snug_pod_term *term)
{
    SNUG_TRY(snug_selector_compile(scope, message->labelselector, &term->selector));
    SNUG_TRY(snug_selector_compile(scope, message->namespaceselector, &term->namespace_selector));
    SNUG_TRY(snug_intern(scope, message->topologykey, &term->topology_key));
    const bool own = message->n_namespaces == 0 && message->namespaceselector == NULL;
    term->namespace_count = own ? 1 : message->n_namespaces;
    SNUG_NEW(scope->arena, term->namespaces, term->namespace_count);
    if (own)
        term->namespaces[0] = own_namespace;
    for (size_t i = 0; i < message->n_namespaces; i++)
        SNUG_TRY(snug_intern(scope, message->namespaces[i], &term->namespaces[i]));
    return SNUG_OK;
}

snug_result snug_pod_terms_compile(snug_scope *scope, const Snug__K8s__PodAffinity *message,
                                   snug_symbol own_namespace, snug_pod_terms *terms)
{
    *terms = (snug_pod_terms){ 0 };
    if (message == NULL)
        return SNUG_OK;
    terms->count = message->n_requiredduringschedulingignoredduringexecution;
    SNUG_NEW(scope->arena, terms->items, terms->count);
    for (size_t i = 0; i < terms->count; i++)
        SNUG_TRY(compile_term(scope, message->requiredduringschedulingignoredduringexecution[i],
                              own_namespace, &terms->items[i]));
    return SNUG_OK;
}
