/* snugd's choices and the agent's, played together against a kubelet that admits in any order. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "scheduler/gpu/subsets.h"
#include "scheduler/model/node/handout.h"
#include "server/agent/holdings.h"
#include "server/agent/preference.h"
#include "tests/unit/gpu/machines.h"

enum {
    MOST_PODS = 16
};

typedef enum listing {
    IN_TURN, /* as Kubernetes 1.34 lists a pod: from when its admission begins */
    AT_ONCE,
    ONCE_ADMITTED,
    NEVER,
    LISTINGS
} listing;

/* A negative size is an init container that runs to completion. */
static const struct shape {
    int containers[3];
    unsigned count;
    snug_gpu_step steps[2];
} shapes[] = {
    { { 1 }, 1, { { 1 } } },
    { { 2 }, 2, { { 2 } } },
    { { 3 }, 3, { { 3 } } },
    { { 1, 1 }, 2, { { 1 }, { 1 } } },
    { { 2, 1 }, 3, { { 2 }, { 1 } } },
    { { -2, 2 }, 2, { { 2 } } },
    { { -2, 1 }, 2, { { 2 } } },
    { { -1, 3 }, 3, { { 1 }, { 3, 1 } } },
    { { -2, 1, 2 }, 3, { { 2 }, { 2, 1 } } },
};

struct world {
    test_random random;
    snug_topology topology;
    size_t count;
    const struct shape *shapes[MOST_PODS];
    snug_gpu_pod gpu_pods[MOST_PODS];
    snug_gpu_mask given[MOST_PODS], lasting[MOST_PODS], taken;
    snug_allocations allocations;
};

/* Binds what snugd would of a burst of pods, none of which is admitted meanwhile. */
static void bind_burst(struct world *world)
{
    const snug_machine machine = { .gpus = { .all = snug_gpu_first(world->topology.count),
                                             .topology = &world->topology } };
    snug_pod pods[MOST_PODS];
    snug_assignment assignments[MOST_PODS], *items[MOST_PODS];
    snug_node node = { &machine, .report = &(snug_agent_report){ SNUG_AGENT_ENFORCE },
                       .assignments.items = items };
    const struct shape *common = &shapes[random_below(&world->random, SNUG_COUNT(shapes))];
    for (unsigned tries = 0; tries < MOST_PODS; tries++) {
        const struct shape *shape = random_chance(&world->random, 60)
                                        ? common
                                        : &shapes[random_below(&world->random, SNUG_COUNT(shapes))];
        const snug_demand links = shape->count > 1 ? 1U << random_below(&world->random, 4) >> 1 : 0;
        const snug_gpu_ask ask = {
            .count = shape->count,
            .steps = { shape->steps, shape->steps[1].size ? 2 : 1 },
            .demand = links | (random_chance(&world->random, 20) ? SNUG_DEMAND_NIC : 0),
        };
        const snug_gpu_mask gpus = snug_handout(NULL, &node, &ask, snug_node_free_gpus(&node)).gpus;
        if (gpus == 0 || snug_handout_rival(NULL, &node, &ask) != NULL)
            continue;
        const size_t at = world->count++;
        pods[at] = (snug_pod){ .gpu = ask, .started = INT64_MAX };
        assignments[at] =
            (snug_assignment){ &pods[at], .state = SNUG_ASSIGNMENT_BOUND, .gpus = gpus };
        items[node.assignments.count++] = &assignments[at];
        node.taken |= gpus;
        world->shapes[at] = shape;
        world->gpu_pods[at] = (snug_gpu_pod){ .count = shape->count,
                                              .steps = { shape->steps[0], shape->steps[1] },
                                              .step_count = ask.steps.count,
                                              .demand = ask.demand,
                                              .stated = gpus,
                                              .created = random_below(&world->random, 3) };
        snprintf(world->gpu_pods[at].uid, sizeof world->gpu_pods[at].uid, "%02zu", at);
    }
}

static snug_gpu_mask any_few(struct world *world, snug_gpu_mask of, unsigned count)
{
    while (snug_gpu_count(of) > count)
        of &= ~snug_gpu_bit(random_below(&world->random, world->topology.count));
    return of;
}

