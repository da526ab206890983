#include "scheduler/gpu/topology_manager.h"

#include <criterion/criterion.h>

#include "scheduler/gpu/subsets.h"
#include "tests/unit/gpu/machines.h"

enum {
    GPUS = 8,
    MOST_CONTAINERS = 3,
    TRIALS = 30000,
};

struct container {
    unsigned gpus;
    int32_t cpus;
    bool is_init;
};

/* The kubelet as it is described: every hint is listed, and every pick of the plugin followed. */
struct oracle {
    const snug_topology *topology;
    snug_demand demand;
    struct container containers[MOST_CONTAINERS];
    size_t count;
    snug_gpu_mask promised; /* the plugin picks from these if it can */
    bool may_refuse, may_miss, may_differ;
};

struct books {
    snug_topology_manager manager;
    snug_gpu_mask free, held, reusable;
};

struct hint {
    unsigned nodes;
    bool is_preferred;
};

struct hints {
    struct hint items[1 << SNUG_MOST_NUMA_NODES];
    size_t count;
};

static snug_numa_node within(const snug_topology_manager *manager, unsigned nodes)
{
    snug_numa_node sum = { 0 };
    SNUG_EACH_GPU (node, nodes) {
        sum.gpus |= manager->nodes[node].gpus;
        sum.cpus += manager->nodes[node].cpus;
        sum.free_cpus += manager->nodes[node].free_cpus;
    }
    return sum;
}

/* For either GPUs or CPUs. */
static void list_hints(const struct books *books, unsigned gpus, int32_t cpus, struct hints *hints)
{
    unsigned narrowest = (unsigned)books->manager.count;
    const snug_gpu_mask reusable = gpus ? books->reusable : 0;
    hints->count = 0;
    for (unsigned nodes = 1; nodes < 1U << books->manager.count; nodes++) {
        const snug_numa_node sum = within(&books->manager, nodes);
        if (snug_gpu_count(sum.gpus) >= gpus && sum.cpus >= cpus &&
            snug_gpu_count(nodes) < narrowest)
            narrowest = snug_gpu_count(nodes);
        if ((reusable & ~sum.gpus) == 0 && sum.free_cpus >= cpus &&
            snug_gpu_count(sum.gpus & (books->free | reusable)) >= gpus)
            hints->items[hints->count++].nodes = nodes;
    }
    for (size_t i = 0; i < hints->count; i++)
        hints->items[i].is_preferred = snug_gpu_count(hints->items[i].nodes) == narrowest;
}

static bool is_narrower(unsigned a, unsigned b)
{
    return snug_gpu_count(a) != snug_gpu_count(b) ? snug_gpu_count(a) < snug_gpu_count(b) : a < b;
}

/* No nodes if the pod is refused. Where hints disagree under best-effort, the pod may be given any.
 */
static unsigned merge(const struct books *books, unsigned gpus, int32_t cpus)
{
    const snug_numa_policy policy = books->manager.policy;
    struct hints for_gpus, for_cpus;
    list_hints(books, gpus, 0, &for_gpus);
    list_hints(books, 0, cpus, &for_cpus);
    unsigned best = 0, narrowest = 0;
    for (size_t g = 0; g < for_gpus.count; g++) {
        const struct hint hint = for_gpus.items[g];
        bool agrees = cpus == 0;
        for (size_t c = 0; c < for_cpus.count; c++)
            agrees |= for_cpus.items[c].is_preferred && for_cpus.items[c].nodes == hint.nodes;
        if (hint.is_preferred && agrees && (best == 0 || is_narrower(hint.nodes, best)))
            best = hint.nodes;
        narrowest = narrowest == 0 || is_narrower(hint.nodes, narrowest) ? hint.nodes : narrowest;
    }
    if (policy == SNUG_POLICY_BEST_EFFORT && best == 0)
        return cpus == 0 ? narrowest : (1U << books->manager.count) - 1;
    return policy == SNUG_POLICY_SINGLE_NUMA_NODE && snug_gpu_count(best) > 1 ? 0 : best;
}

static void pin(struct books *books, unsigned nodes, int32_t cpus)
{
    SNUG_EACH_GPU (node, nodes) {
        int32_t *free = &books->manager.nodes[node].free_cpus;
        const int32_t taken = cpus < *free ? cpus : *free;
        *free -= taken;
        cpus -= taken;
    }
}

