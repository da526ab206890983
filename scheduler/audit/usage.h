/*
 * How much of a node's GPUs is held, in physical GPUs however they are offered: whole, in shares,
 * as time slices, or as MIG devices of a device plugin or of DRA.
 */
#pragma once

#include "scheduler/catalog/catalog.h"
#include "scheduler/model/node/node.h"

typedef struct snug_gpu_usage {
    unsigned installed;
    /* These are in percent of one GPU. */
    unsigned idle;
    unsigned working; /* what of the idle the node could give out, if it takes pods */
    unsigned sliced;  /* what of the working is in slices or partitions */
    double scale;     /* makes the nominal sizes of its slices add up to the GPUs that they split */
} snug_gpu_usage;

/* The type may be NULL. */
snug_gpu_usage snug_gpu_usage_of(const snug_node *node, const snug_instance_type *type);

/* These two are in percent of one GPU as well. */
double snug_gpus_held(const snug_gpu_usage *usage, const snug_node *node,
                      const snug_assignment *assignment);
double snug_gpus_wanted(const snug_pod *pod);

/* How much of its GPU resource a pod asks for, and how much of that a node has left. */
int64_t snug_gpu_units_wanted(const snug_pod *pod);
int64_t snug_gpu_units_left(const snug_pod *pod, const snug_node *node);

static inline double snug_ask_size(const snug_gpu_ask *ask)
{
    return ask->percent != 0 ? ask->percent : SNUG_WHOLE_GPU * (double)ask->count;
}
