/* The pending GPU pods and gangs, placed one after another on the cluster as it stands. */
#include "scheduler/audit/state.h"
#include "scheduler/audit/waiting.h"
#include "scheduler/reply/chief_rejection.h"
#include "scheduler/reply/gang.h"

static const struct {
    char *name, *message;
} states[SNUG_WAITING_STATES] = {
    [SNUG_WAITING_FRAGMENTED] = { "Fragmented",
                                  "enough GPUs are idle, but not where it can use them" },
    [SNUG_WAITING_FITS] = { "Fits", "it could start now" },
    [SNUG_WAITING_TOO_FEW_GPUS] = { "TooFewGpus",
                                    "too few GPUs are idle on the nodes that suit it" },
    [SNUG_WAITING_NO_NODE] = { "NoNode", "it would not start even if the nodes were empty" },
    [SNUG_WAITING_GATED] = { "Gated", "it has a scheduling gate, or its gang is not complete" },
    [SNUG_WAITING_UNCHECKED] = { "Unchecked", "snug cannot tell whether it fits" },
};

/* One pass over the queue. */
struct pass {
    snug_audit_state *audit;
    snug_transaction *transaction;
    snug_bitset nodes;
    bool is_repacked; /* then it sets nothing but `fits_repacked` */
    snug_table queued;
    snug_bitset wanted; /* the nodes that suit some pod which found no room */
    double
        *counted; /* by node id: the part of its idle GPUs that Fragmented pods already count on */
};

/* An entry under the pod's key. */
struct queued {
    snug_entry entry;
    Snug__Audit__Pending *reply;
    bool is_tried;
};

static void note_state(const struct pass *pass, Snug__Audit__Pending *entry,
                       snug_waiting_state state)
{
    Snug__Audit__Waiting *total = pass->audit->report->waiting[state];
    entry->state = total->state;
    total->pods++;
    snug_add_rounded(&total->wanted_gpus, entry->wanted_gpus);
    if (entry->wait_seconds > total->longest_wait_seconds)
        total->longest_wait_seconds = entry->wait_seconds;
}

/* Whether only other pods keep a pod off the node. */
static bool suits(snug_reason reason)
{
    return reason == SNUG_FITS || snug_reason_yields_to_eviction(reason);
}

/* For pods like this one that found no room, and need so many units of its GPU resource in all. */
static snug_waiting_state judge_wait(struct pass *pass, const snug_pod *pod, double needed,
                                     const snug_rejections *rejections)
{
    const snug_view *view = &pass->transaction->view;
    bool is_suited = false, is_unchecked = false;
    double left = 0;
    SNUG_EACH_BIT (id, &pass->nodes) {
        const snug_reason reason = snug_rejection_of(rejections, id).reason;
        if (reason == SNUG_GATED)
            return SNUG_WAITING_GATED;
        is_unchecked |= reason == SNUG_CLAIM_UNCHECKED;
        if (!suits(reason))
            continue;
        is_suited = true;
        left += (1 - pass->counted[id]) * (double)snug_gpu_units_left(pod, view->nodes[id]);
        snug_bitset_add(&pass->wanted, id);
    }
    if (is_unchecked || !is_suited)
        return is_unchecked ? SNUG_WAITING_UNCHECKED : SNUG_WAITING_NO_NODE;
    if (needed == 0 || snug_rounded(left) < needed)
        return SNUG_WAITING_TOO_FEW_GPUS;
    /* The same GPUs cannot be enough for the next in the queue too. */
    SNUG_EACH_BIT (id, &pass->nodes)
        if (suits(snug_rejection_of(rejections, id).reason))
            pass->counted[id] += (1 - pass->counted[id]) * fmin(needed / left, 1);
    return SNUG_WAITING_FRAGMENTED;
}

/* The rules for one pod. They live in the arena, with a rejection for each node to come. */
struct attempt {
    snug_arena arena;
    snug_scope scope;
    snug_fit *fit;
    snug_bitset nodes;
    snug_rejections rejections;
};

static void release_attempt(struct attempt *attempt)
{
    snug_arena_release(&attempt->arena);
}

static snug_result begin_attempt(const struct pass *pass, const snug_incoming_pod *incoming,
                                 struct attempt *attempt)
{
    const snug_view *view = &pass->transaction->view;
    const snug_fit_options options = { .memo = pass->audit->memo, .looks_ahead = true };
    attempt->scope = snug_scope_within(pass->transaction->scope, &attempt->arena);
    SNUG_TRY(snug_fit_prepare(view, incoming, &attempt->scope, options, &attempt->fit));
    SNUG_TRY(snug_bitset_copy(&attempt->nodes, &attempt->arena, &pass->nodes));
    return snug_rejections_init(&attempt->rejections, &attempt->arena, view->node_count);
}

