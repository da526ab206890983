/* Changes for a pod that other pods, or their absence, or a gate holds back. */
#include <inttypes.h>

#include "scheduler/explain/what_if.h"
#include "scheduler/model/cluster/ledger.h"

snug_result snug_suggest_for_gates(snug_what_if *what_if, snug_rejection why SNUG_UNUSED)
{
    Snug__K8s__PodSpec *spec = what_if->pod->spec;
    snug_text_printf(&what_if->summary, "Wait for scheduling gate %s to be lifted, or remove it",
                     spec->schedulinggates[--spec->n_schedulinggates]->name);
    return SNUG_OK;
}

snug_result snug_suggest_for_pod_in_the_way(snug_what_if *what_if, snug_rejection why)
{
    const snug_pod *other = why.other;
    snug_text_printf(&what_if->summary, "Move or stop %s/%s, ", other->namespace_name->text,
                     other->name);
    if (why.reason == SNUG_HOST_PORT)
        snug_text_printf(&what_if->summary, "which holds host port %d",
                         ((const snug_host_port *)why.subject)->number);
    else
        snug_text_puts(&what_if->summary, "whose anti-affinity keeps the pod away");
    return snug_transaction_evict(
        &what_if->transaction,
        snug_ledger_find(what_if->transaction.view.cluster, other->key)->assignment);
}

static bool is_binding(const Snug__K8s__TopologySpreadConstraint *constraint)
{
    return snug_equal(constraint->whenunsatisfiable, "DoNotSchedule");
}

snug_result snug_suggest_for_spread_label(snug_what_if *what_if, snug_rejection why SNUG_UNUSED)
{
    const Snug__K8s__PodSpec *spec = what_if->pod->spec;
    for (size_t i = 0; i < spec->n_topologyspreadconstraints; i++) {
        Snug__K8s__TopologySpreadConstraint *constraint = spec->topologyspreadconstraints[i];
        snug_symbol key;
        SNUG_TRY(snug_intern(&what_if->eval->scope, constraint->topologykey, &key));
        if (!is_binding(constraint) || snug_labels_get(snug_what_if_machine(what_if)->labels, key))
            continue;
        snug_text_printf(&what_if->summary,
                         "Set whenUnsatisfiable to ScheduleAnyway in the spread over %s",
                         key->text);
        constraint->whenunsatisfiable = "ScheduleAnyway";
        break;
    }
    return SNUG_OK;
}

/* A rejection does not say which constraint it is about, so each is lifted until it goes away. */
snug_result snug_suggest_for_spread(snug_what_if *what_if, snug_rejection why)
{
    const Snug__K8s__PodSpec *spec = what_if->pod->spec;
    Snug__K8s__TopologySpreadConstraint **constraints = spec->topologyspreadconstraints;
    int32_t *skews;
    SNUG_NEW(what_if->arena, skews, spec->n_topologyspreadconstraints);
    size_t lifted = 0;
    snug_rejection last = why;
    while (why.reason == SNUG_SPREAD) {
        last = why;
        skews[lifted] = constraints[lifted]->maxskew;
        constraints[lifted++]->maxskew = INT32_MAX;
        SNUG_TRY(snug_what_if_check(what_if, &why));
    }
    for (size_t i = 0; i < lifted; i++)
        constraints[i]->maxskew = skews[i];
    Snug__K8s__TopologySpreadConstraint *culprit = constraints[lifted - 1];
    snug_text_printf(&what_if->summary,
                     "Raise maxSkew from %d to %" PRId64 " in the spread over %s", culprit->maxskew,
                     last.need - last.have, culprit->topologykey);
    culprit->maxskew = (int32_t)(last.need - last.have);
    return SNUG_OK;
}

snug_result snug_suggest_for_pod_affinity(snug_what_if *what_if, snug_rejection why)
{
    snug_text_puts(&what_if->summary, "Make the required pod affinity to ");
    snug_selector_format(&what_if->summary, &((const snug_pod_term *)why.subject)->selector);
    snug_text_puts(&what_if->summary,
                   why.need > 1 ? ", and its other terms, preferred ones" : " a preferred one");
    what_if->pod->spec->affinity->podaffinity = NULL;
    return SNUG_OK;
}

snug_result snug_suggest_for_anti_affinity(snug_what_if *what_if, snug_rejection why)
{
    const snug_pod_term *term = why.subject;
    const size_t index = (size_t)(term - what_if->incoming.pod.anti_affinity.items);
    snug_text_puts(&what_if->summary, "Make the required anti-affinity to ");
    snug_selector_format(&what_if->summary, &term->selector);
    snug_text_puts(&what_if->summary, " a preferred one");
    Snug__K8s__PodAffinity *affinity = what_if->pod->spec->affinity->podantiaffinity;
    SNUG_DROP(affinity->requiredduringschedulingignoredduringexecution,
              affinity->n_requiredduringschedulingignoredduringexecution, index);
    return SNUG_OK;
}
