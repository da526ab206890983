/*
 * A share of one GPU, as two rules: whether the node offers shares, and whether one GPU has room.
 * The subject of a refusal is the node.
 */
#include <inttypes.h>

#include "scheduler/model/names.h"
#include "scheduler/model/node.h"
#include "scheduler/rules/rule.h"

static snug_result prepare(snug_question *question, void **state)
{
    if (question->candidate->pod.gpu.percent != 0)
        *state = (void *)&question->candidate->pod.gpu;
    return SNUG_OK;
}

static snug_refusal check_offer(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = state;
    const snug_machine *machine = node->machine;
    const size_t slot = machine->gpus.share_slot;
    const int64_t offered = slot != 0 ? machine->allocatable.items[slot].value : 0;
    if (offered < ask->percent)
        return (snug_refusal){ SNUG_GPUS_ABSENT, .need = ask->percent, .have = offered };
    return SNUG_NO_REFUSAL;
}

static const char *why_no_shares(const snug_machine_gpus *gpus)
{
    if (gpus->resource == NULL)
        return "has no GPUs to share";
    if (gpus->source == SNUG_SOURCE_SLICED)
        return "has time-sliced or MIG GPUs, which take no shares";
    return "offers none (see snug-agent --mode enforce)";
}

static void describe_offer(const snug_question *question, const snug_node *node, snug_refusal why,
                           snug_wording wording, snug_text *out)
{
    (void)question;
    if (wording == SNUG_WORDING_GROUPED && why.have == 0)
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

static snug_refusal check_room(const void *state, const snug_node *node)
{
    const snug_gpu_ask *ask = state;
    const size_t slot = node->machine->gpus.share_slot;
    if (slot == 0)
        return SNUG_NO_REFUSAL;
    const unsigned room = snug_share_room(node);
    if (room >= ask->percent)
        return SNUG_NO_REFUSAL;
    const bool counted_free = snug_node_room(node, slot) >= ask->percent;
    return (snug_refusal){ counted_free ? SNUG_NO_GPU_FOR_SHARE : SNUG_GPUS_BUSY, .subject = node,
                           .need = ask->percent, .have = room };
}

static int64_t relief(const void *state, snug_refusal why, const snug_claim *claim)
{
    const snug_gpu_ask *ask = state, *held = &claim->pod->gpu;
    (void)why;
    if (held->resource != NULL && held->percent == 0)
        return SNUG_WHOLE_GPU;
    return snug_amounts_get(claim->pod->request, ask->resource);
}

static void describe_room(const snug_question *question, const snug_node *node, snug_refusal why,
                          snug_wording wording, snug_text *out)
{
    (void)question;
    (void)node;
    if (wording == SNUG_WORDING_GROUPED) {
        snug_text_printf(out, "node(s) had no GPU with %" PRId64 " percent free", why.need);
        return;
    }
    snug_text_printf(out, "needs %" PRId64 " percent of one GPU, and ", why.need);
    if (why.have == 0)
        snug_text_puts(out, "none has any free");
    else
        snug_text_printf(out, "the most that one has free is %" PRId64, why.have);
    snug_mention_hold(why.subject, out);
}

const snug_rule snug_rule_share_offer = { .beyond_kube_scheduler = true,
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
