/* What happens to a gang when time passes and its members do not come. */
#include <stdio.h>

#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

enum {
    /* Members that lag are reminded after this long without an arrival. Many are given longer. */
    REMIND_AFTER_MS = 500,
    REMIND_AFTER_MS_EACH = 2,
    OBJECTION_WAIT_MS = 3000, /* for the other members that lag, before a new plan is made */
    /* A refusal that is out of date is renewed, once the reason has settled, on a few members. */
    RETELL_AFTER_MS = 1000,
    RETELL_EVERY_MS = 15000,
    MOST_RETOLD = 32,
};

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

static void answer_overdue_binds(snug_tracked_gangs *gangs, snug_tracked_gang *gang, int64_t now)
{
    for (snug_tracked_member *member = gang->members; member && gangs->parked > 0;
         member = member->next)
        if (member->parked != NULL && now >= member->parked->parked_until)
            snug_resume_bind(gangs, member);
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

void snug_keep_gang_deadlines(snug_service *service, bool leads)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t now = snug_monotonic_ms();
    uint64_t waiting[SNUG_WAIT_COUNT] = { 0 };
    int64_t partial_ms = 0;
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key) {
        answer_overdue_binds(gangs, gang, now);
        if (!leads)
            continue;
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
