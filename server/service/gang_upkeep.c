/* What happens to the tracked gangs between calls. */
#include <stdio.h>
#include <stdlib.h>

#include "scheduler/place/gang_request.h"
#include "server/service/reconcile.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    TICK_MS = 20,
    IDLE_TICK_MS = 50,
    REST_FACTOR = 9, /* so that following gangs, and judging them again, each take a tenth core */
    MOST_WAKES_AT_ONCE = 16,
    /* Members that lag are reminded after this long without an arrival. Many are given longer. */
    REMIND_AFTER_MS = 500,
    REMIND_AFTER_MS_EACH = 2,
    OBJECTION_WAIT_MS = 3000, /* for the other members that lag, before a new plan is made */
    /* A refusal that is out of date is renewed, once the reason has settled, on a few members. */
    RETELL_AFTER_MS = 1000,
    RETELL_EVERY_MS = 15000,
    MOST_RETOLD = 32,
    STEER_EVERY_MS = 5000,
};

struct gang_list {
    snug_tracked_gang **items;
    size_t count;
};

static bool is_plan_sound_for(const snug_tracked_member *member, const snug_record *record)
{
    const snug_assignment *assignment = record->assignment;
    if (member->step == SNUG_STEP_UNPLANNED || member->step == SNUG_STEP_BOUND)
        return true;
    if (assignment == NULL || assignment->node != member->node)
        return false;
    return assignment->state == SNUG_ASSIGNMENT_RESERVED ||
           (assignment->state > SNUG_ASSIGNMENT_RESERVED && member->step == SNUG_STEP_ARRIVED &&
            member->gang->phase != SNUG_PHASE_RESERVED);
}

static void outdate_plan(snug_service *service, snug_tracked_gang *gang, const char *why)
{
    if (gang->status == SNUG_GANG_COMPLETE && snug_gang_has_plan(gang))
        snug_set_problem(gang, why);
    snug_fail_plan(service, gang, SNUG_COUNTER_GANG_PLAN_OUTDATED);
}

/* It has gone, or its marks have changed. */
static snug_result lose_member(snug_service *service, snug_cluster *cluster,
                               snug_tracked_member *member, const snug_record *record)
{
    if (member->step != SNUG_STEP_UNPLANNED && !member->is_bound)
        outdate_plan(service, member->gang, "a member has gone");
    if (record != NULL && !record->pod->terminating && member->is_refused) {
        SNUG_TRACKED_LOCK(service, pods);
        SNUG_TRY(snug_tracked_wake_at(pods, member->key, cluster->now));
    }
    snug_drop_member(service->gangs, cluster, member);
    return SNUG_OK;
}

static snug_result follow_members(snug_service *service, snug_cluster *cluster,
                                  snug_tracked_gang *gang)
{
    const int64_t now = snug_monotonic_ms();
    for (snug_tracked_member *member = gang->members, *next; member != NULL; member = next) {
        next = member->next;
        const snug_record *record = snug_ledger_find(cluster, member->key);
        if (record == NULL && now < member->unwatched_until) {
            gang->pending++;
            continue;
        }
        member->unwatched_until = 0;
        if (record == NULL || member->seen_in != gang->updates) {
            SNUG_TRY(lose_member(service, cluster, member, record));
            continue;
        }
        if (record->assignment != NULL && record->assignment->state == SNUG_ASSIGNMENT_BOUND)
            snug_member_is_bound(service, member);
        if (!is_plan_sound_for(member, record))
            outdate_plan(service, gang, "a member has lost its room");
    }
    return SNUG_OK;
}

/* A Binding that is on its way may yet fail. */
static bool is_whole(const snug_gang *model)
{
    size_t count = 0;
    for (const snug_member *each = model->members; each < model->members + model->count; each++)
        count += each->state == SNUG_MEMBER_UNMANAGED ||
                 (each->assignment != NULL && each->assignment->state == SNUG_ASSIGNMENT_BOUND);
    return count >= model->size;
}

