#include "scheduler/explain/explain.h"

#include <stdlib.h>

#include "scheduler/admission/selector_text.h"
#include "scheduler/codec/spelling.h"
#include "scheduler/explain/claims.h"
#include "scheduler/gpu/nics.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/definitions.h"
#include "scheduler/pool/gpu_model.h"
#include "scheduler/pool/node_template.h"

/* Splits the GPUs into the sets that these links connect. Without links each stands alone. */
static snug_result list_sets(const snug_gpu_mask *peers, snug_gpu_mask all, snug_arena *arena,
                             Snug__V1__GpuSet ***sets, size_t *count)
{
    while (all != 0) {
        const unsigned first = snug_gpu_lowest(all);
        const snug_gpu_mask gpus = peers ? snug_gpu_reach(peers, all, first) : snug_gpu_bit(first);
        Snug__V1__GpuSet *set;
        SNUG_REPLY(arena, set, gpu_set);
        SNUG_TRY(snug_reply_gpus(gpus, arena, &set->gpus, &set->n_gpus));
        SNUG_PUSH(arena, *sets, *count, set);
        all &= ~gpus;
    }
    return SNUG_OK;
}

static snug_result list_links(const snug_topology *topology, unsigned gpu, snug_arena *arena,
                              Snug__V1__GpuLinks *row)
{
    SNUG_SCOPED(snug_text_release) snug_text name = { 0 };
    row->n_links = topology->count;
    SNUG_NEW(arena, row->links, row->n_links);
    for (unsigned other = 0; other < topology->count; other++) {
        if (other == gpu)
            snug_text_puts(&name, "X");
        else
            snug_topology_format_link(&name, topology, topology->link[gpu][other]);
        SNUG_KEEP(row->links[other], snug_text_take(&name, arena));
    }
    return SNUG_OK;
}

static snug_result report_nic(const snug_nic *nic, const snug_topology *topology, snug_arena *arena,
                              Snug__V1__Nic **report)
{
    SNUG_REPLY(arena, *report, nic);
    SNUG_KEEP((*report)->name, snug_arena_strdup(arena, nic->name));
    SNUG_NEW(arena, (*report)->links, topology->count);
    SNUG_SCOPED(snug_text_release) snug_text link = { 0 };
    snug_gpu_mask beside = 0;
    for (unsigned gpu = 0; gpu < topology->count; gpu++) {
        snug_topology_format_link(&link, topology, nic->link[gpu]);
        SNUG_KEEP((*report)->links[gpu], snug_text_take(&link, arena));
        beside |= snug_nic_distance_of(nic->link[gpu]) == SNUG_NIC_BESIDE ? snug_gpu_bit(gpu) : 0;
    }
    (*report)->n_links = topology->count;
    return snug_reply_gpus(beside, arena, &(*report)->beside, &(*report)->n_beside);
}

static snug_result list_nics(snug_bytes printout, const snug_topology *topology, snug_arena *arena,
                             Snug__V1__Nic ***reports, size_t *count)
{
    snug_nics nics;
    snug_nics_parse(printout, &nics);
    SNUG_NEW(arena, *reports, nics.count);
    for (*count = 0; *count < nics.count; ++*count)
        SNUG_TRY(report_nic(&nics.items[*count], topology, arena, &(*reports)[*count]));
    return SNUG_OK;
}

snug_result snug_report_topology(snug_bytes printout, const snug_topology *topology,
                                 snug_arena *arena, Snug__V1__Topology **result)
{
    Snug__V1__Topology *report;
    SNUG_REPLY(arena, report, topology);
    *result = report;
    report->vendor = topology->vendor == SNUG_VENDOR_AMD ? "amd" : "nvidia";
    report->n_gpus = topology->count;
    SNUG_NEW(arena, report->gpus, report->n_gpus);
    for (unsigned gpu = 0; gpu < topology->count; gpu++) {
        SNUG_REPLY(arena, report->gpus[gpu], gpu_links);
        SNUG_TRY(list_links(topology, gpu, arena, report->gpus[gpu]));
    }
    SNUG_TRY(list_nics(printout, topology, arena, &report->nics, &report->n_nics));
    SNUG_TRY(
        snug_reply_gpus(topology->beside_nic, arena, &report->beside_nic, &report->n_beside_nic));
    const snug_gpu_mask all = snug_gpu_first(topology->count);
    SNUG_TRY(list_sets(topology->nvlink_peers, all, arena, &report->nvlink_islands,
                       &report->n_nvlink_islands));
    SNUG_TRY(list_sets(topology->switch_peers, all, arena, &report->pcie_switches,
                       &report->n_pcie_switches));
    return list_sets(topology->numa_peers, all, arena, &report->numa_nodes, &report->n_numa_nodes);
}

