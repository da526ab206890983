/*
 * The kubelet's Topology Manager, as two rules: whether its policy would admit the pod to the empty
 * node, and whether it does now. A rejection's `have` is the policy.
 */
#include <inttypes.h>

#include "scheduler/model/node/handout.h"
#include "scheduler/rules/rule.h"

static snug_rejection refuse(snug_reason reason, const snug_gpu_ask *ask, const snug_node *node)
{
    return (snug_rejection){ reason, .need = ask->count,
                             .have = snug_node_topology_manager(node)->policy };
}

static bool applies(const snug_gpu_ask *ask, const snug_node *node)
{
    return snug_node_topology_manager(node) != NULL && snug_machine_places(node->machine, ask);
}

static snug_rejection check_size(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = &((const snug_cycle *)state)->incoming->pod.gpu;
    const snug_gpu_mask working = snug_node_working_gpus(node);
    if (!applies(ask, node) || ask->count > snug_gpu_count(working))
        return SNUG_NO_REJECTION;
    snug_topology_manager empty = *snug_node_topology_manager(node);
    for (size_t i = 0; i < empty.count; i++)
        empty.nodes[i].free_cpus = empty.nodes[i].cpus;
    return snug_topology_manager_admits(&empty, working, ask->steps)
               ? SNUG_NO_REJECTION
               : refuse(SNUG_NUMA_TOO_SMALL, ask, node);
}

static snug_rejection check_free(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = &((const snug_cycle *)state)->incoming->pod.gpu;
    if (!applies(ask, node) || ask->count > snug_node_gpu_room(node) ||
        snug_handout_is_admitted(node, ask))
        return SNUG_NO_REJECTION;
    return refuse(SNUG_NUMA_NOT_ALIGNED, ask, node);
}

static snug_precheck precheck(const void *state SNUG_UNUSED, const snug_columns *columns,
                              size_t word, uint64_t among)
{
    return (snug_precheck){ .pass = among & ~columns->aligned.words[word] };
}

static int64_t relief(const void *state SNUG_UNUSED, snug_rejection why SNUG_UNUSED,
                      const snug_assignment *assignment)
{
    return assignment->gpus != 0;
}

static void describe(const snug_cycle *cycle, const snug_node *node, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const char *policy = snug_numa_policy_name((snug_numa_policy)why.have);
    const bool is_final = why.reason == SNUG_NUMA_TOO_SMALL;
    if (wording == SNUG_WORDING_GROUPED) {
        snug_text_printf(out, "node(s) had a Topology Manager (%s) that could not align %s", policy,
                         is_final ? "the pod even if they were empty"
                                  : "the pod with what is free");
        return;
    }
    const snug_topology_manager *manager = snug_node_topology_manager(node);
    const snug_gpu_steps steps = cycle->incoming->pod.gpu.steps;
    snug_text_printf(out, "needs %" PRId64 " GPU%s", why.need, why.need == 1 ? "" : "s");
    if (manager->nodes[0].cpus > 0 && steps.pod_cpus > 0)
        snug_text_printf(out, " and %u pinned CPUs", steps.pod_cpus);
    snug_text_printf(out, ", which the Topology Manager (%s) cannot align; by NUMA node, the %s",
                     policy, is_final ? "GPUs are" : "free GPUs are");
    const snug_gpu_mask gpus = is_final ? snug_node_working_gpus(node) : snug_node_free_gpus(node);
    for (size_t i = 0; i < manager->count; i++) {
        snug_text_puts(out, " [");
        snug_gpu_mask_format(out, gpus & manager->nodes[i].gpus);
        snug_text_puts(out, "]");
    }
}

const snug_rule snug_rule_numa_size = { .beyond_kube_scheduler = true,
                                        .prepare = snug_prepare_for_whole_gpus,
                                        .check = check_size,
                                        .precheck = precheck,
                                        .group = snug_group_by_gpu_state,
                                        .describe = describe };
const snug_rule snug_rule_numa_free = { .beyond_kube_scheduler = true,
                                        .prepare = snug_prepare_for_whole_gpus,
                                        .check = check_free,
                                        .precheck = precheck,
                                        .group = snug_group_by_gpu_state,
                                        .relief = relief,
                                        .describe = describe };
