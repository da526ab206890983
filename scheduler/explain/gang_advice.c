/* What would let a gang start. Each change is tried before it is advised, and then taken back. */
#include "scheduler/explain/gang.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/pool/launch.h"
#include "scheduler/preempt/gang.h"
#include "scheduler/preempt/options.h"

enum {
    VICTIMS_NAMED = 3,
    MOST_BLOCKERS = 8,
    MOST_SEGMENT_SIZES = 4,
};

static snug_result advise(const snug_gang_evaluation *eval, snug_text *sentence)
{
    char *kept;
    SNUG_KEEP(kept, snug_text_take(sentence, eval->state->arena));
    SNUG_PUSH(eval->state->arena, eval->verdict->advice, eval->verdict->n_advice, kept);
    return SNUG_OK;
}

/* Tries the request, and takes back all that was supposed since the mark. */
static snug_result fits_so(const snug_gang_evaluation *eval, const snug_gang_request *request,
                           size_t mark, bool *fits)
{
    snug_gang_result result;
    SNUG_TRY(snug_place_gang(eval->transaction, request, &result));
    *fits = result.verdict == SNUG_GANG_FITS;
    return snug_transaction_roll_back(eval->transaction, mark);
}

static snug_result fits_under(const snug_gang_evaluation *eval, const snug_gang_request *request,
                              bool *fits)
{
    return fits_so(eval, request, snug_transaction_mark(eval->transaction), fits);
}

static snug_result find_victims(const snug_gang_evaluation *eval, snug_preempt_policy policy,
                                snug_gang_preemption *found)
{
    const size_t mark = snug_transaction_mark(eval->transaction);
    SNUG_TRY(snug_preempt_gang(eval->transaction, &eval->outcome.request, policy, found));
    if (found->placement.verdict != SNUG_GANG_FITS)
        found->option_count = 0;
    return snug_transaction_roll_back(eval->transaction, mark);
}

static snug_result list_preemption(const snug_gang_evaluation *eval)
{
    Snug__V1__GangVerdict *verdict = eval->verdict;
    snug_gang_preemption found;
    /* It is snugd that evicts for a gang, and never kube-scheduler. */
    snug_preempt_policy policy = snug_explain_policy(eval->state);
    policy.by_eviction = true;
    SNUG_TRY(find_victims(eval, policy, &found));
    verdict->n_preemption = found.option_count;
    SNUG_NEW(eval->state->arena, verdict->preemption, found.option_count);
    for (size_t i = 0; i < found.option_count; i++)
        SNUG_TRY(
            snug_option_report(&found.options[i], eval->state->arena, &verdict->preemption[i]));
    return SNUG_OK;
}

/* The rules for a member that found no node. */
static snug_result prepare_member(const snug_gang_evaluation *eval, snug_fit **fit)
{
    const snug_gang_outcome *outcome = &eval->outcome;
    const snug_fit_options options = { .memo = eval->state->memo, .looks_ahead = true };
    return snug_fit_prepare(&eval->transaction->view,
                            outcome->request.members[outcome->result.unplaced].incoming,
                            eval->transaction->scope, options, fit);
}

/* Whether nothing but other pods could keep the member off the node. */
static snug_result suits(snug_fit *fit, uint32_t id, bool *suited)
{
    const snug_node *node = snug_view_node(fit->cycle.view, id);
    snug_rejection why = { SNUG_NODE_NAME };
    if (node != NULL)
        SNUG_TRY(snug_fit_check(fit, node, &why));
    *suited = why.reason == SNUG_FITS || snug_reason_yields_to_eviction(why.reason);
    return SNUG_OK;
}

static snug_result find_stuck_gangs(snug_explain_state *state, snug_error *error)
{
    snug_gangs all;
    SNUG_NEW(&state->scratch, state->stuck_gangs, 1);
    SNUG_TRY(snug_gangs_list(&state->view, &state->scope, &all));
    for (const snug_gang *gang = all.items; gang < all.items + all.count; gang++) {
        if (!snug_gang_is_partial(gang))
            continue;
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        snug_scope scope = snug_scope_within(&state->scope, &arena);
        snug_transaction transaction =
            snug_transaction_on(snug_view_of(state->cluster, &arena), &scope, state->memo);
        snug_gang_outcome outcome;
        SNUG_TRY(snug_try_gang(&transaction, gang, NULL, &outcome, error));
        if (outcome.reason != NULL)
            SNUG_PUSH(&state->scratch, state->stuck_gangs->items, state->stuck_gangs->count, *gang);
    }
    return SNUG_OK;
}

static snug_result is_in_the_way(snug_fit *fit, const snug_gang *other, bool *in_the_way)
{
    *in_the_way = false;
    for (size_t i = 0; i < other->count && !*in_the_way; i++)
        if (other->members[i].state == SNUG_MEMBER_BOUND && other->members[i].pod->gpu.count > 0)
            SNUG_TRY(suits(fit, other->members[i].assignment->node, in_the_way));
    return SNUG_OK;
}

