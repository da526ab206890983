/*
 * The plan is an annotation, which a pod's author could write too. So it counts only together with
 * a condition that has its digest: an author cannot write a pod's status.
 */
#include <stdlib.h>

#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/k8s/names.h"
#include "server/service/move_attempt.h"
#include "server/system/clock.h"
#include "server/system/log.h"

#define DIGEST_PREFIX "plan "

snug_result snug_attempt_new(snug_move_attempt **attempt)
{
    SNUG_KEEP(*attempt, calloc(1, sizeof **attempt));
    SNUG_KEEP((*attempt)->plan,
              snug_message_new(&snug__moves__plan__descriptor, &(*attempt)->arena));
    (*attempt)->plan->version = SNUG_PLAN_VERSION;
    return SNUG_OK;
}

void snug_attempt_free(snug_move_attempt **attempt)
{
    if (*attempt != NULL)
        snug_arena_release(&(*attempt)->arena);
    free(*attempt);
    *attempt = NULL;
}

snug_result snug_attempt_track(snug_move_attempt *attempt, int64_t age)
{
    const Snug__Moves__Plan *plan = attempt->plan;
    SNUG_NEW(&attempt->arena, attempt->moves, plan->n_moves);
    SNUG_NEW(&attempt->arena, attempt->is_placed, plan->n_starts);
    for (size_t i = 0; i < plan->n_moves; i++)
        attempt->moves[i].plan = plan->moves[i];
    attempt->progress_at = snug_monotonic_ms();
    attempt->ends_by = attempt->progress_at + 1000 * (SNUG_LONGEST_ATTEMPT_SECONDS - age);
    return SNUG_OK;
}

static snug_result write_condition(snug_service *service, snug_move_attempt *attempt,
                                   snug_pod_condition condition, bool *written)
{
    const snug_pod_ref pod = snug_planned_pod(attempt->plan->starts[0]);
    condition.type = SNUG_CONDITION_MOVING;
    condition.since = snug_wall_seconds();
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_set_condition(service->kube, pod, &condition, &attempt->arena, &reply));
    *written = snug_kube_succeeded(&reply);
    if (!*written && reply.status != 404 && reply.status != 409)
        SNUG_LOG(WARNING, "moves not recorded", { "namespace", pod.namespace_name },
                 { "pod", pod.name }, { "error", reply.problem });
    return SNUG_OK;
}

snug_result snug_record_attempt(snug_service *service, snug_move_attempt *attempt,
                                const char *resource_version, bool *written)
{
    SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
    snug_json_message(&json, &attempt->plan->base, SNUG_JSON_COMPACT);
    SNUG_TRY(snug_text_result(&json));
    SNUG_TRY(snug_commit_id(json.data, attempt->id));
    snug_pod_condition condition = { .reason = "Moving",
                                     .is_true = true,
                                     .annotation = { SNUG_ANNOTATION_MOVES, json.data },
                                     .resource_version = resource_version };
    SNUG_KEEP(condition.message,
              snug_arena_printf(&attempt->arena, DIGEST_PREFIX "%s", attempt->id));
    return write_condition(service, attempt, condition, written);
}

snug_result snug_record_end(snug_service *service, snug_move_attempt *attempt)
{
    const snug_pod_condition condition = {
        .reason = attempt->problem ? "Stopped" : "Done",
        .message = attempt->problem ? attempt->problem : "",
    };
    return write_condition(service, attempt, condition, &(bool){ false });
}

static const Snug__K8s__Condition *condition_of(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__PodStatus *status = snug_pod_status(pod);
    return snug_condition(status->conditions, status->n_conditions, SNUG_CONDITION_MOVING);
}

int64_t snug_last_attempt_for(const Snug__K8s__Pod *pod)
{
    const Snug__K8s__Condition *condition = condition_of(pod);
    return condition ? snug_seconds(condition->lasttransitiontime) : 0;
}

static bool is_whole(const Snug__Moves__Plan *plan, const char *uid)
{
    bool whole = plan->version == SNUG_PLAN_VERSION && plan->n_starts > 0 &&
                 snug_equal(plan->starts[0]->uid, uid);
    for (size_t i = 0; i < plan->n_moves; i++)
        whole &= plan->moves[i]->from && plan->moves[i]->to && plan->moves[i]->newest;
    for (size_t i = 0; i < plan->n_starts; i++)
        whole &= plan->starts[i]->to != NULL;
    return whole;
}

static snug_result read_plan(const char *json, const char *uid, snug_move_attempt *attempt,
                             bool *is_read)
{
    const snug_doc *doc;
    snug_error unused = { 0 };
    snug_result result = snug_doc_parse_json(snug_bytes_of(json), &attempt->arena, &doc, &unused);
    if (result == SNUG_OK)
        result = snug_decode(doc, &snug__moves__plan__descriptor, NULL, &attempt->arena,
                             &attempt->plan, &unused);
    *is_read = result == SNUG_OK && is_whole(attempt->plan, uid);
    return result == SNUG_ERR_NO_MEMORY ? result : SNUG_OK;
}

static snug_result read_attempt(const snug_cluster *cluster, const snug_record *record,
                                const char *ended, snug_move_attempt **attempt)
{
    const Snug__K8s__Condition *condition = condition_of(record->pending);
    const char *json =
        snug_meta_annotation(snug_meta(&record->pending->base), SNUG_ANNOTATION_MOVES);
    const int64_t age = cluster->now - snug_last_attempt_for(record->pending);
    if (condition == NULL || json == NULL || age >= SNUG_LONGEST_ATTEMPT_SECONDS ||
        !snug_equal(condition->status, "True") ||
        !snug_starts_with(condition->message, DIGEST_PREFIX))
        return SNUG_OK;
    SNUG_SCOPED(snug_attempt_free) snug_move_attempt *found = NULL;
    SNUG_TRY(snug_attempt_new(&found));
    SNUG_TRY(snug_commit_id(json, found->id));
    bool is_read = false;
    if (snug_equal(found->id, condition->message + strlen(DIGEST_PREFIX)) &&
        !snug_equal(found->id, ended))
        SNUG_TRY(read_plan(json, record->key, found, &is_read));
    if (!is_read)
        return SNUG_OK;
    SNUG_TRY(snug_attempt_track(found, age));
    found->is_inherited = true;
    *attempt = found;
    found = NULL;
    return SNUG_OK;
}

snug_result snug_find_unfinished_attempt(const snug_cluster *cluster, const char *ended,
                                         snug_move_attempt **attempt)
{
    *attempt = NULL;
    SNUG_EACH_ENTRY (const snug_record, record, &cluster->tables[SNUG_KIND_POD])
        if (record->pending != NULL && *attempt == NULL)
            SNUG_TRY(read_attempt(cluster, record, ended, attempt));
    return SNUG_OK;
}
