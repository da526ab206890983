/* What snugd makes of a node that has an agent. */
#include <criterion/criterion.h>

#include "scheduler/preempt/option.h"
#include "scheduler/reply/reply.h"
#include "tests/unit/fixture.h"

/* Bridges join 0 with 1 and 2 with 3, and both cross the sockets. It expires at time 100. */
#define NODE_WITH(mode, more, offers)                                                   \
    YAML_NODE("a",                                                                      \
              "annotations: {snug.scheduler/topology: \"GPU0 GPU1 GPU2 GPU3\\n"         \
              "GPU0 X NV4 NODE SYS\\nGPU1 NV4 X SYS NODE\\nGPU2 NODE SYS X NV2\\n"      \
              "GPU3 SYS NODE NV2 X\", snug.scheduler/agent: '{\"mode\": \"" mode "\", " \
              "\"expires\": \"1970-01-01T00:01:40Z\"" more "}'}",                       \
              "", offers)
#define NODE(mode, more) NODE_WITH(mode, more, "cpu: 4, memory: 1Gi, nvidia.com/gpu: 4")
#define SCORES ", \"scores\": [410, 20, 10, 10, 20, 210]"
#define HOLDS(uid, gpus) ", \"pods\": [{\"uid\": \"" uid "\", \"gpus\": \"" gpus "\"}]"
#define GAVE(uid, gpus) \
    ", \"pods\": [{\"uid\": \"" uid "\", \"gpus\": \"" gpus "\", \"enforced\": true}]"
#define ASKS(gpus) YAML_ASKS("nvidia.com/gpu: " #gpus)
#define LIMIT(name, gpus) "{name: " name ", resources: {limits: {nvidia.com/gpu: " #gpus "}}"
#define HALVES "containers: [" LIMIT("a", 1) "}, " LIMIT("b", 1) "}], "
#define WANTS(asks, demand) \
    YAML_POD("new", "annotations: {snug.scheduler/require: '" demand "'}", "priority: 9, " asks)
#define BOUND(name, asks, gpus, demand)                                       \
    YAML_POD(name,                                                            \
             "uid: " name ", annotations: {snug.scheduler/gpus: '" gpus "', " \
             "snug.scheduler/require: '" demand "'}",                         \
             asks "nodeName: a")

static const char *books(fixture *world)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const snug_node *node = fixture_node(world, "a");
    for (size_t i = 0; i < node->assignments.count; i++) {
        snug_gpu_mask_format(&text, node->assignments.items[i]->gpus);
        snug_text_printf(&text, " %s; ", snug_reply_basis(node->assignments.items[i]));
    }
    snug_text_puts(&text, "free ");
    snug_gpu_mask_format(&text, snug_node_free_gpus(node));
    return snug_text_take(&text, &world->arena);
}

#define SHARES(uid, gpu) \
    ", \"shares\": [{\"uid\": \"" uid "\", \"gpus\": \"" gpu "\", \"enforced\": true}]"
