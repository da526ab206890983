/* The search against every subset of a random node's pods, each judged afresh by the rules. */
#include <criterion/criterion.h>

#include "scheduler/model/cluster/ledger.h"
#include "scheduler/place/allocator.h"
#include "scheduler/preempt/option.h"
#include "tests/unit/fixture.h"
#include "tests/unit/random.h"

enum {
    GPUS = 8,
    APPS = 3,
    GANGS = 2,
    MOST_PODS = 250,
    URGENT = 4
};

struct made_pod {
    int priority, app, gang; /* gang 0 is none */
    bool here, terminating, foreign, has_gpus;
};

struct scene {
    test_random random;
    snug_text yaml;
    struct made_pod pods[MOST_PODS];
    size_t count;
    int allowed[APPS]; /* by each app's budget; below zero for none */
    bool strict;
    bool shares;           /* pods may ask for them */
    unsigned booked[GPUS]; /* in percent */
};

static void add_nodes(struct scene *scene, unsigned cpus)
{
    static const char *const kinds[] = { "SYS", "SYS", "NODE", "PIX", "NV1", "NV2" };
    const char *links[GPUS][GPUS];
    snug_text_puts(&scene->yaml,
                   "--- {kind: Node, metadata: {name: a, labels: {host: a, zone: z}, annotations: "
                   "{snug.scheduler/topology: \"GPU0 GPU1 GPU2 GPU3 GPU4 GPU5 GPU6 GPU7");
    for (unsigned a = 0; a < GPUS; a++) {
        snug_text_printf(&scene->yaml, "\\nGPU%u", a);
        for (unsigned b = 0; b < GPUS; b++) {
            links[a][b] = a == b  ? "X"
                          : b < a ? links[b][a]
                                  : kinds[random_below(&scene->random, SNUG_COUNT(kinds))];
            snug_text_printf(&scene->yaml, " %s", links[a][b]);
        }
    }
    snug_text_puts(&scene->yaml, "\\nmlx5_0");
    for (unsigned gpu = 0; gpu < GPUS; gpu++)
        snug_text_printf(&scene->yaml, " %s", PICK(&scene->random, "SYS", "NODE", "PXB", "PIX"));
    snug_text_printf(&scene->yaml,
                     "\"}}, status: {allocatable: {pods: 300, cpu: %u, nvidia.com/gpu: 8, "
                     "rdma/a: 9, snug.scheduler/gpu-percent: 800}}}\n",
                     cpus);
    snug_text_puts(&scene->yaml, YAML_NODE("b", "labels: {host: b, zone: x}", "", "cpu: 100"));
}

static void add_term(struct scene *scene, const char *kind, unsigned app)
{
    snug_text_printf(&scene->yaml,
                     "%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, "
                     "labelSelector: {matchLabels: {app: a%u}}}]}, ",
                     kind, app);
}

static void add_pod(struct scene *scene, bool here, snug_gpu_mask gpus, unsigned percent)
{
    test_random *random = &scene->random;
    struct made_pod pod = { .here = here };
    pod.priority = (int)random_below(random, URGENT + 3) - 2;
    if (snug_gpu_count(gpus) > 2 && pod.priority > -2)
        pod.priority = URGENT;
    pod.app = (int)random_below(random, APPS);
    pod.gang = random_chance(random, 25) ? (int)random_between(random, 1, GANGS) : 0;
    pod.terminating = random_chance(random, 5);
    pod.foreign = random_chance(random, 5);
    pod.has_gpus = gpus != 0;
    snug_text *yaml = &scene->yaml;
    snug_text_printf(yaml,
                     "--- {kind: Pod, metadata: {name: p%zu, uid: '%zu', labels: {app: a%d, "
                     "scheduling.x-k8s.io/pod-group: '%.*s'}, ",
                     scene->count, scene->count, pod.app, pod.gang, "gg");
    snug_text_puts(yaml, pod.terminating ? "deletionTimestamp: '2026-01-01T00:00:00Z', " : "");
    snug_text_puts(yaml, "annotations: {snug.scheduler/gpus: '");
    snug_gpu_mask_format(yaml, gpus);
    snug_text_printf(yaml, "'}}, spec: {nodeName: %s, priority: %d, schedulerName: %s, affinity: {",
                     here ? "a" : "b", pod.priority, pod.foreign ? "other" : "default-scheduler");
    if (random_chance(random, 5))
        add_term(scene, "podAntiAffinity", random_below(random, APPS));
    const unsigned port = random_chance(random, 10) ? 80 : 0, cpus = random_below(random, 4);
    snug_text_printf(
        yaml,
        "}, containers: [{name: c, ports: [{containerPort: 80, hostPort: %u}], resources: {limits: "
        "{cpu: %u, nvidia.com/gpu: %u, snug.scheduler/gpu-percent: %u}}}]}}\n",
        port, cpus, percent ? 0 : snug_gpu_count(gpus), percent);
    scene->pods[scene->count++] = pod;
}