static snug_result note_fit(const struct pass *pass, snug_placement placement,
                            Snug__Audit__Pending *entry)
{
    snug_arena *arena = pass->audit->arena;
    if (pass->is_repacked) {
        entry->fits_repacked = true;
        return SNUG_OK;
    }
    note_state(pass, entry, SNUG_WAITING_FITS);
    SNUG_KEEP(entry->node, snug_arena_strdup(arena, snug_node_name(placement.node)));
    return snug_reply_gpus(placement.choice.gpus, arena, &entry->gpus, &entry->n_gpus);
}

static snug_result try_pod(struct pass *pass, const snug_record *record,
                           Snug__Audit__Pending *entry, snug_error *error)
{
    snug_audit_state *audit = pass->audit;
    snug_transaction *transaction = pass->transaction;
    snug_incoming_pod incoming;
    SNUG_TRY(snug_incoming_pod_compile(transaction->scope, record->pending, &incoming, error));
    SNUG_SCOPED(release_attempt) struct attempt attempt = { 0 };
    snug_placement best;
    SNUG_TRY(begin_attempt(pass, &incoming, &attempt));
    snug_fit *fit = attempt.fit;
    SNUG_TRY(snug_place_best(fit, &attempt.nodes, &attempt.rejections, &best));
    if (best.node == NULL && pass->is_repacked)
        return SNUG_OK;
    if (best.node == NULL) {
        const snug_pod *pod = &fit->cycle.incoming->pod;
        note_state(pass, entry,
                   judge_wait(pass, pod, (double)snug_gpu_units_wanted(pod), &attempt.rejections));
        return snug_reply_chief_rejection(fit, &attempt.rejections, audit->arena, &entry->reason,
                                          &entry->message);
    }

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

/* Whether no domain of the label that it must keep to would hold it, even if that were empty. */
static snug_result exceeds_domains(const snug_view *view, const snug_gang_result *result,
                                   const snug_pod *pod, size_t count, bool *exceeds)
{
    const int level = snug_network_level(&result->network, result->label);
    uint32_t least[SNUG_LEVEL_SLOTS];
    *exceeds = false;
    if (level == SNUG_WHOLE_CLUSTER)
        return SNUG_OK;
    if (result->segment_size != 0 && result->segment_size < count)
        count = result->segment_size;
    SNUG_TRY(snug_gang_least_spread(view, &result->network, pod, count, least));
    *exceeds = least[level] != 1;
    return SNUG_OK;
}

/* It goes by the nodes that suit the largest member. */
static snug_result judge_gang_wait(struct pass *pass, const snug_gang_outcome *outcome,
                                   snug_waiting_state *state)
{
    const snug_gang_request *request = &outcome->request;
    const snug_gang_verdict verdict = outcome->result.verdict;
    *state = snug_gang_refusal(outcome->gang) ? SNUG_WAITING_GATED
             : verdict == SNUG_GANG_GAVE_UP   ? SNUG_WAITING_UNCHECKED
             : verdict == SNUG_GANG_NO_LABEL  ? SNUG_WAITING_NO_NODE
                                              : SNUG_WAITING_TOO_FEW_GPUS;
    if (verdict != SNUG_GANG_NO_ROOM)
        return SNUG_OK;
    const snug_incoming_pod *largest = request->members[0].incoming;
    double needed = 0;
    size_t alike = 0;
    for (size_t i = 0; i < request->member_count; i++) {
        const snug_incoming_pod *each = request->members[i].incoming;
        const int64_t units = snug_gpu_units_wanted(&each->pod);
        if (units > snug_gpu_units_wanted(&largest->pod)) {
            largest = each;
            alike = 0;
        }
        alike += units == snug_gpu_units_wanted(&largest->pod);
        needed += (double)units;
    }
    bool exceeds;
    SNUG_TRY(exceeds_domains(&pass->transaction->view, &outcome->result, &largest->pod, alike,
                             &exceeds));
    *state = SNUG_WAITING_NO_NODE;
    if (exceeds)
        return SNUG_OK;
    SNUG_SCOPED(release_attempt) struct attempt attempt = { 0 };
    SNUG_TRY(begin_attempt(pass, largest, &attempt));
    SNUG_TRY(snug_fit_narrow(attempt.fit, &attempt.nodes, &attempt.rejections));
    *state = judge_wait(pass, &largest->pod, needed, &attempt.rejections);
    return SNUG_OK;
}

static snug_result note_member(const struct pass *pass, const snug_gang_outcome *outcome,
                               snug_waiting_state state, snug_placement placement,
                               Snug__Audit__Pending *entry)
{
    snug_arena *arena = pass->audit->arena;
    SNUG_KEEP(entry->gang, snug_arena_strdup(arena, outcome->gang->name));
    if (placement.node != NULL)
        return note_fit(pass, placement, entry);
    if (pass->is_repacked)
        return SNUG_OK;
    note_state(pass, entry, state);
    const bool starts = outcome->reason == NULL;
    SNUG_KEEP(entry->reason,
              snug_arena_printf(arena, "Gang%s", starts ? "NoRoom" : outcome->reason));
    SNUG_KEEP(entry->message,
              snug_arena_strdup(arena, starts ? "it has no room for more pods" : outcome->message));
    return SNUG_OK;
}

/* A gang is tried whole when the first of its pods has its turn. */
static snug_result try_gang(struct pass *pass, const snug_pod *pod, snug_error *error)
{
    snug_transaction *transaction = pass->transaction;
    snug_gang gang;
    snug_gang_outcome outcome;
    SNUG_TRY(snug_gang_of(&transaction->view, transaction->scope, pod, NULL, &gang));
    if (snug_gang_is_lone(&gang) || !snug_gang_is_managed(&gang))
        return SNUG_OK;
    SNUG_TRY(snug_try_gang(transaction, &gang, &pass->nodes, &outcome, error));
    snug_waiting_state state = SNUG_WAITING_UNCHECKED;
    if (!pass->is_repacked)
        SNUG_TRY(judge_gang_wait(pass, &outcome, &state));
    for (size_t i = 0; i < gang.count; i++) {
        const snug_member *member = &gang.members[i];
        struct queued *queued = find_queued(pass, member->pod->key);
        if (queued == NULL || queued->is_tried || member->state == SNUG_MEMBER_BOUND ||
            member->state == SNUG_MEMBER_UNMANAGED)
            continue;
        queued->is_tried = true;
        SNUG_TRY(note_member(pass, &outcome,
                             member->state == SNUG_MEMBER_GATED ? SNUG_WAITING_GATED : state,
                             outcome.placements[i], queued->reply));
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
        const snug_pod *pod = audit->pending[i]->pod;
        SNUG_KEEP(entry->pod, snug_reply_pod_name(pod, audit->arena));
        entry->wanted_gpus = snug_in_gpus(snug_gpus_wanted(pod));
        if (pod->renewed > 0 && pod->renewed < audit->now)
            entry->wait_seconds = (uint32_t)fmin((double)(audit->now - pod->renewed), UINT32_MAX);
        report->pending[report->n_pending++] = entry;
    }
    SNUG_NEW(audit->arena, report->waiting, SNUG_WAITING_STATES);
    for (size_t i = 0; i < SNUG_WAITING_STATES; i++) {
        SNUG_AUDIT_NEW(audit, report->waiting[i], waiting);
        report->waiting[i]->state = states[i].name;
        report->waiting[i]->message = states[i].message;
    }
    report->n_waiting = SNUG_WAITING_STATES;
    return SNUG_OK;
}

/* What stays idle where pods want to run, once those that fit have started. */
static void count_unusable(const struct pass *pass)
{
    SNUG_EACH_BIT (id, &pass->wanted) {
        snug_audited_node *node = &pass->audit->by_id[id];
        const unsigned left =
            snug_gpu_usage_of(pass->transaction->view.nodes[id], node->type).working;
        const unsigned online = node->usage.idle - node->offline;
        node->unusable = left < online ? left : online;
    }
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
    SNUG_NEW(&arena, pass.counted, view->node_count);
    SNUG_TRY(snug_bitset_init(&pass.wanted, &arena, view->node_count));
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
        SNUG_TRY(snug_cluster_check_cancelled(audit->cluster));
        if (!queue[i].is_tried && record->pod->gang != NULL)
            SNUG_TRY(try_gang(&pass, record->pod, error));
        if (!queue[i].is_tried)
            SNUG_TRY(try_pod(&pass, record, queue[i].reply, error));
        queue[i].is_tried = true;
    }
    count_unusable(&pass);
    return SNUG_OK;
}
