#include "scheduler/preempt/gang.h"

#include <criterion/criterion.h>

#include "tests/unit/place/gang_scene.h"
#include "tests/unit/random.h"

#define GPUS(count) YAML_ASKS("nvidia.com/gpu: " #count)
#define IN_JOB(name) "labels: {jobset.sigs.k8s.io/jobset-name: " name "}"
#define OWNED_BY(name) "ownerReferences: [{kind: ReplicaSet, name: " name "}]"
#define BUDGET(app, allowed)                                                       \
    "--- {kind: PodDisruptionBudget, metadata: {name: " app "}, spec: {selector: " \
    "{matchLabels: {app: " app "}}}, status: {disruptionsAllowed: " allowed "}}\n"

static snug_gang_preemption preempt(gang_scene *scene, snug_preempt_policy policy)
{
    snug_gang_preemption preemption;
    fixture_ok(snug_transaction_roll_back(&scene->transaction, 0), NULL);
    fixture_ok(snug_preempt_gang(&scene->transaction, &scene->request, policy, &preemption), NULL);
    if (preemption.placement.verdict != SNUG_GANG_FITS) {
        cr_assert_eq(snug_transaction_mark(&scene->transaction), 0);
        cr_assert_eq(preemption.option_count, 0);
    }
    return preemption;
}

/* The victims, with the awaited pods in brackets, or else why there is no plan. */
static const char *answer(gang_scene *scene, snug_preempt_policy policy)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const snug_gang_preemption preemption = preempt(scene, policy);
    if (preemption.placement.verdict != SNUG_GANG_FITS)
        snug_gang_result_describe(&preemption.placement, &text);
    for (size_t i = 0; i < preemption.option_count; i++) {
        const snug_option *option = &preemption.options[i];
        for (size_t v = 0; v < option->victim_count; v++)
            snug_text_printf(&text, "%s ", option->victims[v].assignment->pod->name);
        for (size_t v = 0; v < option->awaited.count; v++)
            snug_text_printf(&text, "[%s] ", option->awaited.items[v]->pod->name);
    }
    return snug_text_take(&text, &scene->world.arena);
}

#define EXPECT(expected, ...) \
    cr_expect_str_eq(answer(&scene, (snug_preempt_policy){ __VA_ARGS__ }), expected)

/* Two cliques of three nodes, each full with one pod of that priority. */
static void load_loners(gang_scene *scene, const int priorities[6])
{
    gang_scene_clique(scene, "a", 3);
    gang_scene_clique(scene, "b", 3);
    for (size_t i = 0; i < 6; i++)
        gang_scene_pod(scene, i, 4, "",
                       snug_arena_printf(&scene->world.arena, "priority: %d", priorities[i]));
    gang_scene_load(scene);
}

Test(gang_preemption, chooses_the_domain_before_the_victims)
{
    GANG_SCENE(scene);
    load_loners(&scene, (int[]){ 1, 1000, 1000, 10, 10, 20 });
    gang_scene_workers(&scene, 2, 4);
    scene.request.within = CLIQUE;
    EXPECT("p3 p4 ", 0);
    gang_scene_workers(&scene, 2, 4);
    EXPECT("the largest clique has room for 3 of 4 pods", 0);
    scene.request.within = NULL;
    EXPECT("p0 p3 p4 p5 ", 0);
}

Test(gang_preemption, equally_cheap_victims_come_from_one_domain)
{
    GANG_SCENE(scene);
    load_loners(&scene, (int[]){ 1, 1000, 1000, 1, 1000, 1 });
    gang_scene_workers(&scene, 2, 4);
    EXPECT("p3 p5 ", 0);
}

