/* Where the policies that snug is measured against put a job. They go by free GPUs alone. */
#pragma once

#include "scheduler/model/cluster/view.h"

typedef struct snug_job_baseline {
    const snug_cluster *cluster;
    const snug_label_column *racks;
    const size_t *precedence; /* by a node's id or a rack's number; the lower wins a tie */
    bool spreads;             /* takes the most room, not the least */
    bool picks_rack_first;    /* even for a job of one pod */
} snug_job_baseline;

/*
 * `nodes` are those that one pod fits. It leaves in them those where the job is to go, or none if
 * no rack can hold it.
 */
snug_result snug_job_baseline_narrow(const snug_job_baseline *baseline, size_t pods,
                                     int64_t gpus_each, snug_arena *arena, snug_bitset *nodes);

/* The node among them for the next pod, or NULL. */
const snug_node *snug_job_baseline_node(const snug_job_baseline *baseline, int64_t gpus_each,
                                        const snug_bitset *nodes);
