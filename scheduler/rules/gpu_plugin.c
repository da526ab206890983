/* Whether the kubelet has a device plugin to ask. Without one it fails a GPU pod for good. */
#include "scheduler/rules/rule.h"

static snug_rejection check(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = &((const snug_cycle *)state)->incoming->pod.gpu;
    if (snug_node_lacks_plugin(node) && snug_machine_places(node->machine, ask))
        return (snug_rejection){ SNUG_NO_DEVICE_PLUGIN };
    return SNUG_NO_REJECTION;
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node SNUG_UNUSED,
                     snug_rejection why SNUG_UNUSED, snug_wording wording, snug_text *out)
{
    snug_text_puts(out,
                   wording == SNUG_WORDING_GROUPED
                       ? "node(s) were waiting for snug-agent to serve their GPUs again"
                       : "its snug-agent is not serving the kubelet, which would fail the pod");
}

/* A node that lacks its plugin has no GPU state, and every other passes. */
const snug_rule snug_rule_gpu_plugin = { .beyond_kube_scheduler = true,
                                         .is_transient = true,
                                         .prepare = snug_prepare_for_any_gpus,
                                         .check = check,
                                         .precheck = snug_pass_with_gpu_state,
                                         .describe = describe };