Test(gang_preemption, the_weakest_member_speaks_for_the_gang)
{
    const char *const specs[] = { GPUS(4) "priority: 5",
                                  GPUS(4) "priority: 100, preemptionPolicy: Never" };
    for (size_t i = 0; i < SNUG_COUNT(specs); i++) {
        GANG_SCENE(scene);
        load_loners(&scene, (int[]){ 5, 5, 5, 5, 5, 5 });
        gang_scene_workers(&scene, 1, 4);
        gang_scene_members(&scene, 1, "", specs[i]);
        EXPECT("the cluster has room for 0 of 2 pods", 0);
        cr_expect_eq(preempt(&scene, (snug_preempt_policy){ .any_pod = true }).victim_count, 2);
    }
}

Test(gang_preemption, never_takes_its_own_job)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 1);
    gang_scene_pod(&scene, 0, 4, IN_JOB("own"), "priority: 1");
    gang_scene_load(&scene);
    gang_scene_members(&scene, 1, IN_JOB("own"), GPUS(4) "priority: 100");
    EXPECT("the cluster has room for 0 of 1 pod", 0);
    EXPECT("the cluster has room for 0 of 1 pod", .any_pod = true);
}

Test(gang_preemption, waits_for_pods_that_are_leaving)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 3);
    gang_scene_clique(&scene, "b", 1);
    for (size_t i = 0; i < 4; i++)
        gang_scene_pod(&scene, i, 4, i == 1 ? "" : "deletionTimestamp: 2100-01-01T00:00:00Z", "");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    scene.request.within = CLIQUE;
    EXPECT("[p0] [p2] ", 0);
    gang_scene_workers(&scene, 1, 4);
    EXPECT("[p0] p1 [p2] ", 0);
}

/* Too many to try every set. */
Test(gang_preemption, breaks_one_job_or_takes_one_owners_pods)
{
    for (int kind = 0; kind < 2; kind++) {
        GANG_SCENE(scene);
        gang_scene_clique(&scene, "a", 40);
        gang_scene_clique(&scene, "b", 40);
        for (size_t i = 0; i < 80; i++)
            gang_scene_pod(&scene, i, 4,
                           kind ? snug_arena_printf(&scene.world.arena, OWNED_BY("r%zu"), i % 20)
                                : snug_arena_printf(&scene.world.arena, IN_JOB("j%zu"), i % 20),
                           "");
        gang_scene_load(&scene);
        gang_scene_workers(&scene, 4, 4);
        EXPECT("p19 p39 p59 p79 ", 0);
    }
}

Test(gang_preemption, clears_the_nodes_with_the_fewest_pods)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 20);
    for (size_t node = 0; node < 20; node++)
        for (size_t i = 0; i < (node % 7 == 3 ? 2 : 4); i++)
            gang_scene_pod(&scene, node, 1, "", "");
    for (size_t node = 0; node < 20; node++)
        gang_scene_pod(&scene, node, 0, "", "");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 3, 4);
    cr_expect_eq(preempt(&scene, (snug_preempt_policy){ 0 }).victim_count, 6);
}

Test(gang_preemption, goes_beyond_a_budget_only_as_a_last_resort)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 20);
    snug_text_puts(&scene.yaml, BUDGET("web", "1"));
    for (size_t i = 0; i < 20; i++)
        gang_scene_pod(&scene, i, 4, i > 0 ? "labels: {app: web}" : "",
                       i > 0 ? "" : "priority: 50");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    EXPECT("p0 p19 ", .strict_budgets = true);
    EXPECT("p0 p19 ", 0);
    gang_scene_workers(&scene, 1, 4);
    EXPECT("p0 p18 p19 ", 0);
    EXPECT("the cluster has room for 2 of 3 pods", .strict_budgets = true);
}

Test(gang_preemption, evicts_a_pod_that_keeps_the_domain_to_itself)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 3);
    gang_scene_pod(&scene, 0, 1, "",
                   "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                   "[{topologyKey: " CLIQUE ", labelSelector: {}}]}}");
    gang_scene_pod(&scene, 1, 1, "", "");
    gang_scene_load(&scene);
    gang_scene_workers(&scene, 2, 4);
    EXPECT("p0 ", 0);
}

