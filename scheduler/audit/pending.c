/* The pending GPU pods, placed one after another on the cluster as it stands. */
#include "scheduler/audit/state.h"
#include "scheduler/place/transaction.h"

/* Nodes without GPUs are no news, and one that only pods keep it off says the most. */
static int weight_of(snug_rejection why)
{
    if (why.reason == SNUG_GPUS_ABSENT && why.have == 0)
        return 0;
    return snug_reason_yields_to_eviction(why.reason) ? 2 : 1;
}

static snug_result say_why(snug_audit_state *audit, const snug_fit *fit,
                           const snug_rejections *rejections, Snug__Audit__Pending *entry)
{
    const snug_view *view = fit->cycle.view;
    size_t counts[SNUG_REASON_COUNT] = { 0 }, best = 0;
    for (size_t id = 0; id < view->node_count; id++)
        counts[snug_rejection_of(rejections, id).reason]++;
    snug_rejection chief = { SNUG_FITS };
    for (size_t id = 0; id < view->node_count; id++) {
        const snug_rejection why = snug_rejection_of(rejections, id);
        if (why.reason == SNUG_FITS)
            continue;
        const int order = chief.reason == SNUG_FITS ? 1 : weight_of(why) - weight_of(chief);
        if (order > 0 || (order == 0 && counts[why.reason] > counts[chief.reason])) {
            chief = why;
            best = id;
        }
    }
    if (chief.reason == SNUG_FITS) {
        entry->message = "the cluster has no nodes";
        return SNUG_OK;
    }
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_fit_describe(fit, view->nodes[best], chief, SNUG_WORDING_GROUPED, &text);
    entry->reason = (char *)snug_reason_name(chief.reason);
    SNUG_KEEP(entry->message, snug_text_take(&text, audit->arena));
    return SNUG_OK;
}

static snug_result try_pod(snug_audit_state *audit, snug_transaction *transaction,
                           const snug_record *record, Snug__Audit__Pending *entry,
                           snug_error *error)
{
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
    SNUG_TRY(snug_bitset_init(&nodes, &arena, view->node_count));
    for (size_t id = 0; id < view->node_count; id++)
        if (snug_view_node(view, id) != NULL && !snug_node_uses_dra(view->nodes[id]))
            snug_bitset_add(&nodes, id);
    SNUG_TRY(snug_rejections_init(&rejections, &arena, view->node_count));
    SNUG_TRY(snug_place_best(fit, &nodes, &rejections, &best));
    if (best.node == NULL)
        return say_why(audit, fit, &rejections, entry);

    SNUG_KEEP(entry->node, snug_arena_strdup(audit->arena, snug_node_name(best.node)));
    SNUG_TRY(snug_reply_gpus(best.choice.gpus, audit->arena, &entry->gpus, &entry->n_gpus));
    if (fit->cycle.unchecked.count > 0)
        SNUG_TRY(snug_notes_add(&audit->warnings, audit->arena, "%s may not fit after all: %s",
                                entry->pod, fit->cycle.unchecked.items[0]));
    if (fit->cycle.own != NULL)
        SNUG_TRY(snug_transaction_evict(transaction, fit->cycle.own));
    return snug_transaction_place(transaction, &incoming, best);
}

static snug_result warn_of_split_gangs(snug_audit_state *audit)
{
    Snug__Audit__Pending *const *entries = audit->report->pending;
    snug_dictionary placed = { .by_key.arena = &audit->scratch };
    for (size_t i = 0; i < audit->pending_count; i++) {
        snug_symbol gang = audit->pending[i]->pod->job;
        if (gang != NULL && !snug_is_empty(entries[i]->node))
            SNUG_ENSURE(snug_dictionary_hold(&placed, &gang, sizeof(snug_symbol)) != 0,
                        SNUG_ERR_NO_MEMORY);
    }
    for (size_t i = 0; i < audit->pending_count; i++) {
        snug_symbol gang = audit->pending[i]->pod->job;
        if (gang != NULL && snug_is_empty(entries[i]->node) &&
            snug_dictionary_find(&placed, &gang, sizeof(snug_symbol)) != 0)
            SNUG_TRY(snug_notes_add(&audit->warnings, audit->arena,
                                    "only some pods of %s fit, and the job needs them together",
                                    gang->text));
    }
    return SNUG_OK;
}

snug_result snug_audit_pending(snug_audit_state *audit, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    snug_transaction transaction =
        snug_transaction_on(snug_view_of(audit->cluster, &arena), &scope, audit->memo);
    Snug__Audit__Report *report = audit->report;
    SNUG_NEW(audit->arena, report->pending, audit->pending_count);
    for (size_t i = 0; i < audit->pending_count; i++) {
        Snug__Audit__Pending *entry;
        SNUG_AUDIT_NEW(audit, entry, pending);
        SNUG_KEEP(entry->pod, snug_reply_pod_name(audit->pending[i]->pod, audit->arena));
        report->pending[report->n_pending++] = entry;
        SNUG_TRY(try_pod(audit, &transaction, audit->pending[i], entry, error));
    }
    return warn_of_split_gangs(audit);
}
