#include "server/service/round.h"

#include "scheduler/model/hold.h"
#include "scheduler/model/ledger.h"
#include "scheduler/model/names.h"
#include "scheduler/preempt/report.h"
#include "server/service/announce.h"
#include "server/service/inquiry.h"
#include "server/service/leadership.h"
#include "server/service/settle.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    HOLD_SHOWS_MS = 10000 /* by then the watch has brought a hold that was written */
};

/* What was read under the lock, for acting on without it. */
struct round {
    snug_service *service;
    snug_term term;
    snug_arena arena;
    snug_pod_ref pod; /* its name is NULL if the pod is not pending any more */
    snug_hold_state state;
    const char *node, *gpus, *hold;
    bool for_links; /* else shares are in the way, or the pod is one */
    snug_pod_ref *victims;
    size_t victim_count;
    snug_notes blocked;
};

static void release(struct round *round)
{
    snug_arena_release(&round->arena);
}

/* Leaves the inquiry without a fit unless the pod is pending and has no more than a nomination. */
static snug_result inquire(struct round *round, const snug_cluster *cluster, const char *uid,
                           snug_inquiry *inquiry)
{
    static const snug_caller every_rule = { 0 };
    *inquiry = (snug_inquiry){ round->service, &every_rule, &round->arena };
    const snug_record *record = snug_ledger_find(cluster, uid);
    if (record == NULL || record->pending == NULL || record->pod->terminating ||
        (record->claim != NULL && record->claim->state != SNUG_CLAIM_NOMINATED))
        return SNUG_OK;
    SNUG_TRY(snug_pod_ref_of(record->pod, &round->arena, &round->pod));
    round->for_links = record->pod->gpu.demand != 0 && record->pod->gpu.count > 1;
    inquiry->pod = (Snug__K8s__Pod *)record->pending; /* a stored pod is not written to */
    snug_error unused;
    return snug_inquiry_prepare(inquiry, cluster, (snug_offer){ 0 }, &unused);
}

static snug_result note_plan(struct round *round, const snug_option *option, snug_gpu_mask gpus)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    SNUG_KEEP(round->node, snug_arena_strdup(&round->arena, option->node->machine->name->text));
    snug_gpu_mask_format(&text, gpus);
    SNUG_KEEP(round->gpus, snug_text_take(&text, &round->arena));
    snug_hold_format(&text, round->node, gpus);
    SNUG_KEEP(round->hold, snug_text_take(&text, &round->arena));
    SNUG_NEW(&round->arena, round->victims, option->victim_count);
    for (; round->victim_count < option->victim_count; round->victim_count++)
        SNUG_TRY(snug_pod_ref_of(option->victims[round->victim_count].claim->pod, &round->arena,
                                 &round->victims[round->victim_count]));
    return SNUG_OK;
}

static snug_result plan(struct round *round, snug_wish wish)
{
    SNUG_READ_LOCK(round->service, cluster);
    snug_inquiry inquiry;
    SNUG_TRY(inquire(round, cluster, wish.uid, &inquiry));
    if (inquiry.fit == NULL || snug_is_hold(inquiry.fit->question.own))
        return SNUG_OK;
    snug_options options;
    SNUG_TRY(snug_eviction_options(inquiry.fit, round->service->preempt_policy, wish, &options));
    if (options.count == 0)
        return snug_options_explain_blocked(&options, &inquiry.candidate.pod, &round->arena,
                                            &round->blocked);
    return note_plan(round, &options.items[0], options.items[0].choice.gpus);
}

static snug_result write_hold(struct round *round, const char *value, bool *written)
{
    *written = false;
    if (snug_confirm_term(round->service, round->term) != NULL)
        return SNUG_OK;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_annotate_pod(round->service->kube, round->pod, SNUG_ANNOTATION_HOLD, value,
                                    &round->arena, &reply));
    *written = snug_kube_succeeded(&reply);
    if (!*written && reply.status != 404)
        SNUG_LOG(WARNING, "hold not written", { "namespace", round->pod.namespace_name },
                 { "pod", round->pod.name }, { "error", reply.problem });
    return SNUG_OK;
}