Test(gang_preemption, makes_room_on_the_nodes_that_members_are_tied_to)
{
    GANG_SCENE(scene);
    gang_scene_clique(&scene, "a", 20);
    for (size_t i = 0; i < 40; i++)
        gang_scene_pod(&scene, i % 20, i < 20 ? 4 : 0, "", "");
    gang_scene_load(&scene);
    for (int node = 0; node < 20; node += 3)
        gang_scene_members(&scene, 1, "",
                           snug_arena_printf(&scene.world.arena,
                                             GPUS(4) "priority: 9, nodeSelector: {" HOST ": n%d}",
                                             node));
    EXPECT("p0 p3 p6 p9 p12 p15 p18 ", 0);
}

/* The rest is against every set of victims on a random small cluster. */

enum {
    NODES = 5,
    MOST_PODS = 10,
    JOBS = 2,
};

struct problem {
    unsigned clique[NODES], free[NODES];
    struct {
        unsigned node, gpus, job; /* job 0 is none */
        int priority;
        bool has_budget;
    } pods[MOST_PODS];
    size_t pod_count;
    unsigned count, gpus, extra_gpus; /* the last are those of one more member, if not 0 */
    unsigned segment_size;            /* the count for `within`, and 1 for no rule */
    int64_t allowed;
};

static bool holds(const struct problem *problem, const unsigned *free, unsigned only_clique)
{
    unsigned room[2] = { 0 };
    for (size_t node = 0; node < NODES; node++)
        room[problem->clique[node]] += free[node] / problem->gpus;
    const unsigned size = problem->segment_size;
    return size == problem->count && only_clique < 2
               ? room[only_clique] >= size
               : (room[0] / size + room[1] / size) * size >= problem->count;
}

static bool fits_without(const struct problem *problem, unsigned victims)
{
    unsigned free[NODES];
    memcpy(free, problem->free, sizeof free);
    for (size_t i = 0; i < problem->pod_count; i++)
        free[problem->pods[i].node] += victims >> i & 1 ? problem->pods[i].gpus : 0;
    for (size_t node = 0; node < NODES; node++) {
        if (free[node] < problem->extra_gpus)
            continue;
        free[node] -= problem->extra_gpus;
        if (holds(problem, free, problem->clique[node]))
            return true;
        free[node] += problem->extra_gpus;
    }
    return false;
}

static snug_cost cost_of(const struct problem *problem, unsigned victims)
{
    unsigned lost_jobs = 0;
    int64_t budget_used = 0;
    snug_cost cost = SNUG_NO_COST;
    for (size_t i = 0; i < problem->pod_count; i++)
        lost_jobs |= (victims >> i & 1) << problem->pods[i].job;
    for (size_t i = 0; i < problem->pod_count; i++) {
        const int priority = problem->pods[i].priority;
        if (!(victims >> i & 1) && !((lost_jobs & ~1U) >> problem->pods[i].job & 1))
            continue;
        cost.pods++;
        cost.priority_sum += priority;
        cost.highest_priority = priority > cost.highest_priority ? priority : cost.highest_priority;
        budget_used += problem->pods[i].has_budget;
    }
    cost.beyond_budget = budget_used > problem->allowed ? budget_used - problem->allowed : 0;
    return cost;
}

static void add_pods(test_random *random, gang_scene *scene, struct problem *problem, unsigned node)
{
    snug_arena *arena = &scene->world.arena;
    problem->free[node] = 4;
    while (problem->free[node] > 0 && problem->pod_count < MOST_PODS && random_chance(random, 85)) {
        const unsigned gpus = random_between(random, 1, problem->free[node]);
        const unsigned job = random_chance(random, 40) ? random_between(random, 1, JOBS) : 0;
        const int priority = random_chance(random, 10) ? 500 : (int)random_between(random, 1, 3);
        const bool has_budget = random_chance(random, 25);
        gang_scene_pod(scene, node, gpus,
                       snug_arena_printf(arena, "labels: {app: %s, %s: j%u}",
                                         has_budget ? "web" : "other",
                                         job ? "jobset.sigs.k8s.io/jobset-name" : "none", job),
                       snug_arena_printf(arena, "priority: %d", priority));
        problem->pods[problem->pod_count].node = node;
        problem->pods[problem->pod_count].gpus = gpus;
        problem->pods[problem->pod_count].job = job;
        problem->pods[problem->pod_count].priority = priority;
        problem->pods[problem->pod_count++].has_budget = has_budget;
        problem->free[node] -= gpus;
    }
}

