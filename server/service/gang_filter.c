/* What filter and preempt do for a gang's member. Neither searches. */
#include "server/service/reconcile.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

enum {
    PLAN_WAIT_MS = 100 /* for which one filter may hold the scheduler up */
};

static bool is_anyone_absent(const snug_tracked_gang *gang)
{
    for (const snug_tracked_member *member = gang->members; member; member = member->next)
        if (member->is_absent)
            return true;
    return false;
}

/* What any call tells: that the scheduler has the pod in hand, and which nodes it would use. */
static snug_result note_call(snug_tracked_gangs *gangs, snug_tracked_member *member,
                             const snug_pod_query *query)
{
    snug_tracked_gang *gang = member->gang;
    bool is_news = !member->is_asked;
    gang->is_offered_all |= query->asked.whole_cluster;
    if (!gang->is_offered_all && !snug_gang_has_plan(gang))
        SNUG_EACH_BIT (id, &query->nodes) {
            is_news |= !snug_bitset_has(&gang->offered, id);
            SNUG_TRY(snug_node_set_add(&gang->offered, id));
        }
    if (is_news)
        gang->judged_at = 0;
    const bool was_absent = member->is_absent;
    member->is_absent = false;
    if (was_absent && !is_anyone_absent(gang))
        gang->paused_until = 0;
    if (!gang->is_asked || (was_absent && gang->paused_until == 0))
        gang->is_due = gang->is_awaited = true;
    gang->is_asked = member->is_asked = true;
    if (gang->is_due && !snug_gang_has_plan(gang))
        snug_gangs_signal(gangs);
    return SNUG_OK;
}

static snug_result refuse(snug_service *service, snug_tracked_member *member,
                          const snug_pod_query *query, const char *why, snug_member_answer *answer)
{
    const snug_tracked_gang *gang = member->gang;
    SNUG_KEEP(answer->waits, snug_arena_printf(query->arena, "%s waits: %s", gang->name, why));
    if (gang->status == SNUG_GANG_MALFORMED && member->told != gang->problems) {
        snug_event event = { .warning = true, "GangMalformed", answer->waits };
        SNUG_TRY(snug_pod_ref_of(&query->incoming.pod, query->arena, &event.pod));
        snug_post_event(service, event);
    }
    member->is_refused = true;
    member->told = gang->problems;
    return SNUG_OK;
}

/* Every node that snug would have passed, but those that the other members may have filled. */
static snug_result exclude_withheld(snug_tracked_member *member, snug_pod_query *query)
{
    snug_bitset withheld;
    SNUG_TRY(snug_view_all(&query->view, &withheld));
    snug_bitset_subtract(&withheld, &query->nodes);
    for (const snug_tracked_member *other = member->gang->members; other; other = other->next)
        if (other->step != SNUG_STEP_UNPLANNED)
            snug_bitset_remove(&withheld, other->node);
    SNUG_TRY(snug_fit_narrow(query->fit, &withheld, NULL));
    SNUG_EACH_BIT (id, &withheld)
        SNUG_TRY(snug_exclude_node(member, id));
    return SNUG_OK;
}

/*
 * The scheduler's filters see the members that it has assumed, and not those that are only
 * reserved. Its cache may also lag. So an objection counts only once the member has been reminded,
 * with no other member arriving since.
 */
static snug_result note_objection(snug_tracked_member *member, snug_pod_query *query,
                                  bool lists_usable_nodes)
{
    if (member->step >= SNUG_STEP_ASSUMED && member->step != SNUG_STEP_BOUND)
        snug_member_move(member, SNUG_STEP_PLANNED);
    if (member->step != SNUG_STEP_PLANNED || !member->gang->is_reminded || member->must_wake)
        return SNUG_OK;
    snug_member_move(member, SNUG_STEP_OBJECTED);
    SNUG_TRY(snug_exclude_node(member, member->node));
    return lists_usable_nodes ? exclude_withheld(member, query) : SNUG_OK;
}

