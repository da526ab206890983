/* The files in /dev through which a container reaches NVIDIA's GPUs. */
#pragma once

#include "server/agent/inventory.h"

enum {
    SNUG_CONTROL_NODES = 4
};

/* What every container needs beside its GPUs. A host may lack some. */
extern const char *const snug_control_nodes[SNUG_CONTROL_NODES];

typedef struct snug_device_node {
    char path[32]; /* "" when unknown */
} snug_device_node;

snug_device_node snug_device_node_of(const snug_device *gpu);

/* `host` is where the host's / is, or "". */
bool snug_host_has(const char *host, const char *path);

/* The folder of the host below which it has this node, such as ""; NULL if it has none. */
const char *snug_device_node_root(const char *host, const char *path);
