#include "scheduler/rules/fit.h"

#include "scheduler/model/ledger.h"
#include "scheduler/rules/sieve.h"

#define RULE_ADDRESS(name) &snug_rule_##name,
static const snug_rule *const rules[] = { SNUG_RULE_TABLE(RULE_ADDRESS, SNUG_SKIP_ROW) };

static const snug_claim *own_claim(const snug_view *view, const snug_pod *pod)
{
    const snug_record *record = snug_ledger_find(view->cluster, pod->key);
    if (record == NULL || record->claim == NULL)
        return NULL;
    const snug_node *node = view->nodes[record->claim->node];
    const snug_claims *claims =
        record->claim->state == SNUG_CLAIM_NOMINATED ? &node->nominees : &node->claims;
    const size_t at = snug_claims_find(claims, record->pod);
    return at < claims->count ? claims->items[at] : NULL;
}

snug_result snug_fit_prepare(const snug_view *view, const snug_candidate *candidate,
                             snug_scope *scope, snug_fit_options options, snug_fit **result)
{
    SNUG_TRY(snug_cluster_check_cancelled(view->cluster));
    snug_fit *fit;
    SNUG_NEW(scope->arena, fit, 1);
    fit->question = (snug_question){ .view = view,
                                     .candidate = candidate,
                                     .scope = scope,
                                     .memo = options.memo,
                                     .own = own_claim(view, &candidate->pod) };
    for (size_t i = 0; i < SNUG_COUNT(rules); i++) {
        if (options.looks_ahead && rules[i]->is_transient)
            continue;
        if (options.gpu_rules_only && !rules[i]->beyond_kube_scheduler &&
            !(options.for_bind && rules[i]->always_at_bind))
            continue;
        void *state = NULL;
        SNUG_TRY(rules[i]->prepare(&fit->question, &state));
        fit->active[fit->active_count].rule = rules[i];
        fit->active[fit->active_count].state = state;
        fit->active_count += state != NULL;
    }
    *result = fit;
    return SNUG_OK;
}

snug_result snug_fit_adjust(snug_fit *fit, const snug_claim *claim, int change)
{
    for (size_t i = 0; i < fit->active_count; i++)
        if (fit->active[i].rule->adjust != NULL)
            SNUG_TRY(fit->active[i].rule->adjust(fit->active[i].state, claim, change));
    return SNUG_OK;
}

snug_result snug_fit_add_node(snug_fit *fit, const snug_node *node)
{
    for (size_t i = 0; i < fit->active_count; i++)
        if (fit->active[i].rule->add_node != NULL)
            SNUG_TRY(fit->active[i].rule->add_node(fit->active[i].state, node));
    return SNUG_OK;
}

static snug_refusal ask_rule(const snug_fit *fit, size_t index, const snug_node *node)
{
    snug_refusal refusal = fit->active[index].rule->check(fit->active[index].state, node);
    refusal.rule = fit->active[index].rule;
    return refusal;
}

static snug_refusal first_refusal(const snug_fit *fit, const snug_node *node)
{
    for (size_t i = 0; i < fit->active_count; i++) {
        const snug_refusal refusal = ask_rule(fit, i, node);
        if (refusal.reason != SNUG_FITS)
            return refusal;
    }
    return SNUG_NO_REFUSAL;
}

static bool must_leave_room_for(const snug_fit *fit, const snug_claim *nominee)
{
    const snug_question *question = &fit->question;
    return (question->own == NULL || nominee->pod != question->own->pod) &&
           nominee->pod->priority >= question->candidate->pod.priority;
}

static bool holds_room_on(const snug_fit *fit, const snug_node *node)
{
    const snug_claim *own = fit->question.own;
    return own != NULL && own->node == node->id && own->state != SNUG_CLAIM_NOMINATED;
}

static bool needs_trial(const snug_fit *fit, const snug_node *node)
{
    for (size_t i = 0; i < node->nominees.count; i++)
        if (must_leave_room_for(fit, node->nominees.items[i]))
            return true;
    return holds_room_on(fit, node);
}

snug_result snug_trial_begin(snug_fit *fit, const snug_node *node, snug_trial *trial)
{
    trial->fit = fit;
    SNUG_TRY(snug_node_copy(node, fit->question.scope->arena, &trial->node));
    if (holds_room_on(fit, node))
        snug_node_remove(trial->node, fit->question.own);
    for (size_t i = 0; i < node->nominees.count; i++)
        if (must_leave_room_for(fit, node->nominees.items[i]))
            SNUG_TRY(snug_trial_restore(trial, node->nominees.items[i]));
    return SNUG_OK;
}