static void follow(struct oracle *oracle, struct books books, size_t index, unsigned pod_nodes)
{
    if (index == oracle->count) {
        oracle->may_miss |= !snug_gpu_meets(oracle->topology, books.held, oracle->demand);
        oracle->may_differ |= books.held != oracle->promised;
        return;
    }
    const struct container container = oracle->containers[index];
    const unsigned nodes =
        books.manager.is_pod_scope ? pod_nodes : merge(&books, container.gpus, container.cpus);
    oracle->may_refuse |= nodes == 0;
    if (nodes == 0)
        return;
    pin(&books, nodes, container.cpus);
    const unsigned reusable = snug_gpu_count(books.reusable);
    const unsigned reused = reusable < container.gpus ? reusable : container.gpus;
    snug_gpu_mask offered = books.free & within(&books.manager, nodes).gpus;
    if (snug_gpu_count(offered & oracle->promised) >= container.gpus - reused)
        offered &= oracle->promised;
    SNUG_EACH_SUBSET (old, books.reusable, reused) {
        SNUG_EACH_SUBSET (added, offered, container.gpus - reused) {
            struct books next = books;
            next.free &= ~added.current;
            next.held |= added.current;
            next.reusable =
                container.is_init ? next.reusable | added.current : next.reusable & ~old.current;
            follow(oracle, next, index + 1, pod_nodes);
        }
    }
}

static struct oracle judged(struct oracle oracle, const snug_aligned_request *request,
                            snug_gpu_mask free, snug_gpu_mask promised)
{
    const struct books books = { *request->manager, free };
    oracle.promised = promised;
    follow(&oracle, books, 0,
           merge(&books, snug_gpu_steps_total(request->steps), request->steps.pod_cpus));
    return oracle;
}

static snug_topology_manager manager_at_random(test_random *random)
{
    snug_topology_manager manager = { .policy = random_between(random, 1, SNUG_POLICIES - 1),
                                      .is_pod_scope = random_chance(random, 40),
                                      .count = random_between(random, 1, 4) };
    const bool is_even = random_chance(random, 60), pins = random_chance(random, 40);
    for (unsigned gpu = 0; gpu < GPUS; gpu++) {
        const unsigned count = (unsigned)manager.count;
        const unsigned node = is_even || gpu < count ? gpu % count : random_below(random, count);
        manager.nodes[node].gpus |= snug_gpu_bit(gpu);
    }
    for (size_t node = 0; pins && node < manager.count; node++) {
        manager.nodes[node].cpus = 8;
        manager.nodes[node].free_cpus = (int32_t)random_between(random, 2, 8);
    }
    return manager;
}

/* An init container that may come first has no pinned CPUs. */
static snug_gpu_steps pod_at_random(test_random *random, bool pins, struct oracle *oracle,
                                    snug_gpu_step items[MOST_CONTAINERS])
{
    snug_gpu_steps steps = { items };
    unsigned reusable = 0;
    oracle->count = random_chance(random, 50) ? 1 : random_between(random, 2, MOST_CONTAINERS);
    for (size_t i = 0; i < oracle->count; i++) {
        struct container *container = &oracle->containers[i];
        container->is_init = i == 0 && oracle->count > 1 && !pins && random_chance(random, 40);
        container->gpus =
            random_between(random, 1, oracle->count == 1 || container->is_init ? 5 : 3);
        container->cpus = pins ? (int32_t)random_below(random, oracle->count == 1 ? 12 : 5) : 0;
        steps.pod_cpus = (uint16_t)(steps.pod_cpus + container->cpus);
        if (container->gpus > reusable) {
            items[steps.count++] = (snug_gpu_step){ (uint8_t)container->gpus, (uint8_t)reusable,
                                                    .cpus = (uint16_t)container->cpus };
            reusable = container->gpus;
        } else if (items[0].next_size == 0 || container->gpus < items[0].next_size) {
            items[0].next_size = (uint16_t)container->gpus;
        }
        reusable -= container->is_init ? 0 : container->gpus;
    }
    return steps;
}

struct trial {
    snug_topology topology;
    snug_topology_manager manager;
    snug_gpu_step steps[MOST_CONTAINERS];
    struct oracle oracle;
    snug_aligned_request request;
};

