#include "scheduler/score/ranking.h"

#include <criterion/criterion.h>

#include "scheduler/model/ledger.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

#define SIZE(gpus) "cpu: 64, memory: 512Gi, nvidia.com/gpu: " #gpus
#define PLAIN(name, gpus) YAML_NODE(name, "", "", SIZE(gpus))
#define TYPED(name, type, gpus) \
    YAML_NODE(name, "labels: {node.kubernetes.io/instance-type: " type "}", "", SIZE(gpus))
#define PAIR(name, link)                                                                   \
    YAML_NODE(name,                                                                        \
              "annotations: {snug.scheduler/topology: \"\\tGPU0\\tGPU1\\nGPU0\\tX\\t" link \
              "\\nGPU1\\t" link "\\tX\\n\"}",                                              \
              "", SIZE(2))
#define USING(node, limits) YAML_POD("on-" node, "", YAML_ASKS(limits) "nodeName: " node)
#define ASKING(limits) YAML_POD("p", "", YAML_ASKS(limits))
#define GPUS(count) "nvidia.com/gpu: " #count

static snug_fit *narrowed(fixture *world, const char *pod, snug_bitset *nodes)
{
    snug_fit *fit = fixture_fit(world, fixture_candidate(world, pod));
    fixture_ok(snug_view_all(&world->view, nodes), NULL);
    fixture_ok(snug_fit_narrow(fit, nodes, NULL), NULL);
    return fit;
}

static uint8_t *scores_of(fixture *world, snug_fit *fit, const snug_bitset *nodes)
{
    uint8_t *scores = snug_arena_alloc(&world->arena, nodes->size, 1);
    cr_assert_not_null(scores);
    fixture_ok(snug_score(fit, nodes, scores), NULL);
    return scores;
}

/* The fitting nodes, best first, with their scores: "b:10 a:0". */
static const char *standings(fixture *world, const char *pod)
{
    snug_bitset nodes;
    snug_fit *fit = narrowed(world, pod, &nodes);
    snug_ranking ranking;
    fixture_ok(snug_rank(fit, &nodes, 0, &ranking), NULL);
    snug_ranking best;
    fixture_ok(snug_rank(fit, &nodes, 1, &best), NULL);
    cr_expect(ranking.count == 0 || best.items[0].node == ranking.items[0].node, "%s", pod);
    const uint8_t *scores = scores_of(world, fit, &nodes);
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < ranking.count; i++)
        snug_text_printf(&text, "%s%s:%d", i ? " " : "", ranking.items[i].node->machine->name->text,
                         scores[ranking.items[i].node->id]);
    return snug_text_take(&text, &world->arena);
}

