/* What reserve and bind do for a gang's member: they wait for the others, and then commit. */
#include "scheduler/model/cluster/node_table.h"
#include "server/service/assume.h"
#include "server/service/reconcile.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    BIND_FAILURE_PAUSE_MS = 1000
};

/* For a pod that comes without a filter, as after a change of leader. */
static snug_result meet_recorded(snug_tracked_gangs *gangs, const snug_cluster *cluster,
                                 const snug_record *record, snug_tracked_member **member)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    return snug_meet_member(gangs, &view, &scope, record->pod, record->message, member);
}

static bool is_planned_on(const snug_cluster *cluster, const snug_tracked_member *member,
                          const snug_record *record, const char *node)
{
    return member->step != SNUG_STEP_UNPLANNED && record != NULL && record->assignment != NULL &&
           record->assignment->state != SNUG_ASSIGNMENT_NOMINATED &&
           snug_equal(snug_node_table_name(cluster, record->assignment->node), node);
}

static char *describe_refusal(const snug_tracked_member *member, const char *node,
                              snug_arena *arena)
{
    const snug_tracked_gang *gang = member->gang;
    if (member->step == SNUG_STEP_UNPLANNED)
        return snug_arena_printf(arena, "%s waits: %s", gang->name, snug_why_unplanned(gang));
    return snug_arena_printf(arena, "the plan for %s no longer has the pod on %s", gang->name,
                             node);
}

static size_t count_lagging(const snug_tracked_gang *gang)
{
    return gang->steps[SNUG_STEP_PLANNED] + gang->steps[SNUG_STEP_OBJECTED];
}

static bool awaits_members(const snug_tracked_gang *gang)
{
    return gang->phase == SNUG_PHASE_RESERVED && count_lagging(gang) > 0 && !gang->commits_early;
}

snug_result snug_reserve_member(snug_service *service, const snug_cluster *cluster,
                                const Snug__V1__ReserveRequest *request, snug_arena *arena,
                                Snug__V1__ReserveResponse *response)
{
    const char *uid = snug_meta(&request->pod->base)->uid;
    const snug_record *record = snug_ledger_find(cluster, uid);
    if (record != NULL && record->pod->gang == NULL)
        return SNUG_OK;
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = snug_find_member(gangs, uid);
    if (record != NULL)
        SNUG_TRY(meet_recorded(gangs, cluster, record, &member));
    if (member == NULL)
        return SNUG_OK;
    snug_tracked_gang *gang = member->gang;
    SNUG_KEEP(response->gang, snug_arena_strdup(arena, gang->key));
    if (member->is_dismissed || !is_planned_on(cluster, member, record, request->node)) {
        SNUG_KEEP(response->error, describe_refusal(member, request->node, arena));
        return SNUG_OK;
    }
    if (member->step < SNUG_STEP_ASSUMED)
        snug_member_move(member, SNUG_STEP_ASSUMED);
    response->waits_for_gang = awaits_members(gang);
    SNUG_EACH_GPU (index, record->assignment->gpus)
        SNUG_PUSH(arena, response->gpus, response->n_gpus, index);
    return SNUG_OK;
}

bool snug_unreserve_member(snug_service *service, const char *uid)
{
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = snug_find_member(gangs, uid);
    if (member == NULL)
        return false;
    if (member->step == SNUG_STEP_ASSUMED)
        snug_member_move(member, SNUG_STEP_PLANNED);
    /* To its scheduler, a pod that was rejected in Permit is unschedulable. */
    member->is_refused = !member->is_bound;
    member->must_wake = member->is_refused && member->step == SNUG_STEP_PLANNED;
    member->gang->has_wakes |= member->must_wake;
    return true;
}

static snug_result format_plan(const snug_cluster *cluster, const snug_tracked_gang *gang,
                               snug_text *plan, size_t *count)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const char **uids = NULL, **nodes = NULL;
    size_t node_count = 0;
    for (const snug_tracked_member *member = gang->members; member; member = member->next)
        if (member->step != SNUG_STEP_UNPLANNED)
            SNUG_PUSH(&arena, uids, *count, member->key);
    SNUG_EACH_BIT (id, &gang->nodes)
        if (id < cluster->node_count && cluster->nodes[id] != NULL)
            SNUG_PUSH(&arena, nodes, node_count, snug_node_table_name(cluster, (uint32_t)id));
    snug_plan_format(plan, uids, *count, nodes, node_count);
    return snug_text_result(plan);
}

/* A gang that has started needs none: it is repaired, and never rolled back. */
static snug_result open_commit(snug_service *service, const snug_cluster *cluster,
                               snug_tracked_gang *gang, snug_arena *arena, snug_member_bind *bind)
{
    SNUG_SCOPED(snug_text_release) snug_text plan = { 0 };
    size_t count = 0;
    if (!gang->is_start)
        return SNUG_OK;
    SNUG_TRY(format_plan(cluster, gang, &plan, &count));
    if (count < 2)
        return SNUG_OK;
    SNUG_KEEP(bind->plan, snug_text_take(&plan, arena));
    return snug_open_commit(service, gang, bind->plan, count);
}

