/* Shares through the rules, explain and preemption. */
#include "tests/unit/explain/support.h"

#define PERCENT(count) "snug.scheduler/gpu-percent: " #count
#define TWO_GPUS YAML_NODE("a", "", "", GPUS(2) ", " PERCENT(200))
#define ON(gpus) "annotations: {snug.scheduler/gpus: '" gpus "'}"
#define SHARE(name, gpu, percent) YAML_POD(name, ON(gpu), YAML_ASKS(PERCENT(percent)) "nodeName: a")
#define UNMARKED(name, percent) YAML_POD(name, "", YAML_ASKS(PERCENT(percent)) "nodeName: a")
#define NOMINEE(metadata, limits)                                                             \
    "--- {kind: Pod, metadata: {name: first, " metadata "}, status: {nominatedNodeName: a}, " \
    "spec: {" YAML_ASKS(limits) "priority: 9}}\n"
#define ASKS(limits) YAML_POD("p", "", YAML_ASKS(limits))

Test(shares, the_gpu_rules_alone_keep_shares_and_whole_gpus_apart)
{
    const struct {
        const char *name, *cluster, *pod, *want;
    } rows[] = {
        { "exactly what is left", TWO_GPUS SHARE("x", "0", 60) SHARE("v", "1", 70),
          ASKS(PERCENT(40)), "Fits" },
        { "one percent more", TWO_GPUS SHARE("x", "0", 60) SHARE("v", "1", 70), ASKS(PERCENT(41)),
          "NoGpuForShare" },
        { "more than is left in all", TWO_GPUS SHARE("x", "0", 60) SHARE("v", "1", 70),
          ASKS(PERCENT(71)), "GpusBusy" },
        { "one percent takes a GPU", TWO_GPUS SHARE("x", "0", 1), ASKS(GPUS(2)), "GpusShared" },
        { "but only one", TWO_GPUS SHARE("x", "0", 1) SHARE("v", "0", 99), ASKS(GPUS(1)), "Fits" },
        { "whole GPUs take no share", TWO_GPUS HOLDS("x", "a", "0,1", 2), ASKS(PERCENT(1)),
          "NoGpuForShare" },
        { "all of a free GPU", TWO_GPUS HOLDS("x", "a", "0", 1), ASKS(PERCENT(100)), "Fits" },
        { "more than a GPU", TWO_GPUS, ASKS(PERCENT(101)), "BadShare" },
        { "more than a GPU over two containers", TWO_GPUS,
          YAML_POD("p", "",
                   "containers: [{name: a, resources: {limits: {" PERCENT(
                       60) "}}}, "
                           "{name: b, resources: {limits: {" PERCENT(60) "}}}]"),
          "BadShare" },
        { "a share and a whole GPU", TWO_GPUS, ASKS(PERCENT(10) ", " GPUS(1)), "BadShare" },
        { "no percent is no share", TWO_GPUS, ASKS(PERCENT(0) ", " GPUS(2)), "Fits" },
        { "a node that offers none", YAML_NODE("a", "", "", GPUS(2)), ASKS(PERCENT(1)),
          "GpusAbsent" },
        { "percents without GPUs", YAML_NODE("a", "", "", PERCENT(100)), ASKS(PERCENT(1)),
          "GpusAbsent" },
        { "time slices",
          YAML_NODE("a", "labels: {nvidia.com/gpu.replicas: '2'}", "", GPUS(2) ", " PERCENT(200)),
          ASKS(PERCENT(1)), "GpusAbsent" },
        { "allocatable bounds the GPUs that are opened",
          "--- {kind: Node, metadata: {name: a}, status: {capacity: {" GPUS(
              2) "}, allocatable: {pods: 9, " GPUS(1) ", " PERCENT(200) "}}}\n" SHARE("x", "0", 60),
          ASKS(PERCENT(50)), "NoGpuForShare" },
        { "unmarked shares are packed", TWO_GPUS UNMARKED("x", 60) UNMARKED("v", 40), ASKS(GPUS(1)),
          "Fits" },
        { "an annotation that overbooks is not believed",
          TWO_GPUS SHARE("x", "0", 60) SHARE("v", "0", 60), ASKS(GPUS(1)), "GpusShared" },
        { "a nominee keeps its share", TWO_GPUS HOLDS("x", "a", "0", 1) NOMINEE("", PERCENT(70)),
          ASKS(PERCENT(31)), "NoGpuForShare" },
        { "and no more", TWO_GPUS HOLDS("x", "a", "0", 1) NOMINEE("", PERCENT(70)),
          ASKS(PERCENT(30)), "Fits" },
        { "a hold on a shared GPU keeps new shares off it",
          TWO_GPUS SHARE("x", "0", 90) SHARE("v", "1", 10)
              NOMINEE("annotations: {snug.scheduler/hold: 1@a}", GPUS(1)),
          ASKS(PERCENT(20)), "NoGpuForShare" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        snug_fit *fit;
        snug_rejection why;
        fixture_ok(snug_fit_prepare(&world.view, fixture_incoming(&world, rows[i].pod),
                                    &world.scope, (snug_fit_options){ .gpu_rules_only = true },
                                    &fit),
                   NULL);
        fixture_ok(snug_fit_check(fit, fixture_node(&world, "a"), &why), NULL);
        cr_expect_str_eq(snug_reason_name(why.reason), rows[i].want, "%s: got %s", rows[i].name,
                         snug_reason_name(why.reason));
    }
}

Test(shares, explain_gives_the_reason_and_the_nearest_fix)
{
    const struct {
        const char *cluster, *pod, *reason, *change;
        bool verified;
    } rows[] = {
        { TWO_GPUS SHARE("x", "0", 60) SHARE("v", "1", 70), ASKS(PERCENT(50)),
          "needs 50 percent of one GPU, and the most that one has free is 40",
          "Lower snug.scheduler/gpu-percent from 50 to 40", true },
        { TWO_GPUS SHARE("x", "0", 30) SHARE("v", "0", 70) SHARE("z", "1", 100), ASKS(PERCENT(50)),
          "needs 50 percent of one GPU, and none has any free",
          "Free 50 snug.scheduler/gpu-percent on a: stop or wait for default/z", true },
        { TWO_GPUS SHARE("x", "0", 10) SHARE("v", "0", 10) SHARE("z", "1", 70), ASKS(GPUS(1)),
          "needs 1 nvidia.com/gpu, 0 free; shares are on GPUs 0,1",
          "Free 1 nvidia.com/gpu on a: stop or wait for default/z", true },
        { TWO_GPUS, ASKS(PERCENT(150)),
          "the pod asks for 150 snug.scheduler/gpu-percent in all, and a share is 1 to 100 percent "
          "of one GPU; for more, ask for whole GPUs",
          "Lower snug.scheduler/gpu-percent from 150 to 100", true },
        { TWO_GPUS, ASKS(PERCENT(50) ", " GPUS(1)),
          "the pod asks for both nvidia.com/gpu and snug.scheduler/gpu-percent; ask for whole GPUs "
          "or for a share of one",
          "Remove either nvidia.com/gpu or snug.scheduler/gpu-percent", false },
        { YAML_NODE("a", "", "", GPUS(2)) YAML_NODE("A", "", "", ""), ASKS(PERCENT(50)),
          "needs 50 snug.scheduler/gpu-percent, the node offers none (see snug-agent --mode "
          "enforce)",
          "Run snug-agent --mode enforce on a, which offers shares", false },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        const Snug__V1__NearestMiss *miss =
            explain(&world, rows[i].cluster, rows[i].pod)->pods[0]->nearest_miss;
        cr_expect_str_eq(miss->obstacles[0]->message, rows[i].reason);
        cr_expect_str_eq(miss->changes[0]->summary, rows[i].change);
        cr_expect_eq(miss->verified, rows[i].verified, "%s", rows[i].change);
    }
}

Test(shares, replicas_are_counted_gpu_by_gpu)
{
    FIXTURE(world);
    const Snug__V1__ExplainResponse *response =
        explain(&world, TWO_GPUS SHARE("x", "0", 30),
                "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 9, "
                "selector: {matchLabels: {app: d}}, template: {metadata: {labels: {app: d}}, "
                "spec: {" YAML_ASKS(PERCENT(40)) "}}}}");
    cr_expect_not_null(warning_of(response, "only 3 of 9 replicas"));
}

/* Too many pods for the exact search, and the one pod that would do is the most important. */
Test(shares, preemption_finds_the_gpu_that_is_cheapest_to_clear)
{
    static const char *const asks[] = { GPUS(1), PERCENT(90) };
    for (size_t i = 0; i < SNUG_COUNT(asks); i++) {
        FIXTURE(world);
        SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
        snug_text_puts(&yaml, YAML_NODE("a", "", "", GPUS(8) ", " PERCENT(800)));
        snug_text_puts(&yaml, "--- {kind: PriorityClass, metadata: {name: high}, value: 9}\n");
        for (unsigned pod = 0; pod < 72; pod++)
            snug_text_printf(&yaml,
                             YAML_POD("p%02u", ON("%u"), YAML_ASKS(PERCENT(10)) "nodeName: a"), pod,
                             pod < 2 ? 7 : pod % 7);
        const char *pod = snug_arena_printf(
            &world.arena, YAML_POD("p", "", YAML_ASKS("%s") "priorityClassName: high"), asks[i]);
        const Snug__V1__PodVerdict *verdict = explain(&world, yaml.data, pod)->pods[0];
        cr_assert_eq(verdict->n_preemption, 1);
        cr_expect_eq(verdict->preemption[0]->n_victims, 2 - i);
        cr_expect_eq(verdict->preemption[0]->gpus[0], 7);
        cr_expect_eq(verdict->preemption_needs_evict, i == 0);
    }
}
