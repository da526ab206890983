/* The pods that a request brings, or else the cluster's unschedulable ones, by type and gang. */
#include <stdlib.h>

#include "scheduler/codec/limits.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/plan/problem.h"
#include "scheduler/reply/reply.h"

/* A pod that no scheduler has tried counts too, unless it may be one that none ever will try. */
static bool is_unschedulable(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(pod);
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    if (spec->n_schedulinggates > 0 || !snug_is_empty(status->nominatednodename))
        return false;
    const Snug__K8s__Condition *scheduled =
        snug_condition(status->conditions, status->n_conditions, "PodScheduled");
    if (scheduled != NULL)
        return !snug_equal(scheduled->status, "True");
    return snug_is_empty(spec->schedulername) ||
           snug_equal(spec->schedulername, "default-scheduler");
}

static bool needs_node(const snug_record *record, const char *namespace_name)
{
    return record != NULL && record->assignment == NULL && record->pending != NULL &&
           !record->pod->terminating && record->pod->daemon_set == NULL &&
           is_unschedulable(record->pending) &&
           (snug_is_empty(namespace_name) ||
            snug_equal(record->pod->namespace_name->text, namespace_name));
}

static snug_result add_unschedulable(snug_problem *problem)
{
    const Snug__V1__PlanRequest *request = problem->request;
    const snug_record **found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < request->n_pod_uids; i++) {
        const snug_record *record = snug_ledger_find(problem->cluster, request->pod_uids[i]);
        if (needs_node(record, request->namespace_))
            SNUG_PUSH(&problem->arena, found, count, record);
    }
    if (request->n_pod_uids == 0)
        SNUG_EACH_ENTRY (const snug_record, record, &problem->cluster->tables[SNUG_KIND_POD])
            if (needs_node(record, request->namespace_))
                SNUG_PUSH(&problem->arena, found, count, record);
    if (found == NULL)
        return SNUG_OK;
    qsort(found, count, sizeof *found, snug_records_by_name);
    /* A backlog is no fault of the request's, so it is planned in instalments. */
    if (count > SNUG_MOST_PLANNED_PODS) {
        SNUG_TRY(snug_notes_add(&problem->warnings, problem->reply,
                                "of %zu unschedulable pods, only the first %d are planned", count,
                                SNUG_MOST_PLANNED_PODS));
        count = SNUG_MOST_PLANNED_PODS;
    }
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(snug_workloads_add_pod(&problem->workloads, found[i]->pending));
    return SNUG_OK;
}

static snug_result add_brought(snug_problem *problem, snug_error *error)
{
    const Snug__V1__PlanRequest *request = problem->request;
    snug_workloads *workloads = &problem->workloads;
    for (size_t i = 0; i < request->n_pods; i++)
        SNUG_TRY(snug_workloads_add_pod(workloads, request->pods[i]));
    if (!snug_is_empty(request->manifest))
        SNUG_TRY(snug_workloads_read(workloads, "", snug_bytes_of(request->manifest), error));
    for (size_t i = 0; i < request->n_files; i++)
        SNUG_TRY(snug_workloads_read(workloads, request->files[i]->name,
                                     snug_bytes_of(request->files[i]->text), error));
    return SNUG_OK;
}

snug_result snug_problem_warn(snug_problem *problem, snug_notes notes)
{
    for (size_t i = 0; i < notes.count; i++)
        SNUG_TRY(snug_notes_add(&problem->warnings, problem->reply, "%s", notes.items[i]));
    return SNUG_OK;
}

snug_result snug_problem_read(snug_problem *problem, snug_error *error)
{
    const Snug__V1__PlanRequest *request = problem->request;
    snug_workloads *workloads = &problem->workloads;
    const bool brought =
        request->n_pods > 0 || !snug_is_empty(request->manifest) || request->n_files > 0;
    workloads->default_namespace = request->namespace_;
    SNUG_TRY(brought ? add_brought(problem, error) : add_unschedulable(problem));
    if (brought || workloads->count > 0)
        SNUG_TRY(snug_workloads_admit(workloads, problem->cluster,
                                      snug_admit_options_of(request->admission), error));
    return snug_problem_warn(problem, workloads->warnings);
}

/* Each replica is compiled anew. This is 100 for each pod of the largest plan. */
enum {
    MOST_REPEATED_ENTRIES = 5000000
};

struct listing {
    snug_problem *problem;
    snug_table gangs;
    snug_dictionary uids;
    snug_arena scratch; /* for one replica */
    size_t repeated_entries;
};

