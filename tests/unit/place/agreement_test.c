/*
 * On seeded clusters, explain, plan and simulate predict where a workload's replicas go. Then the
 * service filters and binds them one at a time, as kube-scheduler would have it, and must agree.
 */
#include "scheduler/input/loader.h"
#include "scheduler/model/cluster/workload_mix.h"
#include "scheduler/simulate/replay.h"
#include "scheduler/workload/workload.h"
#include "server/service/extender.h"
#include "server/system/log.h"
#include "tests/unit/explain/support.h"
#include "tests/unit/plan/support.h"
#include "tests/unit/random.h"

enum {
    SEEDS = 25,
    WORKLOADS = 6,
    MOST_REPLICAS = 6
};

#define ZONE "topology.kubernetes.io/zone"
#define HOST "kubernetes.io/hostname"

/* Where each replica goes, as "node:gpus"; NULL for nowhere. */
struct outcome {
    const char *places[MOST_REPLICAS];
};

struct run {
    uint64_t seed;
    test_random random;
    snug_service service;
    fixture scratch; /* for its arena, and for decoding pods */
    snug_text text;
    /* The workload at hand. */
    unsigned number, replicas;
    const char *kind, *template, *manifest;
};

#define PUT(run, ...) snug_text_printf(&(run)->text, __VA_ARGS__)
#define TAKE(run) snug_text_take(&(run)->text, &(run)->scratch.arena)
#define BELOW(run, bound) random_below(&(run)->random, bound)
#define CHANCE(run, percent) random_chance(&(run)->random, percent)

static void release(struct run *run)
{
    snug_service_release(&run->service);
    fixture_release(&run->scratch);
    snug_text_release(&run->text);
}

static void put_running_pods(struct run *run, const char *node, unsigned gpus, bool shares)
{
    for (unsigned gpu = 0; gpu < gpus; gpu++) {
        if (!CHANCE(run, 25))
            continue;
        const unsigned percent = shares && CHANCE(run, 50) ? 10 + 20 * BELOW(run, 4) : 0;
        const unsigned cpus = BELOW(run, 4);
        PUT(run,
            YAML_POD("on-%s-%u", "annotations: {snug.scheduler/gpus: '%u'}",
                     YAML_ASKS("cpu: %u, %s: %u") "nodeName: %s"),
            node, gpu, gpu, cpus, percent ? "snug.scheduler/gpu-percent" : "nvidia.com/gpu",
            percent ? percent : 1, node);
    }
}

/* The names are in no order, as nodes that have joined over time are. */
static void load_cluster(struct run *run)
{
    static const struct {
        unsigned gpus;
        const char *type, *annotations;
    } kinds[] = { { 8, "p3.16xlarge", "" },
                  { 8, "p4d.24xlarge", "" },
                  { 4, "own", PAIRS_TOPOLOGY },
                  { 2, "own", "" },
                  { 0, "own", "" } };
    for (unsigned n = 3 + BELOW(run, 6); n > 0; n--) {
        const char *name = snug_arena_printf(&run->scratch.arena, "%c%u", 'a' + BELOW(run, 26), n);
        const unsigned kind = n == 1 ? 0 : BELOW(run, SNUG_COUNT(kinds)), gpus = kinds[kind].gpus;
        const unsigned zone = BELOW(run, 2), cpus = 32U << BELOW(run, 2);
        const bool shares = CHANCE(run, 60);
        PUT(run,
            YAML_NODE("%s",
                      "labels: {" HOST ": %s, " ZONE
                      ": z%u, node.kubernetes.io/instance-type: %s}, %s",
                      "", "cpu: %u, nvidia.com/gpu: %u, snug.scheduler/gpu-percent: %u"),
            name, name, zone, kinds[kind].type, kinds[kind].annotations, cpus, gpus,
            shares ? 100 * gpus : 0);
        put_running_pods(run, name, gpus, shares);
    }
    SNUG_WRITE_LOCK(&run->service, cluster);
    SNUG_SCOPED(snug_loader_release) snug_loader loader = { .cluster = cluster };
    snug_error error = { 0 };
    fixture_ok(snug_loader_read(&loader, "cluster.yaml", snug_bytes_of(TAKE(run)), &error), &error);
    fixture_ok(snug_loader_finish(&loader, &error), &error);
}

