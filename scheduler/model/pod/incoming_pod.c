#include "scheduler/model/pod/incoming_pod.h"

static const Snug__K8s__NodeAffinity *node_affinity_of(const Snug__K8s__PodSpec *spec)
{
    static const Snug__K8s__NodeAffinity empty = SNUG__K8S__NODE_AFFINITY__INIT;
    return spec->affinity && spec->affinity->nodeaffinity ? spec->affinity->nodeaffinity : &empty;
}

snug_result snug_incoming_pod_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                      snug_incoming_pod *incoming, snug_error *error)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(message);
    *incoming = (snug_incoming_pod){ .message = message };
    SNUG_TRY(snug_pod_compile(scope, message, &incoming->pod, error));
    SNUG_TRY(snug_tolerations_compile(scope, spec->tolerations, spec->n_tolerations,
                                      &incoming->tolerations));
    for (size_t i = 0; i < spec->n_nodeselector; i++)
        SNUG_TRY(snug_selector_require(scope, &incoming->node_selector, spec->nodeselector[i]->key,
                                       spec->nodeselector[i]->value));

    const Snug__K8s__NodeSelector *required =
        node_affinity_of(spec)->requiredduringschedulingignoredduringexecution;
    if (required == NULL)
        return SNUG_OK;
    snug_node_terms *terms;
    SNUG_NEW(scope->arena, terms, 1);
    incoming->node_affinity = terms;
    return snug_node_terms_compile(scope, required, terms);
}

bool snug_incoming_pod_selects(const snug_incoming_pod *incoming, const snug_machine *machine)
{
    return snug_selector_matches(&incoming->node_selector, machine->labels) &&
           (incoming->node_affinity == NULL ||
            snug_node_terms_match(incoming->node_affinity, machine->labels, machine->name));
}

static bool prefers(const Snug__K8s__PodAffinity *affinity)
{
    return affinity != NULL && affinity->n_preferredduringschedulingignoredduringexecution > 0;
}

bool snug_incoming_pod_has_preferences(const snug_incoming_pod *incoming)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(incoming->message);
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++)
        if (snug_equal(spec->topologyspreadconstraints[i]->whenunsatisfiable, "ScheduleAnyway"))
            return true;
    return node_affinity_of(spec)->n_preferredduringschedulingignoredduringexecution > 0 ||
           (spec->affinity != NULL &&
            (prefers(spec->affinity->podaffinity) || prefers(spec->affinity->podantiaffinity)));
}
