/* Keeps a gang's record in step with the cluster, and voids a plan that no longer holds. */
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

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

/* A Binding that is on its way may yet fail, and a launcher makes up for no worker. */
static bool is_whole(const snug_gang *model)
{
    size_t count = 0;
    for (const snug_member *each = model->members; each < model->members + model->count; each++)
        count += !each->is_surplus &&
                 (each->state == SNUG_MEMBER_UNMANAGED ||
                  (each->assignment != NULL && each->assignment->state == SNUG_ASSIGNMENT_BOUND));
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

snug_result snug_follow_gang(snug_service *service, snug_tracked_gang *gang)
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
