#include "scheduler/model/cluster/gang.h"

#include "scheduler/model/cluster/gang_index.h"

static snug_result add(snug_scope *scope, snug_gang *gang, const snug_pod *pod,
                       const Snug__K8s__Pod *message, const snug_assignment *assignment)
{
    if (pod->terminating) {
        if (assignment != NULL)
            SNUG_PUSH(scope->arena, gang->terminating, gang->terminating_count, assignment);
        return SNUG_OK;
    }
    snug_member member = { pod, message, assignment, SNUG_MEMBER_PENDING };
    if (assignment != NULL && assignment->state != SNUG_ASSIGNMENT_NOMINATED)
        member.state = assignment->state == SNUG_ASSIGNMENT_RESERVED ? SNUG_MEMBER_RESERVED
                                                                     : SNUG_MEMBER_BOUND;
    else if (snug_pod_spec(message)->n_schedulinggates > 0)
        member.state = SNUG_MEMBER_GATED;
    else if (pod->gang != NULL && pod->gpu.resource == NULL && !pod->uses_dra)
        member.state = SNUG_MEMBER_UNMANAGED;
    SNUG_PUSH(scope->arena, gang->members, gang->count, member);
    return SNUG_OK;
}

static int by_index(const void *first, const void *second)
{
    const snug_pod *a = ((const snug_member *)first)->pod, *b = ((const snug_member *)second)->pod;
    if (a->gang->index != b->gang->index)
        return a->gang->index < b->gang->index ? -1 : 1;
    return strcmp(a->name, b->name);
}

static snug_result form(const snug_view *view, snug_scope *scope, const snug_pod *pod,
                        const snug_incoming_pod *const *pods, size_t count, snug_gang *gang)
{
    const snug_gang_mark *mark = pod->gang;
    *gang = (snug_gang){ .name = pod->name, .key = pod->key, .size = 1, .priority = pod->priority };
    for (size_t i = 0; i < count; i++) {
        const snug_pod *given = &pods[i]->pod;
        const snug_record *record = snug_ledger_find(view->cluster, given->key);
        if (mark == NULL || (record == NULL && given->gang && given->gang->group == mark->group))
            SNUG_TRY(add(scope, gang, given, pods[i]->message, record ? record->assignment : NULL));
    }
    if (mark != NULL) {
        for (const snug_record *record = snug_gang_index_first(view->cluster, mark->group); record;
             record = record->next_in_gang)
            SNUG_TRY(add(scope, gang, record->pod, record->message, record->assignment));
        gang->name = mark->name->text;
        gang->key = mark->group->text;
        gang->size = mark->size;
        gang->rule = mark->rule;
        if (gang->count > 1)
            qsort(gang->members, gang->count, sizeof *gang->members, by_index);
    }
    for (size_t i = 0; i < gang->count; i++) {
        snug_member *member = &gang->members[i];
        member->rank = (uint32_t)i;
        member->is_surplus = i >= gang->size;
        gang->counts[member->state] += !member->is_surplus;
        if (member->pod->priority < gang->priority)
            gang->priority = member->pod->priority;
        if (i == 0 || member->pod->renewed < gang->created)
            gang->created = member->pod->renewed;
    }
    gang->has_started = gang->counts[SNUG_MEMBER_BOUND] > 0;
    if (mark != NULL && mark->malformed != NULL) {
        gang->status = SNUG_GANG_MALFORMED;
        gang->problem = mark->malformed;
    } else if (mark != NULL && !gang->has_started &&
               gang->count - gang->counts[SNUG_MEMBER_GATED] < gang->size) {
        gang->status = SNUG_GANG_INCOMPLETE;
        SNUG_KEEP(gang->problem,
                  snug_arena_printf(scope->arena, "%zu of %u pods exist",
                                    gang->count - gang->counts[SNUG_MEMBER_GATED], gang->size));
    }
    return SNUG_OK;
}

snug_result snug_gang_of(const snug_view *view, snug_scope *scope, const snug_pod *pod,
                         const Snug__K8s__Pod *message, snug_gang *gang)
{
    snug_incoming_pod *given;
    SNUG_NEW(scope->arena, given, 1);
    *given = (snug_incoming_pod){ *pod, message };
    return form(view, scope, pod, &(const snug_incoming_pod *){ given }, 1, gang);
}

snug_result snug_gangs_of(const snug_view *view, snug_scope *scope,
                          const snug_incoming_pod *const *pods, size_t count, snug_gangs *gangs)
{
    *gangs = (snug_gangs){ 0 };
    for (size_t i = 0; i < count; i++) {
        const snug_gang_mark *mark = pods[i]->pod.gang;
        size_t at = 0;
        while (mark != NULL && at < gangs->count && gangs->items[at].key != mark->group->text)
            at++;
        if (mark != NULL && at < gangs->count)
            continue;
        snug_gang gang;
        SNUG_TRY(form(view, scope, &pods[i]->pod, pods + i, mark ? count - i : 1, &gang));
        SNUG_PUSH(scope->arena, gangs->items, gangs->count, gang);
    }
    return SNUG_OK;
}

snug_result snug_gangs_list(const snug_view *view, snug_scope *scope, snug_gangs *gangs)
{
    *gangs = (snug_gangs){ 0 };
    SNUG_EACH_ENTRY (const snug_gang_records, records, &view->cluster->gangs) {
        snug_gang gang;
        SNUG_TRY(form(view, scope, records->first->pod, NULL, 0, &gang));
        SNUG_PUSH(scope->arena, gangs->items, gangs->count, gang);
    }
    return SNUG_OK;
}

const snug_member *snug_gang_member(const snug_gang *gang, const char *key)
{
    for (size_t i = 0; i < gang->count; i++)
        if (snug_equal(gang->members[i].pod->key, key))
            return &gang->members[i];
    return NULL;
}
