/* spec.nodeName leaves one node. */
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    char *name = snug_pod_spec(cycle->incoming->message)->nodename;
    *state = snug_is_empty(name) ? NULL : name;
    return SNUG_OK;
}

static snug_rejection check(const void *name, const snug_node *node)
{
    if (snug_equal(name, node->machine->name->text))
        return SNUG_NO_REJECTION;
    return (snug_rejection){ SNUG_NODE_NAME, .subject = name };
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node SNUG_UNUSED,
                     snug_rejection why, snug_wording wording, snug_text *out)
{
    snug_text_printf(out, "%s not %s, which the pod's spec.nodeName names",
                     wording == SNUG_WORDING_GROUPED ? "node(s) were" : "is",
                     (const char *)why.subject);
}

const snug_rule snug_rule_node_name = { .prepare = prepare, .check = check, .describe = describe };
