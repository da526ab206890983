/*
 * A demand that cannot be read refuses every node: ignoring it would cost the job its links. So
 * does a share that no GPU could give.
 */
#include "scheduler/model/k8s/names.h"
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (ask->bad_demand != NULL || ask->bad_share != NULL)
        *state = cycle;
    return SNUG_OK;
}

static snug_rejection check(const void *state, const snug_node *node SNUG_UNUSED)
{
    const snug_cycle *cycle = state;
    return (snug_rejection){ cycle->incoming->pod.gpu.bad_share ? SNUG_BAD_SHARE
                                                                : SNUG_BAD_DEMAND };
}

static void describe(const snug_cycle *cycle, const snug_node *node SNUG_UNUSED, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (wording == SNUG_WORDING_GROUPED)
        snug_text_puts(out, "node(s) were refused because ");
    if (why.reason == SNUG_BAD_SHARE)
        snug_text_printf(out, "the pod %s", ask->bad_share);
    else
        snug_text_printf(out, "the pod's " SNUG_ANNOTATION_REQUIRE " annotation is wrong: %s",
                         ask->bad_demand);
}

const snug_rule snug_rule_demand = { .beyond_kube_scheduler = true,
                                     .prepare = prepare,
                                     .check = check,
                                     .group = snug_group_as_one,
                                     .describe = describe };
