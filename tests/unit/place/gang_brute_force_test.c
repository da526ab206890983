/* A gang's placement against every way to put its members on a random small cluster. */
#include <criterion/criterion.h>

#include "tests/unit/place/gang_scene.h"
#include "tests/unit/random.h"

enum {
    MOST_NODES = 9,
    MOST_MEMBERS = 9,
    LEVELS = 3, /* zone, block and clique */
    NO_RULE = -1,
};

static const char *const level_keys[LEVELS] = { ZONE, BLOCK, CLIQUE };

struct problem {
    size_t node_count, count;
    unsigned paths[MOST_NODES][LEVELS]; /* a number for each domain */
    unsigned free[MOST_NODES], gpus[MOST_MEMBERS];
    int within, segment_within;
    size_t segment_size;
};

/* The domains of each level, and then the room in the cliques. */
struct merits {
    unsigned of[LEVELS + 1];
};

static void make_cluster(test_random *random, gang_scene *scene, struct problem *problem,
                         unsigned most_nodes)
{
    problem->node_count = random_between(random, 2, most_nodes);
    for (size_t id = 0; id < problem->node_count; id++) {
        const unsigned zone = random_below(random, 2), block = random_below(random, 2),
                       clique = random_below(random, 2);
        const unsigned taken = random_chance(random, 50) ? random_below(random, 5) : 0;
        gang_scene_node(scene, taken, ZONE ": z%u, " BLOCK ": b%u, " CLIQUE ": c%u", zone, block,
                        clique);
        memcpy(problem->paths[id],
               (unsigned[]){ zone, 2 * zone + block, 4 * zone + 2 * block + clique },
               sizeof problem->paths[id]);
        problem->free[id] = 4 - taken;
    }
    scene->world.cluster.topology_levels = (snug_level_keys){ level_keys, LEVELS };
    gang_scene_load(scene);
}

static void make_rule(test_random *random, gang_scene *scene, struct problem *problem)
{
    problem->within = random_chance(random, 40) ? (int)random_below(random, LEVELS) : NO_RULE;
    problem->segment_within =
        random_chance(random, 40) ? (int)random_between(random, 1, 2) : NO_RULE;
    problem->segment_size = random_between(random, 2, 4);
    scene->request.within = problem->within == NO_RULE ? NULL : level_keys[problem->within];
    scene->request.segment_within =
        problem->segment_within == NO_RULE ? NULL : level_keys[problem->segment_within];
    scene->request.segment_size = (uint32_t)problem->segment_size;
}

static bool obeys_rule(const struct problem *problem, const size_t *nodes, size_t rank)
{
    const unsigned *path = problem->paths[nodes[rank]];
    const unsigned *of_segment = problem->paths[nodes[rank - rank % problem->segment_size]];
    return (problem->within == NO_RULE ||
            path[problem->within] == problem->paths[nodes[0]][problem->within]) &&
           (problem->segment_within == NO_RULE ||
            path[problem->segment_within] == of_segment[problem->segment_within]);
}

static struct merits merits_of(const struct problem *problem, const size_t *nodes)
{
    struct merits merits = { 0 };
    unsigned used = 0;
    for (size_t level = 0; level < LEVELS; level++) {
        used = 0;
        for (size_t rank = 0; rank < problem->count; rank++)
            used |= 1U << problem->paths[nodes[rank]][level];
        merits.of[level] = (unsigned)__builtin_popcount(used);
    }
    for (size_t id = 0; id < problem->node_count; id++)
        if (used >> problem->paths[id][LEVELS - 1] & 1)
            merits.of[LEVELS] += problem->free[id] / problem->gpus[0];
    return merits;
}

static bool is_better(struct merits a, struct merits b)
{
    size_t at = 0;
    while (at < LEVELS && a.of[at] == b.of[at])
        at++;
    return a.of[at] < b.of[at];
}

struct enumeration {
    const struct problem *problem;
    size_t nodes[MOST_MEMBERS];
    unsigned used[MOST_NODES];
    struct merits best;
    bool found;
};

