/* The kubelet gives a pod its GPUs one container at a time. */
#pragma once

#include "scheduler/gpu/mask.h"

/* Each step takes at least one GPU, or one percent of one. */
enum {
    SNUG_MOST_STEPS = 100
};

/* One container that needs GPUs which its pod does not have yet. */
typedef struct snug_gpu_step {
    uint8_t size;   /* its limit */
    uint8_t reused; /* of those, how many it takes over from finished init containers */
    /* The smallest limit of the later containers that need no GPU but these, or 0. */
    uint16_t next_size;
    uint16_t cpus; /* that a static CPU Manager would pin beside them */
} snug_gpu_step;

/* In the kubelet's order. */
typedef struct snug_gpu_steps {
    const snug_gpu_step *items;
    size_t count;
    uint16_t pod_cpus;      /* that it would pin for the whole pod */
    bool is_guaranteed;     /* so a static Memory Manager would pin its memory */
    bool has_other_devices; /* it asks for another extended resource */
    bool has_uneven_cpus;   /* pinned for a container that is no step of its own */
} snug_gpu_steps;

/* In their GPUs. */
static inline bool snug_gpu_steps_equal(snug_gpu_steps a, snug_gpu_steps b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i].size != b.items[i].size || a.items[i].reused != b.items[i].reused)
            return false;
    return a.count == b.count;
}

static inline unsigned snug_gpu_steps_total(snug_gpu_steps steps)
{
    unsigned total = 0;
    for (size_t i = 0; i < steps.count; i++)
        total += steps.items[i].size - steps.items[i].reused;
    return total;
}

/* The CPUs beside all of them. A step that reuses GPUs also reuses the CPUs of the one before. */
static inline int32_t snug_gpu_steps_cpus(snug_gpu_steps steps)
{
    int32_t earlier = 0, latest = 0;
    for (const snug_gpu_step *step = steps.items; step < steps.items + steps.count; step++) {
        earlier += step->reused == 0 ? latest : 0;
        latest = step->reused == 0 || step->cpus > latest ? step->cpus : latest;
    }
    return earlier + latest;
}
