#include "scheduler/score/ranking.h"

#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/score/scale.h"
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
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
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
static const char *ranks(fixture *world, const char *pod)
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
        const char *got = ranks(&world, rows[i].pod);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

#define IN_ZONE(name, zone, spec) \
    YAML_NODE(name, "labels: {topology.kubernetes.io/zone: " zone "}", spec, SIZE(8))
#define ZONES IN_ZONE("a1", "a", "") IN_ZONE("a2", "a", "") IN_ZONE("b1", "b", "")
#define OWNED(kind, name) "ownerReferences: [{kind: " kind ", name: " name "}], "
#define CHAT OWNED("ReplicaSet", "chat")
#define REPLICA(metadata, node) YAML_POD("on-" node, metadata, YAML_ASKS(GPUS(1)) "nodeName: " node)
#define NEXT(metadata, spec) YAML_POD("p", metadata, YAML_ASKS(GPUS(1)) spec "")

Test(ranking, replicas_outlast_a_node_and_a_zone_and_are_then_packed)
{
    const struct {
        const char *name, *cluster, *pod, *want;
    } rows[] = {
        { "another zone, then another node", ZONES REPLICA(CHAT, "a1"), NEXT(CHAT, ""),
          "b1:10 a2:5 a1:0" },
        { "two nodes of one zone", ZONES REPLICA(CHAT, "a1") REPLICA(CHAT, "a2"), NEXT(CHAT, ""),
          "b1:10 a1:0 a2:0" },
        { "two zones are enough", ZONES REPLICA(CHAT, "a1") REPLICA(CHAT, "b1"), NEXT(CHAT, ""),
          "a1:10 b1:10 a2:0" },
        { "no zones", PLAIN("a", 8) PLAIN("b", 8) REPLICA(CHAT, "a"), NEXT(CHAT, ""), "b:10 a:0" },
        { "two nodes are then enough",
          PLAIN("a", 8) PLAIN("b", 8) PLAIN("c", 8) REPLICA(CHAT, "a") REPLICA(CHAT, "b"),
          NEXT(CHAT, ""), "a:10 b:10 c:0" },
        { "a StatefulSet", ZONES REPLICA(OWNED("StatefulSet", "s"), "a1"),
          NEXT(OWNED("StatefulSet", "s"), ""), "b1:10 a2:5 a1:0" },
        { "not a Job", ZONES REPLICA(OWNED("Job", "j"), "a1"), NEXT(OWNED("Job", "j"), ""),
          "a1:10 a2:0 b1:0" },
        { "nor a gang", ZONES REPLICA(CHAT "labels: {scheduling.x-k8s.io/pod-group: g}", "a1"),
          NEXT(CHAT "labels: {scheduling.x-k8s.io/pod-group: g}", ""), "a1:10 a2:0 b1:0" },
        { "another namespace's set", ZONES REPLICA(CHAT "namespace: other", "a1"), NEXT(CHAT, ""),
          "a1:10 a2:0 b1:0" },
        { "one that is leaving",
          ZONES REPLICA(CHAT "deletionTimestamp: '2026-01-01T00:00:00Z'", "a1"), NEXT(CHAT, ""),
          "a1:10 a2:0 b1:0" },
        { "a spread over zones, where there is only one",
          IN_ZONE("a1", "a", "") IN_ZONE("a2", "a", "") REPLICA(CHAT, "a1"),
          NEXT(CHAT, "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, "
                     "maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]"),
          "a2:10 a1:0" },
        { "a chart's empty pod affinity", ZONES REPLICA(CHAT, "a1"),
          NEXT(CHAT, "affinity: {podAffinity: {}}"), "b1:10 a2:5 a1:0" },
        { "within the zone that it requires", ZONES REPLICA(CHAT, "a1"),
          NEXT(CHAT, "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                     "[{topologyKey: topology.kubernetes.io/zone, labelSelector: {}}]}}"),
          "a2:10 a1:0" },
        { "a pod that prefers company", ZONES REPLICA(CHAT, "a1"),
          NEXT(CHAT, "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: "
                     "[{weight: 1, podAffinityTerm: {topologyKey: host, labelSelector: {}}}]}}"),
          "a1:10 a2:0 b1:0" },
        { "a node to be kept empty",
          IN_ZONE("a1", "a", "") IN_ZONE("b1", "b", "taints: [{key: k, effect: PreferNoSchedule}]")
              REPLICA(CHAT, "a1"),
          NEXT(CHAT, ""), "a1:10 b1:0" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = ranks(&world, rows[i].pod);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

#define PULLED(name, images)                  \
    "--- {kind: Node, metadata: {name: " name \
    "}, status: {allocatable: {pods: 110, " SIZE(8) "}, images: [" images "]}}\n"
#define IMAGE(names, bytes) "{names: [" names "], sizeBytes: " #bytes "}, "
#define RUNS(image, more)                                    \
    YAML_POD("p", "",                                        \
             "containers: [" more "{name: a, image: '" image \
             "', resources: {limits: {" GPUS(1) "}}}]")
#define HAS(names) PULLED("bare", "") PULLED("has", IMAGE(names, 9000000000))

Test(ranking, the_image_breaks_a_tie_and_no_more)
{
    const struct {
        const char *name, *cluster, *pod, *want;
    } rows[] = {
        { "by tag", HAS("'r.example/ml/llm:1'"), RUNS("r.example/ml/llm:1", ""), "has:10 bare:0" },
        { "another tag", HAS("'r.example/ml/llm:1'"), RUNS("r.example/ml/llm:2", ""),
          "bare:10 has:10" },
        { "a short name", HAS("'r.example/library/llm:latest'"), RUNS("llm", ""), "has:10 bare:0" },
        { "a port is no tag", HAS("'r.example:5000/llm:latest'"), RUNS("r.example:5000/llm", ""),
          "has:10 bare:0" },
        { "by digest", HAS("'r.example/llm@sha256:ab', 'r.example/llm:1'"),
          RUNS("llm:0@sha256:ab", ""), "has:10 bare:0" },
        { "the largest counts",
          PULLED("side", IMAGE("'proxy:1'", 90000000)) PULLED("main", IMAGE("'llm:1'", 9000000000)),
          RUNS("llm:1", "{name: b, image: 'proxy:1'}, "), "main:10 side:0" },
        { "a small one does not", PULLED("bare", "") PULLED("has", IMAGE("'pause:1'", 700000)),
          RUNS("pause:1", ""), "bare:10 has:10" },
        { "packing comes first", HAS("'llm:1'") USING("bare", GPUS(1)), RUNS("llm:1", ""),
          "bare:10 has:0" },
        { "an image that was collected", HAS("'llm:1'") PULLED("has", ""), RUNS("llm:1", ""),
          "bare:10 has:10" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = ranks(&world, rows[i].pod);
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

Test(ranking, a_reserved_node_scores_highest)
{
    FIXTURE(world);
    fixture_load(&world, PLAIN("tight", 1) PLAIN("held", 8));
    const snug_booking booking = { "held", SNUG_ASSIGNMENT_RESERVED, 0x1, .due = 1 };
    snug_error error = { 0 };
    fixture_ok(
        snug_ledger_book(&world.cluster, fixture_pod(&world, ASKING(GPUS(1))), booking, &error),
        &error);
    fixture_load(&world, PLAIN("held", 8));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "tight:0 held:10");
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

Test(ranking, shortlists_of_replicas_with_images_begin_the_whole_ranking)
{
    FIXTURE(world);
    test_random random = { 8 };
    for (unsigned step = 0; step < 300; step++) {
        const unsigned id = step < 140 ? step : random_below(&random, 140);
        const unsigned zone = random_below(&random, 2), gpus = random_between(&random, 1, 4);
        fixture_load(&world,
                     snug_arena_printf(
                         &world.arena,
                         "--- {kind: Node, metadata: {name: n%u, labels: "
                         "{topology.kubernetes.io/zone: z%u}}, status: {allocatable: "
                         "{pods: 9, nvidia.com/gpu: %u}, images: [" IMAGE("i%u", 90000000) "]}}\n",
                         id, zone, gpus, random_below(&random, 4)));
        const unsigned set = random_below(&random, 100);
        const char *pod = snug_arena_printf(
            &world.arena,
            YAML_POD("p%u", OWNED("ReplicaSet", "s%u"),
                     "containers: [{name: a, image: i%u, resources: {limits: {" GPUS(1) "}}}]"),
            step, set, random_below(&random, 5));
        snug_bitset nodes;
        snug_fit *fit = narrowed(&world, pod, &nodes);
        snug_ranking whole, best;
        fixture_ok(snug_rank(fit, &nodes, 0, &whole), NULL);
        fixture_ok(snug_rank(fit, &nodes, random_between(&random, 1, 64), &best), NULL);
        cr_assert_eq(whole.count, snug_bitset_count(&nodes));
        for (size_t i = 0; i < best.count; i++)
            cr_assert_eq(best.items[i].node, whole.items[i].node, "step %u", step);
        if (best.count == 0)
            continue;
        const snug_placement last = best.items[best.count - 1];
        const snug_booking booking = { last.node->machine->name->text, SNUG_ASSIGNMENT_BOUND,
                                       last.choice.gpus };
        snug_error error = { 0 };
        fixture_ok(snug_ledger_book(&world.cluster, fixture_pod(&world, pod), booking, &error),
                   &error);
    }
}

Test(ranking, a_better_tier_scores_higher_however_many_ranks_there_are)
{
    FIXTURE(world);
    load_at_random(&world, &(test_random){ 7 }, 150);
    fixture_load(&world, PAIR("nv4", "NV4") PAIR("nv1", "NV1") PAIR("pix", "PIX"));
    const char *got = ranks(&world, ASKING(GPUS(2)));
    cr_expect(snug_starts_with(got, "nv4:10 nv1:6 pix:3 n"), "%s", got);
    cr_expect(strstr(got + 20, ":2") && !strstr(got + 20, ":3") && snug_ends_with(got, ":0"));
}

#define IN_CLIQUE(name, clique) \
    YAML_NODE(name, "labels: {nvidia.com/gpu.clique: " clique "}", "", SIZE(4))
#define TWO_CLIQUES \
    IN_CLIQUE("a1", "a") IN_CLIQUE("a2", "a") IN_CLIQUE("b1", "b") IN_CLIQUE("b2", "b")

Test(ranking, fills_used_nodes_and_broken_domains_first)
{
    FIXTURE(world);
    fixture_load(&world, TWO_CLIQUES USING("b1", GPUS(4)));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "b2:10 a1:0 a2:0");
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(4))), "b2:10 a1:0 a2:0");
    fixture_load(&world, IN_CLIQUE("a3", "a") USING("a1", GPUS(1)));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "a1:10 b2:5 a2:0 a3:0");
    fixture_load(&world, USING("b2", GPUS(1)));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "b2:10 a1:5 a2:0 a3:0");
    fixture_load(&world, IN_CLIQUE("a2", "b") IN_CLIQUE("a3", "b"));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "a1:10 b2:5 a2:0 a3:0");
}

