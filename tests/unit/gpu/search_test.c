/* Compares the search with brute force that reads only a topology's links, NICs and NUMA nodes. */
#include <criterion/criterion.h>

#include "scheduler/gpu/choice.h"
#include "tests/unit/gpu/machines.h"

enum {
    SAME_NUMA_NODE = 0, /* in place of a weakest allowed link */
    MERITS = 10,
};

typedef struct gpu_list {
    unsigned size, gpu[SNUG_MAX_GPUS];
} gpu_list;

static gpu_list list_of(snug_gpu_mask mask)
{
    gpu_list list = { 0 };
    SNUG_EACH_GPU (gpu, mask)
        list.gpu[list.size++] = gpu;
    return list;
}

static bool joined(const snug_topology *machine, unsigned a, unsigned b, unsigned weakest)
{
    return weakest == SAME_NUMA_NODE ? machine->numa_peers[a] == machine->numa_peers[b]
                                     : machine->link[a][b] >= weakest;
}

typedef struct grouping {
    int groups, squares;
} grouping;

static grouping group(const snug_topology *machine, const gpu_list *list, unsigned weakest)
{
    unsigned label[SNUG_MAX_GPUS];
    for (unsigned i = 0; i < list->size; i++) {
        label[i] = i;
        for (unsigned j = 0; j < i; j++) {
            const unsigned merged = label[j];
            if (merged == i || !joined(machine, list->gpu[i], list->gpu[j], weakest))
                continue;
            for (unsigned k = 0; k < i; k++)
                label[k] = label[k] == merged ? i : label[k];
        }
    }
    grouping found = { 0 };
    for (unsigned i = 0; i < list->size; i++) {
        found.groups += label[i] == i;
        for (unsigned j = 0; j < list->size; j++)
            found.squares += label[i] == label[j];
    }
    return found;
}

static bool meets(const snug_topology *machine, snug_gpu_mask gpus, snug_demand demand)
{
    const gpu_list list = list_of(gpus);
    for (unsigned i = 0; i < list.size; i++)
        if ((demand & SNUG_DEMAND_NIC) && machine->nic_link[list.gpu[i]] < SNUG_LINK_PXB)
            return false;
    return !((demand & SNUG_DEMAND_NVLINK) && group(machine, &list, SNUG_LINK_NV1).groups > 1) &&
           !((demand & SNUG_DEMAND_PCIE_SWITCH) &&
             group(machine, &list, SNUG_LINK_PXB).groups > 1) &&
           !((demand & SNUG_DEMAND_NUMA) && group(machine, &list, SAME_NUMA_NODE).groups > 1);
}

static int total(const snug_topology *machine, const gpu_list *list, int *weakest)
{
    int sum = 0;
    *weakest = UINT8_MAX;
    for (unsigned i = 0; i < list->size; i++) {
        for (unsigned j = 0; j < i; j++) {
            const int link = machine->link[list->gpu[i]][list->gpu[j]];
            sum += link;
            *weakest = link < *weakest ? link : *weakest;
        }
    }
    return sum;
}

typedef struct judged {
    snug_gpu_mask gpus;
    int merits[MERITS];
} judged;

static judged judge(const snug_topology *machine, snug_gpu_mask free, snug_gpu_mask gpus,
                    bool prefers_nic)
{
    const gpu_list taken = list_of(gpus), left = list_of(free & ~gpus);
    int weakest, weakest_left;
    const int sum = total(machine, &taken, &weakest);
    int tier = 0, farthest = SNUG_LINK_PXB, nearness = 0;
    for (unsigned i = 0; prefers_nic && i < taken.size; i++) {
        const int link = machine->nic_link[taken.gpu[i]];
        farthest = link < farthest ? link : farthest;
        nearness += link < SNUG_LINK_PXB ? link : SNUG_LINK_PXB;
    }
    if (prefers_nic)
        tier = meets(machine, gpus, SNUG_DEMAND_NVLINK) ? 3
               : meets(machine, gpus, SNUG_DEMAND_PCIE_SWITCH)
                   ? 2
                   : meets(machine, gpus, SNUG_DEMAND_NUMA);
    return (judged){
        gpus,
        { tier, farthest, nearness, weakest, sum, -group(machine, &taken, SAME_NUMA_NODE).groups,
          group(machine, &left, SNUG_LINK_NV1).squares,
          group(machine, &left, SNUG_LINK_PXB).squares,
          group(machine, &left, SAME_NUMA_NODE).squares, total(machine, &left, &weakest_left) }
    };
}

