/* Carries out plans for seeded clusters: the nodes are added, and the filter judges each pod. */
#include <criterion/criterion.h>

#include "scheduler/model/node/node.h"
#include "tests/unit/plan/support.h"
#include "tests/unit/random.h"

enum {
    SEEDS = 100,
    TYPES = 4,
    POOLS = 3,
    DAEMONS = 3,
    MOST_PODS = 48
};

#define ZONE "topology.kubernetes.io/zone"
#define HOST "kubernetes.io/hostname"
#define TERM "[{labelSelector: {matchLabels: {app: w%u}}, topologyKey: %s"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

struct pod {
    char *labels, *spec;
    unsigned workload, gpus, percent;
    unsigned gang_size; /* 0 for a pod in none */
    bool linked, within_zone;
    /* From the plan. */
    const char *node, *zone;
    snug_gpu_mask given;
    bool bound;
    unsigned mentions;
};

struct trial {
    uint64_t seed;
    test_random random;
    fixture world;
    snug_arena arena;
    snug_text text;
    unsigned type_gpus[TYPES], max_size[POOLS], gpu_limit[POOLS];
    char *daemon_specs[DAEMONS];
    struct pod pods[MOST_PODS];
    unsigned pod_count;
    const char *request, *manifest;
};

static void release(struct trial *trial)
{
    fixture_release(&trial->world);
    snug_arena_release(&trial->arena);
    snug_text_release(&trial->text);
}

#define PUT(trial, ...) snug_text_printf(&(trial)->text, __VA_ARGS__)
#define TAKE(trial) snug_text_take(&(trial)->text, &(trial)->arena)
#define BELOW(trial, bound) random_below(&(trial)->random, bound)
#define CHANCE(trial, percent) random_chance(&(trial)->random, percent)

static void put_asks(struct trial *trial, unsigned millicores, unsigned gpus, unsigned percent)
{
    PUT(trial, "containers: [{name: main, resources: {limits: {cpu: %um, %s: %u}}}], ", millicores,
        percent ? "snug.scheduler/gpu-percent" : "nvidia.com/gpu", percent ? percent : gpus);
}

static void make_request(struct trial *trial)
{
    PUT(trial, "{describeNodes: true, instanceTypes: [");
    for (unsigned t = 0; t < TYPES; t++) {
        const unsigned gpus = trial->type_gpus[t] = (1U << BELOW(trial, 5)) / 2;
        const unsigned cpus = 4 << BELOW(trial, 3),
                       cents = 100 * gpus + 5 * cpus + BELOW(trial, 50);
        PUT(trial, "{name: t%u, cpus: %u, memoryMib: 65536, gpus: %u, price: %ue-2, %s},", t, cpus,
            gpus, cents,
            gpus < 2            ? ""
            : CHANCE(trial, 50) ? "links: nvlink"
                                : "links: pcie");
    }
    PUT(trial, "], pools: [");
    for (unsigned p = 0; p < POOLS; p++) {
        static const char *const zones[] = { "a", "b", "a, b", "a, b, c" };
        const unsigned first = BELOW(trial, TYPES), zone = BELOW(trial, 4);
        trial->max_size[p] = CHANCE(trial, 40) ? BELOW(trial, 4) : 1000;
        trial->gpu_limit[p] = CHANCE(trial, 40) ? BELOW(trial, 16) : 1000;
        PUT(trial,
            "{name: p%u, instanceTypes: [t%u, t%u], zones: [%s], maxSize: %u, limits: "
            "{nvidia.com/gpu: %u}, weight: %u},",
            p, first, (first + 1) % TYPES, zones[zone], trial->max_size[p], trial->gpu_limit[p],
            BELOW(trial, 2));
    }
    PUT(trial, "]}");
    trial->request = TAKE(trial);
}

