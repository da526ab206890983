/* Runs rules over many nodes. */
#include "scheduler/rules/rule.h"

enum {
    FEW_NODES = 8,   /* for fewer, grouping costs more than it saves */
    DENSE_WORD = 16, /* with so many of a word's nodes, it is quicker to look at all 64 */
};

/* A group's verdict. One that was refused has FIRST_REFUSED plus its rejection's number. */
enum {
    UNJUDGED,
    PASSED,
    FIRST_REFUSED
};

struct sieve {
    const snug_view *view;
    const snug_rule *rule;
    const void *state;
    snug_rejections *rejections;
    snug_bitset passed; /* by a precheck */
};

static uint32_t judge(const struct sieve *sieve, size_t id)
{
    snug_rejection rejection = sieve->rule->check(sieve->state, sieve->view->nodes[id]);
    if (rejection.reason == SNUG_FITS)
        return PASSED;
    rejection.rule = sieve->rule;
    return FIRST_REFUSED +
           (sieve->rejections ? snug_rejections_add(sieve->rejections, id, rejection) : 0);
}

static void judge_each(const struct sieve *sieve, snug_bitset *nodes)
{
    SNUG_EACH_BIT (id, nodes)
        if (judge(sieve, id) != PASSED)
            snug_bitset_remove(nodes, id);
}

static void judge_as_one(const struct sieve *sieve, snug_bitset *nodes)
{
    const uint32_t verdict = judge(sieve, snug_bitset_next(nodes, 0));
    if (verdict == PASSED)
        return;
    SNUG_EACH_BIT (id, nodes) {
        snug_bitset_remove(nodes, id);
        if (sieve->rejections != NULL)
            sieve->rejections->number_of[id] = verdict - FIRST_REFUSED;
    }
}

static uint64_t known_to_pass(const uint32_t *group_of, const uint32_t *verdicts)
{
    uint8_t passes[64];
    for (size_t bit = 0; bit < 64; bit++)
        passes[bit] = verdicts[group_of[bit]] == PASSED;
    return snug_word_of_flags(passes);
}

/* Whether a node passes is as good as random, so the loop does not branch on it. */
static void judge_by_group(const struct sieve *sieve, const uint32_t *group_of, uint32_t *verdicts,
                           snug_bitset *nodes)
{
    for (size_t word = 0; word <= nodes->size / 64; word++) {
        uint64_t open = nodes->words[word], refused = 0;
        if (__builtin_popcountll(open) >= DENSE_WORD && word < nodes->size / 64)
            open &= ~known_to_pass(group_of + 64 * word, verdicts);
        SNUG_EACH_BIT_OF (bit, open) {
            const uint32_t group = group_of[64 * word + bit];
            uint32_t verdict = verdicts[group];
            if (verdict == UNJUDGED) {
                verdict = judge(sieve, 64 * word + bit);
                verdicts[group] = group == SNUG_ALONE ? UNJUDGED : verdict;
            }
            refused |= (uint64_t)(verdict != PASSED) << bit;
        }
        nodes->words[word] &= ~refused;
        SNUG_EACH_BIT_OF (bit, sieve->rejections ? refused : 0) {
            const size_t id = 64 * word + bit;
            if (group_of[id] != SNUG_ALONE)
                sieve->rejections->number_of[id] = verdicts[group_of[id]] - FIRST_REFUSED;
        }
    }
}

static snug_result judge_all(const struct sieve *sieve, snug_arena *scratch, snug_bitset *nodes)
{
    snug_groups groups = { &sieve->view->cluster->columns, nodes, scratch };
    groups.all_alone = sieve->rule->group == NULL || snug_bitset_count(nodes) < FEW_NODES;
    if (!groups.all_alone)
        SNUG_TRY(sieve->rule->group(sieve->state, &groups));
    if (groups.all_alone) {
        judge_each(sieve, nodes);
    } else if (groups.of == NULL) {
        judge_as_one(sieve, nodes);
    } else {
        uint32_t *verdicts;
        SNUG_NEW(scratch, verdicts, groups.range);
        judge_by_group(sieve, groups.of, verdicts, nodes);
    }
    return SNUG_OK;
}

/* Notes the nodes that are sure to pass, and drops those sure to fail unless a reason is wanted. */
static snug_result run_prechecks(struct sieve *sieve, snug_arena *scratch, snug_bitset *nodes)
{
    const snug_columns *columns = &sieve->view->cluster->columns;
    SNUG_TRY(snug_bitset_init(&sieve->passed, scratch, nodes->size));
    for (size_t word = 0; sieve->rule->precheck != NULL && word <= nodes->size / 64; word++) {
        if (nodes->words[word] == 0)
            continue;
        const snug_precheck seen =
            sieve->rule->precheck(sieve->state, columns, word, nodes->words[word]);
        sieve->passed.words[word] = seen.pass;
        nodes->words[word] &= ~(sieve->rejections ? 0 : seen.fail);
    }
    return SNUG_OK;
}

static snug_result judge_the_rest(struct sieve *sieve, snug_bitset *nodes)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_bitset_intersect(&sieve->passed, nodes);
    snug_bitset_subtract(nodes, &sieve->passed);
    SNUG_TRY(judge_all(sieve, &scratch, nodes));
    snug_bitset_unite(nodes, &sieve->passed);
    return SNUG_OK;
}

snug_result snug_sieve(const snug_cycle *cycle, const snug_active_rule *rules, size_t count,
                       snug_bitset *nodes, snug_rejections *rejections)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct sieve *sieves;
    SNUG_NEW(&scratch, sieves, count);
    /* Every precheck comes first, since any node that one drops is spared all the checks. */
    for (size_t i = 0; i < count; i++) {
        sieves[i] = (struct sieve){ cycle->view, rules[i].rule, rules[i].state, rejections };
        SNUG_TRY(run_prechecks(&sieves[i], &scratch, nodes));
    }
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(judge_the_rest(&sieves[i], nodes));
    return SNUG_OK;
}

snug_result snug_sieve_machines(snug_cycle *cycle, const snug_rule *rule, snug_bitset *nodes)
{
    void *state = NULL;
    SNUG_TRY(rule->prepare(cycle, &state));
    if (state == NULL)
        return SNUG_OK;
    snug_bitset live;
    SNUG_TRY(snug_view_live(cycle->view, nodes, cycle->scope->arena, &live));
    snug_bitset_subtract(nodes, &live);
    judge_each(&(struct sieve){ cycle->view, rule, state }, nodes);
    SNUG_TRY(snug_sieve(cycle, &(snug_active_rule){ rule, state }, 1, &live, NULL));
    snug_bitset_unite(nodes, &live);
    return SNUG_OK;
}
