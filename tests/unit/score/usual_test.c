/* How the usual pods steer a placement. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/place/allocator.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

#define SIZE(gpus) "cpu: 64, memory: 512Gi, nvidia.com/gpu: " #gpus
#define GPUS(count) "nvidia.com/gpu: " #count
#define SHARE(percent) "snug.scheduler/gpu-percent: " #percent
#define NODE(name, gpus) YAML_NODE(name, "", "", SIZE(gpus))
#define SHARED(name, gpus) YAML_NODE(name, "", "", SIZE(gpus) ", " SHARE(gpus##00))
#define POOLED(name, pool, gpus) YAML_NODE(name, "labels: {pool: " pool "}", "", SIZE(gpus))
#define TAINTED(name, gpus) \
    YAML_NODE(name, "", "taints: [{key: team, effect: NoSchedule}]", SIZE(gpus))
#define ISLAND(name) \
    YAML_NODE(name, "labels: {node.kubernetes.io/instance-type: p3.8xlarge}", "", SIZE(4))
#define BRIDGED(name)                                                                           \
    YAML_NODE(                                                                                  \
        name,                                                                                   \
        "annotations: {snug.scheduler/topology: \"GPU0 GPU1 GPU2 GPU3\\n"                       \
        "GPU0 X NV4 SYS SYS\\nGPU1 NV4 X SYS SYS\\nGPU2 SYS SYS X NV4\\nGPU3 SYS SYS NV4 X\"}", \
        "", SIZE(4))
#define ON(node, gpu, limits)                                                 \
    YAML_POD(node "-" #gpu, "annotations: {snug.scheduler/gpus: '" #gpu "'}", \
             YAML_ASKS(limits) "nodeName: " node)
#define PENDING(name, limits, spec) YAML_POD(name, "", YAML_ASKS(limits) "" spec)
#define LINKED(name, gpus) \
    YAML_POD(name, "annotations: {snug.scheduler/require: nvlink}", YAML_ASKS(GPUS(gpus)))
#define ASKING(limits) PENDING("p", limits, "")
#define TOLERANT "tolerations: [{key: team, operator: Exists}]"
#define IN_POOL(pool)                                                                        \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "             \
    "{nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [" pool "]}" \
    "]}]}}}"

/* The best node and its GPUs: "a:0,1". */
static const char *best_place(fixture *world, const char *pod)
{
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
    snug_bitset nodes;
    snug_ranking ranking;
    fixture_ok(snug_view_all(&world->view, &nodes), NULL);
    fixture_ok(snug_fit_narrow(fit, &nodes, NULL), NULL);
    fixture_ok(snug_rank(fit, &nodes, 1, &ranking), NULL);
    cr_assert_eq(ranking.count, 1);
    const snug_placement best = ranking.items[0];
    cr_assert_eq(snug_allocate(&fit->cycle, best.node).gpus, best.choice.gpus);
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s:", best.node->machine->name->text);
    snug_gpu_mask_format(&text, best.choice.gpus);
    return snug_text_take(&text, &world->arena);
}