static void make_cluster(struct trial *trial)
{
    for (unsigned d = 0; d < DAEMONS; d++) {
        const unsigned gpus = CHANCE(trial, 20) ? 1U << BELOW(trial, 4) : 0;
        put_asks(trial, 100 * BELOW(trial, 12), gpus, 0);
        PUT(trial, "priorityClassName: c%u, ", BELOW(trial, 3));
        trial->daemon_specs[d] = TAKE(trial);
    }
    for (unsigned c = 0; c < 3; c++)
        PUT(trial, "--- {kind: PriorityClass, metadata: {name: c%u}, value: %u}\n", c, c);
    for (unsigned d = 0; d < DAEMONS; d++)
        PUT(trial,
            "--- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: d%u}, spec: {template: "
            "{spec: {%s}}}}\n",
            d, trial->daemon_specs[d]);
    for (unsigned n = BELOW(trial, 4); n-- > 0;) {
        const unsigned zone = BELOW(trial, 3), gpus = 2 * BELOW(trial, 3);
        PUT(trial,
            "--- {kind: Node, metadata: {name: %c%u, labels: {" HOST ": h%u, " ZONE
            ": %c}}, status: {allocatable: {pods: 9, cpu: 8, nvidia.com/gpu: %u, "
            "snug.scheduler/gpu-percent: %u}}}\n",
            'a' + zone, n, n, 'a' + zone, gpus, 100 * gpus);
        PUT(trial,
            "--- {kind: Pod, metadata: {name: d0-%c%u, ownerReferences: [{kind: DaemonSet, name: "
            "d0}]}, spec: {nodeName: %c%u, ",
            'a' + zone, n, 'a' + zone, n);
        put_asks(trial, 1000 * BELOW(trial, 6), gpus / 2, 0);
        PUT(trial, "priority: 0}}\n");
    }
    fixture_load(&trial->world, TAKE(trial));
}

static void put_constraint(struct trial *trial, struct pod *pod)
{
    const char *key = CHANCE(trial, 50) ? HOST : ZONE;
    const unsigned other = CHANCE(trial, 50) ? pod->workload : BELOW(trial, pod->workload + 1);
    const unsigned kind = BELOW(trial, 10);
    if (kind < 2)
        PUT(trial,
            "topologySpreadConstraints: " TERM ", maxSkew: %u, whenUnsatisfiable: DoNotSchedule}]",
            pod->workload, key, 1 + BELOW(trial, 2));
    else if (kind < 5)
        PUT(trial, "affinity: {%s: {" REQUIRED ": " TERM "}]}}",
            kind < 4 ? "podAntiAffinity" : "podAffinity", other, key);
    else if (kind == 5)
        PUT(trial, "nodeSelector: {" ZONE ": %c}", 'a' + BELOW(trial, 3));
    else if (kind == 6)
        PUT(trial, "initContainers: [{name: side, restartPolicy: Always, ports: [{containerPort: "
                   "80, hostPort: 80}]}]");
}

static void put_pod(struct trial *trial, unsigned index)
{
    const struct pod *pod = &trial->pods[index];
    PUT(trial, "--- {kind: Pod, metadata: {name: pod%u, labels: {%s}, annotations: {%s", index,
        pod->labels, pod->linked ? "snug.scheduler/require: nvlink, " : "");
    if (pod->gang_size > 0)
        PUT(trial, "snug.scheduler/gang: g%u, snug.scheduler/gang-size: '%u', %s", pod->workload,
            pod->gang_size, pod->within_zone ? "snug.scheduler/within: " ZONE ", " : "");
    if (pod->bound && pod->given != 0) {
        PUT(trial, "snug.scheduler/gpus: '");
        snug_gpu_mask_format(&trial->text, pod->given);
        PUT(trial, "'");
    }
    PUT(trial, "}}, spec: {nodeName: '%s', %s}}\n", pod->bound ? pod->node : "", pod->spec);
}

static void make_pods(struct trial *trial)
{
    for (unsigned w = 0, count = 1 + BELOW(trial, 6); w < count; w++) {
        struct pod pod = { .workload = w, .gpus = (1U << BELOW(trial, 4)) / 2 };
        pod.linked = pod.gpus > 1 && CHANCE(trial, 30);
        if (pod.gpus == 1 && trial->seed % 2 == 0)
            pod.percent = 10 + 10 * BELOW(trial, 7);
        const unsigned replicas = 1 + BELOW(trial, 8);
        pod.gang_size = CHANCE(trial, 30) ? replicas : 0;
        pod.within_zone = pod.gang_size > 0 && pod.gpus > 0 && CHANCE(trial, 50);
        PUT(trial, "app: w%u", w);
        pod.labels = TAKE(trial);
        put_asks(trial, 500 * BELOW(trial, 9), pod.gpus, pod.percent);
        PUT(trial, "priorityClassName: c%u, ", 1 + BELOW(trial, 2));
        put_constraint(trial, &pod);
        pod.spec = TAKE(trial);
        for (unsigned i = 0; i < replicas; i++)
            trial->pods[trial->pod_count++] = pod;
    }
    for (unsigned i = 0; i < trial->pod_count; i++)
        put_pod(trial, i);
    trial->manifest = TAKE(trial);
}

static struct pod *mention(struct trial *trial, const char *name, const uint32_t *gpus,
                           size_t count)
{
    int64_t index = 0;
    cr_assert(snug_parse_integer(name + strlen("default/pod"), &index));
    struct pod *pod = &trial->pods[index];
    pod->mentions++;
    for (size_t i = 0; i < count; i++)
        pod->given |= snug_gpu_bit(gpus[i]);
    return pod;
}

