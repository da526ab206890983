/* A printout gives symmetric links, which print and read back, and from which sets can be chosen.
 */
#include "scheduler/gpu/choice.h"
#include "tests/fuzz/fuzz.h"

static void check_links(const snug_topology *topology)
{
    HOLDS(topology->count >= 1 && topology->count <= SNUG_MAX_GPUS);
    SNUG_EACH_GPU (a, snug_gpu_first(topology->count)) {
        SNUG_EACH_GPU (b, snug_gpu_first(topology->count)) {
            HOLDS(topology->link[a][b] == topology->link[b][a]);
            HOLDS((topology->link[a][b] == 0) == (a == b));
        }
        HOLDS(topology->numa_peers[a] & snug_gpu_bit(a));
        SNUG_EACH_GPU (peer, topology->numa_peers[a])
            HOLDS(topology->numa_peers[peer] == topology->numa_peers[a]);
    }
}

static void check_printing(const snug_topology *topology)
{
    SNUG_SCOPED(snug_text_release) snug_text printout = { 0 };
    int numa_nodes[SNUG_MAX_GPUS];
    for (unsigned gpu = 0; gpu < topology->count; gpu++)
        numa_nodes[gpu] = __builtin_ctzll(topology->numa_peers[gpu]);
    snug_topology_format(&printout, topology, numa_nodes);
    snug_topology again;
    HOLDS(snug_topology_parse(snug_text_bytes(&printout), &again, &(snug_error){ 0 }) == SNUG_OK);
    /* This printout has no NICs. */
    snug_topology expected = { .count = topology->count, .vendor = topology->vendor };
    memcpy(expected.link, topology->link, sizeof expected.link);
    memcpy(expected.numa_peers, topology->numa_peers, sizeof expected.numa_peers);
    snug_topology_finish(&expected);
    HOLDS(memcmp(&again, &expected, sizeof again) == 0);
}

static void check_choices(const snug_topology *topology, snug_demand demand)
{
    const snug_gpu_mask all = snug_gpu_first(topology->count);
    const unsigned largest = snug_gpu_largest(topology, all, demand);
    for (unsigned count = 1; count <= topology->count && count <= 4; count++) {
        const snug_gpu_mask gpus = snug_gpu_choose(NULL, topology, all, count, demand).gpus;
        HOLDS(snug_gpu_count(gpus) == (count <= largest ? count : 0));
        HOLDS(gpus == 0 || ((gpus & ~all) == 0 && snug_gpu_meets(topology, gpus, demand)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    snug_topology topology;
    snug_error error = { 0 };
    const snug_bytes input = { (const char *)data, size };
    if (!fuzz_accepted(snug_topology_parse(input, &topology, &error), &error))
        return 0;
    check_links(&topology);
    if (topology.vendor == SNUG_VENDOR_NVIDIA)
        check_printing(&topology);
    check_choices(&topology, (snug_demand)(size % 8));
    return 0;
}
