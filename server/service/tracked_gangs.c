#include "server/service/tracked_gangs.h"

#include <stdlib.h>
#include <utlist.h>

#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    LONGEST_PAUSE_MS = 5 * 60 * 1000,
    /* Once so many members turn out to be of other gangs, this one is taken to have dissolved. */
    MOST_STRAYS = 8,
    EXCLUSION_MS = 30 * 1000, /* then a node that the scheduler objected to is tried again */
    WATCH_LAG_MS = 60 * 1000, /* a pod that the watch has not brought by then is gone */
};

#define IN(phase) (1U << SNUG_PHASE_##phase)
#define WITHOUT_PLAN (IN(WAITING) | IN(PREEMPTING) | IN(REPLANNING))
#define WITH_PLAN (IN(RESERVED) | IN(COMMITTING) | IN(BINDING))

static const struct {
    unsigned from;
    snug_gang_phase to;
} transitions[] = {
    [SNUG_GANG_HELD_BACK] = { WITHOUT_PLAN | WITH_PLAN, SNUG_PHASE_WAITING },
    [SNUG_GANG_CHOSE_VICTIMS] = { WITHOUT_PLAN, SNUG_PHASE_PREEMPTING },
    [SNUG_GANG_PLANNED] = { WITHOUT_PLAN, SNUG_PHASE_RESERVED },
    [SNUG_GANG_ARRIVED] = { IN(RESERVED), SNUG_PHASE_COMMITTING },
    [SNUG_GANG_COMMITTED] = { IN(RESERVED) | IN(COMMITTING), SNUG_PHASE_BINDING },
    [SNUG_GANG_BOUND] = { IN(BINDING), SNUG_PHASE_WAITING },
    [SNUG_GANG_PLAN_FAILED] = { WITH_PLAN, SNUG_PHASE_REPLANNING },
};

void snug_resume_bind(snug_tracked_gangs *gangs, snug_tracked_member *member)
{
    const snug_member_bind *bind = member->parked;
    if (bind == NULL)
        return;
    member->parked = NULL;
    gangs->parked--;
    bind->resume(bind->context);
}

bool snug_gang_apply(snug_tracked_gangs *gangs, snug_tracked_gang *gang, snug_gang_event event)
{
    const snug_gang_phase from = gang->phase, to = transitions[event].to;
    if ((transitions[event].from & 1U << from) == 0)
        return false;
    if (from == to)
        return true;
    gang->phase = to;
    gang->progress_at = snug_monotonic_ms();
    gang->is_reminded = gang->commits_early = false;
    gang->first = NULL;
    gang->preemption_steps = 0;
    for (snug_tracked_member *member = gang->members; member != NULL; member = member->next) {
        if (!snug_gang_has_plan(gang)) {
            member->is_dismissed |= member->step == SNUG_STEP_ASSUMED;
            snug_member_move(member, SNUG_STEP_UNPLANNED);
        }
        /* Each asks again, and so learns whether it goes on, stays parked or is refused. */
        if (to != SNUG_PHASE_COMMITTING && to != SNUG_PHASE_REPLANNING)
            snug_resume_bind(gangs, member);
    }
    if (event == SNUG_GANG_PLAN_FAILED || event == SNUG_GANG_BOUND) {
        gang->is_due = gang->is_awaited = true;
        snug_gangs_signal(gangs);
    }
    return true;
}

void snug_fail_plan(snug_service *service, snug_tracked_gang *gang, snug_counter cause)
{
    if (!snug_gang_apply(service->gangs, gang, SNUG_GANG_PLAN_FAILED))
        return;
    snug_metrics_count(&service->metrics, cause);
    SNUG_LOG(WARNING, "gang plan failed", { "gang", gang->name }, { "reason", gang->problem });
}

void snug_pause_gang(snug_tracked_gang *gang, int64_t ms)
{
    for (unsigned i = 0; i < gang->pauses && ms < LONGEST_PAUSE_MS; i++)
        ms *= 2;
    gang->pauses++;
    gang->paused_until = snug_monotonic_ms() + (ms < LONGEST_PAUSE_MS ? ms : LONGEST_PAUSE_MS);
}

