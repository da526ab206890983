#include "scheduler/model/census.h"
#include "scheduler/score/ranking.h"
#include "server/service/booking.h"
#include "server/service/extender.h"
#include "server/service/rejections.h"
#include "server/system/clock.h"

/* A bind follows its filter within milliseconds, unless kube-scheduler has given the pod up. */
enum {
    RESERVATION_MS = 5000
};

struct filtering {
    snug_inquiry inquiry;
    const Snug__V1__FilterRequest *request;
    Snug__V1__FilterResponse *response;
    snug_refusals refusals;
    const char *to_reserve; /* a node's name, or NULL */
    bool was_reserved;
    uint64_t reasons;  /* a bit for each that a rejection gives */
    bool is_uncounted; /* a GPU pod that only this call can bring to the census */
    bool is_recorded;  /* by the watch, in this version or a later one */
    const char *key;
};

static snug_result name_of(const snug_node *node, snug_arena *arena, char **name)
{
    SNUG_KEEP(*name, snug_arena_strdup(arena, node->machine->name->text));
    return SNUG_OK;
}

static size_t shortlist_for(const snug_inquiry *inquiry)
{
    const snug_candidate *candidate = &inquiry->candidate;
    const bool applies = candidate->pod.gpu.resource && !snug_candidate_has_preferences(candidate);
    return applies ? inquiry->service->shortlist : 0;
}

static snug_result list_best_first(struct filtering *filtering)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    Snug__V1__FilterResponse *response = filtering->response;
    const size_t limit = filtering->request->limit;
    snug_ranking ranking;
    SNUG_TRY(
        snug_rank(inquiry->fit, &inquiry->nodes, limit ? limit : shortlist_for(inquiry), &ranking));
    SNUG_NEW(inquiry->arena, response->node_names, ranking.count);
    for (; response->n_node_names < ranking.count; response->n_node_names++)
        SNUG_TRY(name_of(ranking.items[response->n_node_names].node, inquiry->arena,
                         &response->node_names[response->n_node_names]));
    return SNUG_OK;
}

static snug_result keep_shortlist(struct filtering *filtering, size_t limit)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    snug_ranking ranking;
    SNUG_TRY(snug_rank(inquiry->fit, &inquiry->nodes, limit, &ranking));
    SNUG_TRY(snug_bitset_init(&inquiry->nodes, inquiry->arena, inquiry->nodes.size));
    for (size_t i = 0; i < ranking.count; i++)
        snug_bitset_add(&inquiry->nodes, ranking.items[i].node->id);
    if (ranking.count > 0)
        SNUG_KEEP(filtering->to_reserve,
                  snug_arena_strdup(inquiry->arena, ranking.items[0].node->machine->name->text));
    return SNUG_OK;
}

static bool is_for_a_scheduler(const struct filtering *filtering)
{
    return filtering->inquiry.caller->is_kube_scheduler || filtering->request->for_scheduler;
}

static snug_result list_as_offered(struct filtering *filtering)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    Snug__V1__FilterResponse *response = filtering->response;
    if (inquiry->caller->is_kube_scheduler && shortlist_for(inquiry) > 0)
        SNUG_TRY(keep_shortlist(filtering, shortlist_for(inquiry)));
    const bool passes_unknown = snug_inquiry_on_unknown_node(inquiry).reason == SNUG_FITS;
    SNUG_NEW(inquiry->arena, response->node_names, inquiry->offer.count);
    for (size_t i = 0; i < inquiry->offer.count; i++)
        if (inquiry->ids[i] == SNUG_NO_NODE ? passes_unknown
                                            : snug_bitset_has(&inquiry->nodes, inquiry->ids[i]))
            response->node_names[response->n_node_names++] = inquiry->offer.names[i];
    return SNUG_OK;
}

/* kube-scheduler does not preempt on a node where it counts enough free GPUs, so snugd may. */
static snug_result note_wish(const struct filtering *filtering)
{
    const snug_inquiry *inquiry = &filtering->inquiry;
    snug_wishes *wishes = &inquiry->service->wishes;
    if (filtering->response->n_node_names > 0) {
        snug_wishes_drop(wishes, filtering->key);
        return SNUG_OK;
    }
    snug_wish wish = { filtering->key };
    for (size_t i = 0; i < inquiry->offer.count; i++)
        if (inquiry->ids[i] != SNUG_NO_NODE &&
            snug_reason_escapes_counting(
                snug_refusal_of(&filtering->refusals, inquiry->ids[i]).reason))
            SNUG_PUSH(inquiry->arena, wish.nodes, wish.node_count, inquiry->offer.names[i]);
    return wish.node_count > 0 ? snug_wishes_put(wishes, wish, snug_monotonic_ms()) : SNUG_OK;
}