static void enumerate(struct enumeration *all, size_t rank)
{
    const struct problem *problem = all->problem;
    if (rank == problem->count) {
        const struct merits merits = merits_of(problem, all->nodes);
        all->best = !all->found || is_better(merits, all->best) ? merits : all->best;
        all->found = true;
        return;
    }
    const bool can_swap = rank > 0 && problem->gpus[rank] == problem->gpus[rank - 1] &&
                          (problem->segment_within == NO_RULE || rank % problem->segment_size != 0);
    for (size_t id = can_swap ? all->nodes[rank - 1] : 0; id < problem->node_count; id++) {
        all->nodes[rank] = id;
        all->used[id] += problem->gpus[rank];
        if (all->used[id] <= problem->free[id] && obeys_rule(problem, all->nodes, rank))
            enumerate(all, rank + 1);
        all->used[id] -= problem->gpus[rank];
    }
}

/* Places the gang, and requires that it fits if it can, and obeys its rule. */
static bool place(gang_scene *scene, struct enumeration *all, size_t *nodes, unsigned seed)
{
    for (size_t rank = 0; rank < all->problem->count; rank++)
        gang_scene_workers(scene, 1, all->problem->gpus[rank]);
    enumerate(all, 0);
    cr_assert_eq(gang_scene_place(scene), all->found, "seed %u", seed);
    for (size_t rank = 0; all->found && rank < all->problem->count; rank++) {
        nodes[rank] = scene->result.placements[rank].node->id;
        cr_assert(obeys_rule(all->problem, nodes, rank), "seed %u", seed);
    }
    return all->found;
}

static unsigned count_runs(const struct problem *problem, const size_t *nodes, size_t level)
{
    unsigned runs = 1;
    for (size_t rank = 1; rank < problem->count; rank++)
        runs += problem->paths[nodes[rank]][level] != problem->paths[nodes[rank - 1]][level];
    return runs;
}

Test(gang_brute_force, alike_members_take_the_fewest_domains_and_the_tightest_in_rank_order)
{
    unsigned fitting = 0;
    for (unsigned seed = 0; seed < 1500; seed++) {
        test_random random = { seed };
        GANG_SCENE(scene);
        struct problem problem = { .count = random_between(&random, 1, MOST_MEMBERS) };
        make_cluster(&random, &scene, &problem, MOST_NODES);
        make_rule(&random, &scene, &problem);
        const unsigned gpus = random_between(&random, problem.count > 5 ? 2 : 1, 4);
        for (size_t rank = 0; rank < problem.count; rank++)
            problem.gpus[rank] = gpus;
        struct enumeration all = { &problem };
        size_t nodes[MOST_MEMBERS] = { 0 };
        if (!place(&scene, &all, nodes, seed))
            continue;
        fitting++;
        const struct merits merits = merits_of(&problem, nodes);
        /* Inside the segments' domains, narrower ones are chosen only afterwards. */
        const int exact = problem.segment_within > problem.within && problem.segment_within < 2
                              ? problem.segment_within
                              : LEVELS;
        for (int level = 0; level <= exact; level++)
            cr_assert_eq(merits.of[level], all.best.of[level], "seed %u, level %d", seed, level);
        for (size_t level = 0; level < LEVELS; level++)
            cr_assert_eq(count_runs(&problem, nodes, level), merits.of[level], "seed %u", seed);
    }
    cr_assert(fitting > 400 && fitting < 1100, "%u fit", fitting);
}

Test(gang_brute_force, members_of_several_sizes_fit_if_they_can)
{
    unsigned fitting = 0;
    for (unsigned seed = 0; seed < 1000; seed++) {
        test_random random = { seed };
        GANG_SCENE(scene);
        struct problem problem = { .count = random_between(&random, 2, 6) };
        make_cluster(&random, &scene, &problem, 6);
        make_rule(&random, &scene, &problem);
        for (size_t rank = 0; rank < problem.count; rank++)
            problem.gpus[rank] = random_between(&random, 1, 4);
        size_t nodes[MOST_MEMBERS] = { 0 };
        fitting += place(&scene, &(struct enumeration){ &problem }, nodes, seed);
    }
    cr_assert(fitting > 200 && fitting < 800, "%u fit", fitting);
}