/* kube-scheduler tries a nominated node by itself first, and all nodes afterwards. */
static bool tries_nominated_node(const snug_pod_query *query)
{
    return query->asked.count == 1 && !query->asked.whole_cluster &&
           snug_equal(query->asked.names[0], snug_pod_status(query->pod)->nominatednodename);
}

static snug_result steer(snug_service *service, snug_tracked_member *member, snug_pod_query *query,
                         snug_member_answer *answer)
{
    const snug_node *node =
        member->node < query->view.node_count ? snug_view_node(&query->view, member->node) : NULL;
    if (node == NULL || !snug_bitset_has(&query->nodes, member->node)) {
        if (node != NULL && !tries_nominated_node(query))
            SNUG_TRY(note_objection(member, query, true));
        return refuse(service, member, query, "the scheduler does not offer the pod's planned node",
                      answer);
    }
    if (member->step == SNUG_STEP_OBJECTED)
        snug_member_move(member, SNUG_STEP_PLANNED);
    member->is_refused = member->must_wake = member->is_dismissed = false;
    SNUG_KEEP(answer->node, snug_arena_strdup(query->arena, node->machine->name->text));
    return SNUG_OK;
}

static snug_result begin_call(snug_tracked_gangs *gangs, snug_pod_query *query,
                              snug_tracked_member **member, snug_member_answer *answer)
{
    *answer = (snug_member_answer){ 0 };
    SNUG_TRY(snug_meet_member(gangs, &query->view, &query->scope, &query->incoming.pod, query->pod,
                              member));
    if (*member == NULL)
        return SNUG_OK;
    SNUG_KEEP(answer->gang, snug_arena_strdup(query->arena, (*member)->gang->key));
    return note_call(gangs, *member, query);
}

static bool is_deciding(const snug_tracked_gangs *gangs, const snug_tracked_gang *gang)
{
    return gangs->has_thread && gang != NULL && gang->is_due && gang->is_awaited &&
           gang->status == SNUG_GANG_COMPLETE && !snug_gang_has_plan(gang);
}

snug_result snug_filter_member(snug_service *service, snug_pod_query *query, bool may_defer,
                               snug_member_answer *answer)
{
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member;
    SNUG_TRY(begin_call(gangs, query, &member, answer));
    if (member == NULL)
        return SNUG_OK;
    if (member->step != SNUG_STEP_UNPLANNED)
        return steer(service, member, query, answer);
    answer->is_deciding = may_defer && is_deciding(gangs, member->gang);
    return answer->is_deciding
               ? SNUG_OK
               : refuse(service, member, query, snug_why_unplanned(member->gang), answer);
}

void snug_await_gang(snug_service *service, const char *key)
{
    SNUG_GANGS_LOCK(service, gangs);
    const int64_t until = snug_monotonic_ms() + PLAN_WAIT_MS;
    bool is_late = false;
    while (!is_late && is_deciding(gangs, snug_find_gang(gangs, key)))
        is_late = !snug_wait_until(&gangs->decided, &gangs->lock, until);
    snug_tracked_gang *gang = snug_find_gang(gangs, key);
    if (is_late && gang != NULL)
        gang->is_awaited = false;
}

snug_result snug_preempt_for_member(snug_service *service, snug_pod_query *query,
                                    snug_member_answer *answer)
{
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_member *member;
    SNUG_TRY(begin_call(gangs, query, &member, answer));
    if (member == NULL)
        return SNUG_OK;
    if (member->step != SNUG_STEP_UNPLANNED)
        SNUG_TRY(note_objection(member, query, false));
    return refuse(service, member, query, snug_why_unplanned(member->gang), answer);
}

bool snug_is_tracked_member(snug_service *service, const char *uid)
{
    SNUG_GANGS_LOCK(service, gangs);
    return snug_find_member(gangs, uid) != NULL;
}
