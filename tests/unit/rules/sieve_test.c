/* Judging nodes by group must give what judging each one gives, however the cluster has changed. */
#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

enum {
    SEEDS = 12,
    NODES = 90,
    PODS = 200,
    ROUNDS = 3,
    PROBES = 25,
};

#define PAIRS                                                                                      \
    "snug.scheduler/topology: \"\\tGPU0\\tGPU1\\tGPU2\\tGPU3\\nGPU0\\tX\\tNV1\\t"                  \
    "SYS\\tSYS\\nGPU1\\tNV1\\tX\\tSYS\\tSYS\\nGPU2\\tSYS\\tSYS\\tX\\tNV1\\nGPU3\\tSYS\\tSYS\\tNV1" \
    "\\tX\\nmlx5_0 SYS PIX PXB PXB\\n\""

#define OBSERVED                                                                               \
    ", snug.scheduler/agent: '{\"mode\": \"observe\", \"expires\": \"2999-01-01T00:00:00Z\", " \
    "\"failed\": \"3\"}'"

#define REPORT(mode, more)                                                                         \
    ", snug.scheduler/agent: '{\"mode\": \"" mode "\", \"expires\": \"2999-01-01T00:00:00Z\"" more \
    "}'"
#define ALIGNED(mode, manager, cpus)                                                              \
    REPORT(mode, ", \"topologyManager\": {" manager ", \"numaNodes\": [{\"gpus\": \"0,1,2\"" cpus \
                 "}, {\"gpus\": \"3\"" cpus "}]}")

static const char *agent_at_random(test_random *random)
{
    return PICK(random, PAIRS REPORT("stopped", ""), PAIRS REPORT("enforce", ", \"paused\": true"),
                PAIRS REPORT("enforce", ", \"agentPod\": \"gone\""), PAIRS REPORT("enforce", ""),
                PAIRS ALIGNED("enforce", "\"policy\": \"restricted\"", ""),
                PAIRS ALIGNED("observe", "\"policy\": \"single-numa-node\", \"hints\": true", ""),
                PAIRS ALIGNED("enforce", "\"policy\": \"best-effort\", \"hints\": true",
                              ", \"cpus\": 2, \"cpusForGpus\": 1"));
}

static void write_node(test_random *random, unsigned index, snug_text *out)
{
    snug_text_printf(out, "--- {kind: Node, metadata: {name: n%u, labels: {host: n%u, %s", index,
                     index, PICK(random, "zone: a, ", "zone: b, ", "zone: c, ", ""));
    snug_text_printf(out, "%s}, ", PICK(random, "size: '1'", "size: '5'", ""));
    snug_text_printf(out, "annotations: {%s}}, ",
                     random_chance(random, 30) ? agent_at_random(random)
                                               : PICK(random, PAIRS, PAIRS, PAIRS OBSERVED,
                                                      "snug.scheduler/topology: bad", ""));
    snug_text_printf(out, "spec: {%s}, ",
                     PICK(random, "", "", "", "", "", "unschedulable: true",
                          "taints: [{key: t, effect: NoSchedule}]",
                          "taints: [{key: t, effect: PreferNoSchedule}]"));
    snug_text_printf(out, "status: {allocatable: {pods: 5, cpu: %s, %s}}}\n",
                     PICK(random, "2", "3", "8", "8, ephemeral-storage: 4"),
                     PICK(random, "nvidia.com/gpu: 4", "nvidia.com/gpu: 4", "nvidia.com/gpu: 3",
                          "nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 400",
                          "nvidia.com/gpu: 4, snug.scheduler/gpu-percent: 400",
                          "nvidia.com/gpu: 4, amd.com/gpu: 1", "amd.com/gpu: 4", ""));
}

/* Some amounts of cpu are too close for the columns to tell apart. */
static void write_containers(test_random *random, snug_text *out)
{
    snug_text_printf(
        out, "containers: [{name: c, resources: {limits: {cpu: %s, ",
        PICK(random, "0", "1", "1001m", "2999m", "3", "3001m", "1, ephemeral-storage: 3"));
    snug_text_printf(out, "%s}}}], ",
                     PICK(random, "", "nvidia.com/gpu: 1", "nvidia.com/gpu: 2", "nvidia.com/gpu: 2",
                          "amd.com/gpu: 1", "amd.com/gpu: 2", "snug.scheduler/gpu-percent: 30",
                          "snug.scheduler/gpu-percent: 80"));
}

