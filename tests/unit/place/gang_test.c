#include <criterion/criterion.h>

#include "scheduler/place/gang_request.h"
#include "tests/unit/place/gang_scene.h"

#define GPUS(count) YAML_ASKS("nvidia.com/gpu: " #count)
#define TERM(kind, key, selector)                                                      \
    kind ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " key ", " \
         "labelSelector: {" selector "}}]}"
#define OF_JOB "matchLabels: {job: x}"

static void load_cliques(gang_scene *scene, size_t a, size_t b, size_t c)
{
    gang_scene_clique(scene, "a", a);
    gang_scene_clique(scene, "b", b);
    gang_scene_clique(scene, "c", c);
    gang_scene_load(scene);
}

#define EXPECT(label, expected) cr_expect_str_eq(gang_scene_answer(&scene, label), expected)

Test(gang_placement, says_how_much_room_each_domain_has)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 3, 1);
    gang_scene_workers(&scene, 7, 4);
    EXPECT(CLIQUE, "the cluster has room for 6 of 7 pods");
    scene.request.within = CLIQUE;
    EXPECT(CLIQUE, "the largest clique has room for 3 of 7 pods");
    cr_assert_eq(scene.result.room_count, 3);
    cr_expect_str_eq(scene.result.rooms[1].domain->value->text, "a");
    cr_expect_eq(scene.result.rooms[1].pods, 2);
    scene.request = (snug_gang_request){ scene.request.members, 6, .segment_within = CLIQUE,
                                         .segment_size = 2 };
    EXPECT(CLIQUE, "the cliques have room for 2 of 3 segments of 2 pods");
    scene.request.within = "example.com/row";
    EXPECT(CLIQUE, "no node has the label example.com/row");
}

Test(gang_placement, fills_the_fewest_nodes_and_ends_on_the_tightest)
{
    GANG_SCENE(scene);
    const unsigned taken[] = { 1, 0, 3, 2, 0 };
    for (size_t i = 0; i < SNUG_COUNT(taken); i++)
        gang_scene_node(&scene, taken[i], "a: b");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 6, 1);
    EXPECT(HOST, "n1 n1 n1 n1 n3 n3");
}

Test(gang_placement, prefers_the_better_links_among_equals)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 1);
    for (int i = 0; i < 3; i++)
        snug_text_printf(
            &scene.yaml,
            YAML_NODE("x%d",
                      "labels: {" CLIQUE ": %s, links: %s}, annotations: "
                      "{snug.scheduler/topology: \"GPU0 GPU1\\nGPU0 X %s\\nGPU1 %s X\"}",
                      "", "nvidia.com/gpu: 2"),
            i, i ? "c" : "b", i < 2 ? "weak" : "strong", i < 2 ? "SYS" : "NV2",
            i < 2 ? "SYS" : "NV2");
    snug_text_puts(&scene.yaml, YAML_NODE("w", "labels: {" CLIQUE ": b}", "", "nvidia.com/gpu: 2"));
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 1, 2);
    EXPECT("links", "strong");
}

Test(gang_placement, a_value_under_two_parents_is_two_domains)
{
    GANG_SCENE(scene);
    gang_scene_node(&scene, 0, ZONE ": east, " CLIQUE ": a");
    gang_scene_node(&scene, 0, ZONE ": west, " CLIQUE ": a");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    scene.request.within = CLIQUE;
    EXPECT(ZONE, "the largest clique has room for 1 of 2 pods");
}

Test(gang_placement, a_clique_may_span_two_switches)
{
    GANG_SCENE(scene);
    gang_scene_node(&scene, 0, BLOCK ": left, " CLIQUE ": a");
    gang_scene_node(&scene, 0, BLOCK ": right, " CLIQUE ": a");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    scene.request.within = CLIQUE;
    EXPECT(BLOCK, "left right");
}

Test(gang_placement, nodes_without_the_label_are_not_close)
{
    GANG_SCENE(scene);
    gang_scene_node(&scene, 0, "row: r");
    gang_scene_node(&scene, 0, "row: r");
    load_cliques(&scene, 3, 0, 0);
    gang_scene_workers(&scene, 2, 4);
    EXPECT(CLIQUE, "a a");
    scene.request.within = "row";
    EXPECT(CLIQUE, "- -");
    gang_scene_workers(&scene, 2, 4);
    EXPECT(CLIQUE, "the largest domain has room for 2 of 4 pods (by row)");
    scene.request.within = CLIQUE;
    EXPECT(CLIQUE, "the largest clique has room for 3 of 4 pods");
    scene.request.within = NULL;
    EXPECT(CLIQUE, "- a a a");

    const uint32_t nodes[] = { 0, 1, 2, 3, 3 };
    uint32_t spread[SNUG_LEVEL_SLOTS];
    fixture_ok(snug_network_spread(&scene.result.network, nodes, SNUG_COUNT(nodes), spread), NULL);
    cr_expect_eq(spread[0], 3);
    fixture_ok(snug_gang_least_spread(&scene.transaction.view, &scene.result.network,
                                      &scene.request.members->incoming->pod, 4, spread),
               NULL);
    cr_expect_eq(spread[0], 2);
}

