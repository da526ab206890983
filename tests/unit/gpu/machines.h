/* Made-up machines for the GPU tests. None is a capture from real hardware. */
#pragma once

#include "scheduler/gpu/topology.h"
#include "tests/unit/random.h"

/* Fails the test unless the printout reads. */
snug_topology machine_from_printout(const char *printout);

/* One string a row and one character a link: 1 to 5 for SYS to PIX, a for NV1, b for NV2... */
snug_topology machine_from_rows(const char *const *rows, const char *numa_nodes);

/* One character for each GPU: the link to its nearest NIC. */
void machine_add_nics(snug_topology *topology, const char *links);

/* Anything from a few kinds of link, which makes ties and twins, to no two links alike. */
snug_topology machine_at_random(test_random *random, unsigned count);

/* A digit for each GPU: the lowest index on its NUMA node. */
typedef struct numa_digits {
    char text[SNUG_MAX_GPUS + 1];
} numa_digits;

numa_digits machine_numa_digits(const snug_topology *topology);