snug_result snug_round_begin(snug_service *service, const char *uid, bool *begun)
{
    *begun = false;
    SNUG_SCOPED(release) struct round round = { service, snug_leading_term(service) };
    snug_last_preemption_await(service);
    snug_wish wish;
    SNUG_TRY(snug_wishes_get(&service->wishes, uid, &round.arena, &wish));
    if (wish.uid != NULL)
        SNUG_TRY(plan(&round, wish));
    if (round.blocked.count > 0 && snug_wishes_first_blocked(&service->wishes, uid))
        for (size_t i = 0; i < round.blocked.count; i++)
            snug_announce(service, (snug_event){ round.pod, true, "PreemptionBlocked",
                                                 round.blocked.items[i] });
    if (round.victim_count == 0 ||
        !snug_wishes_grant(&service->wishes, uid, snug_monotonic_ms() + HOLD_SHOWS_MS))
        return SNUG_OK;
    SNUG_TRY(write_hold(&round, round.hold, begun));
    if (!*begun)
        snug_wishes_fail(&service->wishes, uid, snug_monotonic_ms());
    return SNUG_OK;
}

static bool wishes_for(snug_wish wish, const char *node)
{
    for (size_t i = 0; i < wish.node_count; i++)
        if (snug_equal(wish.nodes[i], node))
            return true;
    return false;
}

static snug_result inspect(struct round *round, const char *uid, bool *held)
{
    SNUG_READ_LOCK(round->service, cluster);
    snug_inquiry inquiry;
    SNUG_TRY(inquire(round, cluster, uid, &inquiry));
    *held = inquiry.fit != NULL && snug_is_hold(inquiry.fit->question.own);
    if (!*held)
        return SNUG_OK;
    snug_option option;
    SNUG_TRY(snug_eviction_progress(inquiry.fit, round->service->preempt_policy, &round->state,
                                    &option));
    if (round->state != SNUG_HOLD_OCCUPIED)
        return SNUG_OK;
    return note_plan(round, &option, inquiry.fit->question.own->gpus);
}

static snug_result give_up(struct round *round, const char *why, snug_round_outcome *outcome)
{
    snug_service *service = round->service;
    /* The next round will not count on a stuck pod, so it need not wait. */
    if (round->state != SNUG_HOLD_STUCK)
        snug_wishes_fail(&service->wishes, round->pod.uid, snug_monotonic_ms());
    bool removed;
    SNUG_TRY(write_hold(round, NULL, &removed));
    if (!removed)
        return SNUG_OK;
    *outcome = SNUG_ROUND_GIVEN_UP;
    SNUG_LOG(WARNING, "eviction round given up", { "namespace", round->pod.namespace_name },
             { "pod", round->pod.name }, { "reason", why });
    snug_announce(service, (snug_event){ round->pod, true, "EvictionGivenUp", why });
    return SNUG_OK;
}

static snug_result announce_eviction(struct round *round, snug_pod_ref victim)
{
    const char *to_victim, *to_pod, *what = round->for_links ? "linked GPUs" : "room on GPUs";
    SNUG_KEEP(to_victim,
              snug_arena_printf(
                  &round->arena, "Evicted to free %s %s on %s for a pod of higher priority, %s/%s",
                  what, round->gpus, round->node, round->pod.namespace_name, round->pod.name));
    SNUG_KEEP(to_pod, snug_arena_printf(&round->arena, "Evicted %s/%s to free %s %s on %s",
                                        victim.namespace_name, victim.name, what, round->gpus,
                                        round->node));
    snug_announce(round->service,
                  (snug_event){ victim, false,
                                round->for_links ? "EvictedForLinks" : "EvictedForRoom",
                                to_victim });
    snug_announce(round->service,
                  (snug_event){ round->pod, false,
                                round->for_links ? "FreeingLinkedGpus" : "FreeingGpus", to_pod });
    snug_metrics_count(&round->service->metrics, SNUG_COUNTER_EVICTION);
    SNUG_LOG(INFO, "evicted", { "namespace", victim.namespace_name }, { "pod", victim.name },
             { "node", round->node }, { "forNamespace", round->pod.namespace_name },
             { "forPod", round->pod.name });
    return SNUG_OK;
}