Test(gang_placement, a_preferred_label_becomes_a_level)
{
    GANG_SCENE(scene);
    for (int i = 0; i < 5; i++)
        gang_scene_node(&scene, 0, "rack: r%d", i % 2);
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    EXPECT("rack", "r0 r1");
    scene.request.preferred = "rack";
    EXPECT("rack", "r1 r1");
}

Test(gang_placement, a_lost_member_returns_to_its_domain)
{
    GANG_SCENE(scene);
    gang_scene_node(&scene, 4, CLIQUE ": c");
    gang_scene_node(&scene, 4, CLIQUE ": d");
    load_cliques(&scene, 1, 2, 3);
    gang_scene_workers(&scene, 1, 4);
    scene.placed[scene.request.placed_count++] = (snug_placed_member){ 0, 1 };
    EXPECT(CLIQUE, "c");
    scene.placed[0].node = 1;
    EXPECT(CLIQUE, "a");
    scene.request.nodes = &(snug_bitset){ (uint64_t[]){ 0 }, 8 };
    EXPECT(CLIQUE, "the cluster has room for 0 of 1 more");
    scene.request.nodes = NULL;
    scene.request.within = CLIQUE;
    EXPECT(CLIQUE, "the clique of its placed pods has room for 0 of 1 more");

    scene.request.within = NULL;
    scene.request.segment_within = CLIQUE;
    scene.request.segment_size = 2;
    scene.placed[scene.request.placed_count++] = (snug_placed_member){ 0, 2 };
    EXPECT(CLIQUE, "the clique of its placed pods has room for 0 of 1 more");
    scene.request.members[0].rank = 3;
    EXPECT(CLIQUE, "c");
}

Test(gang_placement, affinity_for_each_other_strands_nobody)
{
    GANG_SCENE(scene);
    const char *const racks[] = { "a", "a", "b", "b", "b" };
    for (size_t i = 0; i < SNUG_COUNT(racks); i++)
        gang_scene_node(&scene, 0, "rack: %s", racks[i]);
    gang_scene_load(&scene);
    const char *spec = GPUS(4) "affinity: {" TERM("podAffinity", "rack", OF_JOB) "}";
    gang_scene_members(&scene, 3, "labels: {job: x}", spec);
    EXPECT("rack", "b b b");
    gang_scene_members(&scene, 1, "labels: {job: x}", spec);
    EXPECT("rack", "the largest rack has room for 3 of 4 pods");
}

Test(gang_placement, workers_follow_a_leader_that_leaves_them_room)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 1, 2, 3);
    gang_scene_members(&scene, 2, "",
                       GPUS(4) "affinity: {" TERM("podAffinity", CLIQUE, OF_JOB) "}");
    gang_scene_members(&scene, 1, "labels: {job: x}", GPUS(1));
    EXPECT(CLIQUE, "c c c");
}

Test(gang_placement, exclusive_jobs_get_a_domain_each)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 1, 5, 2);
    for (int job = 0; job < 2; job++)
        gang_scene_members(
            &scene, 2, snug_arena_printf(&scene.world.arena, "labels: {job: j%d}", job),
            snug_arena_printf(
                &scene.world.arena,
                GPUS(4) "affinity: {" TERM(
                    "podAffinity", CLIQUE,
                    "matchLabels: {job: j%d}") ", " TERM("podAntiAffinity", CLIQUE,
                                                         "matchExpressions: [{key: job, operator: "
                                                         "Exists}, "
                                                         "{key: job, operator: NotIn, values: "
                                                         "[j%d]}]") "}",
                job, job));
    EXPECT(CLIQUE, "c c b b");
}

Test(gang_placement, members_that_cannot_share_a_node_are_counted_so)
{
    const char *const specs[] = {
        GPUS(1) "affinity: {" TERM("podAntiAffinity", HOST, OF_JOB) "}",
        "containers: [{name: a, ports: [{hostPort: 80}], resources: {limits: {nvidia.com/gpu: "
        "1}}}]",
        YAML_ASKS("nvidia.com/gpu: 1, cpu: 9"),
    };
    for (size_t i = 0; i < SNUG_COUNT(specs); i++) {
        GANG_SCENE(scene);
        load_cliques(&scene, 1, 3, 2);
        gang_scene_members(&scene, 3, "labels: {job: x}", specs[i]);
        EXPECT(HOST, "n1 n2 n3");
    }
}