static snug_result advise_stopping(const snug_gang_evaluation *eval, const snug_gang *other)
{
    const size_t mark = snug_transaction_mark(eval->transaction);
    for (size_t i = 0; i < other->count; i++)
        if (other->members[i].state == SNUG_MEMBER_BOUND)
            SNUG_TRY(snug_transaction_evict(eval->transaction, other->members[i].assignment));
    bool fits;
    SNUG_TRY(fits_so(eval, &eval->outcome.request, mark, &fits));
    if (!fits)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "Suspend or delete %s, which cannot start either", other->name);
    return advise(eval, &text);
}

static snug_result list_blockers(const snug_gang_evaluation *eval, snug_fit *fit, snug_error *error)
{
    snug_explain_state *state = eval->state;
    Snug__V1__GangVerdict *verdict = eval->verdict;
    if (state->stuck_gangs == NULL)
        SNUG_TRY(find_stuck_gangs(state, error));
    for (size_t i = 0; i < state->stuck_gangs->count && verdict->n_blocked_by < MOST_BLOCKERS;
         i++) {
        const snug_gang *other = &state->stuck_gangs->items[i];
        bool in_the_way;
        SNUG_TRY(is_in_the_way(fit, other, &in_the_way));
        if (!in_the_way || snug_equal(other->key, eval->outcome.gang->key))
            continue;
        Snug__V1__PartialGang *blocker;
        SNUG_REPLY(state->arena, blocker, partial_gang);
        SNUG_KEEP(blocker->name, snug_arena_strdup(state->arena, other->name));
        blocker->size = other->size;
        blocker->bound = (uint32_t)other->counts[SNUG_MEMBER_BOUND];
        blocker->gpus = snug_gang_gpus_held(other);
        SNUG_PUSH(state->arena, verdict->blocked_by, verdict->n_blocked_by, blocker);
        if (verdict->n_advice == 0)
            SNUG_TRY(advise_stopping(eval, other));
    }
    return SNUG_OK;
}

/* A job ends with any of its pods, so it is named once in their place. */
static snug_result note_victim(const snug_pod *pod, snug_arena *arena, snug_notes *names)
{
    if (pod->job != NULL)
        return snug_notes_add(names, arena, "%s", pod->job->text);
    return snug_notes_add(names, arena, "%s/%s", pod->namespace_name->text, pod->name);
}

static snug_result advise_freeing(const snug_gang_evaluation *eval)
{
    snug_arena *arena = eval->transaction->scope->arena;
    snug_gang_preemption found;
    snug_notes names = { 0 };
    SNUG_TRY(find_victims(eval, (snug_preempt_policy){ .any_pod = true }, &found));
    for (const snug_option *option = found.options; option < found.options + found.option_count;
         option++) {
        for (size_t i = 0; i < option->victim_count; i++) {
            const snug_pod *victim = option->victims[i].assignment->pod;
            /* One that is only supposed is of an earlier gang of the same workload. */
            if (snug_ledger_find(eval->state->cluster, victim->key) == NULL)
                return SNUG_OK;
            SNUG_TRY(note_victim(victim, arena, &names));
        }
        for (size_t i = 0; i < option->awaited.count; i++)
            SNUG_TRY(note_victim(option->awaited.items[i]->pod, arena, &names));
    }
    if (names.count == 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "Free room on %zu node%s: stop or wait for ", found.option_count,
                     found.option_count == 1 ? "" : "s");
    for (size_t i = 0; i < names.count && i < VICTIMS_NAMED; i++)
        snug_text_printf(&text, "%s%s", i ? ", " : "", names.items[i]);
    if (names.count > VICTIMS_NAMED)
        snug_text_printf(&text, " and %zu more", names.count - VICTIMS_NAMED);
    return advise(eval, &text);
}

/* The largest segments that fit, of those that divide the gang or its present segments evenly. */
static snug_result advise_segments(const snug_gang_evaluation *eval)
{
    const snug_gang_result *result = &eval->outcome.result;
    snug_gang_request request = eval->outcome.request;
    const uint32_t whole = request.segment_size ? request.segment_size : eval->outcome.gang->size;
    if (request.segment_within == NULL) {
        request.segment_within = request.within;
        request.within = NULL;
    }
    bool fits = false;
    unsigned tried = 0;
    for (uint32_t size = whole / 2; size > 1 && !fits && tried < MOST_SEGMENT_SIZES; size--) {
        if (whole % size != 0 || size > result->room + request.placed_count)
            continue;
        tried++;
        request.segment_size = size;
        SNUG_TRY(fits_under(eval, &request, &fits));
    }
    if (!fits)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text,
                     "Set " SNUG_ANNOTATION_SEGMENT_SIZE
                     " to %u, if it is enough that each %u neighbouring ranks share a %s",
                     request.segment_size, request.segment_size,
                     snug_level_noun(request.segment_within));
    return advise(eval, &text);
}