static void draw(test_random *random, struct trial *trial, bool has_hints, bool nvidia_picks)
{
    do {
        trial->topology = machine_at_random(random, GPUS);
        trial->manager = manager_at_random(random);
        trial->manager.has_hints = has_hints;
        trial->oracle =
            (struct oracle){ &trial->topology, random_chance(random, 50) ? SNUG_DEMAND_NVLINK : 0 };
        trial->request =
            (snug_aligned_request){ &trial->manager, &trial->topology, .nvidia_picks = nvidia_picks,
                                    .demand = trial->oracle.demand,
                                    .steps = pod_at_random(random, trial->manager.nodes[0].cpus > 0,
                                                           &trial->oracle, trial->steps) };
        for (unsigned gpu = 0; gpu < GPUS; gpu++)
            trial->request.free |= random_chance(random, 75) ? snug_gpu_bit(gpu) : 0;
    } while (snug_gpu_steps_total(trial->request.steps) > snug_gpu_count(trial->request.free));
}

/* Then snug sees all that the kubelet goes by, and must miss no way to place the pod. */
static bool is_plain(const struct trial *trial)
{
    return trial->oracle.count == 1 &&
           (trial->manager.policy != SNUG_POLICY_BEST_EFFORT || trial->steps[0].cpus == 0);
}

Test(topology_manager, a_pod_passes_only_if_any_plugin_would_do)
{
    test_random random = { 1 };
    unsigned passed = 0;
    for (unsigned i = 0; i < TRIALS; i++) {
        struct trial trial;
        draw(&random, &trial, true, true);
        const struct oracle verdict = judged(trial.oracle, &trial.request, trial.request.free, 0);
        const bool passes = snug_aligned_choice(trial.request).gpus != 0;
        const bool is_safe = !verdict.may_refuse && !verdict.may_miss;
        const bool admits =
            snug_topology_manager_admits(&trial.manager, trial.request.free, trial.request.steps);
        cr_assert(!passes || (is_safe && admits), "trial %u", i);
        cr_assert(!admits || !verdict.may_refuse, "trial %u", i);
        cr_assert(!is_plain(&trial) || admits == !verdict.may_refuse, "trial %u", i);
        cr_assert(!is_plain(&trial) || trial.request.demand != 0 || passes == is_safe, "trial %u",
                  i);
        passed += passes;
    }
    cr_expect(passed > TRIALS / 4 && passed < TRIALS * 3 / 4, "%u passed", passed);
}

/* Without hints the kubelet offers everything, and the policy is met if it would admit the set. */
static bool is_valid(const struct trial *trial, snug_gpu_mask set)
{
    const snug_gpu_mask free = trial->manager.has_hints ? trial->request.free : set;
    const struct oracle verdict = judged(trial->oracle, &trial->request, free, set);
    return (set & ~trial->request.free) == 0 && !verdict.may_refuse && !verdict.may_miss &&
           !verdict.may_differ;
}

static void expect_valid_sets(uint64_t seed, bool has_hints)
{
    test_random random = { seed };
    unsigned passed = 0;
    for (unsigned i = 0; i < TRIALS; i++) {
        struct trial trial;
        draw(&random, &trial, has_hints, false);
        const snug_gpu_mask chosen = snug_aligned_choice(trial.request).gpus;
        passed += chosen != 0;
        if (chosen != 0 && !has_hints && trial.oracle.count > 1 && !trial.manager.is_pod_scope) {
            /* The agent, not the kubelet, then divides the set among the containers. */
            cr_assert(snug_gpu_meets(&trial.topology, chosen, trial.request.demand), "trial %u", i);
        } else if (chosen != 0 && trial.manager.policy == SNUG_POLICY_BEST_EFFORT) {
            const struct oracle verdict = judged(trial.oracle, &trial.request,
                                                 has_hints ? trial.request.free : chosen, chosen);
            cr_assert(!verdict.may_miss && !(is_plain(&trial) && verdict.may_differ), "trial %u",
                      i);
        } else if (chosen != 0) {
            cr_assert(is_valid(&trial, chosen), "trial %u", i);
        }
        SNUG_EACH_SUBSET (set, chosen == 0 && is_plain(&trial) ? trial.request.free : 0,
                          trial.steps[0].size)
            cr_assert(!is_valid(&trial, set.current), "trial %u", i);
    }
    cr_expect(passed > TRIALS / 4 && passed < TRIALS * 9 / 10, "%u passed", passed);
}

Test(topology_manager, an_enforced_pod_gets_a_set_that_the_kubelet_offers)
{
    expect_valid_sets(2, true);
}

Test(topology_manager, without_hints_any_set_within_the_policy_will_do)
{
    expect_valid_sets(3, false);
}
