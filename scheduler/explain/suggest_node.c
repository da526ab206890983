/* Changes for a node that the pod may not, or does not want to, run on. */
#include "scheduler/admission/edit.h"
#include "scheduler/admission/steps.h"
#include "scheduler/explain/what_if.h"

bool snug_taint_is_cordon(const snug_taint *taint)
{
    return snug_equal(taint->key->text, "node.kubernetes.io/unschedulable");
}

bool snug_taint_is_condition(const snug_taint *taint)
{
    static const char *const prefixes[] = {
        "node.kubernetes.io/",
        "node.cloudprovider.kubernetes.io/",
        "karpenter.sh/",
        "ToBeDeletedByClusterAutoscaler",
        "startup-taint.cluster-autoscaler.kubernetes.io/",
    };
    for (size_t i = 0; i < SNUG_COUNT(prefixes); i++)
        if (snug_starts_with(taint->key->text, prefixes[i]))
            return true;
    return snug_ends_with(taint->key->text, "/agent-not-ready");
}

/* Supposes the machine without the taints that have this key. */
static snug_result put_without_taint(snug_what_if *what_if, snug_machine wanted, snug_symbol key)
{
    snug_machine *machine;
    SNUG_NEW(what_if->arena, machine, 1);
    *machine = wanted;
    machine->taints = (snug_taints){ 0 };
    for (size_t i = 0; i < wanted.taints.count; i++)
        if (wanted.taints.items[i].key != key)
            SNUG_PUSH(what_if->arena, machine->taints.items, machine->taints.count,
                      wanted.taints.items[i]);
    return snug_transaction_put_node(&what_if->transaction, machine, &what_if->node);
}

snug_result snug_suggest_for_cordon(snug_what_if *what_if, snug_rejection why)
{
    snug_machine machine = *snug_what_if_machine(what_if);
    snug_text_printf(&what_if->summary, "Uncordon %s", machine.name->text);
    snug_text_puts(&what_if->command, "kubectl uncordon ");
    snug_quote_for_shell(&what_if->command, machine.name->text);
    machine.cordoned = false;
    return put_without_taint(what_if, machine, ((const snug_taint *)why.subject)->key);
}

static snug_result tolerate(snug_what_if *what_if, const snug_taint *taint)
{
    Snug__K8s__Toleration *toleration;
    SNUG_KEEP(toleration, snug_message_new(&snug__k8s__toleration__descriptor, what_if->arena));
    toleration->key = (char *)taint->key->text;
    toleration->value = (char *)taint->value->text;
    toleration->operator_ = snug_is_empty(toleration->value) ? "Exists" : "Equal";
    toleration->effect = (char *)snug_effect_name(taint->effect);
    SNUG_TRY(snug_add_tolerations(what_if->arena, what_if->pod->spec, &toleration, 1));

    snug_text_puts(&what_if->yaml, "- key: ");
    snug_quote_for_yaml(&what_if->yaml, toleration->key);
    snug_text_printf(&what_if->yaml, "\n  operator: %s", toleration->operator_);
    if (!snug_is_empty(toleration->value)) {
        snug_text_puts(&what_if->yaml, "\n  value: ");
        snug_quote_for_yaml(&what_if->yaml, toleration->value);
    }
    snug_text_printf(&what_if->yaml, "\n  effect: %s\n", toleration->effect);
    return SNUG_OK;
}

snug_result snug_suggest_for_taints(snug_what_if *what_if, snug_rejection why)
{
    const snug_machine *machine = snug_what_if_machine(what_if);
    const snug_taint *first = why.subject;
    if (snug_taint_is_condition(first)) {
        snug_text_printf(&what_if->summary, "Wait until %s loses taint %s, which reports its state",
                         machine->name->text, first->key->text);
        return put_without_taint(what_if, *machine, first->key);
    }
    const Snug__K8s__PodSpec *spec = what_if->pod->spec;
    const size_t had = spec->n_tolerations;
    snug_text_puts(&what_if->yaml, "tolerations:\n");
    for (size_t i = 0; i < machine->taints.count; i++) {
        snug_taint *taint = &machine->taints.items[i];
        if (snug_taints_forbidding((snug_taints){ taint, 1 }, what_if->incoming.tolerations) &&
            !snug_taint_is_condition(taint))
            SNUG_TRY(tolerate(what_if, taint));
    }
    snug_text_printf(&what_if->summary, "Add %s to the pod's spec",
                     spec->n_tolerations - had > 1 ? "these tolerations" : "this toleration");
    return SNUG_OK;
}

static void write_label_command(snug_what_if *what_if, const char *flag,
                                const Snug__K8s__StringEntry *label)
{
    snug_text_printf(&what_if->command, "kubectl label %snode ", flag);
    snug_quote_for_shell(&what_if->command, snug_what_if_machine(what_if)->name->text);
    snug_text_puts(&what_if->command, " ");
    snug_quote_for_shell(&what_if->command, label->key);
    snug_text_puts(&what_if->command, "=");
    snug_quote_for_shell(&what_if->command, label->value);
}

/* Admission would put such a key back, whatever the pod says. */
static bool comes_from_runtime_class(const snug_what_if *what_if, const char *key)
{
    const snug_admission admission = snug_what_if_admission(what_if);
    const Snug__K8s__RuntimeClass *class = snug_admission_find(
        &admission, SNUG_KIND_RUNTIME_CLASS, NULL, what_if->pod->spec->runtimeclassname);
    return class != NULL && class->scheduling != NULL &&
           snug_map_string(class->scheduling->nodeselector, class->scheduling->n_nodeselector, key);
}

