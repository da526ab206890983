/*
 * A share of one GPU, as two rules: whether the node offers shares, and whether one GPU has room.
 * The subject of a rejection is the node.
 */
#include <inttypes.h>

#include "scheduler/model/k8s/names.h"
#include "scheduler/model/node/node.h"
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_cycle *cycle, void **state)
{
    if (cycle->incoming->pod.gpu.percent != 0)
        *state = (void *)&cycle->incoming->pod.gpu;
    return SNUG_OK;
}

static snug_rejection check_offer(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = state;
    const snug_machine *machine = node->machine;
    const size_t slot = machine->gpus.share_slot;
    const int64_t offered = slot != 0 ? machine->allocatable.items[slot].value : 0;
    if (offered < ask->percent)
        return (snug_rejection){ SNUG_GPUS_ABSENT, .need = ask->percent, .have = offered };
    const snug_topology *topology = machine->gpus.topology;
    if ((ask->demand & SNUG_DEMAND_NIC) &&
        snug_gpu_eligible(topology, snug_node_working_gpus(node), ask->demand) == 0)
        return (snug_rejection){ snug_topology_has_nics(topology) ? SNUG_LINKS_ABSENT
                                                                  : SNUG_LINKS_UNKNOWN,
                                 .need = 1 };
    return SNUG_NO_REJECTION;
}

static const char *why_no_shares(const snug_machine_gpus *gpus)
{
    if (gpus->resource == NULL)
        return "has no GPUs to share";
    if (gpus->source == SNUG_SOURCE_SLICED)
        return "has time-sliced or MIG GPUs, which take no shares";
    return "offers none (see snug-agent --mode enforce)";
}

static void describe_offer(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node,
                           snug_rejection why, snug_wording wording, snug_text *out)
{
    if (why.reason != SNUG_GPUS_ABSENT)
        snug_text_printf(out, "%s %s", wording == SNUG_WORDING_GROUPED ? "node(s) had" : "has",
                         why.reason == SNUG_LINKS_ABSENT ? "no GPU with a NIC at PXB or better"
                                                         : SNUG_NO_NICS_KNOWN);
    else if (wording == SNUG_WORDING_GROUPED && why.have == 0)
        snug_text_puts(out, "node(s) had no " SNUG_RESOURCE_PERCENT);
    else if (wording == SNUG_WORDING_GROUPED)
        snug_text_printf(out, "node(s) had less than %" PRId64 " " SNUG_RESOURCE_PERCENT " in all",
                         why.need);
    else if (why.have == 0)
        snug_text_printf(out, "needs %" PRId64 " " SNUG_RESOURCE_PERCENT ", the node %s", why.need,
                         why_no_shares(&node->machine->gpus));
    else
        snug_text_printf(out,
                         "needs %" PRId64 " " SNUG_RESOURCE_PERCENT ", the node has only %" PRId64
                         " allocatable",
                         why.need, why.have);
}

static snug_rejection check_room(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = state;
    const size_t slot = node->machine->gpus.share_slot;
    if (slot == 0)
        return SNUG_NO_REJECTION;
    const unsigned room = snug_share_room(node, ask->demand);
    if (room >= ask->percent)
        return SNUG_NO_REJECTION;
    const bool counted_free = snug_node_room(node, slot) >= ask->percent;
    return (snug_rejection){ counted_free ? SNUG_NO_GPU_FOR_SHARE : SNUG_GPUS_BUSY, .subject = node,
                             .need = ask->percent, .have = room };
}

static int64_t relief(const void *state, snug_rejection why SNUG_UNUSED,
                      const snug_assignment *assignment)
{
    const snug_gpu_ask *ask = state, *held = &assignment->pod->gpu;
    if (held->resource != NULL && held->percent == 0)
        return SNUG_WHOLE_GPU;
    return snug_amounts_get(assignment->pod->request, ask->resource);
}

static void describe_room(const snug_cycle *cycle, const snug_node *node SNUG_UNUSED,
                          snug_rejection why, snug_wording wording, snug_text *out)
{
    const char *gpu = snug_gpu_ask_demand(&cycle->incoming->pod.gpu) ? "GPU beside a NIC" : "GPU";
    if (wording == SNUG_WORDING_GROUPED) {
        snug_text_printf(out, "node(s) had no %s with %" PRId64 " percent free", gpu, why.need);
        return;
    }
    snug_text_printf(out, "needs %" PRId64 " percent of one %s, and ", why.need, gpu);
    if (why.have == 0)
        snug_text_puts(out, "none has any free");
    else
        snug_text_printf(out, "the most that one has free is %" PRId64, why.have);
    snug_mention_hold(why.subject, out);
}

const snug_rule snug_rule_share_hardware = { .beyond_kube_scheduler = true,
                                             .prepare = prepare,
                                             .check = check_offer,
                                             .group = snug_group_by_gpu_kind,
                                             .describe = describe_offer };
const snug_rule snug_rule_share_room = { .beyond_kube_scheduler = true,
                                         .prepare = prepare,
                                         .check = check_room,
                                         .group = snug_group_by_gpu_state,
                                         .relief = relief,
                                         .describe = describe_room };
