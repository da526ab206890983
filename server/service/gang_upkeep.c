/* What happens to the tracked gangs between calls. */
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
    STEER_EVERY_MS = 5000,
};

struct gang_list {
    snug_tracked_gang **items;
    size_t count;
};

/* A gang that is partly bound wastes GPUs until it is finished, so it comes before all others. */
static int by_urgency(const void *first, const void *second)
{
    const snug_tracked_gang *a = *(snug_tracked_gang *const *)first;
    const snug_tracked_gang *b = *(snug_tracked_gang *const *)second;
    if (a->commit.is_open != b->commit.is_open)
        return a->commit.is_open ? -1 : 1;
    return snug_gang_order(
        &(snug_gang){ .key = a->key, .priority = a->priority, .created = a->created },
        &(snug_gang){ .key = b->key, .priority = b->priority, .created = b->created });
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
            SNUG_TRY(snug_follow_gang(service, list.items[i]));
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
    snug_keep_gang_deadlines(service, leads);
    if (has_any && leads) {
        SNUG_TRY(decide_all(service, &arena, stopping));
        snug_wake_members(service);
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
