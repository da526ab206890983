/* The running pods whose GPUs are known to be linked worse than they should, or could, be. */
#include "scheduler/audit/state.h"

static const char *const tiers[] = {
    [SNUG_TIER_ANY] = "no close link",
    [SNUG_TIER_NUMA] = "a NUMA node",
    [SNUG_TIER_PCIE_SWITCH] = "a PCIe switch",
    [SNUG_TIER_NVLINK] = "NVLink",
};

static bool is_fully_linked(const snug_machine_gpus *gpus)
{
    SNUG_EACH_GPU (gpu, gpus->all)
        if ((gpus->topology->nvlink_peers[gpu] | snug_gpu_bit(gpu)) != gpus->all)
            return false;
    return true;
}

/* A profile knows NVLink alone, and a printout need not show NICs. */
static snug_demand checkable_demand(const snug_assignment *assignment,
                                    const snug_machine_gpus *gpus)
{
    snug_demand demand = assignment->pod->gpu.demand;
    if (!snug_topology_has_nics(gpus->topology))
        demand &= SNUG_LINK_DEMANDS;
    return gpus->source == SNUG_SOURCE_PROFILE ? demand & SNUG_DEMAND_NVLINK : demand;
}

static snug_result report(snug_audit_state *audit, const snug_assignment *assignment,
                          snug_gpu_mask gpus, bool misses_demand, snug_text *message)
{
    const snug_node *node = audit->cluster->nodes[assignment->node];
    Snug__Audit__Links *links = audit->report->links;
    Snug__Audit__PoorLinks *poor;
    SNUG_AUDIT_NEW(audit, poor, poor_links);
    SNUG_KEEP(poor->pod, snug_reply_pod_name(assignment->pod, audit->arena));
    SNUG_KEEP(poor->node, snug_arena_strdup(audit->arena, snug_node_name(node)));
    SNUG_KEEP(poor->message, snug_text_take(message, audit->arena));
    SNUG_TRY(snug_reply_gpus(gpus, audit->arena, &poor->gpus, &poor->n_gpus));
    poor->basis = snug_reply_basis(assignment);
    poor->links = node->machine->gpus.source == SNUG_SOURCE_PROFILE ? "profile" : "annotation";
    poor->misses_demand = misses_demand;
    SNUG_PUSH(audit->arena, links->poor, links->n_poor, poor);
    return SNUG_OK;
}

static snug_result examine(snug_audit_state *audit, const snug_assignment *assignment)
{
    const snug_machine_gpus *gpus = &audit->cluster->nodes[assignment->node]->machine->gpus;
    const unsigned count = snug_gpu_count(assignment->gpus);
    Snug__Audit__Links *links = audit->report->links;
    links->pods++;
    if (gpus->topology == NULL) {
        links->unknown++;
        return SNUG_OK;
    }
    SNUG_SCOPED(snug_text_release) snug_text message = { 0 };
    const snug_demand demand = checkable_demand(assignment, gpus);
    const bool is_known = !assignment->assumed || assignment->gpus == gpus->all;
    if (is_known ? !snug_gpu_meets(gpus->topology, assignment->gpus, demand)
                 : snug_gpu_largest(gpus->topology, gpus->all, demand) < count) {
        snug_text_puts(&message, is_known ? "they miss its demand for "
                                          : "no set there meets its demand for ");
        snug_demand_format(&message, demand);
        return report(audit, assignment, is_known ? assignment->gpus : 0, true, &message);
    }
    if (!is_known) {
        links->unknown += !is_fully_linked(gpus);
        return SNUG_OK;
    }
    const snug_tier held = snug_gpu_rate(gpus->topology, assignment->gpus).tier;
    const snug_tier best = snug_gpu_choose(audit->memo, gpus->topology, gpus->all, count, 0).tier;
    if (held >= best)
        return SNUG_OK;
    snug_text_printf(&message, "they share %s, and the node has %u that share %s", tiers[held],
                     count, tiers[best]);
    return report(audit, assignment, assignment->gpus, false, &message);
}

snug_result snug_audit_links(snug_audit_state *audit)
{
    SNUG_AUDIT_NEW(audit, audit->report->links, links);
    for (size_t i = 0; i < audit->running_count; i++) {
        const snug_assignment *assignment = audit->running[i]->assignment;
        if (snug_gpu_count(assignment->gpus) > 1 ||
            (assignment->gpus != 0 && snug_gpu_ask_demand(&assignment->pod->gpu) != 0))
            SNUG_TRY(examine(audit, assignment));
    }
    return SNUG_OK;
}
