/*
 * An eviction attempt frees GPUs for one pod. Each step follows from the hold on that pod and from
 * the cluster, so a restart carries an attempt on and starts no other.
 */
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/model/node/assignment.h"
#include "scheduler/preempt/options.h"
#include "server/service/eviction.h"
#include "server/service/extender.h"
#include "server/service/gangs.h"
#include "server/service/reconcile.h"
#include "server/service/upkeep.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    HOLD_SHOWS_MS = 10000, /* by then the watch has brought a hold that was written */
    STEP_EVERY_MS = 500,
    RETRY_REQUEST_MS = 3000, /* that cannot be met now */
};

struct step {
    snug_room_event event;
    bool is_progress; /* without any, an attempt becomes overdue */
};

/* What was read under the lock, for acting on without it. */
struct attempt {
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

static void release(struct attempt *attempt)
{
    snug_arena_release(&attempt->arena);
}

/* Room is made for a whole gang or not at all, so its members' holds are not for this file. */
static bool is_member(snug_service *service, const snug_pod *pod)
{
    return pod->gang != NULL && snug_is_tracked_member(service, pod->key);
}

/* Leaves the query without a fit unless the pod is pending and has no more than a nomination. */
static snug_result prepare_query(struct attempt *attempt, const snug_cluster *cluster,
                                 const char *uid, snug_pod_query *query)
{
    *query = (snug_pod_query){ &attempt->arena };
    const snug_record *record = snug_ledger_find(cluster, uid);
    if (record == NULL || record->pending == NULL || record->pod->terminating ||
        is_member(attempt->service, record->pod) ||
        (record->assignment != NULL && record->assignment->state != SNUG_ASSIGNMENT_NOMINATED))
        return SNUG_OK;
    SNUG_TRY(snug_pod_ref_of(record->pod, &attempt->arena, &attempt->pod));
    attempt->for_links =
        record->pod->gpu.percent == 0 && snug_gpu_ask_demand(&record->pod->gpu) != 0;
    return snug_pod_query_prepare_stored(query, cluster, record->pending);
}

static snug_result note_plan(struct attempt *attempt, const snug_option *option, snug_gpu_mask gpus)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    SNUG_KEEP(attempt->node, snug_arena_strdup(&attempt->arena, option->node->machine->name->text));
    snug_gpu_mask_format(&text, gpus);
    SNUG_KEEP(attempt->gpus, snug_text_take(&text, &attempt->arena));
    snug_hold_format(&text, attempt->node, gpus);
    SNUG_KEEP(attempt->hold, snug_text_take(&text, &attempt->arena));
    SNUG_NEW(&attempt->arena, attempt->victims, option->victim_count);
    for (; attempt->victim_count < option->victim_count; attempt->victim_count++)
        SNUG_TRY(snug_pod_ref_of(option->victims[attempt->victim_count].assignment->pod,
                                 &attempt->arena, &attempt->victims[attempt->victim_count]));
    return SNUG_OK;
}

static snug_result plan(struct attempt *attempt, const char *uid, snug_eviction_request request)
{
    SNUG_READ_LOCK(attempt->service, cluster);
    snug_pod_query query;
    SNUG_TRY(prepare_query(attempt, cluster, uid, &query));
    if (query.fit == NULL || snug_is_hold(query.fit->cycle.own))
        return SNUG_OK;
    snug_options options;
    SNUG_TRY(snug_eviction_options(query.fit, attempt->service->preempt_policy, request, &options));
    if (options.count == 0)
        return snug_options_explain_blocked(&options, &query.incoming.pod, &attempt->arena,
                                            &attempt->blocked);
    return note_plan(attempt, &options.items[0], options.items[0].choice.gpus);
}

static snug_result write_hold(struct attempt *attempt, const char *value, bool *written)
{
    *written = false;
    if (snug_confirm_term(attempt->service, attempt->term) != NULL)
        return SNUG_OK;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_annotate_pod(attempt->service->kube, attempt->pod, SNUG_ANNOTATION_HOLD,
                                    value, &attempt->arena, &reply));
    *written = snug_kube_succeeded(&reply);
    if (!*written && reply.status != 404)
        SNUG_LOG(WARNING, "hold not written", { "namespace", attempt->pod.namespace_name },
                 { "pod", attempt->pod.name }, { "error", reply.problem });
    return SNUG_OK;
}

