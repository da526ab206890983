/* nodeSelector, whose rejection has the requirement as its subject, and required node affinity. */
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    if (cycle->incoming->node_selector.count > 0 || cycle->incoming->node_affinity != NULL)
        *state = cycle;
    return SNUG_OK;
}

static snug_rejection check(const void *state, const snug_node *node)
{
    const snug_incoming_pod *incoming = ((const snug_cycle *)state)->incoming;
    const snug_machine *machine = node->machine;
    const snug_requirement *unmet =
        snug_selector_unmet(&incoming->node_selector, machine->labels, machine->name);
    if (unmet != NULL)
        return (snug_rejection){ SNUG_NODE_SELECTOR, .subject = unmet };
    if (incoming->node_affinity != NULL &&
        !snug_node_terms_match(incoming->node_affinity, machine->labels, machine->name))
        return (snug_rejection){ SNUG_NODE_AFFINITY, .subject = incoming->node_affinity };
    return SNUG_NO_REJECTION;
}

static snug_result group(const void *state, snug_groups *groups)
{
    const snug_incoming_pod *incoming = ((const snug_cycle *)state)->incoming;
    const snug_node_terms *affinity = incoming->node_affinity;
    for (size_t i = 0; affinity != NULL && i < affinity->count; i++)
        SNUG_TRY(snug_groups_split_for(groups, &affinity->terms[i]));
    return snug_groups_split_for(groups, &incoming->node_selector);
}

/* "zone=a (it has b)"; without a machine, only the requirement. */
static void describe_unmet(snug_text *out, const snug_requirement *requirement,
                           const snug_machine *machine)
{
    snug_requirement_format(out, requirement);
    if (machine == NULL || requirement->on_name)
        return;
    snug_symbol value = snug_labels_get(machine->labels, requirement->key);
    if (value == NULL)
        snug_text_puts(out, " (the node has no such label)");
    else
        snug_text_printf(out, " (the node has \"%s\")", value->text);
}

void snug_describe_unmet_terms(snug_text *out, const snug_node_terms *terms,
                               const snug_machine *machine)
{
    snug_text_puts(out, terms->count ? "" : "(nothing)");
    for (size_t i = 0; i < terms->count; i++) {
        const snug_selector *term = &terms->terms[i];
        const snug_requirement *unmet =
            machine ? snug_selector_unmet(term, machine->labels, machine->name) : NULL;
        snug_text_puts(out, i ? " or " : "");
        if (unmet != NULL)
            describe_unmet(out, unmet, machine);
        else
            snug_selector_format(out, term);
    }
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const snug_machine *machine = wording == SNUG_WORDING_GROUPED ? NULL : node->machine;
    snug_text_puts(out, machine ? "does not match " : "node(s) did not match ");
    if (why.reason == SNUG_NODE_SELECTOR) {
        snug_text_puts(out, "nodeSelector ");
        describe_unmet(out, why.subject, machine);
    } else {
        snug_text_puts(out, "node affinity ");
        snug_describe_unmet_terms(out, why.subject, machine);
    }
}

const snug_rule snug_rule_node_labels = {
    .always_at_bind = true, .prepare = prepare, .check = check, .group = group, .describe = describe
};
