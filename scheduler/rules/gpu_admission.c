/* Whether the pod and one that awaits admission could get each other's GPUs, to their harm. */
#include "scheduler/model/node/handout.h"
#include "scheduler/model/node/node.h"
#include "scheduler/rules/rule.h"

static bool has_a_set(const snug_cycle *cycle, const snug_node *node)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (ask->percent != 0)
        return snug_share_room(node, ask->demand) >= ask->percent;
    return snug_handout(cycle->memo, node, ask, snug_node_free_gpus(node)).gpus != 0;
}

static snug_rejection check(const void *state, const snug_node *node)
{
    const snug_cycle *cycle = state;
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    if (node->report == NULL || !snug_machine_places(node->machine, ask))
        return SNUG_NO_REJECTION;
    const snug_assignment *rival = snug_handout_rival(cycle->memo, node, ask);
    /* Where there is no set at all, waiting would not help. */
    if (rival == NULL || !has_a_set(cycle, node))
        return SNUG_NO_REJECTION;
    return (snug_rejection){ SNUG_ADMISSION_PENDING, .other = rival->pod };
}

static void describe(const snug_cycle *cycle, const snug_node *node, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const bool is_share = cycle->incoming->pod.gpu.percent != 0;
    if (wording == SNUG_WORDING_GROUPED)
        snug_text_puts(out,
                       "node(s) had yet to admit a pod whose GPUs could be swapped with these");
    else
        snug_text_printf(out,
                         "its kubelet has yet to admit %s/%s; until then the two pods could get "
                         "each other's GPUs, which would %s",
                         why.other->namespace_name->text, why.other->name,
                         is_share ? "split a share over two, or miss a demand for a NIC"
                         : snug_kubelet_picks_numa(node)
                             ? "miss a link demand or the Topology Manager's policy"
                             : "miss a link demand");
}

/* A node with a pod that awaits admission has no GPU state, and every other passes. */
const snug_rule snug_rule_gpu_admission = { .beyond_kube_scheduler = true,
                                            .is_transient = true,
                                            .prepare = snug_prepare_for_any_gpus,
                                            .check = check,
                                            .precheck = snug_pass_with_gpu_state,
                                            .describe = describe };
