/* The pending GPU pods and gangs, placed one after another on the cluster as it stands. */
#include "scheduler/audit/state.h"
#include "scheduler/reply/chief_rejection.h"
#include "scheduler/reply/gang.h"

/* One pass over the queue. */
struct pass {
    snug_audit_state *audit;
    snug_transaction *transaction;
    snug_bitset nodes;
    bool is_repacked; /* then it sets nothing but `fits_repacked` */
    snug_table queued;
};

/* An entry under the pod's key. */
struct queued {
    snug_entry entry;
    Snug__Audit__Pending *reply;
    bool is_tried;
};

static snug_result note_fit(const struct pass *pass, snug_placement placement,
                            Snug__Audit__Pending *entry)
{
    snug_arena *arena = pass->audit->arena;
    if (pass->is_repacked) {
        entry->fits_repacked = true;
        return SNUG_OK;
    }
    SNUG_KEEP(entry->node, snug_arena_strdup(arena, snug_node_name(placement.node)));
    return snug_reply_gpus(placement.choice.gpus, arena, &entry->gpus, &entry->n_gpus);
}

static snug_result try_pod(const struct pass *pass, const snug_record *record,
                           Snug__Audit__Pending *entry, snug_error *error)
{
    snug_audit_state *audit = pass->audit;
    snug_transaction *transaction = pass->transaction;
    snug_incoming_pod incoming;
    SNUG_TRY(snug_incoming_pod_compile(transaction->scope, record->pending, &incoming, error));
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_within(transaction->scope, &arena);
    const snug_view *view = &transaction->view;
    const snug_fit_options options = { .memo = audit->memo, .looks_ahead = true };
    snug_fit *fit;
    snug_bitset nodes;
    snug_rejections rejections;
    snug_placement best;
    SNUG_TRY(snug_fit_prepare(view, &incoming, &scope, options, &fit));
    SNUG_TRY(snug_bitset_copy(&nodes, &arena, &pass->nodes));
    SNUG_TRY(snug_rejections_init(&rejections, &arena, view->node_count));
    SNUG_TRY(snug_place_best(fit, &nodes, &rejections, &best));
    if (best.node == NULL)
        return pass->is_repacked ? SNUG_OK
                                 : snug_reply_chief_rejection(fit, &rejections, audit->arena,
                                                              &entry->reason, &entry->message);

    SNUG_TRY(note_fit(pass, best, entry));
    if (fit->cycle.unchecked.count > 0 && !pass->is_repacked)
        SNUG_TRY(snug_notes_add(&audit->warnings, audit->arena, "%s may not fit after all: %s",
                                entry->pod, fit->cycle.unchecked.items[0]));
    if (fit->cycle.own != NULL)
        SNUG_TRY(snug_transaction_evict(transaction, fit->cycle.own));
    /* The grants that came with it do not outlast the fit. */
    best.grants = NULL;
    return snug_transaction_place(transaction, &incoming, best);
}

static struct queued *find_queued(const struct pass *pass, const char *key)
{
    return snug_table_find(&pass->queued, key, strlen(key));
}

static snug_result note_member(const struct pass *pass, const snug_gang_outcome *outcome,
                               snug_placement placement, Snug__Audit__Pending *entry)
{
    snug_arena *arena = pass->audit->arena;
    SNUG_KEEP(entry->gang, snug_arena_strdup(arena, outcome->gang->name));
    if (placement.node != NULL)
        return note_fit(pass, placement, entry);
    if (pass->is_repacked)
        return SNUG_OK;
    const bool starts = outcome->reason == NULL;
    SNUG_KEEP(entry->reason,
              snug_arena_printf(arena, "Gang%s", starts ? "NoRoom" : outcome->reason));
    SNUG_KEEP(entry->message,
              snug_arena_strdup(arena, starts ? "it has no room for more pods" : outcome->message));
    return SNUG_OK;
}

/* A gang is tried whole when the first of its pods has its turn. */
static snug_result try_gang(const struct pass *pass, const snug_pod *pod, snug_error *error)
{
    snug_transaction *transaction = pass->transaction;
    snug_gang gang;
    snug_gang_outcome outcome;
    SNUG_TRY(snug_gang_of(&transaction->view, transaction->scope, pod, NULL, &gang));
    if (snug_gang_is_lone(&gang) || !snug_gang_is_managed(&gang))
        return SNUG_OK;
    SNUG_TRY(snug_try_gang(transaction, &gang, &pass->nodes, &outcome, error));
    for (size_t i = 0; i < gang.count; i++) {
        const snug_member *member = &gang.members[i];
        struct queued *queued = find_queued(pass, member->pod->key);
        if (queued == NULL || member->state == SNUG_MEMBER_BOUND ||
            member->state == SNUG_MEMBER_UNMANAGED)
            continue;
        queued->is_tried = true;
        SNUG_TRY(note_member(pass, &outcome, outcome.placements[i], queued->reply));
    }
    return SNUG_OK;
}

static snug_result list_pending(snug_audit_state *audit)
{
    Snug__Audit__Report *report = audit->report;
    SNUG_NEW(audit->arena, report->pending, audit->pending_count);
    for (size_t i = 0; i < audit->pending_count; i++) {
        Snug__Audit__Pending *entry;
        SNUG_AUDIT_NEW(audit, entry, pending);
        SNUG_KEEP(entry->pod, snug_reply_pod_name(audit->pending[i]->pod, audit->arena));
        report->pending[report->n_pending++] = entry;
    }
    return SNUG_OK;
}

snug_result snug_audit_pending(snug_audit_state *audit, bool is_repacked, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    snug_transaction transaction =
        snug_transaction_on(snug_audit_view(audit->cluster, &arena), &scope, audit->memo);
    const snug_view *view = &transaction.view;
    struct pass pass = { audit, &transaction, .is_repacked = is_repacked, .queued.arena = &arena };
    SNUG_TRY(snug_bitset_init(&pass.nodes, &arena, view->node_count));
    for (size_t id = 0; id < view->node_count; id++)
        if (snug_view_node(view, id) != NULL)
            snug_bitset_add(&pass.nodes, id);
    if (!is_repacked)
        SNUG_TRY(list_pending(audit));
    struct queued *queue;
    SNUG_NEW(&arena, queue, audit->pending_count);
    for (size_t i = 0; i < audit->pending_count; i++) {
        const char *key = audit->pending[i]->key;
        queue[i].reply = audit->report->pending[i];
        SNUG_TRY(snug_table_add(&pass.queued, &queue[i].entry, key, strlen(key)));
    }
    for (size_t i = 0; i < audit->pending_count; i++) {
        const snug_record *record = audit->pending[i];
        if (!queue[i].is_tried && record->pod->gang != NULL)
            SNUG_TRY(try_gang(&pass, record->pod, error));
        if (!queue[i].is_tried)
            SNUG_TRY(try_pod(&pass, record, queue[i].reply, error));
    }
    return SNUG_OK;
}