static void make_workload(struct run *run)
{
    run->kind = PICK(&run->random, "Deployment", "StatefulSet", "Job");
    run->replicas = 1 + BELOW(run, MOST_REPLICAS);
    const unsigned percent = CHANCE(run, 35) ? 10 + 15 * BELOW(run, 5) : 0;
    const unsigned gpus = percent ? 0 : 1U << BELOW(run, 3), cpus = 1 + BELOW(run, 12);
    const char *demand = gpus > 1 && CHANCE(run, 50) ? DEMANDS("nvlink") : "";
    const unsigned rule = BELOW(run, 8);
    PUT(run, "labels: {app: w%u}, %s}, spec: {" YAML_ASKS("cpu: %u, %s: %u"), run->number, demand,
        cpus, percent ? "snug.scheduler/gpu-percent" : "nvidia.com/gpu", percent ? percent : gpus);
    if (rule == 0)
        PUT(run, SHUNS("w%u", HOST), run->number);
    else if (rule == 1)
        PUT(run, SEEKS("w%u", ZONE), run->number);
    else if (rule == 2)
        PUT(run,
            "topologySpreadConstraints: [{topologyKey: " ZONE ", maxSkew: 1, whenUnsatisfiable: "
            "DoNotSchedule, labelSelector: {matchLabels: {app: w%u}}}]",
            run->number);
    run->template = TAKE(run);
    const bool is_job = snug_equal(run->kind, "Job");
    PUT(run,
        "{apiVersion: %s/v1, kind: %s, metadata: {name: w%u}, spec: {%s: %u, selector: "
        "{matchLabels: {app: w%u}}, template: {metadata: {%s}}}}",
        is_job ? "batch" : "apps", run->kind, run->number, is_job ? "parallelism" : "replicas",
        run->replicas, run->number, run->template);
    run->manifest = TAKE(run);
}

static const char *place_of(struct run *run, const char *node, const uint32_t *gpus, size_t count)
{
    PUT(run, "%s:", node);
    for (size_t i = 0; i < count; i++)
        PUT(run, "%u", gpus[i]);
    return TAKE(run);
}

static void expect_same(const struct run *run, const char *who, unsigned replica,
                        const char *predicted, const char *bound)
{
    predicted = predicted ? predicted : "nowhere";
    bound = bound ? bound : "nowhere";
    cr_assert_str_eq(predicted, bound, "seed %u, replica %u: %s says %s, bind gave %s\n%s",
                     (unsigned)run->seed, replica, who, predicted, bound, run->manifest);
}

static const Snug__V1__PodVerdict *ask_explain(struct run *run, const char *manifest)
{
    SNUG_READ_LOCK(&run->service, cluster);
    Snug__V1__ExplainRequest request = SNUG__V1__EXPLAIN_REQUEST__INIT;
    request.manifest = (char *)manifest;
    Snug__V1__ExplainResponse *response;
    snug_error error = { 0 };
    fixture_ok(snug_explain(cluster, &request, (snug_explain_limits){ 0 }, &run->scratch.arena,
                            &response, &error),
               &error);
    return response->pods[0];
}

static const char *explained_place(struct run *run, const Snug__V1__PodVerdict *verdict)
{
    const Snug__V1__Placement *placement = verdict->placement;
    return placement ? place_of(run, placement->node, placement->gpus, placement->n_gpus) : NULL;
}

static struct outcome ask_plan(struct run *run)
{
    SNUG_READ_LOCK(&run->service, cluster);
    Snug__V1__PlanRequest request = SNUG__V1__PLAN_REQUEST__INIT;
    request.manifest = (char *)run->manifest;
    request.only_these_pools = true;
    Snug__V1__PlanResponse *plan;
    snug_error error = { 0 };
    const snug_startup_clock clock = { PLAN_NOW, SNUG_DEFAULT_STARTUP_SECONDS };
    fixture_ok(snug_plan(cluster, &request, clock, &run->scratch.arena, &plan, &error), &error);
    struct outcome outcome = { 0 };
    for (size_t i = 0; i < plan->n_existing; i++) {
        const Snug__V1__ExistingPlacement *placed = plan->existing[i];
        outcome.places[strrchr(placed->pod, '-')[1] - '0'] =
            place_of(run, placed->node, placed->gpus, placed->n_gpus);
    }
    return outcome;
}

struct watcher {
    struct run *run;
    struct outcome outcome;
};

static void note_arrival(void *context, const snug_replay_step *arrival)
{
    struct watcher *watcher = context;
    if (arrival->placement.node == NULL)
        return;
    uint32_t gpus[SNUG_MAX_GPUS];
    size_t count = 0;
    SNUG_EACH_GPU (gpu, arrival->placement.choice.gpus)
        gpus[count++] = gpu;
    watcher->outcome.places[arrival->index] =
        place_of(watcher->run, arrival->placement.node->machine->name->text, gpus, count);
}