void snug_member_move(snug_tracked_member *member, snug_member_step step)
{
    snug_tracked_gang *gang = member->gang;
    gang->steps[member->step]--;
    gang->steps[step]++;
    member->step = step;
    if (step == SNUG_STEP_UNPLANNED) {
        member->furthest = step;
    } else if (step >= SNUG_STEP_ASSUMED && step > member->furthest) {
        member->furthest = step;
        gang->progress_at = snug_monotonic_ms();
        gang->is_reminded = false;
    }
}

static int64_t end_of_repair(const snug_service *service)
{
    return snug_monotonic_ms() + 1000 * (int64_t)service->gang_repair_timeout;
}

snug_result snug_open_commit(snug_service *service, snug_tracked_gang *gang, const char *plan,
                             size_t unbound)
{
    snug_close_commit(gang);
    SNUG_TRY(snug_commit_id(plan, gang->commit.id));
    gang->commit.unbound = unbound;
    gang->commit.roll_back_at = end_of_repair(service);
    gang->commit.is_open = true;
    return SNUG_OK;
}

void snug_close_commit(snug_tracked_gang *gang)
{
    gang->commit = (struct snug_open_commit){ 0 };
}

void snug_member_is_bound(snug_service *service, snug_tracked_member *member)
{
    snug_tracked_gang *gang = member->gang;
    if (member->is_bound)
        return;
    member->is_bound = true;
    member->is_refused = member->must_wake = false;
    gang->pauses = 0;
    if (!gang->commit.is_open)
        return;
    gang->commit.roll_back_at = end_of_repair(service);
    if (--gang->commit.unbound == 0)
        snug_close_commit(gang);
}

void snug_set_problem(snug_tracked_gang *gang, const char *problem)
{
    char *copy = snug_equal(gang->problem, problem) ? NULL : strdup(problem);
    if (copy == NULL)
        return;
    free(gang->problem);
    gang->problem = copy;
    gang->problems++;
    gang->problem_since = snug_monotonic_ms();
}

const char *snug_why_unplanned(const snug_tracked_gang *gang)
{
    return snug_gang_has_plan(gang) ? "other members are being bound" : gang->problem;
}

snug_result snug_exclude_node(snug_tracked_member *member, size_t node)
{
    member->has_objected = true;
    member->gang->excluded_until = snug_monotonic_ms() + EXCLUSION_MS;
    return snug_node_set_add(&member->gang->excluded, node);
}

snug_result snug_node_set_add(snug_bitset *set, size_t id)
{
    if (id >= set->size) {
        const size_t words = set->words ? set->size / 64 + 1 : 0;
        SNUG_TRY(snug_heap_grow(&set->words, words, 2 * id / 64 + 2, sizeof *set->words));
        set->size = 2 * id + 1;
    }
    snug_bitset_add(set, id);
    return SNUG_OK;
}

void snug_node_set_clear(snug_bitset *set)
{
    free(set->words);
    *set = (snug_bitset){ 0 };
}

snug_tracked_gangs *snug_gangs_lock(snug_service *service)
{
    pthread_mutex_lock(&service->gangs->lock);
    return service->gangs;
}

void snug_gangs_unlock(snug_tracked_gangs *const *gangs)
{
    pthread_mutex_unlock(&(*gangs)->lock);
}

void snug_gangs_signal(snug_tracked_gangs *gangs)
{
    gangs->is_signalled = true;
    pthread_cond_signal(&gangs->has_work);
}

snug_tracked_gang *snug_find_gang(const snug_tracked_gangs *gangs, const char *key)
{
    return snug_table_find(&gangs->by_key, key, strlen(key));
}

snug_tracked_member *snug_find_member(const snug_tracked_gangs *gangs, const char *key)
{
    return snug_table_find(&gangs->members, key, strlen(key));
}

/* A zeroed entry whose last member is its key, or NULL. */
static void *add_entry(snug_table *table, size_t key_offset, size_t size, const char *key)
{
    const size_t length = strlen(key);
    char *entry = calloc(1, size + length + 1);
    if (entry == NULL)
        return NULL;
    memcpy(entry + key_offset, key, length + 1);
    if (snug_table_add(table, (snug_entry *)(void *)entry, entry + key_offset, length) == SNUG_OK)
        return entry;
    free(entry);
    return NULL;
}