static void admit(struct world *world, size_t pod, listing when)
{
    snug_gpu_pod *gpu_pod = &world->gpu_pods[pod];
    snug_gpu_mask reusable = 0, lasting = 0;
    gpu_pod->listed = when == IN_TURN || when == AT_ONCE;
    const int *containers = world->shapes[pod]->containers;
    for (size_t i = 0; i < SNUG_COUNT(shapes->containers) && containers[i] != 0; i++) {
        const unsigned size = (unsigned)abs(containers[i]);
        const snug_gpu_mask offered =
            (snug_gpu_first(world->topology.count) & ~world->taken) | reusable;
        snug_gpu_mask gpus = any_few(world, reusable, size);
        if (snug_gpu_count(gpus) < size)
            gpus = snug_prefer(&world->topology, (snug_gpu_pods){ world->gpu_pods, world->count },
                               (snug_container_ask){ offered, reusable, size })
                       .gpus;
        cr_assert(snug_gpu_count(gpus) == size && (gpus & ~offered) == 0);
        snug_allocations_add(&world->allocations, gpus);
        world->taken |= world->given[pod] |= gpus;
        reusable = containers[i] < 0 ? reusable | gpus : reusable & ~gpus;
        lasting |= containers[i] < 0 ? 0 : gpus;
        gpu_pod->seen = gpu_pod->listed ? lasting : 0;
    }
    world->lasting[pod] = lasting;
    gpu_pod->listed = when != NEVER;
    gpu_pod->seen = gpu_pod->listed ? lasting : 0;
    gpu_pod->started = random_chance(&world->random, 30);
}

static void expect_reported(struct world *world, unsigned seed)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_agent_report report;
    for (size_t i = 0; i < world->count; i++) {
        world->gpu_pods[i].started = true;
        world->gpu_pods[i].seen = world->lasting[i];
    }
    cr_assert_eq(snug_holdings_find((snug_gpu_pods){ world->gpu_pods, world->count },
                                    &world->allocations, NULL, &arena, &report),
                 SNUG_OK);
    cr_assert_eq(report.holding_count, world->count, "seed %u", seed);
    for (size_t i = 0; i < world->count; i++)
        cr_assert(report.holdings[i].gpus == world->given[i] && report.holdings[i].enforced,
                  "seed %u, pod %zu", seed, i);
}

Test(agent_admission, meets_every_demand_in_any_order)
{
    unsigned swaps = 0;
    for (unsigned seed = 0; seed < 4000; seed++) {
        struct world world = { { seed } };
        const listing when = seed % LISTINGS;
        world.topology = machine_at_random(&world.random, random_between(&world.random, 4, 10));
        machine_add_nics(&world.topology, &"5514455124551"[seed % 3]);
        bind_burst(&world);
        size_t order[MOST_PODS] = { 0 };
        for (size_t i = 0; i < world.count; i++) {
            const size_t other = random_below(&world.random, (unsigned)i + 1);
            order[i] = order[other];
            order[other] = i;
            world.gpu_pods[i].listed = when == AT_ONCE;
        }
        for (size_t i = 0; i < world.count; i++)
            admit(&world, order[i], when);
        for (size_t i = 0; i < world.count; i++) {
            const snug_gpu_pod *gpu_pod = &world.gpu_pods[i];
            cr_assert(snug_gpu_meets(&world.topology, world.given[i], gpu_pod->demand),
                      "seed %u, pod %zu", seed, i);
            cr_assert(when != IN_TURN || world.given[i] == gpu_pod->stated, "seed %u", seed);
            swaps += world.given[i] != gpu_pod->stated;
        }
        expect_reported(&world, seed);
    }
    cr_expect_gt(swaps, 1000);
}

Test(agent_admission, answers_whatever_it_is_asked)
{
    const snug_topology pairs =
        machine_from_rows((const char *[]){ "-1a1", "1-1a", "a1-1", "1a1-" }, "0101");
    snug_gpu_pod promised = { .count = 2, .steps = { { 2 } }, .step_count = 1, .stated = 0x5 };
    snug_gpu_pod absurd = { .count = 2, .steps = { { 2 } }, .step_count = 1, .stated = 0x300 };
    const struct {
        const char *name;
        snug_gpu_pod *gpu_pod;
        snug_container_ask ask;
        snug_gpu_mask want;
    } rows[] = {
        { "an unknown pod keeps off promised GPUs", &promised, { 0xd, 0, 1 }, 0x8 },
        { "unless there are no others", &promised, { 0xf, 0, 4 }, 0xf },
        { "its init container's GPU is built on", &promised, { 0xf, 0x2, 2 }, 0xa },
        { "an annotation beyond the machine", &absurd, { 0xe, 0, 2 }, 0xa },
        { "more than is on offer", &promised, { 0x3, 0, 3 }, 0 },
        { "nothing", &promised, { 0xf, 0, 0 }, 0 },
        { "fewer than must be reused", &promised, { 0xf, 0x3, 1 }, 0 },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        cr_expect_eq(snug_prefer(&pairs, (snug_gpu_pods){ rows[i].gpu_pod, 1 }, rows[i].ask).gpus,
                     rows[i].want, "%s", rows[i].name);
}