Test(ranking, follows_the_order_of_merits)
{
    const struct {
        const char *name, *cluster, *pod, *want;
    } rows[] = {
        { "tiers", PAIR("sys", "SYS") PAIR("phb", "PHB") PAIR("pix", "PIX") PAIR("nv", "NV1"),
          ASKING(GPUS(2)), "nv:10 pix:6 phb:3 sys:0" },
        { "tier before packing", PAIR("tight", "PIX") TYPED("roomy", "p4d.24xlarge", 8),
          ASKING(GPUS(2)), "roomy:10 tight:0" },
        { "more links break a tie", PAIR("one", "NV1") PAIR("four", "NV4"), ASKING(GPUS(2)),
          "four:10 one:0" },
        { "one GPU spares an NVLink pair", PAIR("nv", "NV4") PLAIN("loose", 4), ASKING(GPUS(1)),
          "loose:10 nv:0" },
        { "the fullest node",
          PLAIN("empty", 8) PLAIN("half", 4) PLAIN("last", 2) USING("last", GPUS(1)),
          ASKING(GPUS(1)), "last:10 half:5 empty:0" },
        { "cpu is left for the other GPUs",
          YAML_NODE("lean", "", "", "cpu: 32, nvidia.com/gpu: 2") PLAIN("ample", 4),
          ASKING("cpu: 30, " GPUS(1)), "ample:10 lean:0" },
        { "PreferNoSchedule before packing",
          YAML_NODE("shy", "", "taints: [{key: k, effect: PreferNoSchedule}]", SIZE(1))
              PLAIN("open", 8),
          ASKING(GPUS(1)), "open:10 shy:0" },
        { "GPUs in sight before those of DRA",
          YAML_NODE("dra", "labels: {nvidia.com/dra-kubelet-plugin: 'true'}", "", "cpu: 64")
              TYPED("seen", "p4d.24xlarge", 8),
          ASKING(GPUS(1)), "seen:10 dra:0" },
        { "a pod without GPUs keeps off them",
          PLAIN("gpu", 8) YAML_NODE("small", "", "", "cpu: 4")
              YAML_NODE("large", "", "", "cpu: 64"),
          ASKING("cpu: 1"), "small:10 large:10 gpu:0" },
        { "or starves the fewest", PLAIN("idle", 8) PLAIN("full", 8) USING("full", GPUS(8)),
          ASKING("cpu: 60"), "full:10 idle:0" },
        { "equals all get the top", PLAIN("a", 8) PLAIN("b", 8), ASKING(GPUS(1)), "a:10 b:10" },
        { "nothing fits", PLAIN("a", 1), ASKING(GPUS(2)), "" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = standings(&world, rows[i].pod);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

Test(ranking, a_reserved_node_scores_highest)
{
    FIXTURE(world);
    fixture_load(&world, PLAIN("tight", 1) PLAIN("held", 8));
    const snug_booking booking = { "held", SNUG_CLAIM_RESERVED, 0x1, .due = 1 };
    snug_error error = { 0 };
    fixture_ok(
        snug_ledger_book(&world.cluster, fixture_pod(&world, ASKING(GPUS(1))), booking, &error),
        &error);
    fixture_load(&world, PLAIN("held", 8));
    cr_expect_str_eq(standings(&world, ASKING(GPUS(1))), "tight:0 held:10");
}

static void load_at_random(fixture *world, test_random *random, unsigned count)
{
    SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
    for (unsigned i = 0; i < count; i++) {
        snug_text_printf(&yaml, YAML_NODE("n%u", "", "", "nvidia.com/gpu: %u"), i,
                         random_between(random, 1, 40));
    }
    cr_assert(!yaml.failed);
    fixture_load(world, yaml.data);
}

Test(ranking, any_shortlist_begins_the_whole_ranking_and_scores_follow_it)
{
    FIXTURE(world);
    load_at_random(&world, &(test_random){ 7 }, 150);
    snug_bitset nodes;
    snug_fit *fit = narrowed(&world, ASKING(GPUS(2)), &nodes);
    snug_ranking whole, best;
    fixture_ok(snug_rank(fit, &nodes, 0, &whole), NULL);
    for (size_t limit = 1; limit <= 160; limit++) {
        fixture_ok(snug_rank(fit, &nodes, limit, &best), NULL);
        cr_assert_eq(best.count, limit < whole.count ? limit : whole.count);
        for (size_t i = 0; i < best.count; i++)
            cr_assert_eq(best.items[i].node, whole.items[i].node, "limit %zu", limit);
    }

    const uint8_t *scores = scores_of(&world, fit, &nodes);
    for (size_t i = 1; i < whole.count; i++) {
        const uint8_t score = scores[whole.items[i].node->id];
        cr_assert_leq(score, scores[whole.items[i - 1].node->id]);
        cr_assert_eq(score == SNUG_TOP_SCORE, whole.items[i].rank == whole.items[0].rank);
    }
    cr_assert_eq(scores[whole.items[whole.count - 1].node->id], 0);
}

Test(ranking, a_better_tier_scores_higher_however_many_ranks_there_are)
{
    FIXTURE(world);
    load_at_random(&world, &(test_random){ 7 }, 150);
    fixture_load(&world, PAIR("nv4", "NV4") PAIR("nv1", "NV1") PAIR("pix", "PIX"));
    const char *got = standings(&world, ASKING(GPUS(2)));
    cr_expect(snug_starts_with(got, "nv4:10 nv1:6 pix:3 n"), "%s", got);
    cr_expect(strstr(got + 20, ":2") && !strstr(got + 20, ":3") && snug_ends_with(got, ":0"));
}