/* The narrowest wider level that would do, or else no rule at all. */
static snug_result advise_wider_domain(const snug_gang_evaluation *eval)
{
    const snug_network *network = &eval->outcome.result.network;
    snug_gang_request request = eval->outcome.request;
    const char *label = request.within ? request.within : request.segment_within;
    request.segment_within = NULL;
    request.segment_size = 0;
    bool fits = false;
    int level = snug_network_level(network, label);
    do {
        request.within = --level > SNUG_WHOLE_CLUSTER ? network->levels[level]->text : NULL;
        SNUG_TRY(fits_under(eval, &request, &fits));
    } while (!fits && request.within != NULL);
    if (!fits)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    if (request.within != NULL)
        snug_text_printf(&text,
                         "Require %s in place of %s, if it is enough that the pods share a %s",
                         request.within, label, snug_level_noun(request.within));
    else
        snug_text_printf(&text,
                         "Do not require %s; snug then keeps the pods as close together as it can",
                         label);
    return advise(eval, &text);
}

static snug_result fits_with_copies(const snug_gang_evaluation *eval, const snug_machine *machine,
                                    size_t count, bool *fits)
{
    snug_transaction *transaction = eval->transaction;
    const size_t mark = snug_transaction_mark(transaction);
    for (size_t i = 0; i < count; i++) {
        const char *name;
        const snug_machine *copy;
        uint32_t id;
        SNUG_KEEP(name, snug_arena_printf(transaction->scope->arena, "new node %zu",
                                          transaction->view.node_count));
        SNUG_TRY(snug_machine_rename(machine, name, transaction->scope, &copy));
        SNUG_TRY(snug_transaction_put_node(transaction, copy, &id));
    }
    return fits_so(eval, &eval->outcome.request, mark, fits);
}

/* The fewest copies of the machine that let the gang fit; 0 if one for each pod would not. */
static snug_result count_copies(const snug_gang_evaluation *eval, const snug_machine *machine,
                                size_t *enough)
{
    bool fits;
    *enough = eval->outcome.request.member_count;
    SNUG_TRY(fits_with_copies(eval, machine, *enough, &fits));
    *enough = fits ? *enough : 0;
    for (size_t too_few = 0; too_few + 1 < *enough;) {
        const size_t count = (too_few + *enough) / 2;
        SNUG_TRY(fits_with_copies(eval, machine, count, &fits));
        *(fits ? enough : &too_few) = count;
    }
    return SNUG_OK;
}

/* In the domain with the most room, of those that have a node to copy. */
static snug_result advise_nodes(const snug_gang_evaluation *eval, snug_fit *fit)
{
    const snug_gang_result *result = &eval->outcome.result;
    const snug_network_domain *domain = NULL;
    const snug_node *example = NULL;
    for (size_t d = 0; d < result->room_count && example == NULL; d++) {
        domain = result->rooms[d].domain;
        for (uint32_t i = 0; i < domain->node_count && example == NULL; i++) {
            bool suited;
            SNUG_TRY(suits(fit, domain->nodes[i], &suited));
            example = suited ? eval->transaction->view.nodes[domain->nodes[i]] : NULL;
        }
    }
    size_t count = 0;
    if (example != NULL)
        SNUG_TRY(count_copies(eval, example->machine, &count));
    if (count == 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "Add %zu node%s like %s", count, count == 1 ? "" : "s",
                     snug_node_name(example));
    if (domain->level != SNUG_WHOLE_CLUSTER) {
        snug_text_printf(&text, " to %s ", snug_level_noun(result->label));
        snug_network_format(&text, &result->network, domain);
        if (!snug_equal(result->label, SNUG_LABEL_ZONE))
            snug_text_puts(&text, ", if it can grow");
    }
    return advise(eval, &text);
}

snug_result snug_advise_gang(snug_gang_evaluation *eval, snug_error *error)
{
    const snug_gang_request *request = &eval->outcome.request;
    const bool lacks_room = eval->outcome.result.verdict != SNUG_GANG_NO_LABEL;
    if (lacks_room)
        SNUG_TRY(list_preemption(eval));
    if (eval->verdict->n_preemption > 0 || !eval->state->gives_advice)
        return SNUG_OK;
    snug_fit *fit = NULL;
    if (lacks_room) {
        SNUG_TRY(snug_explain_moves(eval->state, eval->transaction, request, &eval->verdict->moves,
                                    &eval->verdict->n_moves));
        SNUG_TRY(prepare_member(eval, &fit));
        SNUG_TRY(list_blockers(eval, fit, error));
        if (eval->verdict->n_advice == 0)
            SNUG_TRY(advise_freeing(eval));
    }
    if (request->within != NULL || request->segment_within != NULL) {
        SNUG_TRY(advise_segments(eval));
        SNUG_TRY(advise_wider_domain(eval));
    }
    /* This is last, because the ids of the nodes that it supposes stay used. */
    return lacks_room ? advise_nodes(eval, fit) : SNUG_OK;
}