#define SHARE(name, percent, gpu) \
    BOUND(name, YAML_ASKS("snug.scheduler/gpu-percent: " #percent), gpu, "")

Test(reported_node, a_displaced_share_takes_the_place_that_was_left)
{
    FIXTURE(world);
    fixture_load(&world, NODE("enforce", SHARES("p", "1")) SHARE("p", 30, "0") SHARE("q", 30, "1")
                             SHARE("r", 30, "1") SHARE("s", 40, "1"));
    cr_expect_str_eq(books(&world), "1 observed; 0 assumed; 1 predicted; 1 predicted; free 2,3");
}

Test(reported_node, keeps_its_books_by_the_report)
{
    const struct {
        const char *name, *cluster, *want;
    } rows[] = {
        { "the report outranks the annotation",
          NODE("observe", HOLDS("p", "1,3")) BOUND("p", ASKS(2), "0,1", ""),
          "1,3 observed; free 0,2" },
        { "a pod of the same name is not the same pod",
          NODE("observe", HOLDS("gone", "1,3")) BOUND("p", ASKS(2), "0,1", ""),
          "0,1 predicted; free 2,3" },
        { "a part that agrees confirms nothing",
          NODE("observe", HOLDS("p", "1")) BOUND("p", ASKS(2), "1,2", ""),
          "1,2 predicted; free 0,3" },
        { "a part that disagrees is built on",
          NODE("observe", HOLDS("p", "3")) BOUND("p", ASKS(2), "0,1", ""),
          "2,3 assumed; free 0,1" },
        { "more than the pod asked for is not believed",
          NODE("observe", HOLDS("p", "1,3")) BOUND("p", ASKS(1), "0", ""),
          "0 predicted; free 1,2,3" },
        { "a displaced pod gets the holder's GPUs",
          NODE("enforce", HOLDS("p", "3")) BOUND("p", ASKS(1), "0", "")
              BOUND("q", ASKS(1), "3", ""),
          "3 observed; 0 assumed; free 1,2" },
        { "a failed GPU stays with its pod, and is never free",
          NODE("stopped", ", \"failed\": \"0,3\"") BOUND("p", ASKS(1), "0", ""),
          "0 predicted; free 1,2" },
        { "GPUs that miss the demand were not enforced",
          NODE("enforce", GAVE("p", "0,2")) BOUND("p", ASKS(2), "0,2", "nvlink"),
          "0,2 observed; free 1,3" },
        { "nor were others than the annotation names",
          NODE("enforce", GAVE("p", "2,3")) BOUND("p", ASKS(2), "0,1", "nvlink"),
          "2,3 observed; free 0,1" },
        { "these were", NODE("enforce", GAVE("p", "2,3")) BOUND("p", ASKS(2), "2,3", "nvlink"),
          "2,3 enforced; free 0,1" },
        { "a GPU in MIG mode is never free",
          NODE_WITH("observe", ", \"mig\": \"1\"", "nvidia.com/gpu: 3"), "free 0,2,3" },
        { "MIG devices that count as GPUs have no indices",
          NODE("discover", ", \"mig\": \"0,1,2,3\"") BOUND("p", ASKS(1), "0", ""),
          " counted; free " },
        { "a later release's words and fields are skipped",
          NODE("levitate", ", \"failed\": \"2\", \"hue\": {}"), "free 0,1,3" },
        { "a GPU that the node lacks voids the report", NODE("observe", ", \"failed\": \"2,4\""),
          "free 0,1,2,3" },
        { "so does one that is given twice",
          NODE("observe", ", \"failed\": \"2\", \"pods\": [{\"gpus\": \"0\"}, {\"gpus\": \"0\"}]"),
          "free 0,1,2,3" },
        { "and text that is no JSON", NODE("observe", ", \"failed\": \"2\" ]"), "free 0,1,2,3" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        cr_expect_str_eq(books(&world), rows[i].want, "%s: %s", rows[i].name, books(&world));
    }
}

Test(reported_node, forgets_a_report_when_it_expires)
{
    FIXTURE(world);
    const char *node = NODE("observe", HOLDS("p", "3") ", \"failed\": \"1\"");
    fixture_load(&world, node);
    fixture_load(&world, BOUND("p", ASKS(1), "0", ""));
    snug_cluster_set_time(&world.cluster, 99);
    cr_expect_str_eq(books(&world), "3 observed; free 0,2");
    snug_cluster_set_time(&world.cluster, 100);
    cr_expect_str_eq(books(&world), "0 predicted; free 1,2,3");
    fixture_load(&world, node);
    cr_expect_str_eq(books(&world), "0 predicted; free 1,2,3");
}

struct verdict_row {
    const char *name, *cluster, *pod, *want;
};

static void expect_verdicts(const struct verdict_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        FIXTURE(world);
        fixture_load(&world, rows[i].cluster);
        const char *got =
            fixture_verdicts(&world, fixture_fit(&world, fixture_incoming(&world, rows[i].pod)));
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].name, got);
    }
}

Test(reported_node, judges_by_who_hands_out_the_gpus)
{
    const struct verdict_row rows[] = {
        { "no plugin is known", NODE("discover", ""), WANTS(ASKS(2), "numa"), "a:Fits" },
        { "NVIDIA's prefers the bridge", NODE("observe", SCORES), WANTS(ASKS(2), "numa"),
          "a:GpusNotLinked" },
        { "which suits this demand", NODE("observe", SCORES), WANTS(ASKS(2), "nvlink"), "a:Fits" },
        { "but not a GPU at a time", NODE("observe", SCORES), WANTS(HALVES, "nvlink"),
          "a:GpusNotLinked" },
        { "the agent does that too", NODE("enforce", ""), WANTS(HALVES, "nvlink"), "a:Fits" },
        { "eviction mends no GPU", NODE("enforce", ", \"failed\": \"0,2\""),
          WANTS(ASKS(2), "nvlink"), "a:LinksAbsent" },
        { "both sets suit both", NODE("enforce", "") BOUND("p", ASKS(2), "0,1", ""),
          WANTS(ASKS(2), "nvlink"), "a:Fits" },
        { "a pod could be started on the other's pair",
          NODE("enforce", "") BOUND("p", HALVES, "0,1", "nvlink"), WANTS(ASKS(1), ""),
          "a:AdmissionPending" },
        { "another size is never mistaken",
          NODE("enforce", "") BOUND("p", ASKS(2), "0,1", "nvlink"), WANTS(ASKS(1), ""), "a:Fits" },
        { "nor is an admitted pod",
          NODE("enforce", HOLDS("p", "0,1")) BOUND("p", HALVES, "0,1", "nvlink"),
          WANTS(ASKS(1), ""), "a:Fits" },
        { "pods without demands may swap", NODE("enforce", "") BOUND("p", HALVES, "0,1", ""),
          WANTS(ASKS(1), ""), "a:Fits" },
    };
    expect_verdicts(rows, SNUG_COUNT(rows));
}

