/*
 * Room for members that do not exist: those that follow a leader, and the replacement of one that
 * was lost. A nominee stands in for each, so a pod of higher priority may still take the room.
 */
#include <stdlib.h>
#include <utlist.h>

#include "scheduler/model/cluster/gang_index.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/k8s/names.h"
#include "server/service/mover.h"
#include "server/service/reconcile.h"
#include "server/service/tracked_gangs.h"
#include "server/system/clock.h"

#define LOST_PREFIX "lost/"

snug_result snug_keep_room(snug_cluster *cluster, snug_tracked_gang *gang,
                           const Snug__K8s__Pod *stand_in, const char *node, unsigned seconds)
{
    const char *key = snug_meta(&stand_in->base)->uid;
    const size_t size = strlen(key) + 1;
    snug_kept_room *room;
    SNUG_KEEP(room, malloc(sizeof *room + size));
    memcpy(room->key, key, size);
    LL_PREPEND(gang->kept, room);
    const snug_booking booking = { node, SNUG_ASSIGNMENT_NOMINATED,
                                   .due = snug_monotonic_ms() + 1000 * (int64_t)seconds };
    snug_error unused = { 0 };
    return snug_ledger_book(cluster, stand_in, booking, &unused);
}

static void free_room(snug_cluster *cluster, snug_kept_room **link)
{
    snug_kept_room *room = *link;
    *link = room->next;
    snug_ledger_forget(cluster, room->key);
    free(room);
}

void snug_free_supposed_room(snug_cluster *cluster, snug_tracked_gang *gang)
{
    for (snug_kept_room **link = &gang->kept; *link != NULL;)
        if (snug_starts_with((*link)->key, LOST_PREFIX))
            link = &(*link)->next;
        else
            free_room(cluster, link);
}

void snug_free_lost_room(snug_cluster *cluster, snug_tracked_gang *gang, uint32_t node)
{
    for (snug_kept_room **link = &gang->kept; *link != NULL; link = &(*link)->next) {
        const snug_record *record = snug_ledger_find(cluster, (*link)->key);
        if (record != NULL && record->assignment != NULL && record->assignment->node == node &&
            snug_starts_with(record->key, LOST_PREFIX)) {
            free_room(cluster, link);
            return;
        }
    }
}

void snug_trim_kept_room(snug_cluster *cluster, snug_tracked_gang *gang, size_t most)
{
    for (snug_kept_room **link = &gang->kept; *link != NULL;)
        if (most > 0 && snug_ledger_find(cluster, (*link)->key) != NULL) {
            link = &(*link)->next;
            most--;
        } else {
            free_room(cluster, link);
        }
}

/* The watch reports a pod that has finished as deleted, and in the state before that. */
struct outcome_check {
    snug_service *service;
    snug_arena arena;
    snug_pod_ref pod;
    const char *key; /* of its stand-in */
};

static void discard(struct outcome_check *check)
{
    snug_arena_release(&check->arena);
    free(check);
}

static void free_room_if_succeeded(void *argument)
{
    struct outcome_check *check = argument;
    snug_kube_reply reply;
    Snug__K8s__Pod *pod;
    snug_error unused = { 0 };
    if (snug_kube_get_pod(check->service->kube, check->pod, &check->arena, &reply) == SNUG_OK &&
        snug_kube_succeeded(&reply) &&
        snug_kube_decode(&reply, &snug__k8s__pod__descriptor, &check->arena, &pod, &unused) ==
            SNUG_OK &&
        snug_equal(snug_pod_status(pod)->phase, "Succeeded")) {
        SNUG_WRITE_LOCK(check->service, cluster);
        snug_ledger_forget(cluster, check->key);
    }
    discard(check);
}

/* On failure the room stays kept until it expires. */
static void check_outcome(snug_service *service, const snug_pod *pod, const char *key)
{
    struct outcome_check *check = malloc(sizeof *check);
    if (check == NULL)
        return;
    *check = (struct outcome_check){ service };
    check->key = snug_arena_strdup(&check->arena, key);
    if (check->key == NULL || snug_pod_ref_of(pod, &check->arena, &check->pod) != SNUG_OK ||
        snug_workers_submit(service->api_workers, free_room_if_succeeded, check) != SNUG_OK)
        discard(check);
}