static snug_rejection judge(struct trial *trial, const char *yaml, const char *node)
{
    fixture *world = &trial->world;
    snug_rejection rejection;
    fixture_ok(snug_fit_check(fixture_fit(world, fixture_incoming(world, yaml)),
                              fixture_node(world, node), &rejection),
               NULL);
    return rejection;
}

/* Binds every pod that the filter lets onto its node, until no more can be. */
static void schedule(struct trial *trial, const bool *held_back)
{
    for (bool progress = true; progress;) {
        progress = false;
        for (unsigned i = 0; i < trial->pod_count; i++) {
            struct pod *pod = &trial->pods[i];
            if (pod->node == NULL || pod->bound || (held_back && held_back[pod->workload]))
                continue;
            put_pod(trial, i);
            if (judge(trial, TAKE(trial), pod->node).reason != SNUG_FITS)
                continue;
            const snug_node *node = fixture_node(&trial->world, pod->node);
            const snug_gpu_mask open =
                pod->percent ? snug_share_places(node, pod->percent) : snug_node_free_gpus(node);
            cr_assert(snug_gpu_count(pod->given) == pod->gpus && !(pod->given & ~open) &&
                          (!pod->linked || snug_gpu_meets(node->machine->gpus.topology, pod->given,
                                                          SNUG_DEMAND_NVLINK)),
                      "seed %lu: pod%u has the wrong GPUs", trial->seed, i);
            pod->bound = progress = true;
            put_pod(trial, i);
            fixture_load(&trial->world, TAKE(trial));
        }
    }
}

static void evict(struct trial *trial, const char *node)
{
    PUT(trial,
        "--- {kind: Pod, metadata: {name: d0-%s}, spec: {containers: [{name: main}]}, status: "
        "{phase: Failed}}\n",
        node);
    fixture_load(&trial->world, TAKE(trial));
}

static const char *daemon_spec(const struct trial *trial, const char *name)
{
    return trial->daemon_specs[name[strlen("default/d")] - '0'];
}

static void add_node(struct trial *trial, const Snug__V1__NewNode *planned, char *name)
{
    /* Nodes that are alike share one message, so this one is done with before the next. */
    Snug__K8s__ObjectMeta *meta = planned->node->metadata;
    meta->name = name;
    for (size_t i = 0; i < meta->n_labels; i++)
        if (snug_equal(meta->labels[i]->key, HOST))
            meta->labels[i]->value = name;
    snug_error error = { 0 };
    fixture_ok(
        snug_cluster_put(&trial->world.cluster, SNUG_KIND_NODE, &planned->node->base, &error),
        &error);
    fixture_load(&trial->world, "");
    snug_gpu_mask free = fixture_node(&trial->world, name)->machine->gpus.all;
    for (unsigned i = 0; i < trial->pod_count; i++)
        free &= trial->pods[i].node == name ? ~trial->pods[i].given : free;
    for (size_t i = 0; i < planned->n_overhead; i++) {
        const Snug__V1__Overhead *daemon = planned->overhead[i];
        if (!snug_equal(daemon->state, "runs"))
            continue;
        const char *asked =
            snug_map_quantity(daemon->requests, daemon->n_requests, "nvidia.com/gpu");
        snug_gpu_mask gpus = 0;
        for (int count = asked ? *asked - '0' : 0; count > 0; count--)
            gpus |= snug_gpu_bit(snug_gpu_lowest(free & ~gpus));
        free &= ~gpus;
        PUT(trial, "--- {kind: Pod, metadata: {name: d%zu-%s, annotations: {snug.scheduler/gpus: '",
            i, name);
        snug_gpu_mask_format(&trial->text, gpus);
        PUT(trial, "'}}, spec: {nodeName: %s, %s}}\n", name,
            daemon_spec(trial, daemon->daemon_set));
    }
    cr_assert_eq(planned->n_overhead, DAEMONS);
    fixture_load(&trial->world, TAKE(trial));
}

static void check_limits(const struct trial *trial, const Snug__V1__PlanResponse *plan)
{
    unsigned nodes[POOLS] = { 0 }, gpus[POOLS] = { 0 };
    for (size_t n = 0; n < plan->n_new_nodes; n++) {
        const Snug__V1__NewNode *node = plan->new_nodes[n];
        const int pool = node->pool[1] - '0';
        gpus[pool] += trial->type_gpus[node->instance_type[1] - '0'];
        cr_assert(++nodes[pool] <= trial->max_size[pool] && gpus[pool] <= trial->gpu_limit[pool] &&
                      node->n_pods > 0,
                  "seed %lu: pool %s", trial->seed, node->pool);
    }
}

