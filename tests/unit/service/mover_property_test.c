/* Random clusters, in which controllers lag, other pods arrive and the leader keeps changing. */
#include <criterion/parameterized.h>

#include "tests/unit/random.h"
#include "tests/unit/service/fake_cluster.h"

enum {
    ROUNDS = 8,
    NODES = 4,
    TURNS = 120, /* of a quarter of a second */
    MOST = 48,
};

static const char *const nodes[NODES] = { "a", "b", "c", "d" };

struct world {
    test_random random;
    snug_arena arena;
    unsigned names;
    fake_pod *pods[MOST], *successors[MOST];
    size_t count, originals;
    fake_pod *wide;
};

static const char *new_name(struct world *world)
{
    return snug_arena_printf(&world->arena, "p%u", world->names++);
}

static fake_pod *add(struct world *world, fake_pod pod)
{
    pod.name = new_name(world);
    return world->pods[world->count++] = add_pod(pod);
}

static void fill(struct world *world, const char *node)
{
    for (unsigned gpu = 0; gpu < 4;) {
        const unsigned size = random_between(&world->random, 1, gpu == 0 ? 3 : 4 - gpu);
        if (gpu > 0 && random_chance(&world->random, 55)) {
            gpu++;
            continue;
        }
        const char *gpus =
            snug_arena_copy(&world->arena, &"0,1,2,3"[2 * (size_t)gpu], 2 * size - 1);
        add(world, (fake_pod){ NULL, (int)size, .node = node, gpus, .owner = new_name(world),
                               .movable = random_chance(&world->random, 85) ? "true" : NULL });
        gpu += size;
    }
}

/* A ReplicaSet replaces a pod that terminates, and a StatefulSet only one that has gone. */
static void run_controllers(struct world *world)
{
    for (size_t i = 0; i < world->originals; i++) {
        fake_pod *pod = world->pods[i];
        if (pod->deleted_at == 0)
            continue;
        if (!pod->is_gone && random_chance(&world->random, 30))
            remove_pod(pod);
        if (world->successors[i] == NULL && (i % 2 || pod->is_gone) &&
            random_chance(&world->random, 30))
            world->successors[i] =
                add(world, (fake_pod){ NULL, pod->gpus, .owner = pod->owner, .movable = "true" });
    }
}

static void run_scheduler(struct world *world)
{
    for (size_t i = world->count; i-- > 0;) {
        const fake_pod *pod = world->pods[i];
        if (pod->node != NULL || random_chance(&world->random, 50))
            continue;
        const char *node = filter_among(pod, "a b c d");
        if (strlen(node) == 1)
            bind_pod(pod, node);
    }
}

/* Whether any pod moved. */
static bool play(struct world *world)
{
    for (size_t i = 0; i < NODES; i++)
        fill(world, nodes[i]);
    world->originals = world->count;
    const bool needs_nvlink = random_chance(&world->random, 30);
    world->wide =
        add(world, (fake_pod){ NULL, needs_nvlink ? 2 : (int)random_between(&world->random, 3, 4),
                               .needs_nvlink = needs_nvlink, .is_unschedulable = true });
    for (unsigned turn = 0, intruders = 0; turn < TURNS; turn++) {
        pass_time(250);
        if (random_chance(&world->random, 5)) {
            restart_mover();
            take_over();
        }
        if (world->wide->moves != NULL && intruders < 3 && random_chance(&world->random, 20)) {
            add(world, (fake_pod){ NULL, 1 });
            intruders++;
        }
        run_controllers(world);
        run_scheduler(world);
    }
    size_t moved = 0;
    for (size_t i = 0; i < world->originals; i++) {
        const fake_pod *pod = world->pods[i], *successor = world->successors[i];
        if (pod->deleted_at == 0)
            continue;
        moved++;
        cr_assert_not_null(pod->movable);
        cr_assert(successor->node && successor->moved && successor->deleted_at == 0, "%s: %s",
                  pod->name, world->wide->moves);
    }
    cr_assert(moved == 0 || world->wide->node != NULL, "%s: %s", world->wide->moving.message,
              world->wide->moves);
    return moved > 0;
}

ParameterizedTestParameters(service_mover_property, moves_start_the_pod_and_strand_nobody)
{
    static unsigned seeds[] = { 1, 2, 3, 4 };
    return cr_make_param_array(unsigned, seeds, SNUG_COUNT(seeds));
}

ParameterizedTest(const unsigned *seed, service_mover_property,
                  moves_start_the_pod_and_strand_nobody, .init = start_fake_cluster,
                  .fini = stop_fake_cluster)
{
    service.defrag.is_on = true;
    service.defrag.limits = (snug_move_limits){ 2, 3600, 16 };
    for (size_t i = 0; i < NODES; i++)
        add_node(nodes[i]);
    struct world world = { { *seed } };
    unsigned with_moves = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        with_moves += play(&world);
        for (size_t i = 0; i < world.count; i++)
            remove_pod(world.pods[i]);
        pass_time(3000);
        world = (struct world){ world.random, world.arena, world.names };
    }
    cr_assert_gt(with_moves, 0);
    snug_arena_release(&world.arena);
}