static void release(struct listing *listing)
{
    snug_arena_release(&listing->scratch);
}

struct running {
    const snug_problem *problem;
    snug_pending_gang *gang;
};

static snug_result note_member(void *context, const snug_assignment *assignment,
                               const snug_pod_term *term SNUG_UNUSED)
{
    const struct running *running = context;
    const snug_problem *problem = running->problem;
    if (!assignment->pod->terminating) {
        running->gang->running = true;
        running->gang->zone = snug_labels_get(
            problem->view.nodes[assignment->node]->machine->labels, problem->zone_key);
    }
    return SNUG_OK;
}

static snug_result join_gang(struct listing *listing, const char *name, snug_symbol mark,
                             snug_pending_pod *pending)
{
    snug_problem *problem = listing->problem;
    snug_pending_gang *gang = snug_table_find(&listing->gangs, name, strlen(name));
    if (gang == NULL) {
        SNUG_NEW(&problem->arena, gang, 1);
        SNUG_KEEP(gang->name, snug_arena_strdup(&problem->arena, name));
        SNUG_TRY(snug_table_add(&listing->gangs, &gang->entry, gang->name, strlen(name)));
        if (mark != NULL)
            SNUG_TRY(snug_view_group(
                &problem->view, mark,
                (snug_pod_visitor){ note_member, &(struct running){ problem, gang } }));
    }
    pending->gang = gang;
    SNUG_PUSH(&problem->arena, gang->pods.items, gang->pods.count, pending);
    return SNUG_OK;
}

static snug_result find_gang(struct listing *listing, const snug_template *template, size_t replica,
                             const snug_pod *pod, snug_pending_pod *pending)
{
    const snug_template_gang *stated = &template->gang;
    if (stated->name == NULL)
        return pod->job ? join_gang(listing, pod->job->text, pod->job, pending) : SNUG_OK;
    const char *name = stated->name;
    if (stated->count > 1)
        SNUG_KEEP(name, snug_arena_printf(&listing->scratch, "%s group %zu", stated->name,
                                          replica / (template->replicas / stated->count)));
    return join_gang(listing, name, NULL, pending);
}

/* A caller's cache may lag, so a pod that it sends can have found a node since. */
static snug_result find_node(snug_problem *problem, const Snug__K8s__Pod *message,
                             const snug_pod *pod, snug_pending_pod *pending)
{
    const snug_record *record = snug_ledger_find(problem->cluster, pod->key);
    const char *node = snug_pod_status(message)->nominatednodename;
    if (record != NULL && record->assignment != NULL) {
        node = snug_node_table_name(problem->cluster, record->assignment->node);
        pending->gpus = record->assignment->gpus;
    } else if (snug_pod_is_stored(message) && !snug_is_empty(snug_pod_spec(message)->nodename)) {
        node = snug_pod_spec(message)->nodename;
    }
    if (!snug_is_empty(node))
        SNUG_KEEP(pending->node, snug_arena_strdup(&problem->arena, node));
    return SNUG_OK;
}

/* It takes the scheduler's word too, since snug may not be allowed to see claims. */
static snug_result find_missing_claim(snug_problem *problem, const Snug__K8s__Pod *message,
                                      const snug_pod *pod, snug_pending_pod *pending)
{
    static const char opening[] = "persistentvolumeclaim \"";
    const Snug__K8s__PodStatus *status = snug_pod_status(message);
    const Snug__K8s__Condition *scheduled =
        snug_condition(status->conditions, status->n_conditions, "PodScheduled");
    const char *name = scheduled ? strstr(scheduled->message, opening) : NULL;
    if (name == NULL)
        return SNUG_OK;
    name += strlen(opening);
    const size_t length = strcspn(name, "\"");
    if (!snug_starts_with(name + length, "\" not found"))
        return SNUG_OK;
    SNUG_KEEP(name, snug_arena_printf(&problem->arena, "%.*s", (int)length, name));
    if (!snug_objects_find(problem->cluster, SNUG_KIND_VOLUME_CLAIM, pod->namespace_name->text,
                           name))
        pending->missing_claim = name;
    return SNUG_OK;
}