/* Asked of the API server itself, since an eviction cannot be taken back. */
static bool is_still_wanted(struct round *round)
{
    const snug_finding finding = snug_look_up(round->service, round->pod, &round->arena);
    if (finding.standing != SNUG_STANDING_PENDING)
        return false;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&finding.pod->base);
    return meta->deletiontimestamp == NULL &&
           snug_meta_annotation(meta, SNUG_ANNOTATION_HOLD) != NULL;
}

/* The eviction names the victim's version, so that a successor can fence it as it does a Binding.
 */
static bool may_evict(struct round *round, snug_pod_ref victim, snug_eviction *eviction)
{
    const snug_finding finding = snug_look_up(round->service, victim, &round->arena);
    if (finding.standing != SNUG_STANDING_BOUND)
        return false;
    eviction->resource_version = snug_meta(&finding.pod->base)->resourceversion;
    return is_still_wanted(round) && snug_confirm_term(round->service, round->term) == NULL;
}

/* Stops at the first that does not go. A refusal ends the round; anything else is tried again. */
static snug_result evict_all(struct round *round, bool dry_run, snug_round_outcome *outcome)
{
    *outcome = SNUG_ROUND_IDLE;
    for (size_t i = 0; i < round->victim_count; i++) {
        const snug_pod_ref victim = round->victims[i];
        snug_eviction eviction = { dry_run };
        if (!dry_run && !may_evict(round, victim, &eviction))
            return SNUG_OK;
        snug_kube_reply reply;
        SNUG_TRY(
            snug_kube_evict_pod(round->service->kube, victim, eviction, &round->arena, &reply));
        if (reply.status == 403 || reply.status == 429 || reply.status == 400) {
            const char *why;
            SNUG_KEEP(why, snug_arena_printf(&round->arena, "%s/%s could not be evicted: %s",
                                             victim.namespace_name, victim.name, reply.problem));
            return give_up(round, why, outcome);
        }
        if (!snug_kube_succeeded(&reply))
            return SNUG_OK;
        if (!dry_run)
            SNUG_TRY(announce_eviction(round, victim));
    }
    *outcome = SNUG_ROUND_EVICTED;
    return SNUG_OK;
}

snug_result snug_round_advance(snug_service *service, const char *uid, bool overdue,
                               snug_round_outcome *outcome)
{
    SNUG_SCOPED(release) struct round round = { service, snug_leading_term(service) };
    bool held;
    *outcome = SNUG_ROUND_IDLE;
    SNUG_TRY(inspect(&round, uid, &held));
    if (!held || round.state == SNUG_HOLD_DRAINING) {
        *outcome = held ? SNUG_ROUND_DRAINING : SNUG_ROUND_ENDED;
        return SNUG_OK;
    }
    if (round.state == SNUG_HOLD_STUCK)
        return give_up(&round, "a pod on the GPUs held for the pod is stuck in Terminating",
                       outcome);
    if (round.state == SNUG_HOLD_BROKEN)
        return give_up(&round, "the GPUs held for the pod can no longer be freed for it", outcome);
    if (overdue)
        return give_up(
            &round,
            round.state == SNUG_HOLD_CLEAR
                ? "the pod did not come to use the GPUs held for it"
                : "the holders of the GPUs held for the pod could not be evicted in time",
            outcome);

    /* Only kube-scheduler's refusal shows that nothing but its GPUs keeps the pod off that node. */
    snug_wish wish;
    SNUG_TRY(snug_wishes_get(&service->wishes, uid, &round.arena, &wish));
    if (round.state == SNUG_HOLD_CLEAR || !wishes_for(wish, round.node))
        return SNUG_OK;
    /* A rehearsal first, so that no pod dies for a set that another's budget keeps incomplete. */
    SNUG_TRY(evict_all(&round, true, outcome));
    return *outcome == SNUG_ROUND_EVICTED ? evict_all(&round, false, outcome) : SNUG_OK;
}

snug_result snug_round_close(snug_service *service, const char *uid, snug_round_outcome *outcome)
{
    SNUG_SCOPED(release) struct round round = { service };
    bool held;
    *outcome = SNUG_ROUND_GIVEN_UP;
    SNUG_TRY(inspect(&round, uid, &held));
    if (!held && (round.pod.name == NULL ||
                  snug_fence(service, round.pod, &round.arena).standing != SNUG_STANDING_UNKNOWN))
        *outcome = SNUG_ROUND_ENDED;
    return SNUG_OK;
}