Test(gang_placement, spread_outranks_closeness)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 2, 0);
    gang_scene_members(&scene, 8, "labels: {job: x}",
                       GPUS(2) "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " CLIQUE
                               ", whenUnsatisfiable: DoNotSchedule, labelSelector: {" OF_JOB "}}]");
    cr_expect(gang_scene_place(&scene));
    scene.request.member_count = 3;
    cr_expect(gang_scene_place(&scene));
    scene.request.within = CLIQUE;
    EXPECT(CLIQUE, "the largest clique has room for 1 of 3 pods");
}

Test(gang_placement, takes_shares_and_members_without_gpus)
{
    GANG_SCENE(scene);
    snug_text_puts(&scene.yaml, YAML_NODE("cpu", "labels: {" HOST ": cpu}", "", "cpu: 64"));
    load_cliques(&scene, 1, 2, 0);
    gang_scene_members(&scene, 1, "", YAML_ASKS("cpu: 32"));
    gang_scene_members(&scene, 9, "", YAML_ASKS("snug.scheduler/gpu-percent: 40"));
    EXPECT(CLIQUE, "- b b b b b b b b b");
}

Test(gang_placement, a_leader_that_differs_stays_beside_the_first_worker)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 2, 0);
    gang_scene_members(&scene, 1, "", YAML_ASKS("nvidia.com/gpu: 4, cpu: 1"));
    gang_scene_workers(&scene, 3, 4);
    EXPECT(CLIQUE, "a a b b");
}

Test(gang_placement, keeps_to_the_nodes_that_each_member_may_have)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 3, 0);
    gang_scene_workers(&scene, 2, 4);
    const snug_bitset first_two = { (uint64_t[]){ 3 }, 5 }, but_one = { (uint64_t[]){ 30 }, 5 };
    scene.request.members[1].excluded = &first_two;
    EXPECT(CLIQUE, "b b");
    scene.request.members[1].excluded = &but_one;
    EXPECT(HOST, "n1 n0");
    scene.request.nodes = &but_one;
    cr_expect_not(gang_scene_place(&scene));
}

Test(gang_placement, members_whose_nodes_are_fixed_get_those)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 3, 0);
    for (int node = 4; node >= 0; node -= 2)
        gang_scene_members(
            &scene, 2, "",
            snug_arena_printf(&scene.world.arena, GPUS(2) "nodeSelector: {" HOST ": n%d}", node));
    EXPECT(HOST, "n4 n4 n2 n2 n0 n0");
}

Test(gang_placement, a_members_own_nomination_is_no_obstacle)
{
    GANG_SCENE(scene);
    for (int i = 0; i < 2; i++)
        snug_text_printf(&scene.yaml,
                         "--- {kind: Pod, metadata: {name: m%d}, spec: {" GPUS(
                             4) "priority: 100}, status: {nominatedNodeName: n%d}}\n",
                         i, 1 - i);
    load_cliques(&scene, 2, 0, 0);
    gang_scene_workers(&scene, 2, 4);
    fixture_ok(snug_place_gang(&scene.transaction, &scene.request, &scene.result), NULL);
    cr_expect_eq(scene.result.verdict, SNUG_GANG_FITS);
}

Test(gang_placement, avoids_a_kept_domain_but_takes_no_more_for_it)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 3, 1);
    gang_scene_workers(&scene, 2, 4);
    scene.request.avoided = &(snug_bitset){ (uint64_t[]){ 3 }, 6 };
    EXPECT(CLIQUE, "b b");
    scene.request.avoided = &(snug_bitset){ (uint64_t[]){ 28 }, 6 };
    gang_scene_workers(&scene, 1, 4);
    EXPECT(CLIQUE, "b b b");
}

Test(gang_placement, heeds_a_taint_that_discourages)
{
    GANG_SCENE(scene);
    snug_text_puts(&scene.yaml,
                   YAML_NODE("shy", "labels: {" CLIQUE ": tight}",
                             "taints: [{key: k, effect: PreferNoSchedule}]", "nvidia.com/gpu: 4"));
    load_cliques(&scene, 2, 0, 0);
    gang_scene_workers(&scene, 2, 2);
    EXPECT(CLIQUE, "a a");
}