static char *link_source(const snug_node *node)
{
    static char *const names[] = {
        [SNUG_SOURCE_NONE] = "unknown",
        [SNUG_SOURCE_ANNOTATION] = "annotation",
        [SNUG_SOURCE_PROFILE] = "profile",
        [SNUG_SOURCE_SLICED] = "sliced",
    };
    const snug_machine_gpus *gpus = &node->machine->gpus;
    return snug_node_uses_dra(node) && !gpus->by_dra ? "dra" : names[gpus->source];
}

static snug_result list_holders(const snug_assignments *assignments, snug_arena *arena,
                                Snug__V1__NodeGpus *report)
{
    for (size_t i = 0; i < assignments->count; i++) {
        const snug_assignment *assignment = assignments->items[i];
        if (assignment->pod->gpu.resource == NULL && assignment->grants == NULL)
            continue;
        Snug__V1__GpuHolder *holder;
        SNUG_REPLY(arena, holder, gpu_holder);
        SNUG_KEEP(holder->pod, snug_reply_pod_name(assignment->pod, arena));
        holder->count = assignment->grants != NULL && assignment->gpus != 0
                            ? snug_gpu_count(assignment->gpus)
                            : (uint64_t)assignment->pod->gpu.count;
        SNUG_TRY(
            snug_report_grants(assignment->grants, arena, &holder->devices, &holder->n_devices));
        holder->percent = assignment->pod->gpu.percent;
        holder->basis = snug_reply_basis(assignment);
        SNUG_TRY(snug_reply_gpus(assignment->gpus, arena, &holder->gpus, &holder->n_gpus));
        SNUG_PUSH(arena, report->holders, report->n_holders, holder);
    }
    return SNUG_OK;
}

static int by_first_gpu(const void *first, const void *second)
{
    const Snug__V1__GpuHolder *a = *(Snug__V1__GpuHolder *const *)first;
    const Snug__V1__GpuHolder *b = *(Snug__V1__GpuHolder *const *)second;
    const int from_a = a->n_gpus ? (int)a->gpus[0] : SNUG_MAX_GPUS;
    const int from_b = b->n_gpus ? (int)b->gpus[0] : SNUG_MAX_GPUS;
    return from_a != from_b ? from_a - from_b : strcmp(a->pod, b->pod);
}

static snug_gpu_mask largest_free_linked(const snug_node *node, snug_gpu_memo *memo)
{
    const snug_topology *topology = node->machine->gpus.topology;
    const snug_gpu_mask free = snug_node_free_gpus(node);
    int64_t size = topology ? snug_gpu_largest(topology, free, SNUG_DEMAND_NVLINK) : 0;
    size = size < snug_node_gpu_room(node) ? size : snug_node_gpu_room(node);
    if (size < 2)
        return 0;
    return snug_gpu_choose(memo, topology, free, (unsigned)size, SNUG_DEMAND_NVLINK).gpus;
}

static snug_result report_agent(const snug_node *node, snug_arena *arena,
                                Snug__V1__NodeGpus *report)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    report->basis = gpus->by_dra || snug_node_is(node, SNUG_AGENT_ENFORCE) ? "enforced"
                    : snug_node_is(node, SNUG_AGENT_OBSERVE)               ? "observed"
                                                                           : "predicted";
    if (gpus->report_problem != NULL)
        SNUG_KEEP(
            report->agent_problem,
            snug_arena_printf(arena, "bad " SNUG_ANNOTATION_AGENT ": %s", gpus->report_problem));
    else if (gpus->report != NULL && node->report == NULL)
        report->agent_problem = "its snug-agent has stopped reporting";
    else if (snug_node_is(node, SNUG_AGENT_STOPPED))
        report->agent_problem = "its snug-agent was stopped";
    else if (snug_node_lacks_plugin(node))
        report->agent_problem = "its snug-agent is not serving the kubelet";
    const snug_gpu_mask mig = node->report ? node->report->mig : 0;
    SNUG_TRY(snug_reply_gpus(mig, arena, &report->mig, &report->n_mig));
    return snug_reply_gpus(gpus->all & ~snug_node_working_gpus(node) & ~mig, arena, &report->failed,
                           &report->n_failed);
}

static snug_result report_shares(const snug_node *node, snug_arena *arena,
                                 Snug__V1__NodeGpus *report)
{
    const snug_gpu_mask all = node->machine->gpus.all;
    report->offers_shares = node->machine->gpus.share_slot != 0;
    report->largest_free_share = snug_share_room(node, 0);
    SNUG_NEW(arena, report->percent_taken, snug_gpu_count(all));
    SNUG_EACH_GPU (gpu, all)
        report->percent_taken[report->n_percent_taken++] = snug_node_percent_taken(node, gpu);
    return SNUG_OK;
}