static snug_result note_outcome(struct filtering *filtering)
{
    const snug_inquiry *inquiry = &filtering->inquiry;
    snug_service *service = inquiry->service;
    const snug_cluster *cluster = inquiry->view.cluster;
    if (service->evict_rate > 0 && inquiry->caller->is_kube_scheduler)
        SNUG_TRY(note_wish(filtering));
    /* Only the nodes that a scheduler names are known to be ones that it would take. */
    if (filtering->response->n_node_names > 0 || inquiry->offer.whole_cluster) {
        snug_refused_pods_forget(&service->refused, filtering->key);
        return SNUG_OK;
    }
    snug_refused_pod refused = { .uid = filtering->key,
                                 .gpu_rules_only = inquiry->caller->gpu_rules_only ||
                                                   filtering->request->for_scheduler,
                                 .offered_at = cluster->changes,
                                 .changes = cluster->changes,
                                 .refused_at = snug_monotonic_ms() };
    SNUG_TRY(snug_bitset_init(&refused.offered, inquiry->arena, cluster->node_count));
    for (size_t i = 0; i < inquiry->offer.count; i++)
        if (inquiry->ids[i] < refused.offered.size)
            snug_bitset_add(&refused.offered, inquiry->ids[i]);
    return snug_refused_pods_put(&service->refused, &refused);
}

static snug_result list_verdicts(struct filtering *filtering)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    const bool for_a_scheduler = is_for_a_scheduler(filtering);
    snug_refusals *refusals = NULL;
    if (!filtering->request->omit_rejected || filtering->request->for_scheduler) {
        refusals = &filtering->refusals;
        SNUG_TRY(snug_refusals_init(refusals, inquiry->arena, inquiry->nodes.size));
    }
    SNUG_TRY(snug_fit_narrow(inquiry->fit, &inquiry->nodes, refusals));
    SNUG_TRY(for_a_scheduler ? list_as_offered(filtering) : list_best_first(filtering));
    /* kube-scheduler shows reasons only if no node is left, yet it would decode them all. */
    if (refusals == NULL || filtering->to_reserve != NULL)
        return SNUG_OK;
    return snug_list_rejections(inquiry, refusals,
                                for_a_scheduler ? SNUG_WORDING_GROUPED : SNUG_WORDING_DETAILED,
                                filtering->response, &filtering->reasons);
}

static bool may_shortlist(const snug_inquiry *inquiry)
{
    return inquiry->fit->question.unchecked.count == 0 &&
           !snug_candidate_has_preferences(&inquiry->candidate) &&
           snug_is_empty(snug_pod_status(inquiry->pod)->nominatednodename);
}

/* A shortlist by every rule, or else the GPU rules alone, so as not to overrule the scheduler. */
static snug_result answer_scheduler(struct filtering *filtering)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    if (filtering->request->limit > 0 && may_shortlist(inquiry)) {
        SNUG_TRY(snug_fit_narrow(inquiry->fit, &inquiry->nodes, NULL));
        SNUG_TRY(list_best_first(filtering));
        filtering->response->shortlisted = filtering->response->n_node_names > 0;
        if (filtering->response->shortlisted)
            return SNUG_OK;
    }
    SNUG_TRY(snug_inquiry_offer_again(inquiry));
    const snug_fit_options options = { true, inquiry->fit->question.memo };
    SNUG_TRY(snug_fit_prepare(&inquiry->view, &inquiry->candidate, &inquiry->scope, options,
                              &inquiry->fit));
    return list_verdicts(filtering);
}

