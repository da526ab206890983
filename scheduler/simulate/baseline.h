/*
 * The policies that snug is measured against. Each gives a node a whole-number score, knows nothing
 * of links, and hands out the lowest free GPUs.
 */
#pragma once

#include "scheduler/model/node.h"

/* What is free on a node. */
typedef struct snug_free_room {
    int64_t cpu;
    unsigned whole;           /* GPUs */
    unsigned remainder_count; /* of shared ones */
    uint8_t remainders[SNUG_MAX_GPUS];
} snug_free_room;

snug_free_room snug_free_room_of(const snug_node *node);

/* In percent of one GPU. */
int64_t snug_free_percent(const snug_free_room *room);

typedef struct snug_baseline_score {
    int score;          /* the higher the better */
    snug_gpu_mask gpus; /* none on a node that only counts them */
} snug_baseline_score;

/* The lowest free GPUs, for a pod that wants whole ones. */
snug_gpu_mask snug_lowest_gpus(const snug_node *node, const snug_gpu_ask *ask);

/* The most that any one node has, which is what BestFit measures against. */
typedef struct snug_largest {
    int64_t cpu, percent;
} snug_largest;

snug_baseline_score snug_score_best_fit(snug_largest largest, const snug_node *node,
                                        const snug_pod *pod);

/* kube-scheduler's default, LeastAllocated: the node with the most cpu and memory left. */
snug_baseline_score snug_score_spread(const snug_node *node, const snug_pod *pod);
