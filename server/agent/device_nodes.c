#include "server/agent/device_nodes.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* Where the GPU Operator shows its driver's container. */
#define DRIVER_ROOT "/run/nvidia/driver"

const char *const snug_control_nodes[SNUG_CONTROL_NODES] = {
    "/dev/nvidiactl",
    "/dev/nvidia-uvm",
    "/dev/nvidia-uvm-tools",
    "/dev/nvidia-modeset",
};

snug_device_node snug_device_node_of(const snug_device *gpu)
{
    snug_device_node node = { "" };
    if (gpu->minor >= 0)
        snprintf(node.path, sizeof node.path, "/dev/nvidia%d", gpu->minor);
    return node;
}

static bool exists(const char *host, const char *root, const char *path)
{
    char whole[PATH_MAX];
    struct stat about;
    snprintf(whole, sizeof whole, "%s%s%s", host, root, path);
    /* A link's target is the host's to resolve. */
    return lstat(whole, &about) == 0;
}

bool snug_host_has(const char *host, const char *path)
{
    return exists(host, "", path);
}

const char *snug_device_node_root(const char *host, const char *path)
{
    if (snug_is_empty(path))
        return NULL;
    return exists(host, "", path) ? "" : exists(host, DRIVER_ROOT, path) ? DRIVER_ROOT : NULL;
}