static void make_problem(test_random *random, gang_scene *scene, struct problem *problem)
{
    for (unsigned node = 0; node < NODES; node++) {
        problem->clique[node] = random_below(random, 2);
        gang_scene_node(scene, 0, CLIQUE ": c%u", problem->clique[node]);
        add_pods(random, scene, problem, node);
    }
    problem->allowed = random_below(random, 3);
    snug_text_printf(&scene->yaml, BUDGET("web", "%d"), (int)problem->allowed);
    gang_scene_load(scene);

    const unsigned rule = random_below(random, 3);
    problem->count = rule == 2 ? 4 : random_between(random, 2, 4);
    problem->gpus = random_between(random, 1, 4);
    problem->segment_size = rule == 0 ? 1 : rule == 1 ? problem->count : 2;
    problem->extra_gpus = rule != 2 && random_chance(random, 30) ? random_between(random, 1, 4) : 0;
    gang_scene_workers(scene, problem->count, problem->gpus);
    gang_scene_workers(scene, problem->extra_gpus > 0, problem->extra_gpus);
    scene->request.within = rule == 1 ? CLIQUE : NULL;
    scene->request.segment_within = rule == 2 ? CLIQUE : NULL;
    scene->request.segment_size = 2;
}

static bool find_cheapest(const struct problem *problem, bool is_strict, snug_cost *cheapest)
{
    unsigned immune = 0;
    bool found = false;
    for (size_t i = 0; i < problem->pod_count; i++)
        immune |= (unsigned)(problem->pods[i].priority >= 100) << i;
    for (unsigned victims = 0; victims < 1U << problem->pod_count; victims++) {
        const snug_cost cost = cost_of(problem, victims);
        if ((victims & immune) != 0 || (is_strict && cost.beyond_budget > 0) ||
            (found && snug_cost_compare(cost, *cheapest) >= 0) || !fits_without(problem, victims))
            continue;
        *cheapest = cost;
        found = true;
    }
    return found;
}

Test(gang_preemption, finds_the_cheapest_victims_and_none_that_could_stay)
{
    unsigned with_victims = 0;
    for (unsigned seed = 0; seed < 1000; seed++) {
        test_random random = { seed };
        GANG_SCENE(scene);
        struct problem problem = { 0 };
        make_problem(&random, &scene, &problem);
        const bool is_strict = random_chance(&random, 30);
        snug_cost cheapest = SNUG_NO_COST;
        const bool found = find_cheapest(&problem, is_strict, &cheapest);
        const snug_gang_preemption preemption = preempt(&scene, (snug_preempt_policy){ is_strict });
        cr_assert_eq(preemption.placement.verdict == SNUG_GANG_FITS, found, "seed %u", seed);
        unsigned victims = 0;
        for (size_t i = 0; i < preemption.option_count; i++)
            for (size_t v = 0; v < preemption.options[i].victim_count; v++)
                victims |= 1U << (preemption.options[i].victims[v].assignment->pod->name[1] - '0');
        cr_assert_eq(fits_without(&problem, victims), found, "seed %u", seed);
        cr_assert_eq(snug_cost_compare(cost_of(&problem, victims), cheapest), 0, "seed %u", seed);
        cr_assert_eq(preemption.cost.pods, cheapest.pods, "seed %u", seed);
        for (unsigned pod = 1; pod <= victims; pod <<= 1)
            cr_assert(!(victims & pod) || !fits_without(&problem, victims & ~pod), "seed %u", seed);
        with_victims += victims != 0;
    }
    cr_assert_gt(with_victims, 300);
}