static snug_result add_replica(struct listing *listing, const snug_template *template,
                               size_t replica, snug_error *error)
{
    snug_problem *problem = listing->problem;
    snug_scope scope = snug_scope_within(&problem->scope, &listing->scratch);
    const Snug__K8s__Pod *message;
    snug_pod pod;
    SNUG_TRY(snug_template_replica(template, replica, &listing->scratch, &message));
    SNUG_TRY(snug_pod_compile(&scope, message, &pod, error));

    const char *uid = snug_pod_is_stored(message) ? template->pod->metadata->uid : "";
    /* A stored pod may come twice in a caller's batch. */
    if (snug_dictionary_find(&listing->uids, uid, strlen(uid)) != 0)
        return SNUG_OK;
    if (!snug_is_empty(uid))
        SNUG_ENSURE(snug_dictionary_hold(&listing->uids, uid, strlen(uid)) != 0,
                    SNUG_ERR_NO_MEMORY);
    snug_pending_pod *pending;
    SNUG_NEW(&problem->arena, pending, 1);
    *pending = (snug_pending_pod){ .uid = uid, .index = problem->pods.count };
    SNUG_KEEP(pending->name, snug_reply_pod_name(&pod, problem->reply));
    SNUG_PUSH(&problem->arena, problem->pods.items, problem->pods.count, pending);
    SNUG_TRY(find_node(problem, message, &pod, pending));
    if (pending->node != NULL || pod.daemon_set != NULL)
        return SNUG_OK;
    SNUG_TRY(find_missing_claim(problem, message, &pod, pending));
    if (pending->missing_claim != NULL)
        return SNUG_OK;

    SNUG_KEEP(pending->key, snug_arena_strdup(&problem->arena, pod.key));
    if (pod.replica_set != NULL)
        SNUG_TRY(snug_intern(&problem->scope, pod.replica_set->text, &pending->replica_set));
    SNUG_TRY(snug_problem_type_of(problem, message, &pod, &pending->type, error));
    if (pending->type->count++ == 0)
        pending->type->first = pending;
    return find_gang(listing, template, replica, &pod, pending);
}

static snug_result add_template(struct listing *listing, const snug_template *template,
                                snug_error *error)
{
    snug_problem *problem = listing->problem;
    if (template->replicas > SNUG_MOST_PLANNED_PODS - problem->pods.count)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT,
                         "a plan takes at most %d pods, and %s %s brings it to %zu",
                         SNUG_MOST_PLANNED_PODS, template->kind, template->workload,
                         problem->pods.count + template->replicas);
    if (template->replicas > 1)
        listing->repeated_entries += template->replicas * snug_count_entries(&template->pod->base);
    if (listing->repeated_entries > MOST_REPEATED_ENTRIES)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT,
                         "%s %s brings the entries of the replicas' lists and maps to %zu, more "
                         "than the limit of %d",
                         template->kind, template->workload, listing->repeated_entries,
                         MOST_REPEATED_ENTRIES);
    for (size_t i = 0; i < template->replicas; i++) {
        const snug_result result = add_replica(listing, template, i, error);
        if (result == SNUG_ERR_INVALID)
            snug_template_locate(template, error);
        SNUG_TRY(result);
        snug_arena_release(&listing->scratch);
    }
    return SNUG_OK;
}

/* Volcano gives every pod a group, so a gang of one is common, and no gang at all. */
static snug_result sort_out(struct listing *listing)
{
    snug_problem *problem = listing->problem;
    SNUG_EACH_ENTRY (snug_pending_gang, gang, &listing->gangs) {
        if (gang->pods.count == 1 && !gang->running)
            gang->pods.items[0]->gang = NULL;
        else
            SNUG_PUSH(&problem->arena, problem->gangs, problem->gang_count, gang);
    }
    for (size_t i = 0; i < problem->pods.count; i++) {
        snug_pending_pod *pod = problem->pods.items[i];
        if (pod->type != NULL && pod->gang == NULL)
            SNUG_PUSH(&problem->arena, pod->type->ungrouped.items, pod->type->ungrouped.count, pod);
    }
    return SNUG_OK;
}

snug_result snug_problem_find_pods(snug_problem *problem, snug_error *error)
{
    SNUG_SCOPED(release)
    struct listing listing = { problem, .gangs.arena = &problem->arena,
                               .uids.by_key.arena = &problem->arena };
    SNUG_TRY(snug_problem_note_terms(problem));
    for (size_t i = 0; i < problem->workloads.count; i++)
        if (!problem->workloads.templates[i].per_node)
            SNUG_TRY(add_template(&listing, &problem->workloads.templates[i], error));
    return sort_out(&listing);
}