static void follow_model(snug_service *service, snug_cluster *cluster, snug_tracked_gang *gang,
                         const snug_gang *model)
{
    const size_t *counts = model->counts;
    const bool has_grown =
        counts[SNUG_MEMBER_PENDING] > 0 && gang->is_start && !model->leader_first;
    if (gang->phase == SNUG_PHASE_RESERVED && (model->status != SNUG_GANG_COMPLETE || has_grown))
        outdate_plan(service, gang, "its members have changed");

    const bool runs = counts[SNUG_MEMBER_BOUND] > 0;
    if ((!runs && !snug_gang_has_plan(gang)) || is_whole(model))
        snug_close_commit(gang);
    const size_t placed =
        counts[SNUG_MEMBER_BOUND] + counts[SNUG_MEMBER_UNMANAGED] + counts[SNUG_MEMBER_RESERVED];
    const size_t lacking = placed < model->size ? model->size - placed : 0;
    snug_trim_kept_room(cluster, gang, runs || counts[SNUG_MEMBER_RESERVED] > 0 ? lacking : 0);

    const bool is_partial =
        runs && (model->has_started || model->leader_first) &&
        (counts[SNUG_MEMBER_PENDING] + counts[SNUG_MEMBER_RESERVED] > 0 || gang->commit.is_open);
    if (!is_partial || gang->partial_since == 0)
        gang->partial_since = is_partial ? snug_monotonic_ms() : 0;
}

static bool is_settled(const snug_tracked_gang *gang)
{
    return gang->members == NULL ||
           (gang->phase == SNUG_PHASE_WAITING && gang->kept == NULL && !gang->commit.is_open &&
            !gang->has_holds && (gang->pending == 0 || !gang->is_asked));
}

/* It may drop the gang. */
static snug_result follow(snug_service *service, snug_tracked_gang *gang)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_gang model;
    SNUG_TRY(snug_model_of(gang, &view, &scope, &model));
    if (model.key != NULL && !snug_gang_is_lone(&model)) {
        SNUG_TRY(snug_track_gang(gangs, &model, &gang));
    } else {
        gang->updates++;
        gang->pending = 0;
    }
    SNUG_TRY(follow_members(service, cluster, gang));
    follow_model(service, cluster, gang, &model);
    if (is_settled(gang))
        snug_drop_gang(gangs, cluster, gang);
    pthread_cond_broadcast(&gangs->decided);
    return SNUG_OK;
}

static bool lags(const snug_tracked_member *member)
{
    return member->step == SNUG_STEP_PLANNED || member->step == SNUG_STEP_OBJECTED;
}

static void remind(snug_tracked_gang *gang)
{
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        if (lags(member)) {
            snug_member_move(member, SNUG_STEP_PLANNED);
            member->must_wake = true;
        }
    gang->is_reminded = gang->has_wakes = true;
}

/*
 * The pause ends early once every member that stayed away has asked. A gang that is partly bound
 * has none, and so keeps its room, until it is due to be rolled back.
 */
static void time_out(snug_service *service, snug_tracked_gang *gang, int64_t now)
{
    size_t absent = 0;
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        absent += member->is_absent = lags(member) || member->step == SNUG_STEP_ASSUMED;
    char problem[128];
    snprintf(problem, sizeof problem, "the scheduler did not bring %zu of its pods within %u s",
             absent, service->gang_timeout);
    snug_set_problem(gang, absent > 0 ? problem : "the API server was slow to bind its pods");
    if (absent > 0 && (!gang->commit.is_open || now >= gang->commit.roll_back_at))
        snug_pause_gang(gang, 1000 * (int64_t)service->gang_timeout);
    snug_fail_plan(service, gang, SNUG_COUNTER_GANG_PLAN_TIMED_OUT);
}

/*
 * kube-scheduler tries a pod that failed its pod affinity again only once another pod is bound. A
 * member that is merely assumed does not count, and neither does a wake.
 */