#define SERVED(mode, more) \
    NODE_WITH(mode, more, "nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 400")
#define BY_POD ", \"agentPod\": \"agent\""
#define AGENT(meta, ready)                                                           \
    "---\n{apiVersion: v1, kind: Pod, metadata: {name: agent, uid: agent" meta "}, " \
    "spec: {nodeName: a, containers: [{name: c}]}, "                                 \
    "status: {conditions: [{type: Ready, status: '" ready "'}]}}\n"

Test(reported_node, pods_wait_while_the_enforcing_agent_is_away)
{
    const char *whole = WANTS(ASKS(1), "");
    const struct verdict_row rows[] = {
        { "it serves", SERVED("enforce", BY_POD) AGENT("", "True"), whole, "a:Fits" },
        { "it has stopped", SERVED("stopped", ""), whole, "a:NoDevicePlugin" },
        { "so shares wait too", SERVED("stopped", ""),
          WANTS(YAML_ASKS("snug.scheduler/gpu-percent: 30"), ""), "a:NoDevicePlugin" },
        { "and other pods do not", SERVED("stopped", ""), WANTS(YAML_ASKS("cpu: 0"), ""),
          "a:Fits" },
        { "its successor has yet to register", SERVED("discover", ""), whole, "a:NoDevicePlugin" },
        { "the kubelet restarts", SERVED("enforce", ", \"paused\": true"), whole,
          "a:NoDevicePlugin" },
        { "its pod has gone", SERVED("enforce", BY_POD), whole, "a:NoDevicePlugin" },
        { "or is going",
          SERVED("enforce", BY_POD) AGENT(", deletionTimestamp: '1970-01-01T00:00:30Z'", "True"),
          whole, "a:NoDevicePlugin" },
        { "or has crashed", SERVED("enforce", BY_POD) AGENT("", "False"), whole,
          "a:NoDevicePlugin" },
        { "another plugin has taken over",
          NODE_WITH("enforce", BY_POD, "nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 0"), whole,
          "a:Fits" },
        { "it only observed", NODE("stopped", ""), whole, "a:Fits" },
    };
    expect_verdicts(rows, SNUG_COUNT(rows));
}

#define POLICY(policy, more, numa)                                                            \
    ", \"topologyManager\": {\"policy\": \"" policy "\"" more ", \"numaNodes\": [{\"gpus\": " \
    "\"0,2\"" numa "}, {\"gpus\": \"1,3\"" numa "}]}"
#define HINTS ", \"hints\": true"
#define CPUS ", \"cpus\": 2, \"cpusForGpus\": 2"
#define PINNED(cpus, gpus)                                               \
    "containers: [{name: c, resources: {limits: {memory: 1, cpu: " #cpus \
    ", nvidia.com/gpu: " #gpus "}}}], "

Test(reported_node, meets_the_topology_managers_policy)
{
    const struct verdict_row rows[] = {
        { "too many for one NUMA node", NODE("enforce", POLICY("single-numa-node", "", "")),
          WANTS(ASKS(3), ""), "a:NumaTooSmall" },
        { "which is as few as can be", NODE("enforce", POLICY("restricted", "", "")),
          WANTS(ASKS(3), ""), "a:Fits" },
        { "one is free on each",
          NODE("observe", HOLDS("p", "0,1") POLICY("restricted", HINTS, ""))
              BOUND("p", ASKS(2), "0,1", ""),
          WANTS(ASKS(2), ""), "a:NumaNotAligned" },
        { "which suits two containers",
          NODE("observe", HOLDS("p", "0,1") POLICY("restricted", HINTS, ""))
              BOUND("p", ASKS(2), "0,1", ""),
          WANTS(HALVES, ""), "a:Fits" },
        { "but not in the pod's scope",
          NODE("observe", HOLDS("p", "0,1") POLICY("restricted", HINTS ", \"scope\": \"pod\"", ""))
              BOUND("p", ASKS(2), "0,1", ""),
          WANTS(HALVES, ""), "a:NumaNotAligned" },
        { "the kubelet offers no bridge", NODE("enforce", POLICY("best-effort", HINTS, "")),
          WANTS(ASKS(2), "nvlink"), "a:GpusNotLinked" },
        { "without hints the demand comes first", NODE("enforce", POLICY("best-effort", "", "")),
          WANTS(ASKS(2), "nvlink"), "a:Fits" },
        { "but not before a strict policy", NODE("enforce", POLICY("restricted", "", "")),
          WANTS(ASKS(2), "nvlink"), "a:GpusNotLinked" },
        { "the order of admission matters",
          NODE("observe", POLICY("restricted", HINTS, "")) BOUND("p", ASKS(1), "0", ""),
          WANTS(ASKS(2), ""), "a:AdmissionPending" },
        { "pinned CPUs fit", NODE("enforce", POLICY("restricted", HINTS, CPUS)),
          WANTS(PINNED(2, 1), ""), "a:Fits" },
        { "or need more NUMA nodes than the GPU",
          NODE("enforce", POLICY("restricted", HINTS, CPUS)), WANTS(PINNED(3, 1), ""),
          "a:NumaTooSmall" },
        { "a fraction is not pinned", NODE("enforce", POLICY("restricted", HINTS, CPUS)),
          WANTS(PINNED(2500m, 1), ""), "a:Fits" },
    };
    expect_verdicts(rows, SNUG_COUNT(rows));
}

