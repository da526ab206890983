/* A snapshot answers as its cluster did, whatever happens to that afterwards or during an update.
 */
#include "scheduler/model/cluster/snapshot.h"

#include <criterion/criterion.h>

#include "scheduler/codec/encode.h"
#include "scheduler/explain/explain.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/workload_mix.h"
#include "tests/unit/explain/support.h"
#include "tests/unit/plan/support.h"
#include "tests/unit/random.h"

enum {
    NODES = 6,
    PODS = 20
};

#define HOST "kubernetes.io/hostname"
#define CATALOG                                                                                 \
    "--- {apiVersion: snug.scheduler/v1, kind: Catalog, instanceTypes: [{name: rig, cpus: 32, " \
    "memoryMib: 65536, gpus: 4, price: 4}], pools: [{name: rigs, instanceTypes: [rig]}]}\n"
#define ASKED                                                                          \
    YAML_POD("small", "labels: {app: a0}", YAML_ASKS(GPUS(1)) SHUNS("a1", HOST))       \
    YAML_POD("urgent", "", YAML_ASKS(GPUS(4)) "priority: 9, nodeSelector: {zone: z1}") \
    YAML_POD("near", "", YAML_ASKS("snug.scheduler/gpu-percent: 30") SEEKS("a2", "zone"))

struct trial {
    fixture world;
    test_random random;
};

#define TEXT(trial, ...) snug_arena_printf(&(trial)->world.arena, __VA_ARGS__)

static unsigned below(struct trial *trial, unsigned bound)
{
    return random_below(&trial->random, bound);
}

static const char *any_node(struct trial *trial)
{
    return TEXT(trial, "n%u", below(trial, NODES));
}

static Snug__K8s__Pod *any_pod(struct trial *trial, const char *node, const char *nominated)
{
    const unsigned pod = 10 + below(trial, PODS);
    const char *leaves = below(trial, 8) == 0 ? "deletionTimestamp: '1970-01-01T00:01:00Z'" : "";
    const char *asks =
        PICK(&trial->random, "cpu: 1", GPUS(1), GPUS(1), GPUS(2), "snug.scheduler/gpu-percent: 40");
    return fixture_pod(
        &trial->world,
        TEXT(trial,
             "{metadata: {name: p%u, uid: p%u, labels: {app: a%u}, annotations: "
             "{snug.scheduler/gpus: '%u'}, %s}, status: {nominatedNodeName: '%s'}, spec: "
             "{nodeName: '%s', priority: %u, %s" YAML_ASKS("%s") "}}",
             pod, pod, below(trial, 4), below(trial, 4), leaves, nominated, node, below(trial, 3),
             pod == 10 ? SHUNS("a0", "zone") : "", asks));
}

static void report_pod(struct trial *trial)
{
    const unsigned state = below(trial, 5);
    const Snug__K8s__Pod *pod =
        any_pod(trial, state > 1 ? any_node(trial) : "", state == 1 ? any_node(trial) : "");
    snug_error error = { 0 };
    fixture_ok(snug_cluster_put(&trial->world.cluster, SNUG_KIND_POD, &pod->base, &error), &error);
}

static void remove_pod(struct trial *trial)
{
    const Snug__K8s__Pod *pod = any_pod(trial, "", "");
    fixture_ok(snug_cluster_remove(&trial->world.cluster, SNUG_KIND_POD, &pod->base), NULL);
}

static void book_pod(struct trial *trial)
{
    const snug_booking booking = { any_node(trial), SNUG_ASSIGNMENT_RESERVED, below(trial, 4), 1 };
    snug_error error = { 0 };
    fixture_ok(snug_ledger_book(&trial->world.cluster, any_pod(trial, "", ""), booking, &error),
               &error);
}

static void settle_booking(struct trial *trial)
{
    snug_cluster *cluster = &trial->world.cluster;
    SNUG_EACH_ENTRY (snug_record, record, &cluster->tables[SNUG_KIND_POD]) {
        if (record->assignment == NULL || record->assignment->due == 0)
            continue;
        if (below(trial, 2) == 0)
            snug_ledger_amend(cluster, record, SNUG_ASSIGNMENT_BINDING, 2);
        else
            snug_ledger_release(cluster, record);
        return;
    }
}

static void ask_about_pod(struct trial *trial)
{
    snug_error error = { 0 };
    fixture_ok(
        snug_ledger_count_unwatched_pod(&trial->world.cluster, any_pod(trial, "", ""), &error),
        &error);
}