static void commit_if_siblings_are_needed(snug_tracked_gangs *gangs, snug_tracked_gang *gang)
{
    if (gang->steps[SNUG_STEP_ASSUMED] + gang->steps[SNUG_STEP_ARRIVED] == 0)
        return;
    for (const snug_tracked_member *member = gang->members; member; member = member->next)
        if (lags(member) && !member->needs_sibling)
            return;
    gang->commits_early = true;
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        snug_resume_bind(gangs, member);
}

static void keep_deadlines(snug_service *service, snug_tracked_gang *gang, int64_t now)
{
    const size_t planned = gang->steps[SNUG_STEP_PLANNED];
    const size_t objected = gang->steps[SNUG_STEP_OBJECTED];
    const int64_t quiet = now - gang->progress_at;
    const int64_t remind_after = REMIND_AFTER_MS + REMIND_AFTER_MS_EACH * (int64_t)planned;
    if (quiet >= 1000 * (int64_t)service->gang_timeout) {
        time_out(service, gang, now);
    } else if (!gang->is_reminded && quiet >= remind_after) {
        remind(gang);
    } else if (gang->is_reminded && objected > 0 &&
               (planned == 0 || quiet >= remind_after + OBJECTION_WAIT_MS)) {
        snug_set_problem(gang, "the scheduler refused a planned node");
        snug_fail_plan(service, gang, SNUG_COUNTER_GANG_PLAN_REFUSED);
    } else if (gang->phase == SNUG_PHASE_RESERVED && !gang->commits_early && objected == 0 &&
               quiet >= 2 * remind_after) {
        commit_if_siblings_are_needed(service->gangs, gang);
    }
}

static void retell(snug_tracked_gang *gang, int64_t now)
{
    if (now - gang->problem_since < RETELL_AFTER_MS ||
        (gang->retold_at != 0 && now - gang->retold_at < RETELL_EVERY_MS) ||
        gang->retold == gang->problems)
        return;
    size_t count = 0;
    for (snug_tracked_member *member = gang->members; member != NULL && count < MOST_RETOLD;
         member = member->next)
        if (member->is_refused && member->told != gang->problems) {
            member->must_wake = gang->has_wakes = true;
            member->told = gang->problems;
            count++;
        }
    if (count > 0)
        gang->retold_at = now;
    if (count < MOST_RETOLD)
        gang->retold = gang->problems;
}

static snug_gang_wait reason_to_wait(const snug_tracked_gang *gang)
{
    if (gang->status != SNUG_GANG_COMPLETE)
        return gang->status == SNUG_GANG_MALFORMED ? SNUG_WAIT_MALFORMED : SNUG_WAIT_INCOMPLETE;
    if (gang->phase == SNUG_PHASE_WAITING)
        return gang->paused_until > snug_monotonic_ms() ? SNUG_WAIT_PAUSED : SNUG_WAIT_NO_ROOM;
    return gang->phase == SNUG_PHASE_PREEMPTING ? SNUG_WAIT_PREEMPTING : SNUG_WAIT_STARTING;
}

/* Also sets the gauges, which a follower leaves at zero. */
static void keep_time(snug_service *service, bool leads)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    uint64_t waiting[SNUG_WAIT_COUNT] = { 0 };
    int64_t partial_ms = 0;
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key) {
        if (!leads)
            break;
        if (snug_gang_has_plan(gang))
            keep_deadlines(service, gang, now);
        else
            retell(gang, now);
        waiting[reason_to_wait(gang)] += gang->is_asked && gang->pending > 0;
        if (gang->partial_since != 0 && now - gang->partial_since > partial_ms)
            partial_ms = now - gang->partial_since;
    }
    snug_gang_metrics *metrics = &service->metrics.gangs;
    for (size_t i = 0; i < SNUG_WAIT_COUNT; i++)
        atomic_store(&metrics->waiting[i], waiting[i]);
    atomic_store(&metrics->partial_seconds, (uint64_t)partial_ms / 1000);
    atomic_store(&metrics->parked, gangs->parked);
}