/* kube-scheduler's own preemption need not wait for another attempt. */
static void note_failure(const struct attempt *attempt, snug_room_event event)
{
    SNUG_TRACKED_LOCK(attempt->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, attempt->pod.uid);
    snug_tracked_pod_apply(pods, pod, event);
    /* The next attempt will not count on a stuck pod, so it need not wait. */
    if (pod == NULL || pod->request.value.node_count == 0 || attempt->state == SNUG_HOLD_STUCK)
        return;
    pod->request.value.has_failed = true;
    pod->request.not_before = snug_monotonic_ms() + SNUG_EVICTION_COOL_DOWN_MS;
}

/* Once for each time that kube-scheduler refuses the pod. */
static void tell_why_blocked(const struct attempt *attempt)
{
    SNUG_TRACKED_LOCK(attempt->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, attempt->pod.uid);
    if (pod == NULL || pod->request.told_blocked)
        return;
    pod->request.told_blocked = true;
    for (size_t i = 0; i < attempt->blocked.count; i++)
        snug_post_event(attempt->service, (snug_event){ attempt->pod, true, "PreemptionBlocked",
                                                        attempt->blocked.items[i] });
}

/* False if the request has been withdrawn meanwhile. Otherwise it no longer can be. */
static bool accept_request(const struct attempt *attempt)
{
    SNUG_TRACKED_LOCK(attempt->service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, attempt->pod.uid);
    if (pod == NULL || pod->request.value.node_count == 0 ||
        !snug_tracked_pod_apply(pods, pod, SNUG_HOLD_WRITTEN))
        return false;
    pod->request.not_before = snug_monotonic_ms() + HOLD_SHOWS_MS;
    return true;
}

/* Writes the hold if the pod's request can be met now. Every step may wait for the API server. */
static snug_result begin_attempt(snug_service *service, const char *uid, bool *begun)
{
    *begun = false;
    SNUG_SCOPED(release) struct attempt attempt = { service, snug_leading_term(service) };
    snug_await_preemption(service);
    snug_eviction_request request;
    SNUG_TRY(snug_tracked_copy_request(&service->tracked, uid, &attempt.arena, &request));
    if (request.node_count > 0)
        SNUG_TRY(plan(&attempt, uid, request));
    if (attempt.blocked.count > 0)
        tell_why_blocked(&attempt);
    if (attempt.victim_count == 0 || !accept_request(&attempt))
        return SNUG_OK;
    SNUG_TRY(write_hold(&attempt, attempt.hold, begun));
    if (!*begun)
        note_failure(&attempt, SNUG_EVICTION_ENDED);
    return SNUG_OK;
}

static snug_result inspect(struct attempt *attempt, const char *uid, bool *held)
{
    SNUG_READ_LOCK(attempt->service, cluster);
    snug_pod_query query;
    SNUG_TRY(prepare_query(attempt, cluster, uid, &query));
    *held = query.fit != NULL && snug_is_hold(query.fit->cycle.own);
    if (!*held)
        return SNUG_OK;
    snug_option option;
    SNUG_TRY(snug_eviction_progress(query.fit, attempt->service->preempt_policy, &attempt->state,
                                    &option));
    if (attempt->state != SNUG_HOLD_OCCUPIED)
        return SNUG_OK;
    return note_plan(attempt, &option, query.fit->cycle.own->gpus);
}

static snug_result give_up(struct attempt *attempt, const char *why, struct step *step)
{
    /* First, since kube-scheduler may ask for victims as soon as the hold has gone. */
    note_failure(attempt, SNUG_HOLD_REMOVED);
    bool removed;
    SNUG_TRY(write_hold(attempt, NULL, &removed));
    if (!removed)
        return SNUG_OK;
    *step = (struct step){ SNUG_HOLD_REMOVED, .is_progress = true };
    SNUG_LOG(WARNING, "eviction attempt given up", { "namespace", attempt->pod.namespace_name },
             { "pod", attempt->pod.name }, { "reason", why });
    snug_post_event(attempt->service, (snug_event){ attempt->pod, true, "EvictionGivenUp", why });
    return SNUG_OK;
}

