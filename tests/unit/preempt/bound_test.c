/* Skipping nodes by their bound must leave the best options as a search of every node has them.
 */
#include <criterion/criterion.h>

#include "scheduler/preempt/options.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

enum {
    NODES = 14,
    GPUS = 4,
    LIMIT = 2
};

static void write_links(test_random *random, snug_text *yaml)
{
    static const char *const kinds[] = { "SYS", "PIX", "NV1", "NV2" };
    const char *pair = kinds[random_below(random, 4)], *across = kinds[random_below(random, 3)];
    snug_text_puts(yaml, "GPU0 GPU1 GPU2 GPU3");
    for (unsigned a = 0; a < GPUS; a++) {
        snug_text_printf(yaml, "\\nGPU%u", a);
        for (unsigned b = 0; b < GPUS; b++)
            snug_text_printf(yaml, " %s", a == b ? "X" : a / 2 == b / 2 ? pair : across);
    }
}

static void write_pod(test_random *random, unsigned node, const char *limits, snug_text *yaml)
{
    snug_text_printf(yaml, "--- {kind: Pod, metadata: {name: p%zu, labels: {app: a%u, ",
                     yaml->length, random_below(random, 4));
    snug_text_printf(yaml, "scheduling.x-k8s.io/pod-group: '%s'}, ",
                     random_chance(random, 8) ? "g" : "");
    snug_text_puts(yaml,
                   random_chance(random, 1) ? "deletionTimestamp: '2026-01-01T00:00:00Z'" : "");
    snug_text_printf(yaml, "}, spec: {nodeName: n%u, priority: %d, " YAML_ASKS("%s") "}}\n", node,
                     (int)random_below(random, 4) - 1, limits);
}

static void load_cluster(test_random *random, fixture *world)
{
    SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
    for (unsigned node = 0; node < NODES; node++) {
        snug_text_printf(&yaml, "--- {kind: Node, metadata: {name: n%u, ", node);
        snug_text_puts(&yaml, "annotations: {snug.scheduler/topology: \"");
        write_links(random, &yaml);
        snug_text_puts(&yaml, "\"}}, status: {allocatable: {pods: 20, cpu: 6, nvidia.com/gpu: 4, "
                              "snug.scheduler/gpu-percent: 400}}}\n");
        for (unsigned gpu = random_chance(random, 3); gpu < GPUS; gpu++) {
            if (random_chance(random, 15)) {
                write_pod(random, node, "snug.scheduler/gpu-percent: 50", &yaml);
            } else if (gpu + 1 < GPUS && random_chance(random, 40)) {
                write_pod(random, node, "cpu: 1, nvidia.com/gpu: 2", &yaml);
                gpu++;
            } else {
                write_pod(random, node, "cpu: 1, nvidia.com/gpu: 1", &yaml);
            }
        }
        write_pod(random, node, "cpu: 2", &yaml);
    }
    snug_text_puts(&yaml, "--- {kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: "
                          "{matchLabels: {app: a0}}}, status: {disruptionsAllowed: 0}}\n");
    fixture_load(world, yaml.data);
}

static size_t count_best(const snug_options *options)
{
    size_t count = 0;
    while (count < options->count &&
           snug_option_compare(&options->items[count], &options->items[0]) == 0)
        count++;
    return count;
}

Test(preempt_bound, skips_only_nodes_that_could_not_be_among_the_best)
{
    static const char *const asks[] = { "nvidia.com/gpu: 1",
                                        "nvidia.com/gpu: 2",
                                        "nvidia.com/gpu: 3",
                                        "nvidia.com/gpu: 1, cpu: 5",
                                        "cpu: 5",
                                        "snug.scheduler/gpu-percent: 70" };
    size_t searched = 0, possible = 0;
    for (unsigned seed = 0; seed < 40; seed++) {
        test_random random = { seed };
        FIXTURE(world);
        load_cluster(&random, &world);
        for (size_t ask = 0; ask < SNUG_COUNT(asks); ask++) {
            const char *pod =
                snug_arena_printf(&world.arena,
                                  YAML_POD("urgent", "annotations: {snug.scheduler/require: '%s'}",
                                           "priority: 2, " YAML_ASKS("%s")),
                                  seed % 2 ? "nvlink" : "", asks[ask]);
            snug_preemptor preemptor;
            snug_bitset nodes;
            snug_options every, best, few;
            fixture_ok(snug_preemptor_prepare(fixture_fit(&world, fixture_incoming(&world, pod)),
                                              (snug_preempt_policy){ 0 }, &preemptor),
                       NULL);
            fixture_ok(snug_view_all(&world.view, &nodes), NULL);
            fixture_ok(snug_options_among(&preemptor, &nodes, &every), NULL);
            fixture_ok(snug_best_options_among(&preemptor, &nodes, 0, &best), NULL);
            fixture_ok(snug_best_options_among(&preemptor, &nodes, LIMIT, &few), NULL);
            const size_t ties = count_best(&every);
            cr_assert_eq(count_best(&best), ties, "seed %u: %s", seed, asks[ask]);
            cr_assert_geq(count_best(&few), ties < LIMIT ? ties : LIMIT, "seed %u", seed);
            cr_assert(ties == 0 || (snug_option_compare(best.items, every.items) == 0 &&
                                    snug_option_compare(few.items, every.items) == 0),
                      "seed %u: %s", seed, asks[ask]);
            searched += few.count;
            possible += every.count;
        }
    }
    cr_expect_lt(searched, 3 * possible / 4, "hardly a node was skipped");
}
