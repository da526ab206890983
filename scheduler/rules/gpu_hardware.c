/* Whether the node would have such a set of GPUs even if it were empty. */
#include <inttypes.h>

#include "scheduler/model/k8s/names.h"
#include "scheduler/rules/rule.h"

/* As `have` in a SNUG_LINKS_UNKNOWN: the links may be known, but not which GPUs the pod gets. */
enum {
    SOME_WITHHELD = 1,
    NO_NICS /* or no NIC is */
};

static bool can_meet(const snug_cycle *cycle, const snug_node *node, snug_demand demand)
{
    const unsigned count = (unsigned)cycle->incoming->pod.gpu.count;
    return snug_gpu_choose(cycle->memo, node->machine->gpus.topology, snug_node_working_gpus(node),
                           count, demand)
               .gpus != 0;
}

/* Where snug cannot tell which GPUs are on offer, it vouches only if any of them will do. */
static snug_rejection vouch(const snug_gpu_ask *ask, const snug_topology *topology,
                            snug_gpu_mask gpus, snug_rejection doubt)
{
    const bool is_sure = ask->count <= snug_gpu_count(gpus) &&
                         snug_gpu_any_set_meets(topology, gpus, (unsigned)ask->count, ask->demand);
    return is_sure ? SNUG_NO_REJECTION : doubt;
}

static snug_rejection check(const void *state, const snug_node *node)
{
    const snug_cycle *cycle = state;
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    const snug_machine *machine = node->machine;
    const bool is_served = snug_claims_serve(cycle->claims, ask->resource);
    const int64_t offered = machine->gpus.by_dra && !is_served
                                ? 0
                                : snug_amounts_get(machine->allocatable, ask->resource);
    /* The class may serve it with partitions of GPUs, which is for the rule about devices. */
    if (offered == 0 && is_served && machine->gpus.resource == NULL && machine->devices != NULL &&
        machine->devices->has_gpus)
        return SNUG_NO_REJECTION;
    if (offered < ask->count)
        return (snug_rejection){ SNUG_GPUS_ABSENT, .need = ask->count, .have = offered };
    if (snug_gpu_ask_demand(ask) == 0)
        return SNUG_NO_REJECTION;

    const snug_machine_gpus *gpus = &machine->gpus;
    if ((ask->demand & SNUG_DEMAND_NIC) && !snug_topology_has_nics(gpus->topology) &&
        gpus->source != SNUG_SOURCE_SLICED && gpus->problem == NULL)
        return (snug_rejection){ SNUG_LINKS_UNKNOWN, .subject = gpus, .have = NO_NICS };
    if (gpus->topology == NULL || gpus->resource != ask->resource)
        return (snug_rejection){ SNUG_LINKS_UNKNOWN, .subject = gpus };
    if (can_meet(cycle, node, ask->demand))
        return !snug_node_withholds_gpus(node)
                   ? SNUG_NO_REJECTION
                   : vouch(ask, gpus->topology, snug_node_working_gpus(node),
                           (snug_rejection){ SNUG_LINKS_UNKNOWN, .subject = gpus,
                                             .have = SOME_WITHHELD });
    /* A profile knows NVLink alone, so it cannot say that the rest is absent. */
    if (gpus->is_unjoined || (gpus->source == SNUG_SOURCE_PROFILE &&
                              can_meet(cycle, node, ask->demand & SNUG_DEMAND_NVLINK)))
        return (snug_rejection){ SNUG_LINKS_UNKNOWN, .subject = gpus };
    return (snug_rejection){ SNUG_LINKS_ABSENT, .need = ask->count };
}

/* A set that is free now would be free on the empty node too. */
static snug_precheck precheck(const void *state, const snug_columns *columns, size_t word,
                              uint64_t among)
{
    const snug_gpu_ask *ask = &((const snug_cycle *)state)->incoming->pod.gpu;
    if (ask->demand & SNUG_DEMAND_NIC)
        return (snug_precheck){ 0 };
    const uint64_t amd = columns->amd.words[word];
    among &= columns->exact.words[word] & (snug_is_amd(ask->resource) ? amd : ~amd);
    return (snug_precheck){ among & snug_columns_with_set(columns, word, ask->demand, ask->count) };
}

/* Names what the node has instead, such as nvidia.com/gpu.shared or a MIG profile. */
static void mention_other_gpus(const snug_machine *machine, snug_symbol asked, snug_text *out)
{
    for (size_t slot = SNUG_FIXED_SLOTS; slot < machine->allocatable.count; slot++) {
        const snug_amount *amount = &machine->allocatable.items[slot];
        const char *name = amount->resource->text;
        if (amount->resource != asked && (strstr(name, ".com/gpu") || strstr(name, ".com/mig-"))) {
            snug_text_printf(out, " (it offers %" PRId64 " %s)", amount->value, name);
            return;
        }
    }
}

