/* Finds a pod or gang that has waited long, and the moves that would start it. */
#include <inttypes.h>

#include "scheduler/codec/wire.h"
#include "scheduler/defrag/defrag.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/place/gang_request.h"
#include "scheduler/preempt/gang.h"
#include "server/service/move_attempt.h"

enum {
    MOST_GOALS = 32,   /* in one search; the next goes on after them */
    MOST_STARTS = 256, /* so that the plan fits an annotation */
};

struct search {
    const snug_service *service;
    const snug_cluster *cluster;
    const snug_gang *gang;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_gang_request request;
};

static void release(struct search *search)
{
    snug_arena_release(&search->arena);
}

static bool has_opted_in(const snug_cluster *cluster, const snug_pod *pod)
{
    if (pod->mobility.opts_in)
        return true;
    const ProtobufCMessage *its_namespace =
        snug_objects_message(cluster, SNUG_KIND_NAMESPACE, "", pod->namespace_name->text);
    return its_namespace != NULL && snug_opts_in_to_moves(snug_meta(its_namespace));
}

/* A stand-in cannot keep the devices of a claim. */
static bool asks_for_plain_gpus(const snug_pod *pod)
{
    return pod->gpu.resource != NULL && !pod->uses_dra && !pod->claims_gpus;
}

/* Only snugd's Binding names a pod's GPUs, so its scheduler will bring the successor here too. */
static bool came_through_snugd(const snug_service *service, const snug_cluster *cluster,
                               const snug_pod *pod)
{
    const snug_record *record = snug_ledger_find(cluster, pod->key);
    return record != NULL && record->assignment != NULL && record->assignment->stated != 0 &&
           (service->scheduler_name == NULL ||
            snug_equal(pod->scheduler->text, service->scheduler_name));
}

bool snug_may_move(const snug_service *service, const snug_cluster *cluster, const snug_pod *pod,
                   snug_symbol scheduler)
{
    const bool has_just_moved =
        pod->mobility.has_moved && cluster->now - pod->created < service->defrag.limits.cool_down;
    return pod->mobility.pin == SNUG_NOT_PINNED && pod->scheduler == scheduler &&
           asks_for_plain_gpus(pod) && !has_just_moved && has_opted_in(cluster, pod) &&
           came_through_snugd(service, cluster, pod);
}

static bool may_move(void *context, const snug_pod *pod)
{
    const struct search *search = context;
    return snug_may_move(search->service, search->cluster, pod,
                         search->request.members[0].incoming->pod.scheduler);
}

/* Since its scheduler first refused it, and with nothing else being done for it. */
static bool has_waited(const snug_service *service, const snug_cluster *cluster,
                       const snug_record *record)
{
    if (record == NULL || record->pending == NULL || record->assignment != NULL ||
        record->pod->terminating || !asks_for_plain_gpus(record->pod))
        return false;
    const Snug__K8s__PodStatus *status = snug_pod_status(record->pending);
    const Snug__K8s__Condition *scheduled =
        snug_condition(status->conditions, status->n_conditions, "PodScheduled");
    return scheduled != NULL && snug_equal(scheduled->reason, "Unschedulable") &&
           cluster->now - snug_seconds(scheduled->lasttransitiontime) >=
               service->defrag.limits.after &&
           cluster->now - snug_last_attempt_for(record->pending) >=
               service->defrag.limits.cool_down;
}

static bool is_due(const snug_service *service, const snug_cluster *cluster, const snug_gang *gang)
{
    size_t waiting = 0;
    for (const snug_member *each = gang->members; each < gang->members + gang->count; each++) {
        if (!snug_member_needs_node(each))
            continue;
        if (!has_waited(service, cluster, snug_ledger_find(cluster, each->pod->key)))
            return false;
        waiting++;
    }
    return gang->status == SNUG_GANG_COMPLETE && waiting > 0 && waiting <= MOST_STARTS;
}