static void put_node(struct trial *trial)
{
    const char *name = any_node(trial);
    fixture_load(&trial->world,
                 TEXT(trial,
                      YAML_NODE("%s", "labels: {" HOST ": %s, zone: z%u}, %s", "%s",
                                "cpu: 8, snug.scheduler/gpu-percent: 400, " GPUS(4) "%s"),
                      name, name, below(trial, 2), below(trial, 2) ? PAIRS_TOPOLOGY : "",
                      below(trial, 5) ? "" : "unschedulable: true",
                      below(trial, 4) ? "" : ", a.io/a: 1, a.io/b: 1, a.io/c: 1, a.io/d: 1"));
}

static void put_object(struct trial *trial)
{
    const unsigned number = below(trial, 3);
    fixture_load(
        &trial->world,
        below(trial, 2)
            ? TEXT(trial,
                   "{kind: PodDisruptionBudget, metadata: {name: n%u}, spec: {selector: "
                   "{matchLabels: {app: a%u}}}, status: {disruptionsAllowed: %u}}",
                   number, number, below(trial, 2))
            : TEXT(trial,
                   "{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n%u}, "
                   "spec: {driver: gpu.nvidia.com, nodeName: %s, devices: [{name: a%u}, {name: "
                   "b}]}}",
                   number, any_node(trial), number));
}

/* Only its name is read, so a pod stands for an object of any kind. */
static void remove_other(struct trial *trial)
{
    const snug_kind kinds[] = { SNUG_KIND_NODE, SNUG_KIND_BUDGET, SNUG_KIND_RESOURCE_SLICE };
    const Snug__K8s__Pod *named =
        fixture_pod(&trial->world, TEXT(trial, "{metadata: {name: %s}}", any_node(trial)));
    fixture_ok(snug_cluster_remove(&trial->world.cluster, kinds[below(trial, 3)], &named->base),
               NULL);
}

static void pass_time(struct trial *trial)
{
    snug_cluster_set_time(&trial->world.cluster, trial->world.cluster.now + 10);
}

/* It brings few objects, so that nodes lose their ids and get others. */
static void list_again(struct trial *trial)
{
    if (below(trial, 4) != 0)
        return;
    snug_cluster_begin_list(&trial->world.cluster, SNUG_KIND_POD);
    snug_cluster_begin_list(&trial->world.cluster, SNUG_KIND_NODE);
    report_pod(trial);
    put_node(trial);
    snug_cluster_end_list(&trial->world.cluster, SNUG_KIND_POD);
    snug_cluster_end_list(&trial->world.cluster, SNUG_KIND_NODE);
}

static void churn(struct trial *trial, unsigned changes)
{
    static void (*const actions[])(struct trial *) = {
        report_pod, report_pod,     report_pod, report_pod,    remove_pod,
        book_pod,   settle_booking, put_node,   put_node,      put_node,
        put_object, remove_other,   pass_time,  ask_about_pod, list_again,
    };
    while (changes-- > 0)
        actions[below(trial, SNUG_COUNT(actions))](trial);
}

static snug_result explain_on(const snug_cluster *cluster, const char *manifest, snug_text *out)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__V1__ExplainRequest request = SNUG__V1__EXPLAIN_REQUEST__INIT;
    request.manifest = (char *)manifest;
    Snug__V1__ExplainResponse *response;
    SNUG_TRY(snug_explain(cluster, &request, (snug_explain_limits){ 0 }, &arena, &response,
                          &(snug_error){ 0 }));
    snug_json_message(out, &response->base, SNUG_JSON_COMPACT);
    return SNUG_OK;
}

static snug_result plan_on(const snug_cluster *cluster, snug_text *out)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__V1__PlanResponse *plan;
    SNUG_TRY(plan_try(&(fixture){ .cluster = *cluster }, NULL, ASKED, &arena, &plan,
                      &(snug_error){ 0 }));
    snug_json_message(out, &plan->base, SNUG_JSON_COMPACT);
    return SNUG_OK;
}

/* Which of several pods a broken anti-affinity names is left open, in a cluster too. */
static char *without_examples(char *text)
{
    const char *const lead = " with default/p";
    for (char *at = text; (at = strstr(at, lead)) != NULL; memset(at, '?', 2))
        at += strlen(lead);
    return text;
}