static snug_result report_eviction(struct attempt *attempt, snug_pod_ref victim)
{
    const char *to_victim, *to_pod, *what = attempt->for_links ? "linked GPUs" : "room on GPUs";
    SNUG_KEEP(to_victim,
              snug_arena_printf(&attempt->arena,
                                "Evicted to free %s %s on %s for a pod of higher priority, %s/%s",
                                what, attempt->gpus, attempt->node, attempt->pod.namespace_name,
                                attempt->pod.name));
    SNUG_KEEP(to_pod, snug_arena_printf(&attempt->arena, "Evicted %s/%s to free %s %s on %s",
                                        victim.namespace_name, victim.name, what, attempt->gpus,
                                        attempt->node));
    snug_post_event(attempt->service,
                    (snug_event){ victim, false,
                                  attempt->for_links ? "EvictedForLinks" : "EvictedForRoom",
                                  to_victim });
    snug_post_event(attempt->service,
                    (snug_event){ attempt->pod, false,
                                  attempt->for_links ? "FreeingLinkedGpus" : "FreeingGpus",
                                  to_pod });
    snug_metrics_count(&attempt->service->metrics, SNUG_COUNTER_EVICTION);
    SNUG_LOG(INFO, "evicted", { "namespace", victim.namespace_name }, { "pod", victim.name },
             { "node", attempt->node }, { "forNamespace", attempt->pod.namespace_name },
             { "forPod", attempt->pod.name });
    return SNUG_OK;
}

/* Asked of the API server itself, since an eviction cannot be taken back. */
static bool is_still_wanted(struct attempt *attempt)
{
    const snug_pod_lookup lookup = snug_look_up(attempt->service, attempt->pod, &attempt->arena);
    if (lookup.state != SNUG_POD_PENDING)
        return false;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&lookup.pod->base);
    return meta->deletiontimestamp == NULL &&
           snug_meta_annotation(meta, SNUG_ANNOTATION_HOLD) != NULL;
}

/* The eviction names the victim's version, so that a successor can fence it like a Binding. */
static bool may_evict(struct attempt *attempt, snug_pod_ref victim, snug_eviction *eviction)
{
    const snug_pod_lookup lookup = snug_look_up(attempt->service, victim, &attempt->arena);
    if (lookup.state != SNUG_POD_BOUND)
        return false;
    eviction->resource_version = snug_meta(&lookup.pod->base)->resourceversion;
    return is_still_wanted(attempt) && snug_confirm_term(attempt->service, attempt->term) == NULL;
}

/* Stops at the first that does not go. A refusal ends the attempt; anything else is tried again. */
static snug_result evict_all(struct attempt *attempt, bool dry_run, struct step *step)
{
    *step = (struct step){ SNUG_HOLD_KEPT };
    for (size_t i = 0; i < attempt->victim_count; i++) {
        const snug_pod_ref victim = attempt->victims[i];
        snug_eviction eviction = { dry_run };
        if (!dry_run && !may_evict(attempt, victim, &eviction))
            return SNUG_OK;
        snug_kube_reply reply;
        SNUG_TRY(
            snug_kube_evict_pod(attempt->service->kube, victim, eviction, &attempt->arena, &reply));
        if (snug_eviction_is_refused(&reply)) {
            const char *why;
            SNUG_KEEP(why, snug_arena_printf(&attempt->arena, "%s/%s could not be evicted: %s",
                                             victim.namespace_name, victim.name, reply.problem));
            return give_up(attempt, why, step);
        }
        if (!snug_kube_succeeded(&reply))
            return SNUG_OK;
        if (!dry_run)
            SNUG_TRY(report_eviction(attempt, victim));
    }
    *step = (struct step){ SNUG_VICTIMS_EVICTED, .is_progress = true };
    return SNUG_OK;
}