snug_result snug_trial_remove(snug_trial *trial, snug_claim *claim)
{
    snug_node_remove(trial->node, claim);
    return snug_fit_adjust(trial->fit, claim, -1);
}

snug_result snug_trial_restore(snug_trial *trial, snug_claim *claim)
{
    SNUG_TRY(snug_node_add(trial->node, claim, trial->fit->question.scope->arena));
    return snug_fit_adjust(trial->fit, claim, +1);
}

snug_refusal snug_trial_check(const snug_trial *trial)
{
    const snug_refusal why = first_refusal(trial->fit, trial->node);
    return why.reason == SNUG_ADMISSION_PENDING ? SNUG_NO_REFUSAL : why;
}

bool snug_trial_passes_kube_scheduler(const snug_trial *trial)
{
    for (size_t i = 0; i < trial->fit->active_count; i++) {
        const snug_reason reason = ask_rule(trial->fit, i, trial->node).reason;
        if (reason != SNUG_FITS && !snug_reason_is(reason, SNUG_UNSEEN))
            return false;
    }
    return true;
}

int64_t snug_trial_relief(const snug_trial *trial, snug_refusal why, const snug_claim *claim)
{
    const snug_fit *fit = trial->fit;
    for (size_t i = 0; i < fit->active_count; i++)
        if (fit->active[i].rule == why.rule && why.rule->relief != NULL)
            return why.rule->relief(fit->active[i].state, why, claim);
    return 0;
}

/* As in kube-scheduler, a nominee counts only while its own node is being judged. */
snug_result snug_trial_end(snug_trial *trial)
{
    const snug_claims *nominees = &trial->node->nominees;
    for (size_t i = 0; i < nominees->count; i++)
        if (must_leave_room_for(trial->fit, nominees->items[i]))
            SNUG_TRY(snug_fit_adjust(trial->fit, nominees->items[i], -1));
    return SNUG_OK;
}

snug_result snug_fit_node(snug_fit *fit, const snug_node *node, const snug_node **met)
{
    *met = node;
    if (!needs_trial(fit, node))
        return SNUG_OK;
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(fit, node, &trial));
    *met = trial.node;
    return snug_trial_end(&trial);
}

snug_result snug_fit_check(snug_fit *fit, const snug_node *node, snug_refusal *refusal)
{
    if (!needs_trial(fit, node)) {
        *refusal = first_refusal(fit, node);
        return SNUG_OK;
    }
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(fit, node, &trial));
    *refusal = first_refusal(fit, trial.node);
    return snug_trial_end(&trial);
}

snug_result snug_fit_plain(const snug_fit *fit, const snug_bitset *nodes, snug_bitset *plain)
{
    const snug_question *question = &fit->question;
    SNUG_TRY(snug_view_live(question->view, nodes, question->scope->arena, plain));
    SNUG_EACH_BIT (id, &question->view->cluster->columns.nominated)
        if (id < plain->size)
            snug_bitset_remove(plain, id);
    if (question->own != NULL && question->own->node < plain->size)
        snug_bitset_remove(plain, question->own->node);
    return SNUG_OK;
}

snug_result snug_fit_narrow(snug_fit *fit, snug_bitset *nodes, snug_refusals *refusals)
{
    snug_bitset plain;
    SNUG_TRY(snug_fit_plain(fit, nodes, &plain));
    snug_bitset_subtract(nodes, &plain);
    SNUG_TRY(snug_sieve(&fit->question, fit->active, fit->active_count, &plain, refusals));
    SNUG_EACH_BIT (id, nodes) {
        snug_refusal refusal;
        SNUG_TRY(snug_fit_check(fit, fit->question.view->nodes[id], &refusal));
        if (refusal.reason == SNUG_FITS)
            continue;
        snug_bitset_remove(nodes, id);
        if (refusals != NULL)
            snug_refusals_add(refusals, id, refusal);
    }
    snug_bitset_unite(nodes, &plain);
    return SNUG_OK;
}

snug_result snug_fit_obstacles(snug_fit *fit, const snug_node *node,
                               snug_refusal refusals[SNUG_MAX_RULES], size_t *count)
{
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(fit, node, &trial));
    *count = 0;
    for (size_t i = 0; i < fit->active_count; i++) {
        refusals[*count] = ask_rule(fit, i, trial.node);
        *count += refusals[*count].reason != SNUG_FITS;
    }
    return snug_trial_end(&trial);
}

void snug_fit_describe(const snug_fit *fit, const snug_node *node, snug_refusal why,
                       snug_wording wording, snug_text *out)
{
    why.rule->describe(&fit->question, node, why, wording, out);
}