/* It asks for the same room, and has nothing that would make it a member or repel one. */
static snug_result keep_like(snug_service *service, snug_cluster *cluster, snug_tracked_gang *gang,
                             const Snug__K8s__Pod *lost, const char *key, const char *node)
{
    const Snug__K8s__ObjectMeta *its_meta = snug_meta(&lost->base);
    const Snug__K8s__PodSpec *its_spec = snug_pod_spec(lost);
    Snug__K8s__StringEntry demand = SNUG__K8S__STRING_ENTRY__INIT, *annotations = &demand;
    demand.key = SNUG_ANNOTATION_REQUIRE;
    demand.value = (char *)snug_meta_annotation(its_meta, SNUG_ANNOTATION_REQUIRE);
    Snug__K8s__ObjectMeta meta = SNUG__K8S__OBJECT_META__INIT;
    meta.name = its_meta->name;
    meta.namespace_ = its_meta->namespace_;
    meta.uid = (char *)key;
    meta.annotations = &annotations;
    meta.n_annotations = demand.value != NULL;
    Snug__K8s__PodSpec spec = *its_spec;
    spec.nodename = "";
    spec.affinity = NULL;
    spec.schedulinggroup = NULL;
    spec.workloadref = NULL;
    Snug__K8s__Pod stand_in = SNUG__K8S__POD__INIT;
    stand_in.metadata = &meta;
    stand_in.spec = &spec;
    return snug_keep_room(cluster, gang, &stand_in, node, service->gang_repair_timeout);
}

static bool has_running_sibling(const snug_cluster *cluster, const snug_record *record)
{
    for (const snug_record *other = snug_gang_index_first(cluster, record->pod->gang->group);
         other != NULL; other = other->next_in_gang)
        if (other != record && !other->pod->terminating && other->assignment != NULL &&
            other->assignment->state == SNUG_ASSIGNMENT_BOUND)
            return true;
    return false;
}

/* NULL for a pod that ran alone. */
static snug_result find_gang(snug_tracked_gangs *gangs, const snug_cluster *cluster,
                             const snug_record *record, snug_arena *arena, snug_tracked_gang **gang)
{
    const snug_tracked_member *member = snug_find_member(gangs, record->key);
    *gang = member ? member->gang : NULL;
    if (member != NULL)
        return SNUG_OK;
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, arena);
    const snug_view view = snug_view_of(cluster, arena);
    snug_gang model;
    SNUG_TRY(snug_gang_of(&view, &scope, record->pod, record->message, &model));
    return model.size > 1 && model.status == SNUG_GANG_COMPLETE
               ? snug_track_gang(gangs, &model, gang)
               : SNUG_OK;
}

/* The next tick frees the room again if the gang turns out not to lack a member. */
snug_result snug_keep_room_of_lost_member(snug_service *service, snug_cluster *cluster,
                                          const Snug__K8s__Pod *lost)
{
    const snug_record *record = snug_ledger_find(cluster, snug_meta(&lost->base)->uid);
    if (record == NULL || record->pod->gang == NULL || record->pod->gpu.resource == NULL ||
        record->assignment == NULL || record->assignment->state != SNUG_ASSIGNMENT_BOUND ||
        snug_leading_term(service) == 0 ||
        (service->scheduler_name != NULL &&
         !snug_equal(snug_pod_spec(lost)->schedulername, service->scheduler_name)) ||
        snug_equal(snug_pod_status(lost)->phase, "Succeeded") ||
        !has_running_sibling(cluster, record))
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    /* A member that is being moved has its room elsewhere. */
    const snug_view view = snug_view_of(cluster, &arena);
    const snug_bitset *elsewhere = NULL;
    SNUG_TRY(snug_steer_to_kept_room(service, &view, record->pod, lost, &elsewhere));
    if (elsewhere != NULL)
        return SNUG_OK;
    SNUG_GANGS_LOCK(service, gangs);
    snug_tracked_gang *gang;
    SNUG_TRY(find_gang(gangs, cluster, record, &arena, &gang));
    if (gang == NULL)
        return SNUG_OK;
    const char *key;
    SNUG_KEEP(key, snug_arena_printf(&arena, LOST_PREFIX "%s", record->key));
    const snug_result result = keep_like(service, cluster, gang, lost, key,
                                         snug_node_table_name(cluster, record->assignment->node));
    if (result == SNUG_OK && snug_meta(&lost->base)->deletiontimestamp == NULL)
        check_outcome(service, record->pod, key);
    return result == SNUG_ERR_NO_MEMORY ? result : SNUG_OK;
}
