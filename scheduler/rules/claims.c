/* A claim that has its devices pins the pod to them. A rejection's subject is the claim. */
#include "scheduler/model/node/device_search.h"
#include "scheduler/rules/rule.h"

/* Where the pods are that share a claim which its status does not pin yet. */
struct holders {
    uint32_t node;
    int64_t count;
};

struct state {
    const snug_claims *claims;
    struct holders *holders; /* by claim */
};

static snug_result adjust(void *prepared, const snug_assignment *assignment, int change)
{
    const struct state *state = prepared;
    for (size_t i = 0; i < state->claims->count; i++) {
        const char *shared = state->claims->items[i].shared;
        if (shared != NULL && snug_grants_share(assignment->grants, shared))
            state->holders[i] =
                (struct holders){ assignment->node, state->holders[i].count + change };
    }
    return SNUG_OK;
}

/* A stored assignment holds the symbols of its shared claims, which mostly spares a search. */
static bool may_be_in_ledger(const snug_cluster *cluster, const snug_claims *claims)
{
    for (const snug_claim *claim = claims->items; claim < claims->items + claims->count; claim++)
        if (claim->shared != NULL && !claim->is_fixed &&
            snug_table_find(&cluster->symbols, claim->shared, strlen(claim->shared)) != NULL)
            return true;
    return false;
}

static snug_result find_holders(const snug_cycle *cycle, struct state *state)
{
    const snug_view *view = cycle->view;
    const bool in_ledger = may_be_in_ledger(view->cluster, state->claims);
    for (size_t id = 0; (in_ledger || view->nodes != view->cluster->nodes) && id < view->node_count;
         id++) {
        const snug_node *node =
            in_ledger || !snug_view_is_live(view, id) ? snug_view_node(view, id) : NULL;
        for (size_t i = 0; node != NULL && node->devices != NULL && i < node->assignments.count;
             i++)
            if (node->assignments.items[i] != cycle->own)
                SNUG_TRY(adjust(state, node->assignments.items[i], +1));
    }
    return SNUG_OK;
}

static snug_result prepare(snug_cycle *cycle, void **result)
{
    const snug_claims *claims = cycle->claims;
    bool is_shared = false, is_fixed = false;
    for (size_t i = 0; claims != NULL && i < claims->count; i++) {
        is_shared |= claims->items[i].shared != NULL && !claims->items[i].is_fixed;
        is_fixed |= claims->items[i].is_fixed;
    }
    if (!is_shared && !is_fixed)
        return SNUG_OK;
    struct state *state;
    SNUG_NEW(cycle->scope->arena, state, 1);
    SNUG_NEW(cycle->scope->arena, state->holders, claims->count);
    state->claims = claims;
    *result = state;
    return is_shared ? find_holders(cycle, state) : SNUG_OK;
}

static bool is_in_reach(const snug_claim *claim, struct holders holders, const snug_node *node)
{
    if (!claim->is_fixed)
        return holders.count <= 0 || holders.node == node->id;
    return claim->nodes == NULL ||
           snug_node_terms_match(claim->nodes, node->machine->labels, node->machine->name);
}

static snug_rejection check(const void *prepared, const snug_node *node)
{
    const struct state *state = prepared;
    for (size_t i = 0; i < state->claims->count; i++)
        if (!is_in_reach(&state->claims->items[i], state->holders[i], node))
            return (snug_rejection){ SNUG_CLAIM_ELSEWHERE, .subject = &state->claims->items[i] };
    return SNUG_NO_REJECTION;
}

static snug_result group(const void *prepared, snug_groups *groups)
{
    const struct state *state = prepared;
    for (size_t i = 0; i < state->claims->count; i++)
        groups->all_alone |= state->claims->items[i].nodes != NULL || state->holders[i].count > 0;
    return SNUG_OK;
}

static void describe(const snug_cycle *cycle SNUG_UNUSED, const snug_node *node SNUG_UNUSED,
                     snug_rejection why, snug_wording wording, snug_text *out)
{
    const snug_claim *claim = why.subject;
    snug_text_printf(out, "%s the devices that claim %s already has",
                     wording == SNUG_WORDING_GROUPED ? "node(s) could not reach" : "cannot reach",
                     claim->name);
    if (claim->is_fixed && claim->node != NULL)
        snug_text_printf(out, " on %s", claim->node);
}

const snug_rule snug_rule_claims = { .beyond_kube_scheduler = true,
                                     .prepare = prepare,
                                     .check = check,
                                     .group = group,
                                     .adjust = adjust,
                                     .describe = describe };
