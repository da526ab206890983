#include "scheduler/plan/displace.h"

#include "scheduler/preempt/preemptor.h"

/* The search for a smaller set ends here. Even then, none of the victims could be spared. */
enum {
    MOST_CHECKS = 2000
};

struct search {
    snug_fit *fit;
    snug_node *node;
    snug_arena *arena;
    snug_claim *claims[SNUG_MOST_VICTIMS]; /* those that could go, lowest priority first */
    size_t count;
    uint32_t gone;
    unsigned checks;
};

bool snug_yields(const snug_pod *pod, const snug_candidate *to, snug_yield yield)
{
    if (yield == SNUG_YIELD_NONE || pod->daemon_set == NULL || pod->priority >= to->pod.priority ||
        !snug_may_preempt(to))
        return false;
    return yield == SNUG_YIELD_ANY || (snug_pod_uses_gpus(pod) && snug_pod_uses_gpus(&to->pod));
}

snug_symbol snug_refusal_key(snug_refusal why)
{
    if (why.reason == SNUG_SPREAD)
        return snug_spread_key(why);
    if (why.reason == SNUG_POD_AFFINITY || why.reason == SNUG_POD_ANTI_AFFINITY)
        return ((const snug_pod_term *)why.subject)->topology_key;
    return why.reason == SNUG_REPELLED ? why.subject : NULL;
}

static void line_up(struct search *search, snug_claim *claim)
{
    size_t at = search->count;
    while (at > 0 && search->claims[at - 1]->pod->priority > claim->pod->priority)
        at--;
    if (at == SNUG_MOST_VICTIMS)
        return;
    search->count += search->count < SNUG_MOST_VICTIMS;
    memmove(search->claims + at + 1, search->claims + at,
            (search->count - at - 1) * sizeof *search->claims);
    search->claims[at] = claim;
}

static snug_result check_without(struct search *search, uint32_t gone, snug_refusal *refusal)
{
    for (size_t i = 0; i < search->count; i++) {
        if (!((gone ^ search->gone) >> i & 1))
            continue;
        if (gone >> i & 1)
            snug_node_remove(search->node, search->claims[i]);
        else
            SNUG_TRY(snug_node_add(search->node, search->claims[i], search->arena));
    }
    search->gone = gone;
    search->checks++;
    return snug_fit_check(search->fit, search->node, refusal);
}

/* Puts back each that can stay, highest priority first. */
static snug_result reprieve(struct search *search, uint32_t *gone)
{
    for (size_t i = search->count; i-- > 0;) {
        const uint32_t fewer = *gone & ~(UINT32_C(1) << i);
        snug_refusal refusal;
        SNUG_TRY(check_without(search, fewer, &refusal));
        if (snug_reason_is(refusal.reason, SNUG_HAS_ROOM))
            *gone = fewer;
    }
    return SNUG_OK;
}

/* The next larger number with as many bits set. */
static uint64_t next_set(uint64_t set)
{
    const uint64_t lowest = set & -set, carried = set + lowest;
    return carried | ((set ^ carried) >> 2) / lowest;
}

static snug_result find_smaller(struct search *search, uint32_t *gone)
{
    for (int size = 1; size < __builtin_popcount(*gone); size++) {
        for (uint64_t set = (UINT64_C(1) << size) - 1;
             set >> search->count == 0 && search->checks < MOST_CHECKS; set = next_set(set)) {
            snug_refusal refusal;
            SNUG_TRY(check_without(search, (uint32_t)set, &refusal));
            if (snug_reason_is(refusal.reason, SNUG_HAS_ROOM)) {
                *gone = (uint32_t)set;
                return SNUG_OK;
            }
        }
    }
    return SNUG_OK;
}

snug_result snug_displace(snug_fit *fit, const snug_node *node, snug_yield yield, snug_arena *arena,
                          snug_displacement *result)
{
    result->count = 0;
    result->node = node;
    SNUG_TRY(snug_fit_check(fit, node, &result->refusal));
    if (yield == SNUG_YIELD_NONE || !snug_reason_is(result->refusal.reason, SNUG_LACKS_ROOM))
        return SNUG_OK;
    struct search search = { fit, .arena = arena };
    for (size_t i = 0; i < node->claims.count; i++)
        if (snug_yields(node->claims.items[i]->pod, fit->question.candidate, yield))
            line_up(&search, node->claims.items[i]);
    if (search.count == 0)
        return SNUG_OK;

    SNUG_TRY(snug_node_copy(node, arena, &search.node));
    result->node = search.node;
    uint32_t gone = (uint32_t)((UINT64_C(1) << search.count) - 1);
    SNUG_TRY(check_without(&search, gone, &result->refusal));
    if (!snug_reason_is(result->refusal.reason, SNUG_HAS_ROOM))
        return SNUG_OK;
    SNUG_TRY(reprieve(&search, &gone));
    SNUG_TRY(find_smaller(&search, &gone));
    for (size_t i = 0; i < search.count; i++)
        if (gone >> i & 1)
            result->victims[result->count++] = search.claims[i];
    return check_without(&search, gone, &result->refusal);
}
