/* One pod's verdict. */
#include <stdlib.h>

#include "scheduler/explain/docket.h"
#include "scheduler/model/handout.h"
#include "scheduler/model/ledger.h"
#include "scheduler/model/node_table.h"

enum {
    BRIEF_FITS = 5
};

static snug_result add_request(snug_arena *arena, snug_amount amount, Snug__V1__PodVerdict *verdict)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_amount_format(&text, amount.resource->text, amount.value);
    snug_text_printf(&text, " %s", amount.resource->text);
    SNUG_TRY(snug_text_result(&text));
    return snug_reply_push(text.data, arena, &verdict->requests, &verdict->n_requests);
}

static snug_result open_verdict(snug_docket *docket, const snug_pod *pod, const char *kind,
                                Snug__V1__PodVerdict **result)
{
    snug_arena *arena = docket->arena;
    Snug__V1__PodVerdict *verdict;
    SNUG_REPLY(arena, verdict, pod_verdict);
    SNUG_KEEP(verdict->name, snug_reply_pod_name(pod, arena));
    SNUG_KEEP(verdict->kind, snug_arena_strdup(arena, kind));
    /* Devices first: they are what a reader looks for. */
    for (size_t i = 0; i < pod->request.count; i++) {
        const size_t slot = (i + SNUG_FIXED_SLOTS) % pod->request.count;
        if (slot != SNUG_SLOT_PODS && pod->request.items[slot].value > 0)
            SNUG_TRY(add_request(arena, pod->request.items[slot], verdict));
    }
    SNUG_SCOPED(snug_text_release) snug_text demand = { 0 };
    snug_demand_format(&demand, pod->gpu.demand);
    SNUG_KEEP(verdict->demand, snug_text_take(&demand, arena));
    SNUG_PUSH(arena, docket->response->pods, docket->response->n_pods, verdict);
    *result = verdict;
    return SNUG_OK;
}

static snug_result name_weakest_link(const snug_topology *topology, snug_gpu_mask gpus,
                                     snug_arena *arena, char **name)
{
    if (topology == NULL || snug_gpu_count(gpus) < 2)
        return SNUG_OK;
    unsigned weakest = UINT8_MAX;
    SNUG_EACH_GPU (a, gpus)
        SNUG_EACH_GPU (b, gpus & snug_gpu_first(a))
            weakest = topology->link[a][b] < weakest ? topology->link[a][b] : weakest;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_topology_format_link(&text, topology, weakest);
    SNUG_KEEP(*name, snug_text_take(&text, arena));
    return SNUG_OK;
}

/* On the first node of `fits`, whose machine may be unknown if the pod is bound. */
static snug_result place(Snug__V1__PodVerdict *verdict, const snug_machine *machine,
                         snug_gpu_mask gpus, char *basis, snug_arena *arena)
{
    Snug__V1__Placement *placement;
    SNUG_REPLY(arena, placement, placement);
    verdict->placement = placement;
    placement->node = verdict->fits[0];
    placement->basis = basis;
    SNUG_TRY(snug_reply_gpus(gpus, arena, &placement->gpus, &placement->n_gpus));
    return name_weakest_link(machine ? machine->gpus.topology : NULL, gpus, arena,
                             &placement->weakest_link);
}

snug_result snug_docket_report_bound(snug_docket *docket, const snug_claim *claim)
{
    Snug__V1__PodVerdict *verdict;
    SNUG_TRY(open_verdict(docket, claim->pod, "Pod", &verdict));
    verdict->bound = true;
    verdict->fit_count = 1;
    SNUG_TRY(snug_reply_push(snug_node_table_name(docket->cluster, claim->node), docket->arena,
                             &verdict->fits, &verdict->n_fits));
    return place(verdict, docket->cluster->nodes[claim->node]->machine, claim->gpus,
                 snug_reply_basis(claim), docket->arena);
}

static int by_rank_then_name(const void *first, const void *second)
{
    const snug_placement *a = first, *b = second;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return strcmp(snug_node_name(a->node), snug_node_name(b->node));
}

static snug_result list_fits(snug_hearing *hearing)
{
    const snug_docket *docket = hearing->docket;
    Snug__V1__PodVerdict *verdict = hearing->verdict;
    snug_ranking ranking;
    SNUG_TRY(snug_rank(hearing->fit, &hearing->fitting, 0, &ranking));
    if (ranking.count == 0)
        return SNUG_OK;
    qsort(ranking.items, ranking.count, sizeof *ranking.items, by_rank_then_name);
    verdict->fit_count = (uint32_t)ranking.count;
    verdict->n_fits =
        docket->request->brief && ranking.count > BRIEF_FITS ? BRIEF_FITS : ranking.count;
    SNUG_NEW(docket->arena, verdict->fits, verdict->n_fits);
    for (size_t i = 0; i < verdict->n_fits; i++)
        SNUG_TRY(snug_docket_name(docket, ranking.items[i].node, &verdict->fits[i]));
    hearing->best = ranking.items[0];
    const bool enforced = hearing->best.choice.gpus != 0 &&
                          snug_node_is(hearing->best.node, SNUG_AGENT_ENFORCE) &&
                          !snug_kubelet_picks_numa(hearing->best.node);
    return place(verdict, hearing->best.node->machine, hearing->best.choice.gpus,
                 enforced ? "enforced" : "predicted", docket->arena);
}