Test(gang_placement, the_nearest_domain_is_the_roomiest_that_could_ever_hold_it)
{
    GANG_SCENE(scene);
    for (unsigned i = 0; i < 6; i++)
        gang_scene_node(&scene, i != 3, CLIQUE ": %s", i < 3 ? "p" : "q");
    load_cliques(&scene, 2, 0, 0);
    gang_scene_workers(&scene, 3, 4);
    scene.request.within = CLIQUE;
    snug_bitset nodes;
    fixture_ok(
        snug_gang_nearest_nodes(&scene.transaction, &scene.request, &scene.world.arena, &nodes),
        NULL);
    cr_expect_eq(nodes.words[0], 070);
    gang_scene_workers(&scene, 1, 4);
    fixture_ok(
        snug_gang_nearest_nodes(&scene.transaction, &scene.request, &scene.world.arena, &nodes),
        NULL);
    cr_expect_eq(nodes.words[0], 0);
}

Test(gang_placement, a_domain_is_kept_for_the_first_gang_that_has_waited_long)
{
    GANG_SCENE(scene);
    for (unsigned i = 0; i < 5; i++)
        gang_scene_node(&scene, i != 0, CLIQUE ": %s", i < 2 ? "p" : "q");
    for (int i = 0; i < 5; i++)
        snug_text_printf(&scene.yaml,
                         YAML_POD("w%d",
                                  "creationTimestamp: '1970-01-01T0%d:00:00Z', annotations: {"
                                  "snug.scheduler/gang: g%d, snug.scheduler/gang-size: '%d', "
                                  "snug.scheduler/within: " CLIQUE "}",
                                  GPUS(4) "priority: %d"),
                         i, 1 + (i >= 2), i >= 2, 2 + (i >= 2), i >= 2);
    gang_scene_load(&scene);
    const struct {
        int64_t now;
        uint64_t nodes;
    } rows[] = { { 3601, 0 }, { 3600 + SNUG_LONG_WAIT_SECONDS, 003 }, { 9000, 034 } };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_bitset nodes;
        fixture_ok(snug_nodes_to_avoid(&scene.world.view, &scene.world.scope, rows[i].now, &nodes),
                   NULL);
        cr_expect_eq(nodes.words[0], rows[i].nodes, "row %zu", i);
    }
}

Test(gang_placement, places_the_largest_gang)
{
    GANG_SCENE(scene);
    for (unsigned i = 0; i < 1100; i++)
        gang_scene_node(&scene, 0, ZONE ": z%u, " CLIQUE ": c%u", i % 55 / 11, i % 55);
    gang_scene_load(&scene);
    gang_scene_workers(&scene, SNUG_MAX_GANG_SIZE, 1);
    fixture_ok(snug_place_gang(&scene.transaction, &scene.request, &scene.result), NULL);
    cr_assert_eq(scene.result.verdict, SNUG_GANG_FITS);
    uint32_t nodes[SNUG_MAX_GANG_SIZE], spread[SNUG_LEVEL_SLOTS];
    for (size_t i = 0; i < SNUG_COUNT(nodes); i++) {
        nodes[i] = scene.result.placements[i].node->id;
        cr_assert_eq(nodes[i], nodes[i - i % 4]);
    }
    fixture_ok(snug_network_spread(&scene.result.network, nodes, SNUG_COUNT(nodes), spread), NULL);
    cr_expect(spread[0] == 5 && spread[1] == 52);
}

Test(gang_placement, can_be_cancelled)
{
    GANG_SCENE(scene);
    load_cliques(&scene, 2, 0, 0);
    gang_scene_workers(&scene, 2, 4);
    static atomic_bool cancelled = true;
    scene.world.cluster.cancelled = &cancelled;
    cr_expect_eq(snug_place_gang(&scene.transaction, &scene.request, &scene.result),
                 SNUG_ERR_UNAVAILABLE);
}

Test(gang_placement, the_setting_lists_label_keys)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_level_keys levels;
    snug_error error = { 0 };
    fixture_ok(snug_levels_parse((const char *[]){ "example.com/row, rack", "host" }, 2, &arena,
                                 &levels, &error),
               &error);
    cr_assert_eq(levels.count, 3);
    cr_expect_str_eq(levels.keys[1], "rack");
    const char *const bad[][2] = { { "a,,b", "\"\" is not a label key" },
                                   { "a=b", "\"a=b\" is not a label key" },
                                   { "a,b,a", "a is listed twice" },
                                   { "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q", "more than 16 levels" } };
    for (size_t i = 0; i < SNUG_COUNT(bad); i++) {
        cr_expect_eq(snug_levels_parse(bad[i], 1, &arena, &levels, &error), SNUG_ERR_INVALID);
        cr_expect_str_eq(error.message, bad[i][1]);
    }
}
