/*
 * What some classes of pod could use of each node's free GPUs. Each such class has a lane, which is
 * its place in every array here. Nothing here depends on how common a class is, so a pod's coming
 * or going changes the usable capacity of its own node only.
 */
#pragma once

#include "scheduler/base/dictionary.h"
#include "scheduler/model/cluster/pod_class.h"
#include "scheduler/model/node/node.h"

enum {
    SNUG_LANES = 64,
    SNUG_VECTOR_LANES = 8, /* side by side, so that they are worked on at once */
    SNUG_VECTORS = SNUG_LANES / SNUG_VECTOR_LANES,
};

/* A set of lanes, which the functions for masks of GPUs serve too. */
typedef uint64_t snug_lanes;

typedef struct snug_vector {
    int16_t percent[SNUG_VECTOR_LANES]; /* free on the GPUs that could be part of a pod's */
    int16_t pods[SNUG_VECTOR_LANES];    /* how many those would hold, cpu and memory aside */
} snug_vector;

/* What each usual class could use of some GPUs. */
typedef struct snug_uses {
    snug_vector vectors[SNUG_VECTORS];
} snug_uses;

typedef struct snug_usable {
    const snug_machine *machine; /* that `open` was worked out for */
    snug_lanes open;             /* the classes that accept the machine */
    int64_t cpu, memory;         /* free */
    int32_t whole;               /* free GPUs */
    int16_t remainder;           /* the percent left on shared ones */
    bool has_gpus;               /* be they taken, or split under DRA */
    bool is_unused;              /* no pod holds any of its GPUs */
    snug_uses uses;
} snug_usable;

/* The GPU nodes of one narrowest domain: see network.h. */
typedef struct snug_domain_use {
    uint32_t nodes, unused;
    uint32_t wholeness; /* the part that is unused, of SNUG_ALL_UNUSED */
} snug_domain_use;

enum {
    SNUG_ALL_UNUSED = 1 << 16
};

/* Start it as { 0 }. */
typedef struct snug_usable_table {
    snug_pod_class *lanes[SNUG_LANES];
    snug_lanes taken;
    snug_lanes demanding[SNUG_DEMANDS];
    snug_uses of_whole[SNUG_MAX_GPUS + 1];  /* of so many free GPUs, were they all linked */
    snug_uses of_remainder[SNUG_WHOLE_GPU]; /* of one shared GPU with so much left */
    int64_t supply[SNUG_LANES]; /* the percent that each class could use, on all nodes */
    snug_usable *by_node;
    /* By node: equal where the usable capacities differ only in cpu and memory. Nothing is known of
     * 0. */
    uint32_t *signature;
    snug_dictionary signatures;
    uint32_t *domain;             /* by node: its number, or 0 for none */
    snug_domain_use *domain_uses; /* by that number; nothing is counted for 0 */
    snug_dictionary domains;
    uint32_t nodes_in_domains;
    size_t capacity;
} snug_usable_table;

/* Makes room for the node ids below `capacity`. */
snug_result snug_usable_table_reserve(snug_usable_table *usable_table, size_t capacity);

/* The copy needs no release, cannot grow, and has the same classes in its lanes. */
snug_result snug_usable_table_copy(const snug_usable_table *usable_table, snug_arena *arena,
                                   snug_usable_table *copy);

/* Once no node is left. */
void snug_usable_table_release(snug_usable_table *usable_table);

/*
 * When a node's machine is replaced, since the new one may lie where the old one did. `domain_key`
 * is the new one's. Running out of memory only leaves the node in no domain.
 */
void snug_usable_table_replace_machine(snug_usable_table *usable_table, uint32_t id,
                                       uint64_t domain_key);

/* After that, or after the node's totals have changed. */
void snug_usable_table_update(snug_usable_table *usable_table, const snug_node *node);

/* Gives the lane to the class in place of any other. This visits every node. */
void snug_usable_table_give_lane(snug_usable_table *usable_table, snug_pod_class *class,
                                 unsigned lane, snug_node *const *nodes, size_t node_count);

/* The usable capacity of any node, be it supposed or on trial. `usable_table` may be NULL. */
void snug_usable_of(const snug_usable_table *usable_table, const snug_node *node,
                    snug_usable *usable);

/* Counts one usable capacity in place of another. */
void snug_supply_replace(int64_t supply[SNUG_LANES], const snug_usable *old,
                         const snug_usable *fresh);

/* Lowers the uses of those of the classes that demand links to what these free GPUs allow. */
void snug_uses_limit_by_links(const snug_usable_table *usable_table, snug_lanes lanes,
                              const snug_topology *topology, snug_gpu_mask free, snug_uses *uses);

/* Time slices can outnumber the table, and a node with more is as good as one with so many. */
static inline unsigned snug_usable_whole(const snug_usable *usable)
{
    return usable->whole < SNUG_MAX_GPUS ? (unsigned)usable->whole : SNUG_MAX_GPUS;
}