static snug_option option_for(fixture *world, const char *pod)
{
    snug_preemptor preemptor;
    snug_option option;
    snug_fit *fit = fixture_fit(world, fixture_incoming(world, pod));
    fixture_ok(snug_preemptor_prepare(fit, (snug_preempt_policy){ 0 }, &preemptor), NULL);
    fixture_ok(
        snug_option_on(&preemptor, fixture_node(world, "a"), (snug_proposal){ 0 }, 100, &option),
        NULL);
    return option;
}

Test(reported_node, finds_victims_where_evicting_everyone_would_not_do)
{
    FIXTURE(world);
    fixture_load(&world, NODE("observe", SCORES) BOUND("p", ASKS(1), "0", "")
                             BOUND("q", ASKS(1), "1", "") BOUND("r", ASKS(1), "2", ""));
    const snug_option option = option_for(&world, WANTS(ASKS(2), "numa"));
    cr_assert(option.possible && option.victim_count == 1);
    cr_expect_str_eq(option.victims[0].assignment->pod->name, "q");
    cr_expect_eq(option.choice.gpus, 0xa);
}

Test(reported_node, evicts_to_free_a_numa_node)
{
    FIXTURE(world);
    fixture_load(&world, NODE("enforce", POLICY("single-numa-node", "", ""))
                             BOUND("p", ASKS(1), "0", "") BOUND("q", ASKS(1), "1", ""));
    const snug_option option = option_for(&world, WANTS(ASKS(2), ""));
    cr_assert(option.possible && option.victim_count == 1);
    cr_expect(option.choice.gpus == 0x5 || option.choice.gpus == 0xa);
}

Test(reported_node, neither_evicts_nor_plans_for_a_pending_admission)
{
    FIXTURE(world);
    fixture_load(&world, NODE("enforce", "") BOUND("p", HALVES, "0,1", "nvlink"));
    const snug_option option = option_for(&world, WANTS(ASKS(1), ""));
    cr_expect(option.possible && option.victim_count == 0);

    snug_fit *fit;
    fixture_ok(snug_fit_prepare(&world.view, fixture_incoming(&world, WANTS(ASKS(1), "")),
                                &world.scope, (snug_fit_options){ .looks_ahead = true }, &fit),
               NULL);
    cr_expect_str_eq(fixture_verdicts(&world, fit), "a:Fits");
}

Test(steps, follow_the_kubelets_reuse)
{
#define SIDECAR ", restartPolicy: Always}"
    const struct {
        const char *name, *spec, *want;
    } rows[] = {
        { "one container", ASKS(2), "2/0 " },
        { "two", HALVES, "1/0 1/0 " },
        { "an init container's GPUs suffice", "initContainers: [" LIMIT("i", 4) "}], " HALVES,
          "4/0 " },
        { "they are topped up", "initContainers: [" LIMIT("i", 1) "}], " ASKS(3), "1/0 3/1 " },
        { "a sidecar keeps its own", "initContainers: [" LIMIT("s", 1) SIDECAR "], " ASKS(2),
          "1/0 2/0 " },
        { "a sidecar takes a part",
          "initContainers: [" LIMIT("i", 2) "}, " LIMIT("s", 1) SIDECAR "], " ASKS(2), "2/0 2/1 " },
        { "too many to have indices", ASKS(101), "" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        FIXTURE(world);
        fixture_load(&world, NODE("discover", ""));
        const char *pod = snug_arena_printf(&world.arena, YAML_POD("p", "", "%s"), rows[i].spec);
        const snug_gpu_steps steps = fixture_incoming(&world, pod)->pod.gpu.steps;
        SNUG_SCOPED(snug_text_release) snug_text got = { 0 };
        for (size_t s = 0; s < steps.count; s++)
            snug_text_printf(&got, "%u/%u ", steps.items[s].size, steps.items[s].reused);
        cr_expect_str_eq(snug_text_bytes(&got).data, rows[i].want, "%s", rows[i].name);
    }
}
