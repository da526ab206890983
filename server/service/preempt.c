#include "scheduler/model/hold.h"
#include "scheduler/preempt/report.h"
#include "scheduler/preempt/review.h"
#include "server/service/announce.h"
#include "server/service/eviction_plan.h"
#include "server/service/extender.h"
#include "server/service/settle.h"
#include "server/system/clock.h"

struct preempting {
    snug_inquiry inquiry;
    const Snug__V1__PreemptRequest *request;
    Snug__V1__PreemptResponse *response;
    bool has_unknown_fields, may_be_stale;
    bool acts; /* kube-scheduler will carry out the answer, on a cluster that snugd mirrors */
    snug_pod_ref pod;
};

static snug_result prepare_gpus_only(snug_inquiry *inquiry, snug_preemptor **preemptor)
{
    snug_fit *fit;
    const snug_fit_options options = { true, inquiry->fit->question.memo };
    SNUG_TRY(snug_fit_prepare(&inquiry->view, &inquiry->candidate, &inquiry->scope, options, &fit));
    SNUG_NEW(inquiry->arena, *preemptor, 1);
    return snug_preemptor_prepare(fit, inquiry->service->preempt_policy, *preemptor);
}

static snug_result review_all(struct preempting *preempting, bool gpu_rules_only,
                              snug_options *options)
{
    snug_inquiry *inquiry = &preempting->inquiry;
    snug_reviewer reviewer = { .has_unknown_fields = preempting->has_unknown_fields ||
                                                     preempting->request->keep_victims,
                               .may_be_stale = preempting->may_be_stale,
                               .effort = snug_effort_among(inquiry->offer.count) };
    SNUG_NEW(inquiry->arena, reviewer.whole, 1);
    SNUG_TRY(
        snug_preemptor_prepare(inquiry->fit, inquiry->service->preempt_policy, reviewer.whole));
    if (inquiry->offer.whole_cluster)
        return snug_best_options_among(reviewer.whole, &inquiry->nodes, preempting->request->limit,
                                       options);
    if (gpu_rules_only)
        SNUG_TRY(prepare_gpus_only(inquiry, &reviewer.gpus_only));
    for (size_t i = 0; i < inquiry->offer.count; i++) {
        const Snug__V1__PreemptCandidate *candidate = preempting->request->candidates[i];
        if (!snug_bitset_has(&inquiry->nodes, inquiry->ids[i]))
            continue;
        snug_bitset_remove(&inquiry->nodes, inquiry->ids[i]); /* once, if it is named twice */
        snug_option option;
        SNUG_TRY(snug_review(&reviewer, inquiry->view.nodes[inquiry->ids[i]],
                             candidate->victim_uids, candidate->n_victim_uids, &option));
        SNUG_TRY(snug_options_add(options, &option, inquiry->arena));
    }
    return snug_options_finish(options, inquiry->arena);
}

/* kube-scheduler never offers a node that only snug refused, yet there it may cost less. */
static snug_result leave_to_eviction(struct preempting *preempting, const snug_option *best,
                                     bool *left)
{
    snug_inquiry *inquiry = &preempting->inquiry;
    snug_service *service = inquiry->service;
    snug_wish wish;
    SNUG_TRY(snug_wishes_get(&service->wishes, preempting->pod.uid, inquiry->arena, &wish));
    *left = false;
    if (wish.uid == NULL)
        return SNUG_OK;
    snug_options rounds = { 0 };
    /* A round that failed may fail every time, as when snugd has no right to evict. */
    if (!wish.has_failed)
        SNUG_TRY(snug_eviction_options(inquiry->fit, service->preempt_policy, wish, &rounds));
    *left = (rounds.count > 0 && snug_option_compare(&rounds.items[0], best) < 0) ||
            !snug_wishes_withdraw(&service->wishes, wish.uid, snug_monotonic_ms());
    return SNUG_OK;
}

/* kube-scheduler deletes what it is told to, so a terminating pod that outranks the pod stays out.
 */
static void keep_lower_priority(Snug__V1__PreemptionOption *option, int32_t priority)
{
    size_t kept = 0;
    for (size_t i = 0; i < option->n_pods; i++) {
        Snug__V1__Victim *pod = option->pods[i];
        if (pod->priority >= priority)
            continue;
        size_t at = kept++;
        for (; at > 0 && option->pods[at - 1]->priority < pod->priority; at--)
            option->pods[at] = option->pods[at - 1];
        option->pods[at] = pod;
    }
    option->n_pods = kept;
}

static snug_result report_best(struct preempting *preempting, const snug_options *options)
{
    snug_inquiry *inquiry = &preempting->inquiry;
    Snug__V1__PreemptResponse *response = preempting->response;
    const size_t limit = preempting->request->limit;
    for (size_t i = 0; i < options->count && (limit == 0 || response->n_options < limit); i++) {
        if (snug_option_compare(&options->items[i], &options->items[0]) != 0)
            break;
        Snug__V1__PreemptionOption *option;
        SNUG_TRY(snug_option_report(&options->items[i], inquiry->arena, &option));
        keep_lower_priority(option, inquiry->candidate.pod.priority);
        if (option->n_pods > 0)
            SNUG_PUSH(inquiry->arena, response->options, response->n_options, option);
    }
    return SNUG_OK;
}

