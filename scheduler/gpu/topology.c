#include "scheduler/gpu/topology.h"

_Static_assert(sizeof(snug_topology) == 3 * sizeof(uint64_t) + sizeof(uint8_t[SNUG_MAX_GPUS]) +
                                            sizeof(uint8_t[SNUG_MAX_GPUS][SNUG_MAX_GPUS]) +
                                            4 * sizeof(snug_gpu_mask[SNUG_MAX_GPUS]),
               "snug_topology is compared as memory, so it must have no padding");

snug_gpu_mask snug_gpu_reach(const snug_gpu_mask *peers, snug_gpu_mask within, unsigned gpu)
{
    snug_gpu_mask reached = snug_gpu_bit(gpu), visited = 0;
    while (reached != visited && (within & ~reached)) {
        const unsigned next = (unsigned)__builtin_ctzll(reached & ~visited);
        visited |= snug_gpu_bit(next);
        reached |= peers[next] & within;
    }
    return reached;
}

snug_gpu_mask snug_topology_island(const snug_topology *topology, snug_gpu_mask within,
                                   unsigned gpu)
{
    return snug_gpu_reach(topology->nvlink_peers, within, gpu);
}

bool snug_topology_has_nics(const snug_topology *topology)
{
    for (unsigned gpu = 0; topology != NULL && gpu < topology->count; gpu++)
        if (topology->nic_link[gpu] != 0)
            return true;
    return false;
}

static const char *const pcie[] = { "unknown", "SYS", "NODE", "PHB", "PXB", "PIX" };

static bool take(snug_bytes *word, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (word->length < length || memcmp(word->data, prefix, length) != 0)
        return false;
    *word = (snug_bytes){ word->data + length, word->length - length };
    return true;
}

uint8_t snug_pcie_link_take(snug_bytes *word)
{
    for (unsigned link = SNUG_LINK_SYS; link <= SNUG_LINK_PIX; link++)
        if (take(word, pcie[link]))
            return (uint8_t)link;
    return take(word, "SOC") ? SNUG_LINK_SYS : 0;
}

void snug_topology_format_link(snug_text *out, const snug_topology *topology, unsigned link)
{
    if (link < SNUG_LINK_NV1)
        snug_text_puts(out, pcie[link]);
    else if (topology->vendor == SNUG_VENDOR_AMD)
        snug_text_puts(out, "XGMI");
    else
        snug_text_printf(out, "NV%u", link - SNUG_LINK_PIX);
}

static snug_gpu_mask peers_from(const snug_topology *topology, unsigned gpu, unsigned weakest)
{
    snug_gpu_mask peers = snug_gpu_bit(gpu);
    for (unsigned other = 0; other < topology->count; other++) {
        if (topology->link[gpu][other] >= weakest)
            peers |= snug_gpu_bit(other);
    }
    return peers;
}

static bool are_twins(const snug_topology *topology, unsigned a, unsigned b)
{
    const snug_gpu_mask *numa = topology->numa_peers;
    const bool both_alone = numa[a] == snug_gpu_bit(a) && numa[b] == snug_gpu_bit(b);
    if ((numa[a] != numa[b] && !both_alone) ||
        snug_nic_distance_of(topology->nic_link[a]) != snug_nic_distance_of(topology->nic_link[b]))
        return false;
    for (unsigned other = 0; other < topology->count; other++) {
        if (other != a && other != b && topology->link[a][other] != topology->link[b][other])
            return false;
    }
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t fingerprint(const snug_topology *topology)
{
    uint64_t hash = mix(mix(1, topology->count), topology->vendor);
    for (unsigned a = 0; a < topology->count; a++) {
        hash = mix(mix(hash, topology->numa_peers[a]), topology->nic_link[a]);
        for (unsigned b = 0; b < a; b++)
            hash = mix(hash, topology->link[a][b]);
    }
    return hash;
}

void snug_topology_finish(snug_topology *topology)
{
    for (unsigned gpu = 0; gpu < topology->count; gpu++) {
        topology->numa_peers[gpu] |= snug_gpu_bit(gpu);
        topology->nvlink_peers[gpu] = peers_from(topology, gpu, SNUG_LINK_NV1);
        topology->switch_peers[gpu] = peers_from(topology, gpu, SNUG_LINK_PXB);
        topology->beside_nic |= topology->nic_link[gpu] >= SNUG_LINK_PXB ? snug_gpu_bit(gpu) : 0;
    }
    for (unsigned a = 0; a < topology->count; a++) {
        for (unsigned b = 0; b < topology->count; b++)
            topology->twins[a] |= are_twins(topology, a, b) ? snug_gpu_bit(b) : 0;
    }
    topology->fingerprint = fingerprint(topology);
}