static void describe_absent(const snug_gpu_ask *ask, const snug_machine *machine,
                            snug_rejection why, snug_wording wording, snug_text *out)
{
    const char *resource = ask->resource->text;
    if (wording == SNUG_WORDING_GROUPED && why.have == 0) {
        snug_text_printf(out, "node(s) had no %s", resource);
    } else if (wording == SNUG_WORDING_GROUPED) {
        snug_text_printf(out, "node(s) had fewer than %" PRId64 " %s in all", why.need, resource);
    } else if (why.have == 0 && machine->gpus.by_dra && machine->gpus.resource == ask->resource) {
        snug_text_printf(out,
                         "needs %" PRId64 " %s, and no DeviceClass has that extendedResourceName "
                         "for the node's GPUs, which come through DRA",
                         why.need, resource);
    } else if (why.have == 0) {
        snug_text_printf(out, "needs %" PRId64 " %s, the node has none", why.need, resource);
        mention_other_gpus(machine, ask->resource, out);
    } else {
        snug_text_printf(out, "needs %" PRId64 " %s, the node has only %" PRId64 " allocatable",
                         why.need, resource, why.have);
    }
}

static void describe_unknown(const snug_machine_gpus *gpus, snug_rejection why,
                             snug_wording wording, snug_text *out)
{
    const bool grouped = wording == SNUG_WORDING_GROUPED;
    snug_text_puts(out, grouped ? "node(s) had " : "has ");
    if (gpus->is_unjoined && why.have != NO_NICS)
        snug_text_puts(out,
                       "GPUs under DRA that snug cannot find in the link matrix (run snug-agent "
                       "there, or add `nvidia-smi -L` to " SNUG_ANNOTATION_TOPOLOGY ")");
    else if (why.have == NO_NICS)
        snug_text_puts(out, SNUG_NO_NICS_KNOWN);
    else if (why.have == SOME_WITHHELD)
        snug_text_puts(out, "GPUs that are failed or in MIG mode, and snug cannot tell which (run "
                            "snug-agent there)");
    else if (gpus->source == SNUG_SOURCE_SLICED)
        snug_text_puts(out, "time-sliced or MIG GPUs, which meet no link demand");
    else if (gpus->source == SNUG_SOURCE_PROFILE)
        snug_text_puts(
            out,
            "unknown NUMA nodes and PCIe switches (annotate the node with " SNUG_ANNOTATION_TOPOLOGY
            ")");
    else if (gpus->problem == NULL)
        snug_text_puts(out,
                       "unknown GPU links (annotate the node with " SNUG_ANNOTATION_TOPOLOGY ")");
    else
        snug_text_printf(out, "a bad " SNUG_ANNOTATION_TOPOLOGY " annotation (%s)",
                         grouped ? "snug explain shows the fault" : gpus->problem);
}

static void describe(const snug_cycle *cycle, const snug_node *node, snug_rejection why,
                     snug_wording wording, snug_text *out)
{
    const snug_gpu_ask *ask = &cycle->incoming->pod.gpu;
    const snug_machine_gpus *gpus = &node->machine->gpus;
    if (why.reason == SNUG_GPUS_ABSENT) {
        describe_absent(ask, node->machine, why, wording, out);
    } else if (why.reason == SNUG_LINKS_UNKNOWN) {
        describe_unknown(wording == SNUG_WORDING_GROUPED ? why.subject : gpus, why, wording, out);
    } else if (wording == SNUG_WORDING_GROUPED) {
        if (why.need == 1)
            snug_text_puts(out, "node(s) had no GPU that meets ");
        else
            snug_text_printf(out, "node(s) had no %" PRId64 " GPUs that meet ", why.need);
        snug_demand_format(out, ask->demand);
        snug_text_puts(out, " (use other machines or relax " SNUG_ANNOTATION_REQUIRE ")");
    } else {
        snug_text_printf(out, "needs %" PRId64 " %s ", why.need,
                         why.need == 1 ? "GPU that meets" : "GPUs that meet");
        snug_demand_format(out, ask->demand);
        snug_text_printf(
            out, ", the node's largest such set has %u",
            snug_gpu_largest(gpus->topology, snug_node_working_gpus(node), ask->demand));
    }
}

const snug_rule snug_rule_gpu_hardware = { .beyond_kube_scheduler = true,
                                           .prepare = snug_prepare_for_whole_gpus,
                                           .check = check,
                                           .precheck = precheck,
                                           .group = snug_group_by_gpu_kind,
                                           .describe = describe };
