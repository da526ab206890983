#include "tests/unit/gpu/machines.h"

#include <criterion/criterion.h>

snug_topology machine_from_printout(const char *printout)
{
    snug_topology topology;
    snug_error error = { 0 };
    const snug_result result = snug_topology_parse(snug_bytes_of(printout), &topology, &error);
    cr_assert_eq(result, SNUG_OK, "line %u: %s\n%s", error.line, error.message, printout);
    return topology;
}

snug_topology machine_from_rows(const char *const *rows, const char *numa_nodes)
{
    snug_topology topology = { .count = (uint32_t)strlen(numa_nodes) };
    for (unsigned a = 0; a < topology.count; a++) {
        for (unsigned b = 0; b < topology.count; b++) {
            const char cell = rows[a][b];
            if (a != b)
                topology.link[a][b] = cell >= 'a' ? SNUG_LINK_NV1 + cell - 'a' : cell - '0';
            if (numa_nodes[a] == numa_nodes[b])
                topology.numa_peers[a] |= snug_gpu_bit(b);
        }
    }
    snug_topology_finish(&topology);
    return topology;
}

void machine_add_nics(snug_topology *topology, const char *links)
{
    memset(topology->twins, 0, sizeof topology->twins);
    for (unsigned gpu = 0; gpu < topology->count; gpu++)
        topology->nic_link[gpu] = (uint8_t)(links[gpu] - '0');
    snug_topology_finish(topology);
}

snug_topology machine_at_random(test_random *random, unsigned count)
{
    /* GPUs of one kind are linked alike. */
    const unsigned kinds = random_chance(random, 50) ? count : random_between(random, 1, 4);
    const unsigned nodes = random_between(random, 1, random_chance(random, 80) ? 3 : count);
    const unsigned lowest = random_between(random, SNUG_LINK_SYS, SNUG_LINK_PIX);
    const unsigned highest = random_between(random, lowest, SNUG_LINK_NV1 + 1);
    uint8_t links[SNUG_MAX_GPUS][SNUG_MAX_GPUS] = { 0 };
    for (unsigned a = 0; a < kinds; a++) {
        for (unsigned b = 0; b <= a; b++)
            links[a][b] = links[b][a] = (uint8_t)random_between(random, lowest, highest);
    }
    unsigned kind[SNUG_MAX_GPUS], node[SNUG_MAX_GPUS];
    for (unsigned gpu = 0; gpu < count; gpu++) {
        kind[gpu] = kinds == count ? gpu : random_below(random, kinds);
        node[gpu] = random_below(random, nodes);
    }
    snug_topology topology = { .count = count };
    for (unsigned a = 0; a < count; a++) {
        for (unsigned b = 0; b < count; b++) {
            topology.link[a][b] = a == b ? 0 : links[kind[a]][kind[b]];
            topology.numa_peers[a] |= node[a] == node[b] ? snug_gpu_bit(b) : 0;
        }
    }
    snug_topology_finish(&topology);
    return topology;
}

numa_digits machine_numa_digits(const snug_topology *topology)
{
    numa_digits digits = { 0 };
    for (unsigned gpu = 0; gpu < topology->count; gpu++)
        digits.text[gpu] = (char)('0' + snug_gpu_lowest(topology->numa_peers[gpu]));
    return digits;
}