static snug_result list_waiting(const snug_service *service, const snug_view *view,
                                snug_scope *scope, snug_gangs *gangs)
{
    const snug_incoming_pod **pods = NULL;
    size_t count = 0;
    SNUG_EACH_ENTRY (const snug_record, record, &view->cluster->tables[SNUG_KIND_POD]) {
        if (!has_waited(service, view->cluster, record))
            continue;
        snug_incoming_pod *incoming;
        SNUG_NEW(scope->arena, incoming, 1);
        const snug_result result =
            snug_incoming_pod_compile(scope, record->pending, incoming, &(snug_error){ 0 });
        SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
        if (result == SNUG_OK)
            SNUG_PUSH(scope->arena, pods, count, incoming);
    }
    SNUG_TRY(snug_gangs_of(view, scope, pods, count, gangs));
    snug_gangs_sort(*gangs);
    return SNUG_OK;
}

static snug_result write_place(const snug_node *node, snug_gpu_mask gpus, snug_arena *arena,
                               Snug__Moves__Place **place)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gpu_mask_format(&text, gpus);
    SNUG_KEEP(*place, snug_message_new(&snug__moves__place__descriptor, arena));
    SNUG_KEEP((*place)->node, snug_arena_strdup(arena, node->machine->name->text));
    SNUG_KEEP((*place)->gpus, snug_text_take(&text, arena));
    return SNUG_OK;
}

static snug_result write_requests(snug_amounts request, snug_arena *arena, Snug__Moves__Pod *entry)
{
    for (size_t slot = 0; slot < request.count; slot++) {
        if (slot == SNUG_SLOT_PODS || request.items[slot].value == 0)
            continue;
        Snug__K8s__QuantityEntry *amount;
        SNUG_KEEP(amount, snug_message_new(&snug__k8s__quantity_entry__descriptor, arena));
        SNUG_KEEP(amount->value, snug_message_new(&snug__k8s__quantity__descriptor, arena));
        SNUG_KEEP(amount->key, snug_arena_strdup(arena, request.items[slot].resource->text));
        SNUG_KEEP(amount->value->string,
                  snug_arena_printf(arena, "%" PRId64 "%s", request.items[slot].value,
                                    slot == SNUG_SLOT_CPU ? "m" : ""));
        SNUG_PUSH(arena, entry->requests, entry->n_requests, amount);
    }
    return SNUG_OK;
}

/* `alone` is its owner if it is in no job. */
static snug_result write_pod(const snug_pod *pod, const char *alone, snug_arena *arena,
                             Snug__Moves__Pod **result)
{
    Snug__Moves__Pod *entry;
    SNUG_KEEP(entry, snug_message_new(&snug__moves__pod__descriptor, arena));
    SNUG_KEEP(entry->namespace_, snug_arena_strdup(arena, pod->namespace_name->text));
    SNUG_KEEP(entry->name, snug_arena_strdup(arena, pod->name));
    SNUG_KEEP(entry->uid, snug_arena_strdup(arena, pod->key));
    SNUG_KEEP(entry->owner, snug_arena_strdup(arena, pod->job ? pod->job->text : alone));
    entry->in_job = pod->job != NULL;
    *result = entry;
    return write_requests(pod->request, arena, entry);
}

static snug_result write_plan(const struct search *search, const snug_move *moves, size_t count,
                              const snug_placement *placements, snug_move_attempt *attempt)
{
    Snug__Moves__Plan *plan = attempt->plan;
    snug_arena *arena = &attempt->arena;
    snug_node *const *nodes = search->transaction.view.nodes;
    Snug__Moves__Pod *entry;
    for (const snug_move *move = moves; move < moves + count; move++) {
        const snug_pod *pod = move->from->pod;
        SNUG_TRY(write_pod(pod, pod->mobility.controller->text, arena, &entry));
        SNUG_TRY(write_place(nodes[move->from->node], move->from->gpus, arena, &entry->from));
        SNUG_TRY(write_place(nodes[move->to->node], move->to->gpus, arena, &entry->to));
        SNUG_KEEP(entry->newest, snug_message_new(&snug__k8s__time__descriptor, arena));
        entry->newest->has_seconds = true;
        SNUG_PUSH(arena, plan->moves, plan->n_moves, entry);
    }
    for (size_t i = 0; i < search->request.member_count; i++) {
        const snug_pod *pod = &search->request.members[i].incoming->pod;
        SNUG_TRY(write_pod(pod, pod->key, arena, &entry));
        SNUG_TRY(write_place(placements[i].node, placements[i].choice.gpus, arena, &entry->to));
        SNUG_PUSH(arena, plan->starts, plan->n_starts, entry);
    }
    const Snug__Moves__Pod *first = plan->starts[0];
    SNUG_KEEP(plan->goal, snug_gang_is_lone(search->gang)
                              ? snug_arena_printf(arena, "%s/%s", first->namespace_, first->name)
                              : snug_arena_strdup(arena, search->gang->name));
    return snug_attempt_track(attempt, 0);
}

