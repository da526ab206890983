/*
 * The merits of a node that do not depend on its room: whether the pod's fellow replicas are all
 * there, whether it is kept for a gang, and whether it has the pod's image. They sort the nodes
 * into a few sets.
 */
#pragma once

#include "scheduler/rules/rule.h"

/* With the pod on a node, the loss of how little would take every replica down. */
typedef enum snug_exposure {
    SNUG_EXPOSED_TO_NEITHER,
    SNUG_EXPOSED_TO_ZONE,
    SNUG_EXPOSED_TO_NODE,
    SNUG_AVOIDED, /* worse than any of those: see snug_cycle */
    SNUG_EXPOSURES
} snug_exposure;

typedef struct snug_penalties {
    struct snug_penalised {
        snug_bitset nodes;
        uint64_t penalty;       /* to add to their ranks */
    } sets[2 * SNUG_EXPOSURES]; /* the least penalty first */
    size_t count;
} snug_penalties;

/* Puts each of the nodes in one set. */
snug_result snug_penalties_find(const snug_cycle *cycle, const snug_bitset *nodes,
                                snug_penalties *penalties);
