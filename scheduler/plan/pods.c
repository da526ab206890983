/* Every replica of every template, each with its shape and its gang. */
#include "scheduler/codec/limits.h"
#include "scheduler/model/ledger.h"
#include "scheduler/model/node_table.h"
#include "scheduler/model/objects.h"
#include "scheduler/plan/problem.h"

/* Each replica is compiled anew. This is 100 for each pod of the largest plan. */
enum {
    MOST_REPEATED_ENTRIES = 5000000
};

struct census {
    snug_problem *problem;
    snug_table teams, keys;
    snug_arena scratch; /* for one replica */
    size_t repeated_entries;
};

static void release(struct census *census)
{
    snug_arena_release(&census->scratch);
}

struct running {
    const snug_problem *problem;
    snug_team *team;
};

static snug_result note_member(void *context, const snug_claim *claim, const snug_pod_term *term)
{
    (void)term;
    const struct running *running = context;
    const snug_problem *problem = running->problem;
    if (!claim->pod->terminating) {
        running->team->running = true;
        running->team->zone =
            snug_labels_get(problem->view.nodes[claim->node]->machine->labels, problem->zone_key);
    }
    return SNUG_OK;
}

static snug_result join_team(struct census *census, const char *name, snug_symbol mark,
                             snug_applicant *applicant)
{
    snug_problem *problem = census->problem;
    snug_team *team = snug_table_find(&census->teams, name, strlen(name));
    if (team == NULL) {
        SNUG_NEW(&problem->arena, team, 1);
        SNUG_KEEP(team->name, snug_arena_strdup(&problem->arena, name));
        SNUG_TRY(snug_table_add(&census->teams, &team->entry, team->name, strlen(name)));
        if (mark != NULL)
            SNUG_TRY(snug_view_group(
                &problem->view, mark,
                (snug_pod_visitor){ note_member, &(struct running){ problem, team } }));
    }
    applicant->team = team;
    SNUG_PUSH(&problem->arena, team->pods.items, team->pods.count, applicant);
    return SNUG_OK;
}

static snug_result find_team(struct census *census, const snug_template *template, size_t replica,
                             const snug_pod *pod, snug_applicant *applicant)
{
    const snug_gang *gang = &template->gang;
    if (gang->name == NULL)
        return pod->gang ? join_team(census, pod->gang->text, pod->gang, applicant) : SNUG_OK;
    const char *name = gang->name;
    if (gang->count > 1)
        SNUG_KEEP(name, snug_arena_printf(&census->scratch, "%s group %zu", gang->name,
                                          replica / (template->replicas / gang->count)));
    return join_team(census, name, NULL, applicant);
}

/* A caller's cache may lag, so a pod that it sends can have found a node since. */
static snug_result find_node(snug_problem *problem, const Snug__K8s__Pod *message,
                             const snug_pod *pod, snug_applicant *applicant)
{
    const snug_record *record = snug_ledger_find(problem->cluster, pod->key);
    const char *node = snug_pod_status(message)->nominatednodename;
    if (record != NULL && record->claim != NULL) {
        node = snug_node_table_name(problem->cluster, record->claim->node);
        applicant->gpus = record->claim->gpus;
    } else if (snug_pod_is_stored(message) && !snug_is_empty(snug_pod_spec(message)->nodename)) {
        node = snug_pod_spec(message)->nodename;
    }
    if (!snug_is_empty(node))
        SNUG_KEEP(applicant->node, snug_arena_strdup(&problem->arena, node));
    return SNUG_OK;
}

/* It takes the scheduler's word too, since snug may not be allowed to see claims. */
static snug_result find_missing_claim(snug_problem *problem, const Snug__K8s__Pod *message,
                                      const snug_pod *pod, snug_applicant *applicant)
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
        applicant->missing_claim = name;
    return SNUG_OK;
}

/* Whether a stored pod comes for the second time, as it may in a caller's batch. */
static snug_result is_repeat(struct census *census, const char *uid, bool *repeat)
{
    *repeat = snug_table_find(&census->keys, uid, strlen(uid)) != NULL;
    if (*repeat || snug_is_empty(uid))
        return SNUG_OK;
    snug_entry *entry;
    SNUG_NEW(&census->problem->arena, entry, 1);
    return snug_table_add(&census->keys, entry, uid, strlen(uid));
}