static snug_result report_node(const snug_node *node, const snug_catalog *catalog,
                               snug_gpu_memo *memo, snug_arena *arena,
                               Snug__V1__ListNodesResponse *response)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    Snug__V1__NodeGpus *report;
    SNUG_REPLY(arena, report, node_gpus);
    SNUG_PUSH(arena, response->nodes, response->n_nodes, report);
    SNUG_KEEP(report->name, snug_arena_strdup(arena, snug_node_name(node)));
    SNUG_KEEP(report->problem, snug_arena_strdup(arena, gpus->problem ? gpus->problem : ""));
    SNUG_KEEP(report->model,
              snug_gpu_model_of(node->machine,
                                snug_catalog_find(catalog, snug_machine_type(node->machine)),
                                arena));
    report->links = link_source(node);
    report->cordoned = node->machine->cordoned;
    if (gpus->resource != NULL) {
        SNUG_KEEP(report->resource, snug_arena_strdup(arena, gpus->resource->text));
        report->allocatable = (uint64_t)node->machine->allocatable.items[gpus->slot].value;
        report->free = (uint64_t)snug_node_gpu_room(node);
    }
    SNUG_TRY(list_sets(gpus->topology ? gpus->topology->nvlink_peers : NULL, gpus->all, arena,
                       &report->islands, &report->n_islands));
    if (snug_topology_has_nics(gpus->topology) && !gpus->is_unjoined)
        SNUG_TRY(list_nics(snug_bytes_of(node->machine->printout->text), gpus->topology, arena,
                           &report->nics, &report->n_nics));
    SNUG_TRY(snug_report_devices(node, arena, report));
    SNUG_TRY(report_agent(node, arena, report));
    SNUG_TRY(report_shares(node, arena, report));
    SNUG_TRY(list_holders(&node->assignments, arena, report));
    SNUG_TRY(list_holders(&node->nominees, arena, report));
    if (report->n_holders > 1)
        qsort(report->holders, report->n_holders, sizeof *report->holders, by_first_gpu);
    return snug_reply_gpus(largest_free_linked(node, memo), arena, &report->largest_free_linked,
                           &report->n_largest_free_linked);
}

static snug_result no_such_node(snug_node_list nodes, const char *name, snug_error *error)
{
    snug_spelling spelling = { .word = name };
    for (size_t i = 0; i < nodes.count; i++)
        snug_spelling_consider(&spelling, snug_node_name(nodes.items[i]));
    if (spelling.closest == NULL)
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "the cluster has no node %s", name);
    return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "the cluster has no node %s; did you mean %s?",
                     name, spelling.closest);
}

snug_result snug_list_nodes(const snug_cluster *cluster, const Snug__V1__ListNodesRequest *request,
                            snug_arena *arena, Snug__V1__ListNodesResponse **result,
                            snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_view view = snug_view_of(cluster, &scratch);
    snug_gpu_memo *memo;
    snug_node_list nodes;
    Snug__V1__ListNodesResponse *response;
    SNUG_NEW(&scratch, memo, 1);
    SNUG_TRY(snug_nodes_by_name(cluster, &scratch, &nodes));
    SNUG_REPLY(arena, response, list_nodes_response);

    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &scratch);
    snug_selector selector;
    snug_catalog catalog;
    SNUG_TRY_AT(snug_selector_parse(&scope, request->selector, &selector, error), error,
                "selector");
    SNUG_TRY(snug_catalog_of(cluster, &scratch, &catalog, error));
    for (size_t i = 0; i < request->n_node_names; i++) {
        const snug_node *node = snug_view_find(&view, request->node_names[i]);
        if (node == NULL)
            return no_such_node(nodes, request->node_names[i], error);
        if (snug_selector_matches(&selector, node->machine->labels))
            SNUG_TRY(report_node(node, &catalog, memo, arena, response));
    }
    for (size_t i = 0; request->n_node_names == 0 && i < nodes.count; i++) {
        const snug_node *node = nodes.items[i];
        if ((node->machine->gpus.resource != NULL || snug_node_uses_dra(node)) &&
            snug_selector_matches(&selector, node->machine->labels))
            SNUG_TRY(report_node(node, &catalog, memo, arena, response));
    }
    SNUG_TRY(snug_list_domains(&view, arena, response));

    snug_notes warnings = { 0 };
    SNUG_TRY(snug_warn_about_nodes(nodes, arena, &warnings));
    response->warnings = warnings.items;
    response->n_warnings = warnings.count;
    response->node_count = (uint32_t)nodes.count;
    *result = response;
    return SNUG_OK;
}
