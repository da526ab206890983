/* The pods whose end would leave enough of a resource. This is advice, and not preemption. */
#include "scheduler/explain/what_if.h"
#include "scheduler/model/handout.h"
#include "scheduler/model/share.h"

enum {
    PODS_NAMED = 3
};

int64_t snug_resource_free(const snug_node *node, snug_symbol resource)
{
    const size_t slot = snug_amounts_slot(node->machine->allocatable, resource);
    if (resource == node->machine->gpus.resource)
        return snug_node_gpu_room(node);
    if (slot != 0 && slot == node->machine->gpus.share_slot)
        return snug_share_room(node);
    return slot < node->machine->allocatable.count ? snug_node_room(node, slot) : 0;
}

static int64_t held_by(const snug_claim *claim, snug_symbol resource)
{
    const snug_amounts request = claim->pod->request;
    const size_t slot = snug_amounts_slot(request, resource);
    return slot < request.count ? request.items[slot].value : 0;
}

/* The lowest priority first, then whoever holds the most. */
static bool leaves_before(const snug_claim *a, const snug_claim *b, snug_symbol resource)
{
    if (a->pod->priority != b->pod->priority)
        return a->pod->priority < b->pod->priority;
    if (held_by(a, resource) != held_by(b, resource))
        return held_by(a, resource) > held_by(b, resource);
    return strcmp(a->pod->name, b->pod->name) < 0;
}

/* Of the pods that hold any of these GPUs or, if that is 0, any of the resource. */
static const snug_claim *next_to_leave(const snug_node *node, snug_symbol resource,
                                       snug_gpu_mask among)
{
    const snug_claim *next = NULL;
    for (size_t i = 0; i < node->claims.count; i++) {
        const snug_claim *claim = node->claims.items[i];
        if ((among != 0 ? (claim->gpus & among) != 0 : held_by(claim, resource) > 0) &&
            (next == NULL || leaves_before(claim, next, resource)))
            next = claim;
    }
    return next;
}

/* So many working GPUs, those with the least booked first. */
static snug_gpu_mask emptiest(const snug_node *node, int64_t count)
{
    snug_gpu_mask set = snug_node_working_gpus(node);
    while (snug_gpu_count(set) > count)
        set &= ~snug_share_fullest(node, set);
    return set;
}

/* The first set to meet the pod's demand as pods leave in turn; 0 where any GPUs would do. */
static snug_gpu_mask set_to_free(const snug_node *node, const snug_gpu_ask *ask)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    snug_gpu_mask free = snug_node_free_gpus(node), set = 0;
    if (!snug_machine_places(node->machine, ask))
        return 0;
    if (ask->demand == 0 || ask->percent != 0 || gpus->topology == NULL)
        return node->shared != 0 || ask->percent != 0 ? emptiest(node, ask->count) : 0;
    const snug_gpu_mask working = snug_node_working_gpus(node);
    while (set == 0 && free != working) {
        free |= next_to_leave(node, ask->resource, working & ~free)->gpus & working;
        set = snug_gpu_choose(NULL, gpus->topology, free, (unsigned)ask->count, ask->demand).gpus;
    }
    return set;
}

/* The taken GPUs of the NUMA node that has the fewest, yet any. */
static snug_gpu_mask emptiest_numa_node(const snug_node *node)
{
    const snug_topology_manager *manager = snug_node_topology_manager(node);
    snug_gpu_mask best = node->taken;
    for (size_t i = 0; i < manager->count; i++) {
        const snug_gpu_mask taken = node->taken & manager->nodes[i].gpus;
        best = taken != 0 && snug_gpu_count(taken) < snug_gpu_count(best) ? taken : best;
    }
    return best;
}

/* Names the pod, after so many others, and gives the node without it. */
static snug_result take_away(snug_what_if *what_if, const snug_claim *claim, size_t gone,
                             const snug_node **met)
{
    if (gone < PODS_NAMED)
        snug_text_printf(&what_if->summary, "%s%s/%s", gone ? ", " : ": stop or wait for ",
                         claim->pod->namespace_name->text, claim->pod->name);
    SNUG_TRY(snug_view_remove_pod(&what_if->view, claim));
    return snug_what_if_node(what_if, met);
}

static void count_the_unnamed(snug_what_if *what_if, size_t gone)
{
    if (gone > PODS_NAMED)
        snug_text_printf(&what_if->summary, " and %zu more", gone - PODS_NAMED);
}

snug_result snug_suggest_making_room(snug_what_if *what_if, snug_symbol resource, snug_refusal why)
{
    snug_text *summary = &what_if->summary;
    snug_text_puts(summary, "Free ");
    snug_amount_format(summary, resource->text, why.need - why.have);
    snug_text_printf(summary, " %s on %s", resource->text,
                     snug_what_if_machine(what_if)->name->text);
    const snug_node *met;
    SNUG_TRY(snug_what_if_node(what_if, &met));
    const snug_gpu_ask *ask = &what_if->candidate.pod.gpu;
    const snug_gpu_mask set = why.reason != SNUG_RESOURCE_BUSY ? set_to_free(met, ask) : 0;
    const snug_gpu_mask to_empty = ask->percent != 0 ? 0 : set;
    size_t gone = 0;
    for (; snug_resource_free(met, resource) < why.need || (to_empty & met->taken) != 0; gone++) {
        const snug_claim *claim = next_to_leave(met, resource, set & met->taken);
        what_if->untried = claim == NULL;
        if (what_if->untried)
            break;
        SNUG_TRY(take_away(what_if, claim, gone, &met));
    }
    count_the_unnamed(what_if, gone);
    return SNUG_OK;
}

snug_result snug_suggest_for_alignment(snug_what_if *what_if, snug_refusal why)
{
    (void)why;
    const snug_gpu_ask *ask = &what_if->candidate.pod.gpu;
    snug_text_printf(&what_if->summary, "Make room on one of the NUMA nodes of %s",
                     snug_what_if_machine(what_if)->name->text);
    const snug_node *met;
    SNUG_TRY(snug_what_if_node(what_if, &met));
    size_t gone = 0;
    for (; !snug_handout_is_admitted(met, ask); gone++) {
        const snug_claim *claim = next_to_leave(met, ask->resource, emptiest_numa_node(met));
        what_if->untried = claim == NULL;
        if (what_if->untried)
            break;
        SNUG_TRY(take_away(what_if, claim, gone, &met));
    }
    count_the_unnamed(what_if, gone);
    return SNUG_OK;
}