static snug_result add_gang(snug_tracked_gangs *gangs, const snug_gang *model,
                            snug_tracked_gang **gang)
{
    char *name = strdup(model->name), *problem = strdup("it has yet to be planned");
    *gang = name && problem ? add_entry(&gangs->by_key, offsetof(snug_tracked_gang, key),
                                        sizeof **gang, model->key)
                            : NULL;
    if (*gang == NULL) {
        free(name);
        free(problem);
        return SNUG_ERR_NO_MEMORY;
    }
    (*gang)->name = name;
    (*gang)->problem = problem;
    (*gang)->problems = 1;
    (*gang)->status = SNUG_GANG_INCOMPLETE;
    return SNUG_OK;
}

static snug_result track_member(snug_tracked_gangs *gangs, snug_tracked_gang *gang,
                                const snug_member *model)
{
    snug_tracked_member *member = snug_find_member(gangs, model->pod->key);
    if (member == NULL) {
        SNUG_KEEP(member, add_entry(&gangs->members, offsetof(snug_tracked_member, key),
                                    sizeof *member, model->pod->key));
        member->gang = gang;
        member->is_bound = model->assignment && model->assignment->state == SNUG_ASSIGNMENT_BOUND;
        gang->steps[SNUG_STEP_UNPLANNED]++;
        DL_APPEND(gang->members, member);
        gang->is_due = gang->is_awaited = true;
    }
    /* One whose marks were edited joins once its former gang has dropped it. */
    if (member->gang == gang)
        member->seen_in = gang->updates;
    gang->pending += model->state != SNUG_MEMBER_BOUND;
    gang->has_holds |= snug_is_hold(model->assignment);
    return SNUG_OK;
}

snug_result snug_track_gang(snug_tracked_gangs *gangs, const snug_gang *model,
                            snug_tracked_gang **gang)
{
    *gang = snug_find_gang(gangs, model->key);
    if (*gang == NULL)
        SNUG_TRY(add_gang(gangs, model, gang));
    snug_tracked_gang *tracked = *gang;
    if (model->status != SNUG_GANG_COMPLETE)
        snug_set_problem(tracked, model->problem);
    else if (tracked->status != SNUG_GANG_COMPLETE)
        snug_set_problem(tracked, "it has yet to be planned");
    if (model->status != tracked->status)
        tracked->is_due = tracked->is_awaited = true;
    tracked->status = model->status;
    tracked->size = model->size;
    tracked->priority = model->priority;
    tracked->created = model->created;
    tracked->pending = 0;
    tracked->has_holds = false;
    tracked->updates++;
    for (const snug_member *member = model->members; member < model->members + model->count;
         member++)
        if (member->state != SNUG_MEMBER_SUPPOSED && member->state != SNUG_MEMBER_UNMANAGED &&
            (member->pod->gpu.resource != NULL || member->pod->uses_dra))
            SNUG_TRY(track_member(gangs, tracked, member));
    return SNUG_OK;
}

snug_result snug_meet_member(snug_tracked_gangs *gangs, const snug_view *view, snug_scope *scope,
                             const snug_pod *pod, const Snug__K8s__Pod *message,
                             snug_tracked_member **member)
{
    *member = snug_find_member(gangs, pod->key);
    if (*member == NULL) {
        snug_gang model;
        snug_tracked_gang *gang;
        SNUG_TRY(snug_gang_of(view, scope, pod, message, &model));
        const snug_member *own = snug_gang_member(&model, pod->key);
        if (snug_gang_is_lone(&model) || own == NULL || own->state == SNUG_MEMBER_UNMANAGED)
            return SNUG_OK;
        SNUG_TRY(snug_track_gang(gangs, &model, &gang));
        *member = snug_find_member(gangs, pod->key);
        if (*member != NULL && snug_ledger_find(view->cluster, pod->key) == NULL)
            (*member)->unwatched_until = snug_monotonic_ms() + WATCH_LAG_MS;
    }
    return SNUG_OK;
}