static void write_term(test_random *random, const char *kind, unsigned percent, snug_text *out)
{
    if (!random_chance(random, percent))
        return;
    snug_text_printf(out,
                     "%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, ",
                     kind, PICK(random, "size", "host", "host"));
    snug_text_printf(out, "labelSelector: {matchLabels: {app: a%u}}}]}, ", random_below(random, 8));
}

static void write_placed_pod(test_random *random, unsigned index, snug_text *out)
{
    snug_text_printf(out, "--- {kind: Pod, metadata: {name: p%u, uid: p%u, labels: {app: a%u}, ",
                     index, index, random_below(random, 8));
    snug_text_printf(out, "annotations: {snug.scheduler/gpus: '%s'}}, spec: {",
                     PICK(random, "0", "1", "2", "0,2", "2,3"));
    write_containers(random, out);
    snug_text_puts(out, "affinity: {");
    write_term(random, "podAntiAffinity", 3, out);
    snug_text_printf(out,
                     random_chance(random, 5) ? "}}, status: {nominatedNodeName: n%u}}\n"
                                              : "}, nodeName: n%u}}\n",
                     random_below(random, NODES));
}

static const snug_incoming_pod *random_probe(test_random *random, fixture *world)
{
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_printf(&out, "{kind: Pod, metadata: {name: q, uid: p%u, ",
                     random_below(random, PODS));
    snug_text_printf(&out, "labels: {app: a%u}, ", random_below(random, 8));
    snug_text_printf(&out, "annotations: {%s}}, spec: {",
                     PICK(random, "", "", "snug.scheduler/require: nvlink",
                          "snug.scheduler/require: nic", "snug.scheduler/require: 'nvlink,nic'"));
    write_containers(random, &out);
    snug_text_puts(&out, PICK(random, "", "", "nodeSelector: {zone: a}, ",
                              "tolerations: [{operator: Exists}], "));
    if (random_chance(random, 40))
        snug_text_printf(&out,
                         "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule"
                         ", labelSelector: {matchLabels: {app: a1}}, topologyKey: %s}], ",
                         PICK(random, "zone", "host", "zone, nodeTaintsPolicy: Honor"));
    snug_text_puts(&out, "affinity: {");
    if (random_chance(random, 30))
        snug_text_printf(&out,
                         "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                         "{nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: NotIn, "
                         "values: [b]}]}, {%s}]}}, ",
                         PICK(random,
                              "matchExpressions: [{key: size, operator: Gt, values: ['2']}]",
                              "matchFields: [{key: metadata.name, operator: In, values: [n7]}]"));
    write_term(random, "podAffinity", 20, &out);
    write_term(random, "podAntiAffinity", 30, &out);
    snug_text_puts(&out, "}}}");
    return fixture_incoming(world, out.data);
}

static void change_cluster(test_random *random, fixture *world, unsigned percent)
{
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    for (unsigned i = 0; i < NODES; i++) {
        if (random_chance(random, 10))
            snug_node_table_remove(&world->cluster, snug_arena_printf(&world->arena, "n%u", i));
        if (random_chance(random, percent))
            write_node(random, i, &out);
    }
    for (unsigned i = 0; i < PODS; i++) {
        if (random_chance(random, 20))
            snug_ledger_forget(&world->cluster, snug_arena_printf(&world->arena, "p%u", i));
        if (random_chance(random, percent))
            write_placed_pod(random, i, &out);
    }
    fixture_load(world, out.data);
}

/* The same cluster, with every machine at a new address, so that no column describes a node. */
static void leave_columns(fixture *world)
{
    for (size_t id = 0; id < world->view.node_count; id++) {
        const snug_node *node = snug_view_node(&world->view, id);
        if (node == NULL)
            continue;
        snug_machine *copy = snug_arena_alloc(&world->arena, 1, sizeof *copy);
        *copy = *node->machine;
        uint32_t same_id;
        fixture_ok(snug_view_put_machine(&world->view, copy, &same_id), NULL);
    }
}

static const char *grouped_words(fixture *world, const snug_fit *fit, size_t id, snug_rejection why)
{
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_fit_describe(fit, world->view.nodes[id], why, SNUG_WORDING_GROUPED, &out);
    return snug_text_take(&out, &world->arena);
}

static const char *narrowed(fixture *world, const snug_incoming_pod *probe, uint64_t *reasons)
{
    snug_fit *fit = fixture_fit(world, probe);
    snug_bitset nodes, without_reasons;
    snug_rejections rejections;
    fixture_ok(snug_view_all(&world->view, &nodes), NULL);
    fixture_ok(snug_view_all(&world->view, &without_reasons), NULL);
    fixture_ok(snug_rejections_init(&rejections, &world->arena, nodes.size), NULL);
    fixture_ok(snug_fit_narrow(fit, &nodes, &rejections), NULL);
    fixture_ok(snug_fit_narrow(fit, &without_reasons, NULL), NULL);
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    for (size_t id = 0; id < nodes.size; id++) {
        const snug_rejection why = snug_rejection_of(&rejections, id);
        *reasons |= UINT64_C(1) << why.reason;
        snug_text_printf(&out, "\n%zu %d %d ", id, snug_bitset_has(&nodes, id),
                         snug_bitset_has(&without_reasons, id));
        if (why.reason == SNUG_FITS)
            continue;
        const snug_rejection general = why.rule->generalise ? why.rule->generalise(why) : why;
        cr_assert_str_eq(grouped_words(world, fit, id, general),
                         grouped_words(world, fit, id, why));
        snug_fit_describe(fit, world->view.nodes[id], why, SNUG_WORDING_GROUPED, &out);
        snug_fit_describe(fit, world->view.nodes[id], why, SNUG_WORDING_DETAILED, &out);
    }
    return snug_text_take(&out, &world->arena);
}

Test(sieve, groups_get_the_verdicts_and_words_of_single_nodes)
{
    uint64_t reasons = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        test_random random = { seed };
        FIXTURE(world);
        for (unsigned round = 0; round < ROUNDS; round++) {
            change_cluster(&random, &world, round == 0 ? 95 : 25);
            for (unsigned i = 0; i < PROBES; i++) {
                const snug_incoming_pod *probe = random_probe(&random, &world);
                world.view = snug_view_of(&world.cluster, &world.arena);
                const char *by_group = narrowed(&world, probe, &reasons);
                leave_columns(&world);
                const char *singly = narrowed(&world, probe, &reasons);
                size_t same = 0;
                while (singly[same] != '\0' && singly[same] == by_group[same])
                    same++;
                cr_assert_str_eq(by_group, singly, "seed %u round %u probe %u: %.80s, not %.80s",
                                 seed, round, i, by_group + same, singly + same);
            }
        }
    }
    cr_expect_geq(__builtin_popcountll(reasons), 18, "too few kinds of refusal came up");
}