/* A large pod leaves three GPUs to the shares, so that few pods fill the node. */
static void add_shares(struct scene *scene, unsigned pods_here)
{
    enum {
        SHARED = 3
    };
    test_random *random = &scene->random;
    add_pod(scene, true, snug_gpu_first(GPUS) & ~snug_gpu_first(SHARED), 0);
    for (unsigned i = 1; i < pods_here; i++) {
        const unsigned gpu = i % SHARED, percent = 10 * random_between(random, 2, 5);
        const bool fits = scene->booked[gpu] + percent <= SNUG_WHOLE_GPU;
        scene->booked[gpu] += fits ? percent : 0;
        add_pod(scene, true, fits ? snug_gpu_bit(gpu) : 0, fits ? percent : 0);
    }
}

static void make_cluster(struct scene *scene, unsigned pods_here)
{
    test_random *random = &scene->random;
    add_nodes(scene, 3 * pods_here / 2 + 6);
    unsigned next_gpu = 0;
    if (scene->shares)
        add_shares(scene, pods_here);
    for (unsigned i = 0; !scene->shares && i < pods_here; i++) {
        unsigned gpus = random_below(random, 3);
        gpus = next_gpu + gpus <= GPUS ? gpus : 0;
        add_pod(scene, true, snug_gpu_first(gpus) << next_gpu, 0);
        next_gpu += gpus;
    }
    for (unsigned i = 0; i < 3; i++)
        add_pod(scene, false, 0, 0);
    for (int app = 0; app < APPS; app++) {
        scene->allowed[app] = (int)random_below(random, 7) - 4;
        if (scene->allowed[app] >= 0)
            snug_text_printf(
                &scene->yaml,
                "--- {kind: PodDisruptionBudget, metadata: {name: b%d}, spec: {selector: "
                "{matchLabels: {app: a%d}}}, status: {disruptionsAllowed: %d}}\n",
                app, app, scene->allowed[app]);
    }
    scene->strict = random_chance(random, 25);
}

static void make_preemptor(struct scene *scene, unsigned most_cpus)
{
    static const char *const demands[] = { "",    "nvlink",    "nvlink", "pcie-switch",
                                           "nic", "nic,nvlink" };
    test_random *random = &scene->random;
    snug_text *yaml = &scene->yaml;
    snug_text_printf(yaml, "{kind: Pod, metadata: {name: urgent, labels: {app: a%u}, ",
                     random_below(random, APPS));
    snug_text_printf(
        yaml, "annotations: {snug.scheduler/require: '%s'}}, spec: {priority: %d, affinity: {",
        demands[random_below(random, SNUG_COUNT(demands))], URGENT);
    if (random_chance(random, 15))
        add_term(scene, "podAffinity", random_below(random, APPS));
    if (random_chance(random, 15))
        add_term(scene, "podAntiAffinity", random_below(random, APPS));
    snug_text_puts(yaml, "}, ");
    if (random_chance(random, 15))
        snug_text_puts(
            yaml, "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: "
                  "DoNotSchedule, labelSelector: {matchLabels: {app: a0}}}], ");
    const unsigned port = random_chance(random, 20) ? 80 : 0,
                   cpus = random_below(random, most_cpus);
    const bool rdma = random_chance(random, 30);
    const bool share = scene->shares && random_chance(random, 60);
    snug_text_printf(
        yaml,
        "containers: [{name: c, ports: [{containerPort: 80, hostPort: %u}], resources: {limits: "
        "{cpu: %u, rdma/a: %d, %s: %u}}}]}}",
        port, cpus, rdma, share ? "snug.scheduler/gpu-percent" : "nvidia.com/gpu",
        share ? random_between(random, 30, 100) : random_below(random, scene->shares ? 3 : 6));
}