static snug_result put_with_label(snug_what_if *what_if, snug_label label)
{
    const snug_labels had = snug_what_if_machine(what_if)->labels;
    snug_machine *machine;
    SNUG_NEW(what_if->arena, machine, 1);
    *machine = *snug_what_if_machine(what_if);
    machine->labels = (snug_labels){ 0 };
    SNUG_PUSH(what_if->arena, machine->labels.items, machine->labels.count, label);
    for (size_t i = 0; i < had.count; i++)
        if (had.items[i].key != label.key)
            SNUG_PUSH(what_if->arena, machine->labels.items, machine->labels.count, had.items[i]);
    return snug_transaction_put_node(&what_if->transaction, machine, &what_if->node);
}

snug_result snug_suggest_for_selector(snug_what_if *what_if, snug_rejection why)
{
    const snug_machine *machine = snug_what_if_machine(what_if);
    const snug_requirement *unmet = why.subject;
    const size_t index = (size_t)(unmet - what_if->incoming.node_selector.requirements);
    Snug__K8s__PodSpec *spec = what_if->pod->spec;
    Snug__K8s__StringEntry *entry = spec->nodeselector[index];
    if (comes_from_runtime_class(what_if, entry->key)) {
        snug_text_printf(&what_if->summary, "Label the node as RuntimeClass %s requires",
                         spec->runtimeclassname);
        write_label_command(what_if, "--overwrite ", entry);
        return put_with_label(what_if, (snug_label){ unmet->key, unmet->values[0] });
    }
    snug_symbol value = snug_labels_get(machine->labels, unmet->key);
    if (value != NULL) {
        snug_text_printf(&what_if->summary, "Select \"%s\" instead of \"%s\"", value->text,
                         entry->value);
        snug_text_puts(&what_if->yaml, "nodeSelector:\n  ");
        snug_quote_for_yaml(&what_if->yaml, entry->key);
        snug_text_puts(&what_if->yaml, ": ");
        snug_quote_for_yaml(&what_if->yaml, value->text);
        snug_text_puts(&what_if->yaml, "\n");
        entry->value = (char *)value->text;
        return SNUG_OK;
    }
    snug_text_printf(&what_if->summary, "Remove %s from the nodeSelector, or label the node",
                     entry->key);
    write_label_command(what_if, "", entry);
    SNUG_DROP(spec->nodeselector, spec->n_nodeselector, index);
    return SNUG_OK;
}

/* The term of which the machine misses the fewest requirements; `terms->count` if all are empty. */
static size_t closest_term(const snug_node_terms *terms, const snug_machine *machine)
{
    size_t closest = terms->count, fewest = SIZE_MAX;
    for (size_t t = 0; t < terms->count; t++) {
        size_t missed = 0;
        for (size_t i = 0; i < terms->terms[t].count; i++) {
            const snug_selector one = { &terms->terms[t].requirements[i], 1 };
            missed += snug_selector_unmet(&one, machine->labels, machine->name) != NULL;
        }
        if (missed > 0 && missed < fewest) {
            closest = t;
            fewest = missed;
        }
    }
    return closest;
}

static snug_result add_value(snug_what_if *what_if, Snug__K8s__Requirement *requirement,
                             const char *value)
{
    char **values;
    SNUG_NEW(what_if->arena, values, requirement->n_values + 1);
    for (size_t i = 0; i < requirement->n_values; i++)
        values[i] = requirement->values[i];
    values[requirement->n_values++] = (char *)value;
    requirement->values = values;
    snug_text_printf(&what_if->summary,
                     "In the required node affinity, add \"%s\" to the values of %s", value,
                     requirement->key);
    return SNUG_OK;
}

snug_result snug_suggest_for_node_affinity(snug_what_if *what_if, snug_rejection why)
{
    const snug_machine *machine = snug_what_if_machine(what_if);
    const snug_node_terms *terms = why.subject;
    Snug__K8s__NodeSelector **required =
        &what_if->pod->spec->affinity->nodeaffinity->requiredduringschedulingignoredduringexecution;
    const size_t closest = closest_term(terms, machine);
    if (closest < terms->count) {
        const snug_selector *term = &terms->terms[closest];
        Snug__K8s__NodeSelectorTerm *message = (*required)->nodeselectorterms[closest];
        const snug_requirement *unmet = snug_selector_unmet(term, machine->labels, machine->name);
        const size_t index = (size_t)(unmet - term->requirements);
        snug_symbol value = unmet->on_name ? NULL : snug_labels_get(machine->labels, unmet->key);
        if (unmet->op == SNUG_OP_IN && value != NULL)
            return add_value(what_if, message->matchexpressions[index], value->text);
        /* A term that was left empty would match nothing. */
        if (term->count > 1 && !unmet->on_name) {
            snug_text_puts(&what_if->summary, "From the required node affinity, remove ");
            snug_requirement_format(&what_if->summary, unmet);
            SNUG_DROP(message->matchexpressions, message->n_matchexpressions, index);
            return SNUG_OK;
        }
    }
    snug_text_puts(&what_if->summary, "Make the required node affinity a preferred one");
    *required = NULL;
    return SNUG_OK;
}

snug_result snug_suggest_for_node_name(snug_what_if *what_if, snug_rejection why)
{
    snug_text_printf(&what_if->summary, "Remove nodeName: %s from the pod's spec",
                     (const char *)why.subject);
    what_if->pod->spec->nodename = "";
    return SNUG_OK;
}

snug_result snug_suggest_for_volume(snug_what_if *what_if, snug_rejection why SNUG_UNUSED)
{
    snug_text_puts(&what_if->summary, "Add a node from which the pod's volume can be reached");
    what_if->untried = true;
    return SNUG_OK;
}
