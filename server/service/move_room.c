/* The stand-ins that keep each destination for a successor, and the freed room for who waits. */
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/pod/stand_in.h"
#include "server/service/move_attempt.h"

enum {
    /* The highest that a user's PriorityClass can have: a successor must find its room unused. */
    KEEPING_PRIORITY = 1000000000
};

struct room {
    snug_entry entry; /* under its key */
    char *key;
    const Snug__Moves__Pod *pod;
    const Snug__Moves__Place *place;
    int32_t priority;
};

static snug_result want(snug_table *rooms, const char *owner, struct room wanted)
{
    struct room *room;
    SNUG_NEW(rooms->arena, room, 1);
    *room = wanted;
    SNUG_KEEP(room->key, snug_stand_in_key(room->pod->uid, owner, rooms->arena));
    return snug_table_add(rooms, &room->entry, room->key, strlen(room->key));
}

static snug_result list_rooms(const snug_cluster *cluster, const snug_move_attempt *attempt,
                              snug_table *rooms)
{
    const Snug__Moves__Plan *plan = attempt->plan;
    const bool has_stopped = attempt->phase == SNUG_ATTEMPT_STOPPED;
    SNUG_EACH_MOVE (move, attempt) {
        const bool is_planned = move->stage == SNUG_MOVE_PLANNED;
        if (move->stage < SNUG_MOVE_SUCCESSOR_PLACED && !(has_stopped && is_planned))
            SNUG_TRY(want(rooms, is_planned ? "" : move->plan->owner,
                          (struct room){ .pod = move->plan,
                                         move->goes_back ? move->plan->from : move->plan->to,
                                         KEEPING_PRIORITY }));
    }
    for (size_t i = 0; i < plan->n_starts && !has_stopped; i++) {
        const Snug__Moves__Pod *pod = plan->starts[i];
        const snug_record *record = snug_ledger_find(cluster, pod->uid);
        const bool is_open = attempt->phase == SNUG_ATTEMPT_HANDED_OVER;
        if (record != NULL && !attempt->is_placed[i])
            SNUG_TRY(want(rooms, is_open ? pod->owner : "",
                          (struct room){ .pod = pod,
                                         pod->to,
                                         is_open ? record->pod->priority : KEEPING_PRIORITY }));
    }
    return SNUG_OK;
}

static snug_result book(snug_cluster *cluster, const struct room *room, int64_t due)
{
    Snug__K8s__ObjectMeta meta = SNUG__K8S__OBJECT_META__INIT;
    meta.namespace_ = room->pod->namespace_;
    meta.name = room->pod->name;
    meta.uid = room->key;
    Snug__K8s__ResourceRequirements resources = SNUG__K8S__RESOURCE_REQUIREMENTS__INIT;
    resources.requests = room->pod->requests;
    resources.n_requests = room->pod->n_requests;
    Snug__K8s__Container container = SNUG__K8S__CONTAINER__INIT, *containers = &container;
    container.resources = &resources;
    Snug__K8s__PodSpec spec = SNUG__K8S__POD_SPEC__INIT;
    spec.containers = &containers;
    spec.n_containers = 1;
    spec.has_priority = true;
    spec.priority = room->priority;
    Snug__K8s__Pod stand_in = SNUG__K8S__POD__INIT;
    stand_in.metadata = &meta;
    stand_in.spec = &spec;
    snug_booking booking = { room->place->node, SNUG_ASSIGNMENT_NOMINATED, .due = due };
    if (!snug_gpu_mask_parse(room->place->gpus, &booking.gpus))
        booking.gpus = 0;
    return snug_ledger_book(cluster, &stand_in, booking, &(snug_error){ 0 });
}

static bool is_kept(const snug_cluster *cluster, const snug_table *rooms,
                    const snug_assignment *stand_in)
{
    const char *key = stand_in->pod->key;
    const struct room *room = snug_table_find(rooms, key, strlen(key));
    snug_gpu_mask gpus;
    return room != NULL &&
           snug_equal(room->place->node, snug_node_table_name(cluster, stand_in->node)) &&
           (!snug_gpu_mask_parse(room->place->gpus, &gpus) || gpus == stand_in->stated);
}

snug_result snug_keep_attempt_room(snug_service *service, const snug_move_attempt *attempt)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_table rooms = { .arena = &arena };
    SNUG_WRITE_LOCK(service, cluster);
    atomic_store(&service->defrag.keeps_room, attempt != NULL);
    if (attempt != NULL)
        SNUG_TRY(list_rooms(cluster, attempt, &rooms));
    /* Backwards, because forgetting an assignment shifts those after it. */
    for (size_t i = cluster->tentative.count; i-- > 0;) {
        const snug_assignment *assignment = cluster->tentative.items[i];
        if (snug_stand_in_owner(assignment->pod) != NULL && !is_kept(cluster, &rooms, assignment))
            snug_ledger_forget(cluster, assignment->pod->key);
    }
    SNUG_EACH_ENTRY (const struct room, room, &rooms)
        if (attempt != NULL && snug_ledger_find(cluster, room->key) == NULL)
            SNUG_TRY(book(cluster, room, attempt->ends_by));
    return SNUG_OK;
}

snug_result snug_find_stand_in(const snug_cluster *cluster, const Snug__Moves__Pod *pod,
                               const snug_record **record)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const char *const owners[] = { "", pod->owner };
    *record = NULL;
    for (size_t i = 0; i < SNUG_COUNT(owners) && *record == NULL; i++) {
        const char *key;
        SNUG_KEEP(key, snug_stand_in_key(pod->uid, owners[i], &arena));
        *record = snug_ledger_find(cluster, key);
    }
    return SNUG_OK;
}

snug_result snug_steer_to_kept_room(const snug_service *service, const snug_view *view,
                                    const snug_pod *pod, const Snug__K8s__Pod *message,
                                    const snug_bitset **avoided)
{
    if (!atomic_load(&service->defrag.keeps_room))
        return SNUG_OK;
    snug_bitset *others = NULL;
    SNUG_EACH_BIT (id, &view->cluster->columns.nominated) {
        const snug_assignments *nominees = &view->nodes[id]->nominees;
        for (size_t i = 0; i < nominees->count; i++) {
            if (!snug_stands_in_for(nominees->items[i]->pod, pod, message))
                continue;
            if (others == NULL) {
                SNUG_NEW(view->arena, others, 1);
                SNUG_TRY(snug_view_all(view, others));
                *avoided = others;
            }
            snug_bitset_remove(others, id);
        }
    }
    return SNUG_OK;
}