/* Takes the next step. If `overdue`, an attempt that is not waiting for its victims is given up. */
static snug_result advance_attempt(snug_service *service, const char *uid, bool overdue,
                                   struct step *step)
{
    SNUG_SCOPED(release) struct attempt attempt = { service, snug_leading_term(service) };
    bool held;
    *step = (struct step){ SNUG_HOLD_KEPT };
    SNUG_TRY(inspect(&attempt, uid, &held));
    if (!held || attempt.state == SNUG_HOLD_DRAINING) {
        *step = (struct step){ held ? SNUG_HOLD_KEPT : SNUG_EVICTION_ENDED, .is_progress = true };
        return SNUG_OK;
    }
    if (attempt.state == SNUG_HOLD_STUCK)
        return give_up(&attempt, "a pod on the GPUs held for the pod is stuck in Terminating",
                       step);
    if (attempt.state == SNUG_HOLD_BROKEN)
        return give_up(&attempt, "the GPUs held for the pod can no longer be freed for it", step);
    if (overdue)
        return give_up(
            &attempt,
            attempt.state == SNUG_HOLD_CLEAR
                ? "the pod did not come to use the GPUs held for it"
                : "the holders of the GPUs held for the pod could not be evicted in time",
            step);

    /* Only kube-scheduler's rejection shows that its GPUs alone keep the pod off that node. */
    snug_eviction_request request;
    SNUG_TRY(snug_tracked_copy_request(&service->tracked, uid, &attempt.arena, &request));
    if (attempt.state == SNUG_HOLD_CLEAR ||
        !snug_is_among(request.nodes, request.node_count, attempt.node))
        return SNUG_OK;
    /* A dry run first, so that no pod dies for a set that another's budget keeps incomplete. */
    SNUG_TRY(evict_all(&attempt, true, step));
    return step->event == SNUG_VICTIMS_EVICTED ? evict_all(&attempt, false, step) : SNUG_OK;
}

/*
 * The last step of an attempt that was given up. kube-scheduler may have seen the hold go before
 * snugd did, and been told to wait for the evictions. So the pod is woken once snugd has caught up.
 */
static snug_result close_attempt(snug_service *service, const char *uid, struct step *step)
{
    SNUG_SCOPED(release) struct attempt attempt = { service };
    bool held;
    *step = (struct step){ SNUG_HOLD_REMOVED };
    SNUG_TRY(inspect(&attempt, uid, &held));
    if (!held && (attempt.pod.name == NULL ||
                  snug_fence(service, attempt.pod, &attempt.arena).state != SNUG_POD_UNKNOWN))
        step->event = SNUG_EVICTION_ENDED;
    return SNUG_OK;
}

static snug_result find_holds(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    for (size_t i = 0; i < cluster->tentative.count; i++) {
        if (!snug_is_hold(cluster->tentative.items[i]) ||
            is_member(service, cluster->tentative.items[i]->pod))
            continue;
        SNUG_TRACKED_LOCK(service, pods);
        snug_tracked_pod *pod;
        SNUG_TRY(snug_tracked_open(pods, cluster->tentative.items[i]->pod->key, &pod));
        snug_tracked_pod_apply(pods, pod, SNUG_HOLD_SEEN);
    }
    return SNUG_OK;
}

static bool needs_step(const snug_tracked_pod *pod, int64_t now)
{
    if (pod->state == SNUG_ROOM_HOLD_SENT)
        return now - pod->progress_at >= HOLD_SHOWS_MS;
    return pod->state > SNUG_ROOM_HOLD_SENT && now >= pod->next_step;
}

/* Also says whether the attempt was given up, and has only its pod left to wake. */
static bool is_overdue(snug_service *service, const char *uid, bool *is_closing)
{
    SNUG_TRACKED_LOCK(service, pods);
    const snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    const bool overdue =
        pod != NULL && snug_monotonic_ms() - pod->progress_at > SNUG_EVICTION_IDLE_MS;
    *is_closing = pod != NULL && pod->state == SNUG_ROOM_GIVEN_UP && !overdue;
    return overdue;
}