static void begin_transaction(struct search *search)
{
    search->transaction = snug_transaction_on(snug_view_of(search->cluster, &search->arena),
                                              &search->scope, snug_thread_memo());
}

/* Then it is for the scheduler or the evictor, and nobody's peers need restart. */
static snug_result preemption_would_do(struct search *search, bool *would)
{
    snug_preempt_policy policy = search->service->preempt_policy;
    policy.by_eviction = !snug_gang_is_lone(search->gang);
    snug_gang_preemption preemption;
    begin_transaction(search);
    SNUG_TRY(snug_preempt_gang(&search->transaction, &search->request, policy, &preemption));
    *would = preemption.placement.verdict == SNUG_GANG_FITS;
    return SNUG_OK;
}

static bool can_be_kept(const struct search *search, const snug_move *moves, size_t count,
                        const snug_placement *placements)
{
    bool can = count > 0 && count <= search->service->defrag.limits.most_pods;
    for (size_t i = 0; i < count; i++)
        can &= moves[i].to->grants == NULL;
    for (size_t i = 0; i < search->request.member_count; i++)
        can &= placements[i].grants == NULL;
    return can;
}

static snug_result plan_for(struct search *search, snug_move_attempt **attempt)
{
    search->scope = snug_scope_borrowing(&search->cluster->symbols, &search->arena);
    SNUG_TRY(
        snug_gang_request_of(search->gang, &search->scope, &search->request, &(snug_error){ 0 }));
    begin_transaction(search);
    snug_defrag *defrag;
    snug_defrag_outcome outcome;
    const snug_move_policy policy = { .needs_known_job = true, may_move, search };
    SNUG_TRY(snug_defrag_begin(&search->transaction, policy, &defrag));
    SNUG_TRY(snug_defrag_start(defrag, &search->request, true, &outcome));
    snug_move *moves;
    size_t count;
    SNUG_TRY(snug_defrag_moves(defrag, &moves, &count));
    if (outcome.verdict != SNUG_DEFRAG_MET ||
        !can_be_kept(search, moves, count, outcome.placements))
        return SNUG_OK;

    SNUG_SCOPED(snug_attempt_free) snug_move_attempt *planned = NULL;
    SNUG_TRY(snug_attempt_new(&planned));
    SNUG_TRY(write_plan(search, moves, count, outcome.placements, planned));
    bool preempts;
    SNUG_TRY(preemption_would_do(search, &preempts));
    if (preempts)
        return SNUG_OK;
    *attempt = planned;
    planned = NULL;
    return SNUG_OK;
}

snug_result snug_plan_attempt(snug_mover *mover, const snug_cluster *cluster,
                              snug_move_attempt **attempt, const char **resource_version)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &arena);
    const snug_view view = snug_view_of(cluster, &arena);
    snug_gangs gangs;
    *attempt = NULL;
    SNUG_TRY(list_waiting(mover->service, &view, &scope, &gangs));
    for (size_t tried = 0; mover->passed_over < gangs.count && *attempt == NULL; tried++) {
        if (tried == MOST_GOALS)
            return SNUG_OK;
        SNUG_SCOPED(release)
        struct search search = { mover->service, cluster, &gangs.items[mover->passed_over++] };
        if (is_due(mover->service, cluster, search.gang))
            SNUG_TRY(plan_for(&search, attempt));
    }
    mover->passed_over = 0;
    if (*attempt == NULL)
        return SNUG_OK;
    const snug_record *first = snug_ledger_find(cluster, (*attempt)->plan->starts[0]->uid);
    SNUG_KEEP(*resource_version,
              snug_arena_strdup(&(*attempt)->arena, first->pending->metadata->resourceversion));
    return SNUG_OK;
}