/* A gang that is larger than the limit on parked binds relies on its reservations alone. */
static bool may_commit(const snug_service *service, const snug_tracked_gang *gang)
{
    return gang->phase == SNUG_PHASE_RESERVED &&
           ((!awaits_members(gang) && gang->steps[SNUG_STEP_ASSUMED] == 0) ||
            (gang->steps[SNUG_STEP_ARRIVED] > service->most_parked_binds &&
             gang->steps[SNUG_STEP_OBJECTED] == 0));
}

/*
 * A scheduler that gives a call up also undoes what it did for the pod, so a bind is answered
 * first. Each takes a connection, too. Its member still counts as come, and is tried again.
 */
static bool may_wait(const snug_service *service, const snug_tracked_gang *gang,
                     snug_member_bind *bind)
{
    const int64_t now = snug_monotonic_ms();
    if (bind->parked_until == 0)
        bind->parked_until = now + 1000 * (int64_t)service->gang_park_timeout;
    return now < bind->parked_until && (gang->phase == SNUG_PHASE_COMMITTING ||
                                        service->gangs->parked < service->most_parked_binds);
}

static snug_bind_admission admit(snug_service *service, snug_tracked_member *member,
                                 bool is_as_planned, snug_member_bind *bind)
{
    snug_tracked_gangs *gangs = service->gangs;
    snug_tracked_gang *gang = member->gang;
    if (is_as_planned && (gang->phase == SNUG_PHASE_BINDING || gang->first == bind))
        return SNUG_BIND_GOES_ON;
    const bool may_park = gangs->is_stopped ? is_as_planned && gang->phase == SNUG_PHASE_COMMITTING
                                            : is_as_planned || gang->phase == SNUG_PHASE_REPLANNING;
    if (!may_park || bind->is_replaced)
        return SNUG_BIND_REFUSED;
    if (may_commit(service, gang)) {
        snug_gang_apply(gangs, gang, SNUG_GANG_ARRIVED);
        gang->first = bind;
        return SNUG_BIND_IS_FIRST;
    }
    /* The scheduler gave that one up, and has tried the pod again. */
    if (member->parked != NULL)
        member->parked->is_replaced = true;
    snug_resume_bind(gangs, member);
    if (!may_wait(service, gang, bind))
        return SNUG_BIND_REFUSED;
    member->parked = bind;
    gangs->parked++;
    return SNUG_BIND_PARKED;
}

static snug_result post_warning(snug_service *service, const snug_cluster *cluster,
                                const snug_record *record)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_gang model;
    SNUG_TRY(snug_gang_of(&view, &scope, record->pod, record->message, &model));
    if (model.warning == NULL)
        return SNUG_OK;
    snug_event event = { .warning = true, "GangRuleIgnored", model.warning };
    SNUG_TRY(snug_pod_ref_of(record->pod, &arena, &event.pod));
    snug_post_event(service, event);
    return SNUG_OK;
}

static const char *why_not_admitted(const snug_tracked_member *member, bool is_as_planned,
                                    const snug_member_bind *bind, const char *node,
                                    snug_arena *arena)
{
    if (bind->is_replaced)
        return "the scheduler has asked again for this pod";
    if (is_as_planned)
        return snug_arena_printf(arena, "%s waits for its other pods; this one keeps its room",
                                 member->gang->name);
    return describe_refusal(member, node, arena);
}

snug_result snug_admit_bind(snug_service *service, const snug_cluster *cluster,
                            const snug_record *record, const char *node, snug_arena *arena,
                            snug_member_bind *bind, snug_bind_admission *admission)
{
    *admission = SNUG_BIND_GOES_ON;
    if (record->pod->gang == NULL)
        return SNUG_OK;
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member;
    SNUG_TRY(meet_recorded(gangs, cluster, record, &member));
    if (member == NULL)
        return post_warning(service, cluster, record);
    snug_tracked_gang *gang = member->gang;
    bind->is_member = true;
    const bool is_as_planned = is_planned_on(cluster, member, record, node);
    if (is_as_planned && member->step < SNUG_STEP_ARRIVED) {
        snug_member_move(member, SNUG_STEP_ARRIVED);
        member->is_refused = member->must_wake = false;
    }
    *admission = admit(service, member, is_as_planned, bind);
    if (*admission == SNUG_BIND_REFUSED) {
        bind->is_member = false;
        SNUG_KEEP(bind->refusal, why_not_admitted(member, is_as_planned, bind, node, arena));
    } else if (*admission == SNUG_BIND_GOES_ON) {
        if (gang->first == bind && bind->plan == NULL) {
            SNUG_TRY(post_warning(service, cluster, record));
            SNUG_TRY(open_commit(service, cluster, gang, arena, bind));
        }
        if (gang->commit.is_open)
            SNUG_KEEP(bind->commit, snug_arena_strdup(arena, gang->commit.id));
    }
    return SNUG_OK;
}