static snug_result take_step(snug_service *service, const char *uid)
{
    bool is_closing;
    const bool overdue = is_overdue(service, uid, &is_closing);
    struct step done;
    SNUG_TRY(is_closing ? close_attempt(service, uid, &done)
                        : advance_attempt(service, uid, overdue, &done));
    SNUG_TRACKED_LOCK(service, pods);
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    if (!snug_tracked_pod_apply(pods, pod, done.event))
        return SNUG_OK;
    pod->next_step = snug_monotonic_ms() + STEP_EVERY_MS;
    if (done.is_progress)
        pod->progress_at = snug_monotonic_ms();
    return SNUG_OK;
}

/* Until the cluster shows what the last attempt did, the next could pick the same GPUs. */
static bool awaits_watch(const snug_tracked_pod *pod, int64_t now SNUG_UNUSED)
{
    return pod->state == SNUG_ROOM_HOLD_SENT || pod->state == SNUG_ROOM_EVICTED;
}

static bool has_request_due(const snug_tracked_pod *pod, int64_t now)
{
    return pod->state <= SNUG_ROOM_PREEMPTING && pod->request.value.node_count > 0 &&
           now >= pod->request.not_before;
}

/* Of the highest priority, the first. */
static const char *most_urgent(snug_service *service, snug_pod_keys uids)
{
    SNUG_READ_LOCK(service, cluster);
    const char *best = NULL;
    int32_t highest = 0;
    for (size_t i = 0; i < uids.count; i++) {
        const snug_record *record = snug_ledger_find(cluster, uids.items[i]);
        if (record != NULL && record->pending != NULL &&
            (best == NULL || record->pod->priority > highest)) {
            best = uids.items[i];
            highest = record->pod->priority;
        }
    }
    return best;
}

/* Until every other request has had time for a turn as long as this one was. */
static void postpone(snug_service *service, const char *uid, int64_t turn_ms)
{
    SNUG_TRACKED_LOCK(service, pods);
    int64_t until = snug_monotonic_ms() + RETRY_REQUEST_MS;
    snug_tracked_pod *pod = snug_tracked_find(pods, uid);
    SNUG_EACH_ENTRY (const snug_tracked_pod, other, &pods->by_key)
        if (other != pod && other->request.value.node_count > 0)
            until += 2 * turn_ms;
    if (pod != NULL && pod->request.not_before < until)
        pod->request.not_before = until;
}

static snug_result begin_one(snug_evictor *evictor, snug_arena *arena)
{
    snug_service *service = evictor->service;
    const int64_t now = snug_monotonic_ms();
    if (!snug_may_begin_eviction(service))
        return SNUG_OK;
    snug_pod_keys uids;
    SNUG_TRY(snug_tracked_select(&service->tracked, awaits_watch, arena, &uids));
    if (uids.count > 0)
        return SNUG_OK;
    SNUG_TRY(snug_tracked_select(&service->tracked, has_request_due, arena, &uids));
    const char *uid = most_urgent(service, uids);
    if (uid == NULL)
        return SNUG_OK;
    bool begun;
    const snug_result result = begin_attempt(service, uid, &begun);
    if (begun)
        snug_count_eviction_attempt(service);
    else
        postpone(service, uid, snug_monotonic_ms() - now + SNUG_EVICTOR_TICK_MS);
    return result;
}

static snug_result tick(snug_evictor *evictor)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_keys uids;
    SNUG_TRY(find_holds(evictor->service));
    SNUG_TRY(snug_tracked_select(&evictor->service->tracked, needs_step, &arena, &uids));
    for (size_t i = 0; i < uids.count; i++)
        SNUG_TRY(take_step(evictor->service, uids.items[i]));
    return begin_one(evictor, &arena);
}

void snug_evictor_tick(snug_evictor *evictor)
{
    if (tick(evictor) != SNUG_OK)
        SNUG_LOG(ERROR, "eviction attempts held up", { "error", "out of memory" });
}

void snug_evictor_reset(snug_evictor *evictor)
{
    SNUG_TRACKED_LOCK(evictor->service, pods);
    SNUG_EACH_ENTRY (snug_tracked_pod, pod, &pods->by_key)
        snug_tracked_pod_apply(pods, pod, SNUG_EVICTION_ENDED);
}