static struct outcome ask_simulate(struct run *run)
{
    SNUG_WRITE_LOCK(&run->service, cluster);
    snug_arena *arena = &run->scratch.arena;
    SNUG_SCOPED(snug_workloads_release) snug_workloads workloads = { 0 };
    snug_error error = { 0 };
    fixture_ok(snug_workloads_read(&workloads, "", snug_bytes_of(run->manifest), &error), &error);
    fixture_ok(snug_workloads_admit(&workloads, cluster, (snug_admit_options){ 0 }, &error),
               &error);
    const Snug__K8s__Pod *pods[MOST_REPLICAS];
    for (size_t i = 0; i < run->replicas; i++)
        fixture_ok(snug_template_replica(workloads.templates, i, arena, &pods[i]), NULL);
    struct watcher watcher = { run };
    snug_replay replay = { cluster, .on_arrival = note_arrival, .context = &watcher };
    fixture_ok(snug_listed_pods_compile((snug_pod_list){ pods, run->replicas }, arena, &replay.list,
                                        &error),
               &error);
    snug_outcome totals;
    fixture_ok(snug_replay_run(&replay, &totals, &error), &error);
    return watcher.outcome;
}

struct binding {
    struct run *run;
    const char *node, *place;
};

static void note_bind(void *context, const Snug__V1__BindResponse *response)
{
    struct binding *binding = context;
    cr_assert_str_empty(response->error);
    binding->place = place_of(binding->run, binding->node, response->gpus, response->n_gpus);
}

static const char *filter_and_bind(struct run *run, const char *manifest)
{
    snug_arena *arena = &run->scratch.arena;
    const snug_call_policy policy = snug_policy_for(
        &run->service, (snug_caller){ .is_kube_scheduler = true, .may_write = true },
        (snug_request_options){ 0 });
    Snug__V1__FilterRequest filter = SNUG__V1__FILTER_REQUEST__INIT;
    Snug__V1__FilterResponse passed = SNUG__V1__FILTER_RESPONSE__INIT;
    filter.pod = fixture_pod(&run->scratch, manifest);
    snug_error error = { 0 };
    fixture_ok(snug_filter(&run->service, policy, &filter,
                           (snug_asked_nodes){ .whole_cluster = true }, arena, &passed, &error),
               &error);
    if (passed.n_node_names == 0)
        return NULL;
    cr_assert_eq(passed.n_node_names, 1);
    Snug__V1__BindRequest bind = SNUG__V1__BIND_REQUEST__INIT;
    bind.pod_name = filter.pod->metadata->name;
    bind.node = passed.node_names[0];
    struct binding binding = { run, bind.node };
    fixture_ok(snug_bind(&run->service, policy, &bind, arena, note_bind, &binding, &error), &error);
    return binding.place;
}

/* As its controller makes it. */
static const char *replica_manifest(struct run *run, unsigned index)
{
    const bool is_deployment = snug_equal(run->kind, "Deployment");
    PUT(run,
        "{kind: Pod, metadata: {name: w%u-%u, ownerReferences: [{kind: %s, name: w%u%s}], %s}}",
        run->number, index, is_deployment ? "ReplicaSet" : run->kind, run->number,
        is_deployment ? "-7d9c" : "", run->template);
    return TAKE(run);
}

/* Gives how many replicas were bound. */
static unsigned check_workload(struct run *run)
{
    const Snug__V1__PodVerdict *verdict = ask_explain(run, run->manifest);
    const struct outcome planned = ask_plan(run), simulated = ask_simulate(run);
    unsigned bound = 0;
    for (unsigned i = 0; i < run->replicas; i++) {
        const char *pod = replica_manifest(run, i);
        const char *explained = explained_place(run, ask_explain(run, pod));
        const char *place = filter_and_bind(run, pod);
        if (i == 0)
            expect_same(run, "explain of the workload", i, explained_place(run, verdict), place);
        expect_same(run, "explain", i, explained, place);
        expect_same(run, "simulate", i, simulated.places[i], place);
        expect_same(run, "plan", i, planned.places[i], place);
        bound += place != NULL;
    }
    cr_assert_eq(verdict->replicas->fitting, bound, "seed %u: explain counts %u, %u were bound\n%s",
                 (unsigned)run->seed, (unsigned)verdict->replicas->fitting, bound, run->manifest);
    /* A replay ends by forgetting every refused pod, so none is left for the next to find. */
    SNUG_WRITE_LOCK(&run->service, cluster);
    snug_workload_mix_forget_unwatched_pods(cluster);
    return bound;
}

Test(agreement, explain_plan_and_simulate_predict_every_bind)
{
    snug_log_set_level(SNUG_LOG_WARNING);
    unsigned bound = 0, asked = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        SNUG_SCOPED(release) struct run run = { seed, { seed }, .service.shortlist = 1 };
        snug_error error = { 0 };
        fixture_ok(snug_service_init(&run.service, &error), &error);
        run.service.taken_over = 1;
        load_cluster(&run);
        for (; run.number < WORKLOADS; run.number++) {
            make_workload(&run);
            bound += check_workload(&run);
            asked += run.replicas;
        }
    }
    cr_expect(bound > asked / 3 && bound < asked - asked / 10,
              "both outcomes must be common, and %u of %u were bound", bound, asked);
}