static bool beats(const judged *a, const judged *b)
{
    for (int i = 0; i < MERITS; i++) {
        if (a->merits[i] != b->merits[i])
            return a->merits[i] > b->merits[i];
    }
    return a->gpus & snug_gpu_bit(snug_gpu_lowest(a->gpus ^ b->gpus));
}

static void compare_every_size(const snug_topology *machine, snug_gpu_mask free, snug_demand demand,
                               int round)
{
    judged best[SNUG_MAX_GPUS + 1] = { 0 };
    for (snug_gpu_mask gpus = free; gpus != 0; gpus = (gpus - 1) & free) {
        const bool allowed = meets(machine, gpus, demand);
        if (snug_gpu_meets(machine, gpus, demand) != allowed)
            cr_assert_fail("round %d: snug_gpu_meets is wrong", round);
        if (!allowed)
            continue;
        const judged set = judge(machine, free, gpus, demand & SNUG_PREFER_NIC);
        judged *rival = &best[snug_gpu_count(gpus)];
        if (rival->gpus == 0 || beats(&set, rival))
            *rival = set;
    }
    const unsigned largest = snug_gpu_largest(machine, free, demand);
    for (unsigned count = 1; count <= machine->count; count++) {
        cr_assert_eq(snug_gpu_choose(NULL, machine, free, count, demand).gpus, best[count].gpus,
                     "round %d, %u GPUs", round, count);
        cr_assert_eq(best[count].gpus != 0, count <= largest, "round %d, %u GPUs", round, count);
    }
}

Test(gpu_search, agrees_with_brute_force)
{
    test_random random = { 4 };
    for (int round = 0; round < 1500; round++) {
        const snug_topology machine = machine_at_random(&random, random_between(&random, 1, 10));
        const snug_gpu_mask busy = random_bits(&random);
        const snug_gpu_mask free = snug_gpu_first(machine.count) & (~busy | random_bits(&random));
        compare_every_size(&machine, free, random_below(&random, 8), round);
    }
}

static snug_topology machine_with_nics(test_random *random, unsigned count)
{
    snug_topology machine = machine_at_random(random, count);
    const unsigned lowest = random_between(random, SNUG_LINK_SYS, SNUG_LINK_PHB);
    char links[SNUG_MAX_GPUS];
    for (unsigned gpu = 0; gpu < count; gpu++)
        links[gpu] = (char)('0' + random_between(random, lowest, SNUG_LINK_PIX));
    machine_add_nics(&machine, links);
    return machine;
}

Test(gpu_search, agrees_with_brute_force_about_nics)
{
    test_random random = { 7 };
    for (int round = 0; round < 2000; round++) {
        const snug_topology machine = machine_with_nics(&random, random_between(&random, 1, 9));
        const snug_gpu_mask busy = random_bits(&random);
        const snug_gpu_mask free = snug_gpu_first(machine.count) & (~busy | random_bits(&random));
        compare_every_size(&machine, free, random_below(&random, 2 * SNUG_PREFER_NIC), round);
    }
}

Test(gpu_search, is_still_exact_at_16_gpus)
{
    test_random random = { 5 };
    for (int round = 0; round < 2; round++) {
        const snug_topology machine = machine_at_random(&random, 16);
        compare_every_size(&machine, snug_gpu_first(16), round ? SNUG_DEMAND_PCIE_SWITCH : 0,
                           round);
    }
}

Test(gpu_search, above_16_gpus_finds_a_set_whenever_there_is_one)
{
    test_random random = { 6 };
    for (int round = 0; round < 150; round++) {
        const snug_topology machine = machine_with_nics(&random, random_between(&random, 17, 64));
        const snug_gpu_mask free = snug_gpu_first(machine.count);
        const snug_demand demand = random_below(&random, 2 * SNUG_PREFER_NIC);
        const unsigned largest = snug_gpu_largest(&machine, free, demand);
        if (largest == 0)
            continue;
        const unsigned count = round % 5 ? random_between(&random, 1, largest) : largest;
        const snug_gpu_mask gpus = snug_gpu_choose(NULL, &machine, free, count, demand).gpus;
        cr_assert(snug_gpu_count(gpus) == count && !(gpus & ~free) && meets(&machine, gpus, demand),
                  "round %d", round);
        cr_assert_eq(snug_gpu_choose(NULL, &machine, free, largest + 1, demand).gpus, 0);
    }
}