struct wake {
    snug_service *service;
    snug_arena arena;
    snug_pod_ref pod;
};

static void discard(struct wake *wake)
{
    snug_arena_release(&wake->arena);
    free(wake);
}

static void send_wake(void *argument)
{
    struct wake *wake = argument;
    snug_service *service = wake->service;
    const bool is_sent = snug_wake_pod(service, wake->pod, &wake->arena);
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = is_sent ? NULL : snug_find_member(gangs, wake->pod.uid);
    if (member != NULL) {
        member->must_wake = member->gang->has_wakes = true;
        member->gang->wake_after = snug_monotonic_ms() + SNUG_API_RETRY_MS;
    }
    gangs->wakes_in_flight--;
    discard(wake);
}

static snug_result start_wake(snug_service *service, const snug_pod *pod)
{
    struct wake *wake;
    SNUG_KEEP(wake, malloc(sizeof *wake));
    *wake = (struct wake){ service };
    snug_result result = snug_pod_ref_of(pod, &wake->arena, &wake->pod);
    if (result == SNUG_OK)
        result = snug_workers_submit(service->api_workers, send_wake, wake);
    if (result != SNUG_OK)
        discard(wake);
    return result;
}

/* In rank order and a few at a time, so that binds find API workers too. */
static void wake_members(snug_service *service)
{
    SNUG_READ_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key) {
        if (!gang->has_wakes || now < gang->wake_after)
            continue;
        for (snug_tracked_member *member = gang->members; member != NULL; member = member->next) {
            const snug_record *record =
                member->must_wake ? snug_ledger_find(cluster, member->key) : NULL;
            if (record == NULL)
                continue;
            if (gangs->wakes_in_flight >= MOST_WAKES_AT_ONCE ||
                start_wake(service, record->pod) != SNUG_OK)
                return;
            gangs->wakes_in_flight++;
            member->must_wake = false;
        }
        gang->has_wakes = false;
    }
}

/* A gang that is partly bound wastes GPUs until it is finished, so it comes before all others. */
static int by_urgency(const void *first, const void *second)
{
    const snug_tracked_gang *a = *(snug_tracked_gang *const *)first;
    const snug_tracked_gang *b = *(snug_tracked_gang *const *)second;
    if (a->commit.is_open != b->commit.is_open)
        return a->commit.is_open ? -1 : 1;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->created != b->created)
        return a->created < b->created ? -1 : 1;
    return strcmp(a->key, b->key);
}

static snug_result list_gangs(snug_service *service, snug_arena *arena, struct gang_list *list)
{
    *list = (struct gang_list){ 0 };
    SNUG_GANGS_LOCK(service, gangs);
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key)
        SNUG_PUSH(arena, list->items, list->count, gang);
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, by_urgency);
    return SNUG_OK;
}

static uint64_t changes_of(snug_service *service, int64_t *seconds)
{
    SNUG_READ_LOCK(service, cluster);
    *seconds = cluster->now;
    return cluster->changes;
}

static bool is_due(snug_service *service, const snug_tracked_gang *gang)
{
    SNUG_GANGS_LOCK(service, gangs);
    return gang->is_due && !snug_gang_has_plan(gang);
}

/* A gang that is due is followed at once, and the others whenever the last round is paid for. */
static snug_result follow_all(snug_service *service, snug_arena *arena)
{
    snug_tracked_gangs *gangs = service->gangs;
    const int64_t began = snug_monotonic_ns();
    int64_t seconds;
    const uint64_t moment = changes_of(service, &seconds) + (uint64_t)seconds;
    const bool follows_all = moment != gangs->followed && began >= gangs->follow_after;
    struct gang_list list;
    SNUG_TRY(list_gangs(service, arena, &list));
    for (size_t i = 0; i < list.count; i++)
        if (follows_all || is_due(service, list.items[i]))
            SNUG_TRY(follow(service, list.items[i]));
    if (follows_all) {
        gangs->followed = moment;
        gangs->follow_after = began + (REST_FACTOR + 1) * (snug_monotonic_ns() - began);
    }
    return SNUG_OK;
}

