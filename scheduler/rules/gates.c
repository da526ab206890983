/* A pod with a scheduling gate goes nowhere until the gate's owner removes it. */
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    if (snug_pod_spec(cycle->incoming->message)->n_schedulinggates > 0)
        *state = cycle;
    return SNUG_OK;
}

static snug_rejection check(const void *state SNUG_UNUSED, const snug_node *node SNUG_UNUSED)
{
    return (snug_rejection){ SNUG_GATED };
}

static void describe(const snug_cycle *cycle, const snug_node *node SNUG_UNUSED,
                     snug_rejection why SNUG_UNUSED, snug_wording wording, snug_text *out)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(cycle->incoming->message);
    snug_text_puts(out, wording == SNUG_WORDING_GROUPED ? "node(s) were not tried while " : "");
    snug_text_puts(out, "the pod is held by scheduling gate ");
    for (size_t i = 0; i < spec->n_schedulinggates; i++)
        snug_text_printf(out, "%s%s", i ? ", " : "", spec->schedulinggates[i]->name);
}

const snug_rule snug_rule_gates = {
    .prepare = prepare, .check = check, .group = snug_group_as_one, .describe = describe
};