Test(ranking, does_not_keep_zones_whole)
{
    FIXTURE(world);
    fixture_load(&world, IN_ZONE("a1", "a", "") IN_ZONE("b1", "b", "") IN_ZONE("b2", "b", "")
                             USING("b1", GPUS(8)));
    cr_expect_str_eq(ranks(&world, ASKING(GPUS(1))), "a1:10 b2:10");
}

Test(ranking, puts_avoided_nodes_last_and_refuses_none)
{
    FIXTURE(world);
    fixture_load(&world, TWO_CLIQUES USING("a1", GPUS(3)));
    snug_bitset nodes;
    snug_fit *fit = narrowed(&world, ASKING(GPUS(1)), &nodes);
    const uint64_t avoided[] = { 0, 03, 017 };
    const uint32_t best[] = { 0, 2, 0 };
    for (size_t i = 0; i < SNUG_COUNT(avoided); i++) {
        snug_ranking ranking;
        fit->cycle.avoided = &(snug_bitset){ (uint64_t[]){ avoided[i] }, 8 };
        fixture_ok(snug_rank(fit, &nodes, 1, &ranking), NULL);
        cr_expect_eq(ranking.items[0].node->id, best[i]);
        cr_expect_eq(scores_of(&world, fit, &nodes)[best[i]], SNUG_TOP_SCORE);
    }
}