static snug_result list_planned(snug_service *service, const char *uid, snug_arena *arena,
                                snug_pod_keys *keys)
{
    SNUG_GANGS_LOCK(service, gangs);
    const snug_tracked_member *first = snug_find_member(gangs, uid);
    for (const snug_tracked_member *member = first ? first->gang->members : NULL; member != NULL;
         member = member->next) {
        char *key;
        if (member->step == SNUG_STEP_UNPLANNED)
            continue;
        SNUG_KEEP(key, snug_arena_strdup(arena, member->key));
        SNUG_PUSH(arena, keys->items, keys->count, key);
    }
    return SNUG_OK;
}

/* A pod without GPUs never meets snugd, and may take room that the scheduler is not keeping. */
static bool is_overbooked(const snug_node *node, const snug_pod *pod)
{
    const snug_amounts allocatable = node->machine->allocatable;
    for (size_t slot = 0; slot < allocatable.count; slot++)
        if (node->requested[slot] > allocatable.items[slot].value &&
            snug_amounts_get(pod->request, allocatable.items[slot].resource) > 0)
            return true;
    return false;
}

static snug_result still_fits(const snug_cluster *cluster, const snug_record *record, bool *fits)
{
    const snug_node *node = cluster->nodes[record->assignment->node];
    *fits = false;
    if (node->machine == NULL || is_overbooked(node, record->pod))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_query query = { &arena, .gpu_rules_only = true, .for_bind = true };
    snug_rejection why;
    SNUG_TRY(snug_pod_query_prepare_stored(&query, cluster, record->pending));
    SNUG_TRY(snug_fit_check(query.fit, node, &why));
    *fits = why.reason == SNUG_FITS || why.reason == SNUG_ADMISSION_PENDING;
    return SNUG_OK;
}

static snug_result check_member(snug_service *service, const char *first, const char *uid,
                                bool *is_sound)
{
    SNUG_READ_LOCK(service, cluster);
    const snug_record *record = snug_ledger_find(cluster, uid);
    const bool is_reserved = record != NULL && !record->pod->terminating && record->assignment &&
                             record->assignment->state == SNUG_ASSIGNMENT_RESERVED;
    *is_sound = false;
    if (is_reserved)
        SNUG_TRY(still_fits(cluster, record, is_sound));
    if (*is_sound)
        return SNUG_OK;
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = snug_find_member(gangs, is_reserved ? uid : first);
    if (member == NULL || member->gang->phase != SNUG_PHASE_COMMITTING)
        return SNUG_OK;
    snug_set_problem(member->gang, is_reserved ? "a member no longer fits its planned node"
                                               : "a member has gone");
    snug_fail_plan(service, member->gang, SNUG_COUNTER_GANG_PLAN_OUTDATED);
    return is_reserved ? snug_exclude_node(member, record->assignment->node) : SNUG_OK;
}

snug_result snug_check_gang_plan(snug_service *service, const char *uid)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_pod_keys keys = { 0 };
    SNUG_TRY(list_planned(service, uid, &arena, &keys));
    bool is_sound = true;
    for (size_t i = 0; i < keys.count && is_sound; i++)
        SNUG_TRY(check_member(service, uid, keys.items[i], &is_sound));
    return SNUG_OK;
}

static void finish(snug_service *service, snug_tracked_gang *gang)
{
    const size_t count = gang->steps[SNUG_STEP_BOUND];
    if (!snug_gang_apply(service->gangs, gang, SNUG_GANG_BOUND))
        return;
    snug_set_problem(gang, "it has yet to be planned");
    snug_node_set_clear(&gang->nodes);
    SNUG_LOG(INFO, "gang bound", { "gang", gang->name }, { "pods", .number = (int64_t)count });
}

void snug_member_bind_ended(snug_service *service, const char *uid, const snug_member_bind *bind,
                            bool is_bound)
{
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member = snug_find_member(gangs, uid);
    if (member == NULL)
        return;
    snug_tracked_gang *gang = member->gang;
    if (is_bound)
        snug_member_is_bound(service, member);
    if (member->step == SNUG_STEP_UNPLANNED ||
        (gang->phase != SNUG_PHASE_BINDING && gang->first != bind))
        return;
    if (!is_bound) {
        /* One that has begun must go on, and has the time until its rollback to do so. */
        if (gang->first == bind && gang->is_start)
            snug_pause_gang(gang, BIND_FAILURE_PAUSE_MS);
        snug_set_problem(gang, "a member could not be bound");
        snug_fail_plan(service, gang, SNUG_COUNTER_GANG_PLAN_BIND_FAILED);
        return;
    }
    snug_member_move(member, SNUG_STEP_BOUND);
    if (gang->first == bind) {
        if (gang->is_first_plan)
            snug_metrics_count_gang_start(&service->metrics, gang->size,
                                          snug_wall_seconds() - gang->created, gang->is_spread);
        snug_gang_apply(gangs, gang, SNUG_GANG_COMMITTED);
    }
    if (count_lagging(gang) + gang->steps[SNUG_STEP_ASSUMED] + gang->steps[SNUG_STEP_ARRIVED] == 0)
        finish(service, gang);
}