/* The cost of evicting those marked, from the scene alone. */
static snug_cost cost_of(const struct scene *scene, const bool *evicted)
{
    snug_cost cost = SNUG_NO_COST;
    bool gang_lost[GANGS + 1] = { false };
    int used[APPS] = { 0 };
    for (size_t i = 0; i < scene->count; i++) {
        cost.evictions += evicted[i];
        gang_lost[scene->pods[i].gang] |= evicted[i] && scene->pods[i].gang != 0;
    }
    for (size_t i = 0; i < scene->count; i++) {
        const struct made_pod *pod = &scene->pods[i];
        if (pod->terminating || !(evicted[i] || gang_lost[pod->gang]))
            continue;
        cost.pods++;
        cost.priority_sum += pod->priority;
        cost.highest_priority =
            pod->priority > cost.highest_priority ? pod->priority : cost.highest_priority;
        cost.beyond_budget +=
            scene->allowed[pod->app] >= 0 && ++used[pod->app] > scene->allowed[pod->app];
    }
    return cost;
}

static bool may_evict(const struct made_pod *pod)
{
    return pod->here && !pod->terminating && !(pod->foreign && pod->has_gpus) &&
           pod->priority < URGENT;
}

/* Whether the pod fits node a once those marked, and the terminating pods there, have gone. */
static bool fits_without(const struct scene *scene, const fixture *world,
                         const snug_incoming_pod *incoming, const bool *evicted,
                         snug_gpu_choice *choice)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_view view = snug_view_of(&world->cluster, &arena);
    for (size_t i = 0; i < scene->count; i++) {
        if (!evicted[i] && !(scene->pods[i].here && scene->pods[i].terminating))
            continue;
        const snug_record *record =
            snug_ledger_find(&world->cluster, snug_arena_printf(&arena, "%zu", i));
        fixture_ok(snug_view_remove_pod(&view, record->assignment), NULL);
    }
    snug_scope scope = snug_scope_borrowing(&world->cluster.symbols, &arena);
    snug_fit *fit;
    snug_rejection why;
    fixture_ok(snug_fit_prepare(&view, incoming, &scope, (snug_fit_options){ 0 }, &fit), NULL);
    fixture_ok(snug_fit_check(fit, snug_view_find(&view, "a"), &why), NULL);
    if (why.reason == SNUG_FITS && choice != NULL)
        *choice = snug_allocate(&fit->cycle, snug_view_find(&view, "a"));
    return why.reason == SNUG_FITS;
}

static snug_option cheapest_by_brute_force(const struct scene *scene, const fixture *world,
                                           const snug_incoming_pod *incoming)
{
    snug_option best = { 0 };
    for (unsigned subset = 0; subset < 1U << scene->count; subset++) {
        bool evicted[MOST_PODS] = { false }, allowed = true;
        for (size_t i = 0; i < scene->count; i++) {
            evicted[i] = subset >> i & 1;
            allowed &= !evicted[i] || may_evict(&scene->pods[i]);
        }
        snug_option option = { .possible = true, .cost = cost_of(scene, evicted) };
        if (!allowed || (scene->strict && option.cost.beyond_budget > 0) ||
            (best.possible && snug_cost_compare(option.cost, best.cost) > 0))
            continue;
        if (fits_without(scene, world, incoming, evicted, &option.choice) &&
            (!best.possible || snug_option_compare(&option, &best) < 0))
            best = option;
    }
    return best;
}