/*
 * Naming the pods that it waits for would gain nothing, and is a risk. If they have gone by the
 * time kube-scheduler 1.34 deletes them, no event follows, and it leaves the pod for five minutes.
 */
static bool is_already_waiting(const snug_inquiry *inquiry, const snug_options *options)
{
    const snug_claim *own = inquiry->fit->question.own;
    if (!inquiry->caller->is_kube_scheduler || own == NULL || own->state != SNUG_CLAIM_NOMINATED)
        return false;
    for (size_t i = 0; i < options->count; i++)
        if (options->items[i].node->id == own->node)
            return options->items[i].victim_count == 0;
    return false;
}

/* No event tells the scheduler that a pod has not left. */
static snug_result wake_if_stuck(const struct preempting *preempting, const snug_option *best)
{
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < best->awaited.count; i++)
        if (best->awaited.items[i]->pod->stuck_at < first)
            first = best->awaited.items[i]->pod->stuck_at;
    if (first == INT64_MAX)
        return SNUG_OK;
    return snug_refused_pods_wake_at(&preempting->inquiry.service->refused, preempting->pod.uid,
                                     first);
}

static snug_result answer(struct preempting *preempting, bool gpu_rules_only, snug_notes *notes)
{
    snug_inquiry *inquiry = &preempting->inquiry;
    if (!snug_may_preempt(&inquiry->candidate))
        return snug_notes_add(notes, inquiry->arena, "the pod's preemptionPolicy is Never");
    if (snug_is_hold(inquiry->fit->question.own))
        return SNUG_OK; /* its eviction round is under way */
    snug_options options = { 0 };
    SNUG_TRY(review_all(preempting, gpu_rules_only, &options));
    if (options.count == 0)
        return snug_options_explain_blocked(&options, &inquiry->candidate.pod, inquiry->arena,
                                            notes);
    preempting->response->needs_no_victim = options.items[0].victim_count == 0;
    bool left = false;
    if (preempting->acts) {
        SNUG_TRY(leave_to_eviction(preempting, &options.items[0], &left));
        SNUG_TRY(wake_if_stuck(preempting, &options.items[0]));
    }
    if (left || (preempting->acts && is_already_waiting(inquiry, &options)))
        return SNUG_OK;
    return report_best(preempting, &options);
}

static snug_result judge(struct preempting *preempting, bool gpu_rules_only, snug_offer offer,
                         snug_error *error)
{
    snug_inquiry *inquiry = &preempting->inquiry;
    SNUG_READ_LOCK(inquiry->service, cluster);
    SNUG_TRY(snug_inquiry_prepare(inquiry, cluster, offer, error));
    SNUG_TRY(snug_pod_ref_of(&inquiry->candidate.pod, inquiry->arena, &preempting->pod));
    snug_notes notes = { 0 };
    SNUG_TRY(answer(preempting, gpu_rules_only, &notes));
    preempting->response->notes = notes.items;
    preempting->response->n_notes = notes.count;
    return SNUG_OK;
}

snug_result snug_preempt(snug_service *service, const snug_caller *caller,
                         const Snug__V1__PreemptRequest *request, bool has_unknown_fields,
                         snug_arena *arena, Snug__V1__PreemptResponse *response, snug_error *error)
{
    /* Other victims than kube-scheduler's have to satisfy its rules too. */
    snug_caller every_rule = *caller;
    every_rule.gpu_rules_only = false;
    struct preempting preempting = {
        { service, &every_rule, arena }, request, response, has_unknown_fields
    };
    SNUG_TRY(snug_inquiry_read(&preempting.inquiry, request->pod, request->manifest, error));
    preempting.acts = (caller->is_kube_scheduler || request->for_scheduler) && caller->may_write &&
                      service->kube != NULL && snug_pod_is_stored(preempting.inquiry.pod);

    snug_offer offer = { .count = request->n_candidates,
                         .whole_cluster =
                             request->n_candidates == 0 && !caller->is_kube_scheduler };
    SNUG_NEW(arena, offer.names, offer.count);
    for (size_t i = 0; i < offer.count; i++)
        offer.names[i] = request->candidates[i]->node;
    if (preempting.acts && request->keep_victims)
        snug_last_preemption_discard(service, preempting.inquiry.pod->metadata->uid);
    if (preempting.acts)
        preempting.may_be_stale = snug_last_preemption_await(service);
    SNUG_TRY(judge(&preempting, caller->gpu_rules_only || request->for_scheduler, offer, error));
    const bool found = response->n_options > 0;
    snug_metrics_count(&service->metrics,
                       found ? SNUG_COUNTER_PREEMPT_VICTIMS : SNUG_COUNTER_PREEMPT_NONE);
    if (!preempting.acts)
        return SNUG_OK;
    /* kube-scheduler's own message would only say that there is no candidate. */
    for (size_t i = 0; i < response->n_notes; i++)
        snug_announce(
            service, (snug_event){ preempting.pod, true, "PreemptionBlocked", response->notes[i] });
    return found ? snug_last_preemption_note(service, preempting.pod.uid, response) : SNUG_OK;
}
