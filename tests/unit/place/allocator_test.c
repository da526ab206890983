/* Which GPUs a pod gets on a node of two NVLink pairs, 0-1 and 2-3. */
#include "scheduler/place/allocator.h"

#include <criterion/criterion.h>

#include "tests/unit/fixture.h"

#define PAIRS(name)                                                             \
    YAML_NODE(name,                                                             \
              "annotations: {snug.scheduler/topology: \"GPU0 GPU1 GPU2 GPU3\\n" \
              "GPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X NV4\\n" \
              "GPU3 SYS SYS NV4 X\\n\"}",                                       \
              "", "cpu: 32, nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 400")
#define WHOLE(count) YAML_ASKS("nvidia.com/gpu: " #count)
#define SHARE(percent) YAML_ASKS("snug.scheduler/gpu-percent: " #percent)
#define ON(name, gpus, asks) \
    YAML_POD(name, "annotations: {snug.scheduler/gpus: '" gpus "'}", asks "nodeName: b")
#define NOMINEE(asks)                                                                           \
    "--- {kind: Pod, metadata: {name: nominee}, spec: {" asks "}, status: {nominatedNodeName: " \
    "b}}\n"

Test(allocator, gives_the_same_gpus_however_it_is_asked)
{
    static const struct {
        const char *name, *others, *pod;
        snug_gpu_mask gpus;
    } cases[] = {
        { "no GPUs", "", YAML_POD("p", "", YAML_ASKS("cpu: 1")), 0 },
        { "one beside a busy one", ON("x", "2", WHOLE(1)), YAML_POD("p", "", WHOLE(1)), 0x8 },
        { "the linked pair", ON("x", "0", WHOLE(1)), YAML_POD("p", "", WHOLE(2)), 0xc },
        { "a share spares the pair", ON("x", "2", WHOLE(1)), YAML_POD("p", "", SHARE(30)), 0x8 },
        { "a share joins the GPU that it fills", ON("x", "0", SHARE(20)) ON("z", "3", SHARE(70)),
          YAML_POD("p", "", SHARE(30)), 0x8 },
        { "a share too large to join", ON("x", "3", SHARE(80)), YAML_POD("p", "", SHARE(30)), 0x4 },
        { "not a nominee's", NOMINEE(WHOLE(2)), YAML_POD("p", "", WHOLE(2)), 0xc },
    };
    for (size_t i = 0; i < SNUG_COUNT(cases); i++) {
        FIXTURE(world);
        fixture_load(&world, snug_arena_printf(&world.arena, PAIRS("b") "%s", cases[i].others));
        snug_fit *fit = fixture_fit(&world, fixture_incoming(&world, cases[i].pod));
        const snug_node *node = fixture_node(&world, "b"), *met;
        snug_bitset nodes;
        snug_placement there, best;
        fixture_ok(snug_view_all(&world.view, &nodes), NULL);
        fixture_ok(snug_fit_node(fit, node, &met), NULL);
        fixture_ok(snug_place(fit, node, &there), NULL);
        fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
        cr_expect_eq(snug_allocate(&fit->cycle, met).gpus, cases[i].gpus, "%s", cases[i].name);
        cr_expect_eq(there.choice.gpus, cases[i].gpus, "%s", cases[i].name);
        cr_expect_eq(best.choice.gpus, cases[i].gpus, "%s", cases[i].name);
        cr_expect_eq(best.node, node, "%s", cases[i].name);
    }
}

Test(allocator, prefers_the_node_in_use_and_names_none_where_nothing_fits)
{
    FIXTURE(world);
    fixture_load(&world, PAIRS("a") PAIRS("b") ON("x", "0", WHOLE(1)));
    snug_bitset nodes;
    snug_placement best;
    fixture_ok(snug_view_all(&world.view, &nodes), NULL);
    snug_fit *fit = fixture_fit(&world, fixture_incoming(&world, YAML_POD("p", "", WHOLE(1))));
    fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
    cr_expect_eq(best.node, fixture_node(&world, "b"));
    cr_expect_eq(snug_bitset_count(&nodes), 2);

    fit = fixture_fit(&world, fixture_incoming(&world, YAML_POD("p", "", WHOLE(5))));
    fixture_ok(snug_place_best(fit, &nodes, NULL, &best), NULL);
    cr_expect_null(best.node);
    cr_expect_eq(snug_bitset_count(&nodes), 0);
}