static bool is_stale(snug_service *service, const snug_tracked_gang *gang, uint64_t changes)
{
    SNUG_GANGS_LOCK(service, gangs);
    const bool may_fit = gang->status == SNUG_GANG_COMPLETE || gang->has_holds;
    return !snug_gang_has_plan(gang) &&
           ((may_fit && gang->judged_at != changes) || snug_monotonic_ms() >= gang->judge_by);
}

static snug_result decide_all(snug_service *service, snug_arena *arena, const atomic_bool *stopping)
{
    snug_tracked_gangs *gangs = service->gangs;
    const int64_t began = snug_monotonic_ns();
    const bool is_rested = began >= gangs->rejudge_after;
    int64_t unused, rejudging = 0;
    struct gang_list list;
    SNUG_TRY(list_gangs(service, arena, &list));
    for (size_t i = 0; i < list.count && !atomic_load(stopping); i++) {
        snug_tracked_gang *gang = list.items[i];
        const uint64_t changes = changes_of(service, &unused);
        const bool is_urgent = is_due(service, gang);
        if (!is_urgent && !(is_rested && is_stale(service, gang, changes)))
            continue;
        const int64_t cpu = snug_thread_cpu_ns();
        snug_error error = { 0 };
        const snug_result result = snug_decide_gang(service, gang, changes, stopping, &error);
        snug_error_text text;
        if (result != SNUG_OK && !atomic_load(stopping))
            SNUG_LOG(ERROR, "gang not planned", { "gang", gang->name },
                     { "error", snug_error_format(result, &error, &text) });
        rejudging += is_urgent ? 0 : snug_thread_cpu_ns() - cpu;
    }
    if (is_rested)
        gangs->rejudge_after = snug_monotonic_ns() + REST_FACTOR * rejudging;
    return SNUG_OK;
}

const snug_bitset *snug_nodes_left_to_gangs(const snug_service *service)
{
    return service->gangs->left_to_gangs.size > 0 ? &service->gangs->left_to_gangs : NULL;
}

static snug_result leave_to_gangs(snug_service *service, const snug_bitset *nodes)
{
    SNUG_WRITE_LOCK(service, cluster);
    snug_node_set_clear(&service->gangs->left_to_gangs);
    SNUG_EACH_BIT (id, nodes)
        if (cluster->nodes[id] != NULL)
            SNUG_TRY(snug_node_set_add(&service->gangs->left_to_gangs, id));
    return SNUG_OK;
}

static snug_result steer_lone_pods(snug_service *service, snug_arena *arena,
                                   const atomic_bool *stopping)
{
    snug_tracked_gangs *gangs = service->gangs;
    snug_bitset nodes = { 0 };
    if (atomic_load(&service->metrics.gangs.waiting[SNUG_WAIT_NO_ROOM]) == 0)
        return gangs->left_to_gangs.size > 0 ? leave_to_gangs(service, &nodes) : SNUG_OK;
    const int64_t began = snug_monotonic_ms();
    if (began < gangs->steer_after)
        return SNUG_OK;
    SNUG_SCOPED(snug_snapshot_give_back) snug_taken_snapshot taken = { 0 };
    SNUG_TRY(snug_snapshot_take(service, &gangs->snapshots, stopping, &taken));
    snug_scope scope = snug_scope_borrowing(&taken.cluster.symbols, arena);
    const snug_view view = snug_view_of(&taken.cluster, arena);
    SNUG_TRY(snug_nodes_to_avoid(&view, &scope, taken.cluster.now, &nodes));
    gangs->steer_after = began + STEER_EVERY_MS + REST_FACTOR * (snug_monotonic_ms() - began);
    return leave_to_gangs(service, &nodes);
}