Test(sieve, names_are_found_through_additions_and_removals)
{
    enum {
        NAMES = 600
    };
    FIXTURE(world);
    test_random random = { 1 };
    const char *names[NAMES];
    bool present[NAMES] = { 0 };
    for (unsigned i = 0; i < NAMES; i++)
        names[i] =
            snug_arena_printf(&world.arena, "%.*s%u", (int)(i % 20), "ip-10-0-0-0.internal", i);
    snug_node_names index = { 0 };
    for (unsigned step = 0; step < 5000; step++) {
        const unsigned at = random_below(&random, NAMES);
        if (present[at])
            snug_node_names_remove(&index, names[at]);
        else
            fixture_ok(snug_node_names_add(&index, names[at], at), NULL);
        present[at] = !present[at];
        uint32_t ids[NAMES], wrong = 0;
        if (step % 50 != 0)
            continue;
        snug_node_names_find(&index, names, NAMES, ids);
        for (unsigned i = 0; i < NAMES; i++)
            wrong += ids[i] != (present[i] ? i : SNUG_NO_NODE);
        cr_assert_eq(wrong, 0, "step %u", step);
    }
    free(index.slots);
}

Test(sieve, a_name_of_any_length_is_kept_whole)
{
    FIXTURE(world);
    char name[254] = { 0 };
    for (size_t length = 1; length < sizeof name; length++) {
        name[length - 1] = 'n';
        fixture_load(&world,
                     snug_arena_printf(&world.arena, "{kind: Node, metadata: {name: '%s'}}", name));
    }
    for (size_t length = sizeof name - 1; length > 0; length--) {
        name[length] = '\0';
        const snug_node *node = snug_node_table_find(&world.cluster, name);
        cr_assert_not_null(node, "length %zu", length);
        cr_assert_str_eq(snug_node_table_name(&world.cluster, node->id), name);
        snug_node_table_remove(&world.cluster, name);
        cr_assert_null(snug_node_table_find(&world.cluster, name), "length %zu", length);
    }
}