static snug_result add_replica(struct census *census, const snug_template *template, size_t replica,
                               snug_error *error)
{
    snug_problem *problem = census->problem;
    snug_scope scope = snug_scope_within(&problem->scope, &census->scratch);
    const Snug__K8s__Pod *message;
    snug_pod pod;
    SNUG_TRY(snug_template_replica(template, replica, &census->scratch, &message));
    SNUG_TRY(snug_pod_compile(&scope, message, &pod, error));

    const char *uid = snug_pod_is_stored(message) ? template->pod->metadata->uid : "";
    bool repeat;
    SNUG_TRY(is_repeat(census, uid, &repeat));
    if (repeat)
        return SNUG_OK;
    snug_applicant *applicant;
    SNUG_NEW(&problem->arena, applicant, 1);
    *applicant = (snug_applicant){ .uid = uid, .index = problem->pods.count };
    SNUG_KEEP(applicant->name,
              snug_arena_printf(problem->reply, "%s/%s", pod.namespace_name->text, pod.name));
    SNUG_PUSH(&problem->arena, problem->pods.items, problem->pods.count, applicant);
    SNUG_TRY(find_node(problem, message, &pod, applicant));
    if (applicant->node != NULL || pod.daemon_set != NULL)
        return SNUG_OK;
    SNUG_TRY(find_missing_claim(problem, message, &pod, applicant));
    if (applicant->missing_claim != NULL)
        return SNUG_OK;

    SNUG_KEEP(applicant->key, snug_arena_strdup(&problem->arena, pod.key));
    if (pod.replica_set != NULL)
        SNUG_TRY(snug_intern(&problem->scope, pod.replica_set->text, &applicant->replica_set));
    SNUG_TRY(snug_problem_shape_of(problem, message, &pod, &applicant->shape, error));
    if (applicant->shape->count++ == 0)
        applicant->shape->first = applicant;
    return find_team(census, template, replica, &pod, applicant);
}

static snug_result add_template(struct census *census, const snug_template *template,
                                snug_error *error)
{
    snug_problem *problem = census->problem;
    if (template->replicas > SNUG_MOST_PLANNED_PODS - problem->pods.count)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT,
                         "a plan takes at most %d pods, and %s %s brings it to %zu",
                         SNUG_MOST_PLANNED_PODS, template->kind, template->workload,
                         problem->pods.count + template->replicas);
    if (template->replicas > 1)
        census->repeated_entries += template->replicas * snug_count_entries(&template->pod->base);
    if (census->repeated_entries > MOST_REPEATED_ENTRIES)
        return SNUG_FAIL(error, SNUG_ERR_LIMIT,
                         "%s %s brings the entries of the replicas' lists and maps to %zu, more "
                         "than the limit of %d",
                         template->kind, template->workload, census->repeated_entries,
                         MOST_REPEATED_ENTRIES);
    for (size_t i = 0; i < template->replicas; i++) {
        const snug_result result = add_replica(census, template, i, error);
        if (result == SNUG_ERR_INVALID)
            snug_template_locate(template, error);
        SNUG_TRY(result);
        snug_arena_release(&census->scratch);
    }
    return SNUG_OK;
}

/* Volcano gives every pod a group, so a gang of one is common, and no gang at all. */
static snug_result sort_out(struct census *census)
{
    snug_problem *problem = census->problem;
    SNUG_EACH_ENTRY (snug_team, team, &census->teams) {
        if (team->pods.count == 1 && !team->running)
            team->pods.items[0]->team = NULL;
        else
            SNUG_PUSH(&problem->arena, problem->teams, problem->team_count, team);
    }
    for (size_t i = 0; i < problem->pods.count; i++) {
        snug_applicant *pod = problem->pods.items[i];
        if (pod->shape != NULL && pod->team == NULL)
            SNUG_PUSH(&problem->arena, pod->shape->loose.items, pod->shape->loose.count, pod);
    }
    return SNUG_OK;
}

snug_result snug_problem_find_pods(snug_problem *problem, snug_error *error)
{
    SNUG_SCOPED(release)
    struct census census = { problem, .teams.arena = &problem->arena,
                             .keys.arena = &problem->arena };
    SNUG_TRY(snug_problem_note_terms(problem));
    for (size_t i = 0; i < problem->workloads.count; i++)
        if (!problem->workloads.templates[i].per_node)
            SNUG_TRY(add_template(&census, &problem->workloads.templates[i], error));
    return sort_out(&census);
}