static const char *answers(struct trial *trial, const snug_cluster *cluster)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const Snug__V1__ListNodesRequest request = SNUG__V1__LIST_NODES_REQUEST__INIT;
    Snug__V1__ListNodesResponse *nodes;
    fixture_ok(snug_list_nodes(cluster, &request, &trial->world.arena, &nodes, &(snug_error){ 0 }),
               NULL);
    snug_json_message(&text, &nodes->base, SNUG_JSON_COMPACT);
    fixture_ok(explain_on(cluster, ASKED, &text), NULL);
    fixture_ok(explain_on(cluster, "", &text), NULL);
    fixture_ok(plan_on(cluster, &text), NULL);
    SNUG_EACH_ENTRY (const snug_record, record, &cluster->tables[SNUG_KIND_POD])
        snug_text_printf(&text, " %s:%d", record->key,
                         record->assignment ? (int)record->assignment->state : -1);
    const snug_workload_mix *workload_mix = cluster->workload_mix;
    for (size_t i = 0; workload_mix != NULL && i < workload_mix->usual_count; i++)
        snug_text_printf(&text, " %d:%d", (int)workload_mix->classes[i]->pods,
                         (int)workload_mix->usable_table.supply[workload_mix->classes[i]->lane]);
    return without_examples(snug_text_take(&text, &trial->world.arena));
}

/* They are too long to be shown whole. */
static void assert_same(const char *found, const char *expected)
{
    size_t at = 0;
    while (found[at] != '\0' && found[at] == expected[at])
        at++;
    const size_t from = at > 200 ? at - 200 : 0;
    cr_assert_eq(found[at], expected[at], "found %.400s\nexpected %.400s", found + from,
                 expected + from);
}

static void update(snug_snapshot *snapshot, snug_cluster *cluster)
{
    while (!snug_snapshot_is_current(snapshot, cluster))
        fixture_ok(snug_snapshot_update(snapshot, cluster, 3), NULL);
}

Test(snapshot, answers_as_the_cluster_did)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct trial trial = { .random = { seed } };
        snug_cluster *cluster = &trial.world.cluster;
        snug_snapshot snapshots[2];
        const char *expected[2] = { 0 };
        fixture_load(&trial.world, CATALOG);
        churn(&trial, 30);
        for (size_t i = 0; i < 2; i++)
            snug_snapshot_open(&snapshots[i], cluster);
        for (int round = 0; round < 25; round++) {
            const unsigned i = below(&trial, 2);
            snug_snapshot *snapshot = &snapshots[i];
            if (expected[i] != NULL)
                assert_same(answers(&trial, &snapshot->cluster), expected[i]);
            for (unsigned steps = below(&trial, 6); steps > 0; steps--) {
                fixture_ok(snug_snapshot_update(snapshot, cluster, 1 + below(&trial, 12)), NULL);
                churn(&trial, below(&trial, 3));
            }
            update(snapshot, cluster);
            expected[i] = answers(&trial, cluster);
            churn(&trial, below(&trial, 12));
        }
        for (size_t i = 0; i < 2; i++)
            snug_snapshot_close(&snapshots[i], cluster);
        fixture_release(&trial.world);
    }
}

static bool knows(const snug_cluster *cluster, const char *text)
{
    return snug_table_find(&cluster->symbols, text, strlen(text)) != NULL;
}

Test(snapshot, keeps_only_the_version_that_it_shows_and_until_its_update)
{
    FIXTURE(world);
    snug_snapshot snapshot;
    fixture_load(&world, YAML_POD("p", "labels: {version: first}", "nodeName: a"));
    snug_snapshot_open(&snapshot, &world.cluster);
    update(&snapshot, &world.cluster);
    fixture_load(&world, YAML_POD("p", "labels: {version: second}", "nodeName: a"));
    fixture_load(&world, YAML_POD("p", "labels: {version: third}", "nodeName: a"));
    cr_expect(knows(&world.cluster, "first") && !knows(&world.cluster, "second"));
    cr_expect(knows(&snapshot.cluster, "first") && !knows(&snapshot.cluster, "third"));
    update(&snapshot, &world.cluster);
    cr_expect(!knows(&world.cluster, "first") && !knows(&snapshot.cluster, "first"));
    snug_snapshot_close(&snapshot, &world.cluster);
}

Test(snapshot, a_cancelled_search_gives_no_answer)
{
    FIXTURE(world);
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const atomic_bool cancelled = true;
    fixture_load(&world, CATALOG YAML_NODE("a", "", "", GPUS(4)));
    world.cluster.cancelled = &cancelled;
    cr_expect_eq(explain_on(&world.cluster, ASKED, &text), SNUG_ERR_UNAVAILABLE);
    cr_expect_eq(plan_on(&world.cluster, &text), SNUG_ERR_UNAVAILABLE);
}