static snug_result judge(struct filtering *filtering, snug_offer offer, snug_error *error)
{
    snug_inquiry *inquiry = &filtering->inquiry;
    const snug_caller *caller = inquiry->caller;
    SNUG_READ_LOCK(inquiry->service, cluster);
    SNUG_TRY(snug_inquiry_prepare(inquiry, cluster, offer, error));
    const snug_question *question = &inquiry->fit->question;
    filtering->key = inquiry->candidate.pod.key;
    filtering->was_reserved = question->own && question->own->state == SNUG_CLAIM_RESERVED;
    filtering->is_uncounted = inquiry->service->kube == NULL &&
                              inquiry->candidate.pod.gpu.resource != NULL &&
                              snug_census_find(inquiry->view.cluster, filtering->key).class == NULL;
    const snug_record *record = snug_ledger_find(inquiry->view.cluster, filtering->key);
    filtering->is_recorded = snug_is_recorded(record, inquiry->pod) && record->reported;
    filtering->response->unchecked = question->unchecked.items;
    filtering->response->n_unchecked = question->unchecked.count;

    SNUG_TRY(filtering->request->for_scheduler ? answer_scheduler(filtering)
                                               : list_verdicts(filtering));
    const bool wakes = is_for_a_scheduler(filtering) && caller->may_write && inquiry->service->kube;
    return wakes ? note_outcome(filtering) : SNUG_OK;
}

/* Without this, the next pod's filter would often be offered the same GPUs. */
static snug_result move_reservation(const struct filtering *filtering, snug_error *error)
{
    const snug_inquiry *inquiry = &filtering->inquiry;
    SNUG_WRITE_LOCK(inquiry->service, cluster);
    snug_record *record = snug_ledger_find(cluster, filtering->key);
    if (record != NULL && record->claim != NULL && record->claim->state > SNUG_CLAIM_RESERVED)
        return SNUG_OK;
    Snug__K8s__Pod *pod = inquiry->pod;
    SNUG_TRY(snug_prefer_recorded(record, inquiry->arena, &pod));
    if (record != NULL && record->claim != NULL && record->claim->state == SNUG_CLAIM_RESERVED)
        snug_ledger_release(cluster, record);
    if (filtering->to_reserve == NULL)
        return SNUG_OK;
    /* If the node has filled up since it was judged, bind will say so. */
    snug_booked booked;
    const snug_booking booking = { filtering->to_reserve, SNUG_CLAIM_RESERVED,
                                   .due = snug_monotonic_ms() + RESERVATION_MS };
    return snug_book(cluster, inquiry->caller, pod, booking, inquiry->arena, &booked, error);
}

static snug_result count_as_pending(snug_service *service, const Snug__K8s__Pod *pod,
                                    snug_error *error)
{
    SNUG_WRITE_LOCK(service, cluster);
    return snug_census_count_passer(cluster, pod, error);
}

snug_result snug_filter(snug_service *service, const snug_caller *caller,
                        const Snug__V1__FilterRequest *request, snug_offer offer, snug_arena *arena,
                        Snug__V1__FilterResponse *response, snug_error *error)
{
    struct filtering filtering = { { service, caller, arena }, request, response };
    SNUG_TRY(snug_inquiry_read(&filtering.inquiry, request->pod, request->manifest, error));
    offer.unnamed = request->omit_rejected && !caller->is_kube_scheduler;
    SNUG_TRY(judge(&filtering, offer, error));
    const bool passed = response->n_node_names > 0;
    snug_metrics_count(&service->metrics,
                       passed ? SNUG_COUNTER_FILTER_PASSED : SNUG_COUNTER_FILTER_REFUSED);
    if (!passed)
        snug_metrics_count_refusal(&service->metrics, filtering.reasons);

    /* Beside an API server, a pod that it has not stored is only a question. */
    const Snug__K8s__Pod *pod = filtering.inquiry.pod;
    if (!caller->may_write || (service->kube != NULL && !snug_pod_is_stored(pod)))
        return SNUG_OK;
    /* A bind may overtake the watch, and without an API server there is no watch. */
    if (service->kube == NULL || !filtering.is_recorded)
        SNUG_TRY(snug_recent_pods_put(&service->recent, pod));
    if (is_for_a_scheduler(&filtering) && filtering.is_uncounted && filtering.to_reserve == NULL)
        SNUG_TRY(count_as_pending(service, pod, error));
    const bool reserves =
        is_for_a_scheduler(&filtering) && (filtering.to_reserve != NULL || filtering.was_reserved);
    return reserves ? move_reservation(&filtering, error) : SNUG_OK;
}