static bool is_on_new_node(const struct pod *pod)
{
    return snug_starts_with(pod->node, "new");
}

static void check_pods(const struct trial *trial)
{
    for (unsigned i = 0; i < trial->pod_count; i++) {
        const struct pod *pod = &trial->pods[i];
        cr_assert_eq(pod->mentions, 1, "seed %lu: pod%u", trial->seed, i);
        cr_assert(pod->bound || pod->node == NULL,
                  "seed %lu: the filter refuses pod%u on %s\n%s\n%s", trial->seed, i, pod->node,
                  trial->request, trial->manifest);
        for (const struct pod *other = trial->pods; pod->gang_size > 0 && other < pod; other++) {
            if (other->workload != pod->workload)
                continue;
            cr_assert_eq(pod->bound, other->bound, "seed %lu: the gang of pod%u is partial",
                         trial->seed, i);
            if (pod->bound && (pod->within_zone || (is_on_new_node(pod) && is_on_new_node(other))))
                cr_assert_eq(*pod->zone, *other->zone, "seed %lu: the gang of pod%u is split",
                             trial->seed, i);
        }
    }
}

static void carry_out(struct trial *trial, const Snug__V1__PlanResponse *plan)
{
    bool held_back[MOST_PODS] = { 0 };
    char *names[MOST_PODS];
    for (size_t i = 0; i < plan->n_unplaced; i++) {
        mention(trial, plan->unplaced[i]->pod, NULL, 0);
        cr_assert_geq(plan->unplaced[i]->n_reasons, POOLS);
    }
    for (size_t i = 0; i < plan->n_existing; i++) {
        const Snug__V1__ExistingPlacement *placement = plan->existing[i];
        struct pod *pod = mention(trial, placement->pod, placement->gpus, placement->n_gpus);
        pod->node = pod->zone = placement->node;
        if (placement->n_displaced > 0)
            evict(trial, placement->node);
    }
    for (size_t n = 0; n < plan->n_new_nodes; n++) {
        names[n] = snug_arena_printf(&trial->arena, "new%zu", n);
        for (size_t i = 0; i < plan->new_nodes[n]->n_placements; i++) {
            const Snug__V1__PlannedPod *placement = plan->new_nodes[n]->placements[i];
            struct pod *pod = mention(trial, placement->pod, placement->gpus, placement->n_gpus);
            pod->node = names[n];
            pod->zone = plan->new_nodes[n]->zone;
            held_back[pod->workload] = true;
        }
    }
    /* A workload that needs no new node does not wait for one. */
    schedule(trial, held_back);
    for (size_t n = 0; n < plan->n_new_nodes; n++)
        add_node(trial, plan->new_nodes[n], names[n]);
    schedule(trial, NULL);
    check_pods(trial);
    for (size_t n = 0; n < plan->n_new_nodes; n++) {
        for (size_t i = 0; i < plan->new_nodes[n]->n_displaced; i++) {
            PUT(trial, "{kind: Pod, metadata: {name: back}, spec: {%s}}",
                daemon_spec(trial, plan->new_nodes[n]->displaced[i]));
            cr_assert_neq(judge(trial, TAKE(trial), names[n]).reason, SNUG_FITS,
                          "seed %lu: %s was displaced for nothing", trial->seed,
                          plan->new_nodes[n]->displaced[i]);
        }
    }
}

Test(plan_property, every_plan_passes_the_filter_and_keeps_every_limit)
{
    size_t nodes = 0, existing = 0, unplaced = 0, displaced = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        SNUG_SCOPED(release) struct trial trial = { seed, { seed } };
        make_request(&trial);
        make_cluster(&trial);
        make_pods(&trial);
        const Snug__V1__PlanResponse *plan =
            plan_for(&trial.world, trial.request, trial.manifest, &trial.arena);
        check_limits(&trial, plan);
        carry_out(&trial, plan);
        nodes += plan->n_new_nodes;
        existing += plan->n_existing;
        unplaced += plan->n_unplaced;
        for (size_t n = 0; n < plan->n_new_nodes; n++)
            displaced += plan->new_nodes[n]->n_displaced;
    }
    /* Else the problems would be too easy, or too hard, to show anything. */
    cr_expect(nodes > SEEDS && existing > SEEDS && unplaced > SEEDS && displaced > SEEDS / 10,
              "%zu %zu %zu %zu", nodes, existing, unplaced, displaced);
}