/* Runs the search, and checks what must hold of any answer. */
static snug_option search(const struct scene *scene, fixture *world,
                          const snug_incoming_pod *incoming, size_t effort, uint64_t seed)
{
    snug_preemptor preemptor;
    snug_option option;
    fixture_ok(snug_preemptor_prepare(fixture_fit(world, incoming),
                                      (snug_preempt_policy){ scene->strict }, &preemptor),
               NULL);
    fixture_ok(
        snug_option_on(&preemptor, fixture_node(world, "a"), (snug_proposal){ 0 }, effort, &option),
        NULL);
    if (!option.possible)
        return option;
    bool evicted[MOST_PODS] = { false };
    for (size_t v = 0; v < option.victim_count; v++) {
        int64_t index = 0;
        cr_assert(snug_parse_integer(option.victims[v].assignment->pod->key, &index));
        cr_assert(may_evict(&scene->pods[index]), "seed %lu: a victim that is safe", seed);
        evicted[index] = true;
    }
    cr_assert(snug_cost_compare(option.cost, cost_of(scene, evicted)) == 0,
              "seed %lu: a wrong cost", seed);
    cr_assert(fits_without(scene, world, incoming, evicted, NULL), "seed %lu: not enough", seed);
    for (size_t i = 0; i < scene->count; i++) {
        if (!evicted[i])
            continue;
        evicted[i] = false;
        cr_assert(!fits_without(scene, world, incoming, evicted, NULL),
                  "seed %lu: p%zu could be spared", seed, i);
        evicted[i] = true;
    }
    return option;
}

static const snug_incoming_pod *set_up(struct scene *scene, fixture *world, unsigned pods_here,
                                       unsigned most_cpus)
{
    make_cluster(scene, pods_here);
    fixture_load(world, scene->yaml.data);
    scene->yaml.length = 0;
    make_preemptor(scene, most_cpus);
    const snug_incoming_pod *incoming = fixture_incoming(world, scene->yaml.data);
    snug_text_release(&scene->yaml);
    return incoming;
}

static void expect_the_cheapest(bool shares, uint64_t seeds)
{
    size_t with_victims = 0, impossible = 0;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        FIXTURE(world);
        struct scene scene = { { seed }, .shares = shares };
        const snug_incoming_pod *incoming = set_up(&scene, &world, 4 + seed % 6, 10);
        const snug_option got = search(&scene, &world, incoming, 0, seed);
        const snug_option want = cheapest_by_brute_force(&scene, &world, incoming);
        cr_assert(got.possible == want.possible, "seed %lu: possible is %d", seed, got.possible);
        /* The search reports links as they are with only the terminating pods that it needs gone.
         */
        bool any_terminating = false;
        for (size_t i = 0; i < scene.count; i++)
            any_terminating |= scene.pods[i].terminating;
        if (got.possible)
            cr_assert((any_terminating ? snug_cost_compare(got.cost, want.cost)
                                       : snug_option_compare(&got, &want)) == 0,
                      "seed %lu: not the best", seed);
        with_victims += got.victim_count > 1;
        impossible += !got.possible;
    }
    cr_expect(with_victims > seeds / 6 && impossible > seeds / 12, "%zu and %zu", with_victims,
              impossible);
}

Test(preempt_brute_force, small_nodes_get_the_cheapest_victims)
{
    expect_the_cheapest(false, 600);
}

Test(preempt_brute_force, so_do_nodes_with_shares)
{
    expect_the_cheapest(true, 300);
}

Test(preempt_brute_force, full_nodes_get_a_sound_answer_in_bounded_work)
{
    size_t improved = 0;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        FIXTURE(world);
        struct scene scene = { { seed } };
        const snug_incoming_pod *incoming =
            set_up(&scene, &world, seed % 2 ? 110 : MOST_PODS - 3, 40);
        /* With no effort at all, the answer is kube-scheduler's. */
        const snug_option first = search(&scene, &world, incoming, 0, seed);
        const snug_option got = search(&scene, &world, incoming, 300000, seed);
        if (!first.possible)
            continue;
        cr_assert(got.possible && snug_cost_compare(got.cost, first.cost) <= 0, "seed %lu", seed);
        improved += snug_cost_compare(got.cost, first.cost) < 0;
    }
    cr_expect(improved > 0);
}