/* The records stay, since a term that has lapsed may resume without a takeover. */
static void stand_down(snug_service *service)
{
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key) {
        if (gang->phase == SNUG_PHASE_WAITING || gang->phase == SNUG_PHASE_PREEMPTING)
            continue;
        snug_set_problem(gang, "this snugd no longer leads");
        snug_release_members(cluster, gang);
        snug_gang_apply(gangs, gang, SNUG_GANG_HELD_BACK);
        gang->judged_at = 0;
    }
}

static bool has_gangs(snug_service *service)
{
    SNUG_GANGS_LOCK(service, gangs);
    return gangs->by_key.first != NULL;
}

static snug_result tick(snug_service *service, const atomic_bool *stopping)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const bool leads = snug_leading_term(service) != 0, has_any = has_gangs(service);
    if (has_any && snug_held_term(service) == 0)
        stand_down(service);
    if (has_any)
        SNUG_TRY(follow_all(service, &arena));
    keep_time(service, leads);
    if (has_any && leads) {
        SNUG_TRY(decide_all(service, &arena, stopping));
        wake_members(service);
    }
    snug_snapshots_refresh(service, &service->gangs->snapshots, stopping);
    return steer_lone_pods(service, &arena, stopping);
}

void snug_gangs_tick(snug_service *service, const atomic_bool *stopping)
{
    pthread_mutex_lock(&service->gangs->upkeep_lock);
    const snug_result result = tick(service, stopping);
    pthread_mutex_unlock(&service->gangs->upkeep_lock);
    if (result != SNUG_OK && !atomic_load(stopping))
        SNUG_LOG(ERROR, "gangs held up", { "error", "out of memory" });
}

void snug_gangs_rest(snug_service *service)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t ms = gangs->by_key.first != NULL ? TICK_MS : IDLE_TICK_MS;
    if (!gangs->is_signalled)
        snug_wait_until(&gangs->has_work, &gangs->lock, snug_monotonic_ms() + ms);
    gangs->is_signalled = false;
    gangs->has_thread = true;
}

static snug_result adopt(snug_service *service, const snug_view *view, const snug_gang *model)
{
    snug_unfinished_commit commit;
    SNUG_TRY(snug_find_unfinished_commit(view, model, &commit));
    bool has_holds = false;
    for (size_t i = 0; i < model->count; i++)
        has_holds |= snug_is_hold(model->members[i].assignment);
    if (commit.plan == NULL && !has_holds)
        return SNUG_OK;
    snug_tracked_gang *gang;
    SNUG_TRY(snug_track_gang(service->gangs, model, &gang));
    if (has_holds)
        snug_gang_apply(service->gangs, gang, SNUG_GANG_CHOSE_VICTIMS);
    /* The takeover's fences have made the scheduler ask again, but perhaps of a predecessor. */
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next)
        member->is_refused = !member->is_bound;
    if (commit.plan == NULL)
        return SNUG_OK;
    SNUG_EACH_BIT (id, &commit.nodes)
        SNUG_TRY(snug_node_set_add(&gang->nodes, id));
    SNUG_LOG(WARNING, "gang found partly bound", { "gang", gang->name },
             { "unbound", .number = (int64_t)commit.unbound });
    return snug_open_commit(service, gang, commit.plan, commit.unbound);
}

static snug_result adopt_all(snug_service *service, snug_arena *arena)
{
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_GANGS_LOCK(service, gangs);
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key)
        snug_drop_gang(gangs, cluster, gang);
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, arena);
    const snug_view view = snug_view_of(cluster, arena);
    snug_gangs all;
    SNUG_TRY(snug_gangs_list(&view, &scope, &all));
    for (size_t i = 0; i < all.count; i++)
        SNUG_TRY(adopt(service, &view, &all.items[i]));
    return SNUG_OK;
}

snug_result snug_gangs_take_over(snug_service *service, const atomic_bool *stopping)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    pthread_mutex_lock(&service->gangs->upkeep_lock);
    snug_result result = adopt_all(service, &arena);
    if (result == SNUG_OK)
        result = decide_all(service, &arena, stopping);
    pthread_mutex_unlock(&service->gangs->upkeep_lock);
    return result;
}