snug_result snug_model_of(const snug_tracked_gang *gang, const snug_view *view, snug_scope *scope,
                          snug_gang *model)
{
    unsigned strays = 0;
    for (const snug_tracked_member *member = gang->members; member && strays < MOST_STRAYS;
         member = member->next) {
        const snug_record *record = snug_ledger_find(view->cluster, member->key);
        if (record == NULL || record->pod->gang == NULL || record->pod->terminating)
            continue;
        strays++;
        SNUG_TRY(snug_gang_of(view, scope, record->pod, record->message, model));
        if (snug_equal(model->key, gang->key))
            return SNUG_OK;
    }
    *model = (snug_gang){ 0 };
    return SNUG_OK;
}

/* A gang's reservations have no due time: they last as long as its plan. */
static void release_member(snug_cluster *cluster, const snug_tracked_member *member)
{
    snug_record *record = snug_ledger_find(cluster, member->key);
    if (record != NULL && record->assignment != NULL &&
        record->assignment->state == SNUG_ASSIGNMENT_RESERVED && record->assignment->due == 0)
        snug_ledger_release(cluster, record);
}

void snug_release_members(snug_cluster *cluster, snug_tracked_gang *gang)
{
    for (const snug_tracked_member *member = gang->members; member; member = member->next)
        release_member(cluster, member);
}

void snug_drop_member(snug_tracked_gangs *gangs, snug_cluster *cluster, snug_tracked_member *member)
{
    release_member(cluster, member);
    snug_resume_bind(gangs, member);
    member->gang->steps[member->step]--;
    DL_DELETE(member->gang->members, member);
    snug_table_remove(&gangs->members, &member->entry);
    free(member);
}

void snug_drop_gang(snug_tracked_gangs *gangs, snug_cluster *cluster, snug_tracked_gang *gang)
{
    for (snug_tracked_member *member = gang->members, *next; member != NULL; member = next) {
        next = member->next;
        snug_drop_member(gangs, cluster, member);
    }
    snug_trim_kept_room(cluster, gang, 0);
    snug_node_set_clear(&gang->offered);
    snug_node_set_clear(&gang->excluded);
    snug_node_set_clear(&gang->nodes);
    snug_table_remove(&gangs->by_key, &gang->entry);
    free(gang->name);
    free(gang->problem);
    free(gang);
}

snug_result snug_gangs_open(snug_service *service)
{
    snug_tracked_gangs *gangs;
    SNUG_KEEP(gangs, calloc(1, sizeof *gangs));
    pthread_mutex_init(&gangs->upkeep_lock, NULL);
    pthread_mutex_init(&gangs->lock, NULL);
    snug_condition_init(&gangs->has_work);
    snug_condition_init(&gangs->decided);
    snug_snapshots_init(&gangs->snapshots);
    service->gangs = gangs;
    return SNUG_OK;
}

void snug_gangs_stop(snug_service *service)
{
    if (service->gangs == NULL)
        return;
    SNUG_GANGS_LOCK(service, gangs);
    gangs->is_stopped = true;
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key)
        if (gang->phase == SNUG_PHASE_RESERVED || gang->phase == SNUG_PHASE_REPLANNING) {
            snug_set_problem(gang, "snugd is stopping");
            snug_gang_apply(gangs, gang, SNUG_GANG_HELD_BACK);
        }
}

void snug_gangs_close(snug_service *service)
{
    snug_tracked_gangs *gangs = service->gangs;
    if (gangs == NULL)
        return;
    SNUG_WRITE_LOCK(service, cluster);
    SNUG_EACH_ENTRY (snug_tracked_gang, gang, &gangs->by_key)
        snug_drop_gang(gangs, cluster, gang);
    snug_snapshots_release(&gangs->snapshots, cluster);
    snug_node_set_clear(&gangs->left_to_gangs);
    pthread_cond_destroy(&gangs->decided);
    pthread_cond_destroy(&gangs->has_work);
    pthread_mutex_destroy(&gangs->lock);
    pthread_mutex_destroy(&gangs->upkeep_lock);
    free(gangs);
}