static snug_result copy_notes(const snug_notes *notes, snug_arena *arena, char ***items,
                              size_t *count)
{
    for (size_t i = 0; i < notes->count; i++)
        SNUG_TRY(snug_reply_push(notes->items[i], arena, items, count));
    return SNUG_OK;
}

static snug_result list_unchecked(const snug_hearing *hearing)
{
    snug_arena *arena = hearing->docket->arena;
    Snug__V1__PodVerdict *verdict = hearing->verdict;
    SNUG_TRY(copy_notes(&hearing->template->unchecked, arena, &verdict->unchecked,
                        &verdict->n_unchecked));
    return copy_notes(&hearing->fit->question.unchecked, arena, &verdict->unchecked,
                      &verdict->n_unchecked);
}

static snug_result hear(snug_hearing *hearing)
{
    const snug_fit_options options = { .memo = hearing->docket->memo };
    SNUG_TRY(snug_fit_prepare(&hearing->view, &hearing->candidate, &hearing->scope, options,
                              &hearing->fit));
    SNUG_TRY(snug_view_all(&hearing->view, &hearing->fitting));
    SNUG_TRY(
        snug_refusals_init(&hearing->refusals, hearing->scope.arena, hearing->view.node_count));
    SNUG_TRY(snug_fit_narrow(hearing->fit, &hearing->fitting, &hearing->refusals));

    SNUG_TRY(list_fits(hearing));
    SNUG_TRY(list_unchecked(hearing));
    SNUG_TRY(snug_hearing_list_rejections(hearing));
    if (hearing->best.node == NULL) {
        SNUG_TRY(snug_hearing_list_preemption(hearing));
        SNUG_TRY(snug_hearing_find_nearest(hearing));
    }
    if (!snug_equal(hearing->template->kind, "Pod"))
        SNUG_TRY(snug_hearing_count_replicas(hearing));
    return snug_hearing_caution(hearing);
}

/* The cluster's own version of a bare Pod, or NULL. */
static const snug_record *live_version(const snug_cluster *cluster, const snug_template *template)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&template->pod->base);
    if (!snug_equal(template->kind, "Pod"))
        return NULL;
    const snug_record *record = snug_ledger_find(cluster, meta->uid);
    return record ? record : snug_ledger_find_named(cluster, snug_namespace_of(meta), meta->name);
}

snug_result snug_docket_judge(snug_docket *docket, const snug_template *template, snug_error *error)
{
    const snug_cluster *cluster = docket->cluster;
    const snug_record *live = live_version(cluster, template);
    const snug_claim *claim = live ? live->claim : NULL;
    const bool bound = claim != NULL && claim->state == SNUG_CLAIM_BOUND;
    if (bound && snug_equal(live->key, snug_meta(&template->pod->base)->uid))
        return snug_docket_report_bound(docket, claim);

    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_hearing hearing = { .docket = docket,
                             .template = template,
                             .scope = snug_scope_borrowing(&cluster->symbols, &scratch),
                             .view = snug_workloads_view(&docket->workloads, cluster, &scratch) };
    const snug_result compiled =
        snug_candidate_compile(&hearing.scope, template->pod, &hearing.candidate, error);
    if (compiled != SNUG_OK) {
        snug_template_locate(template, error);
        return compiled;
    }
    /* Two pods cannot share a name, so what the live one holds is this one's own. */
    if (live != NULL)
        hearing.candidate.pod.key = live->key;
    SNUG_TRY(open_verdict(docket, &hearing.candidate.pod, template->kind, &hearing.verdict));
    if (bound)
        SNUG_TRY(SNUG_WARN(&hearing, "a pod of this name already runs on %s; %s",
                           snug_node_table_name(cluster, claim->node),
                           "this one is judged as its replacement"));
    /* A pod that was taken from the cluster is as it is: nothing about it is assumed. */
    if (live == NULL || template->origin.document != NULL)
        SNUG_TRY(copy_notes(&template->assumptions, docket->arena, &hearing.verdict->assumptions,
                            &hearing.verdict->n_assumptions));
    SNUG_TRY(hear(&hearing));
    const bool is_pending =
        snug_pod_is_stored(template->pod) || (live != NULL && template->origin.document == NULL);
    return is_pending ? snug_hearing_list_holdups(&hearing) : SNUG_OK;
}
