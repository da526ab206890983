/* Which of a node's DRA devices are in use, and which of its whole GPUs that leaves. */
#include "scheduler/model/node/node.h"

/* A GPU is not to be had whole while a partition of it is in use. */
static snug_gpu_mask unavailable_gpus(const snug_node *node)
{
    const snug_devices *devices = node->machine->devices;
    int64_t left[SNUG_MAX_COUNTERS];
    snug_counters_left(devices, &node->devices->used, left);
    snug_gpu_mask gpus = 0;
    for (size_t i = 0; i < devices->count; i++)
        if (snug_device_set_has(&node->devices->used, i) ||
            !snug_counters_allow(left, &devices->items[i]))
            gpus |= snug_gpu_bit(devices->items[i].gpu);
    return gpus;
}

void snug_node_take_granted(snug_node *node)
{
    if (node->devices == NULL)
        return;
    snug_device_set *used = &node->devices->used;
    *used = node->devices->unassigned;
    for (size_t i = 0; i < node->assignments.count; i++)
        snug_grants_mark(node->assignments.items[i]->grants, node->machine->devices, used, true);
    node->taken |= unavailable_gpus(node);
}

void snug_node_count_devices(snug_node *node)
{
    if (node->devices == NULL)
        return;
    snug_node_take_granted(node);
    snug_gpu_mask held = 0;
    for (size_t i = 0; i < node->assignments.count; i++)
        held |= node->assignments.items[i]->gpus;
    const snug_machine *machine = node->machine;
    for (size_t i = 0; i < machine->devices->count; i++) {
        const snug_device *device = &machine->devices->items[i];
        if (held & snug_gpu_bit(device->gpu))
            snug_device_set_put(&node->devices->used, i, true);
        /* A device plugin knows of no claim, and might hand out any GPU. */
        if (machine->gpus.is_offered_twice && device->is_of_gpu &&
            snug_device_set_has(&node->devices->used, i)) {
            node->taken |= machine->gpus.all;
            node->shared = 0;
        }
    }
}

void snug_node_disown(snug_node *copy, const snug_grants *grants)
{
    if (copy->devices == NULL)
        return;
    snug_grants_mark(grants, copy->machine->devices, &copy->devices->unassigned, false);
    snug_node_recount_gpus(copy);
}

void snug_node_release_devices(snug_node *copy)
{
    if (copy->devices == NULL)
        return;
    for (size_t i = 0; i < SNUG_COUNT(copy->devices->used.words); i++)
        copy->devices->unassigned.words[i] &= ~copy->devices->releasing.words[i];
    snug_node_recount_gpus(copy);
}