Test(usual, pods_change_the_best_place)
{
    const struct {
        const char *name, *cluster, *usual, *pod, *before, *after;
    } rows[] = {
        { "room for four is kept", NODE("four", 4) NODE("five", 5), PENDING("u", GPUS(4), ""),
          ASKING(GPUS(1)), "four:0", "five:0" },
        { "an island is broken where the same size without links is usual",
          ISLAND("island") NODE("loose", 6), PENDING("u", GPUS(6), ""), ASKING(GPUS(1)),
          "loose:", "island:" },
        { "but not where those who demand its links have no other",
          ISLAND("island") NODE("loose", 6) PENDING("u", GPUS(6), ""), LINKED("v", 4),
          ASKING(GPUS(1)), "island:", "loose:" },
        { "a linked pair is kept whole",
          ISLAND("two") ON("two", 0, GPUS(1)) ON("two", 1, GPUS(1)) ISLAND("three")
              ON("three", 0, GPUS(1)),
          LINKED("u", 2), ASKING(GPUS(1)), "two:", "three:" },
        { "a whole node is kept though no usual pod needs it",
          NODE("whole", 8) NODE("used", 4) ON("used", 0, GPUS(1)), PENDING("u", GPUS(3), ""),
          ASKING(GPUS(1)), "used:", "used:" },
        { "and so is a whole island",
          BRIDGED("pair") ON("pair", 0, GPUS(1)) ON("pair", 1, GPUS(1)) NODE("loose", 4)
              ON("loose", 0, GPUS(1)),
          PENDING("u", GPUS(3), ""), ASKING(GPUS(1)), "loose:", "loose:" },
        { "a selector's nodes are spared", POOLED("a", "x", 2) POOLED("b", "z", 4),
          PENDING("u", GPUS(1), "nodeSelector: {pool: x}"), ASKING(GPUS(1)), "a:0", "b:0" },
        { "the scarcer pool is spared", POOLED("a", "x", 2) POOLED("b", "z", 8),
          PENDING("u", GPUS(1), IN_POOL("x")) PENDING("v", GPUS(1), IN_POOL("z"))
              PENDING("w", GPUS(1), IN_POOL("z")),
          ASKING(GPUS(1)), "a:0", "b:0" },
        { "a node that others do not tolerate is used first", NODE("open", 2) TAINTED("own", 4),
          PENDING("u", GPUS(1), ""), PENDING("p", GPUS(1), TOLERANT), "open:0", "own:0" },
        { "cpu is kept for hungry pods",
          NODE("small", 2) YAML_NODE("large", "", "", "cpu: 256, " GPUS(3)),
          PENDING("u", "cpu: 60, " GPUS(1), ""), ASKING("cpu: 10, " GPUS(1)), "small:0",
          "large:0" },
        { "by pods without GPUs too",
          NODE("small", 1) YAML_NODE("large", "", "", "cpu: 256, " GPUS(2)),
          PENDING("u", "cpu: 60, " GPUS(1), ""), ASKING("cpu: 10"), "small:", "large:" },
        { "a share leaves the remainder that others need",
          SHARED("a", 2) ON("a", 0, SHARE(55)) ON("a", 1, SHARE(30)),
          PENDING("u", SHARE(40), "") PENDING("v", SHARE(40), "") PENDING("w", SHARE(40), ""),
          ASKING(SHARE(10)), "a:0", "a:1" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got = best_place(&world, rows[i].pod);
        cr_expect(snug_starts_with(got, rows[i].before), "%s, before: %s", rows[i].name, got);
        fixture_load(&world, rows[i].usual);
        got = best_place(&world, rows[i].pod);
        cr_expect(snug_starts_with(got, rows[i].after), "%s, after: %s", rows[i].name, got);
    }
}

Test(usual, a_pod_that_has_gone_changes_nothing)
{
    FIXTURE(world);
    fixture_load(&world, POOLED("a", "x", 2) POOLED("b", "z", 4) POOLED("c", "w", 8)
                             PENDING("u", GPUS(1), "nodeSelector: {pool: w}"));
    cr_expect_str_eq(best_place(&world, ASKING(GPUS(1))), "a:0");
    fixture_load(&world, PENDING("gone", GPUS(1), "nodeSelector: {pool: x}"));
    snug_ledger_forget(&world.cluster, "default/gone");
    cr_expect_str_eq(best_place(&world, ASKING(GPUS(1))), "a:0");
}

Test(usual, a_share_fills_a_shared_gpu_before_it_opens_another)
{
    FIXTURE(world);
    fixture_load(&world, SHARED("tight", 1) SHARED("used", 8) ON("used", 5, SHARE(30)));
    cr_expect_str_eq(best_place(&world, ASKING(SHARE(30))), "used:5");
}

enum {
    NODES = 16
};

static unsigned count_whole(const unsigned *free)
{
    unsigned whole = 0;
    for (size_t i = 0; i < NODES; i++)
        whole += free[i] == 8;
    return whole;
}

static void place_by_best_fit(unsigned *free, unsigned gpus)
{
    size_t best = NODES;
    for (size_t i = 0; i < NODES; i++)
        if (free[i] >= gpus && (best == NODES || free[i] < free[best]))
            best = i;
    free[best] -= gpus;
}

/* Both fill 16 nodes to five eighths with the same pods. */
static void race_best_fit(test_random *random, const char *sizes, unsigned *ours, unsigned *theirs)
{
    FIXTURE(world);
    unsigned by_snug[NODES], by_best_fit[NODES];
    for (unsigned i = 0; i < NODES; i++) {
        by_snug[i] = by_best_fit[i] = 8;
        fixture_load(&world, snug_arena_printf(&world.arena, NODE("n%u", 8), i));
    }
    for (unsigned taken = 0, gpus; taken < 5 * NODES; taken += gpus) {
        gpus = (unsigned)(sizes[random_below(random, (unsigned)strlen(sizes))] - '0');
        const char *asks = snug_arena_printf(&world.arena, YAML_ASKS("cpu: %u, nvidia.com/gpu: %u"),
                                             8 * gpus, gpus);
        const char *place =
            best_place(&world, snug_arena_printf(&world.arena, YAML_POD("p", "", "%s"), asks));
        const unsigned id = (unsigned)strtoul(place + 1, NULL, 10);
        fixture_load(&world,
                     snug_arena_printf(&world.arena, YAML_POD("p%u", "", "%s nodeName: n%u"), taken,
                                       asks, id));
        by_snug[id] -= gpus;
        place_by_best_fit(by_best_fit, gpus);
    }
    *ours += count_whole(by_snug);
    *theirs += count_whole(by_best_fit);
}

Test(usual, small_pods_leave_as_many_nodes_whole_as_best_fit_does)
{
    static const char *const mixes[] = { "1", "111224", "123", "124", "111111114", "11248" };
    test_random random = { 1 };
    for (size_t i = 0; i < SNUG_COUNT(mixes); i++) {
        unsigned ours = 0, theirs = 0;
        for (int run = 0; run < 10; run++)
            race_best_fit(&random, mixes[i], &ours, &theirs);
        cr_expect_geq(ours, theirs, "sizes %s: %u against %u", mixes[i], ours, theirs);
    }
}
