/*
 * What some classes of pod could use of each node's free GPUs. Each such class has a seat, which is
 * its place in every array here. Nothing here depends on how common a class is, so a pod's coming
 * or going changes the stock of its own node only.
 */
#pragma once

#include "scheduler/base/dictionary.h"
#include "scheduler/model/node.h"
#include "scheduler/model/pod_class.h"

enum {
    SNUG_SEATS = 64,
    SNUG_BENCH_SEATS = 8, /* side by side, so that they are worked on at once */
    SNUG_BENCHES = SNUG_SEATS / SNUG_BENCH_SEATS,
};

/* A set of seats, which the functions for masks of GPUs serve too. */
typedef uint64_t snug_seats;

typedef struct snug_bench {
    int16_t percent[SNUG_BENCH_SEATS]; /* free on the GPUs that could be part of a pod's */
    int16_t pods[SNUG_BENCH_SEATS];    /* how many those would hold, cpu and memory aside */
} snug_bench;

/* What each seated class could use of some GPUs. */
typedef struct snug_uses {
    snug_bench benches[SNUG_BENCHES];
} snug_uses;

typedef struct snug_stock {
    const snug_machine *machine; /* that `open` was worked out for */
    snug_seats open;             /* the classes that accept the machine */
    int64_t cpu, memory;         /* free */
    int32_t whole;               /* free GPUs */
    int16_t remainder;           /* the percent left on shared ones */
    bool has_gpus;               /* be they taken, or out of sight under DRA */
    bool is_unused;              /* no pod holds any of its GPUs */
    snug_uses uses;
} snug_stock;

/* Start it as { 0 }. */
typedef struct snug_stocks {
    snug_pod_class *seats[SNUG_SEATS];
    snug_seats taken;
    snug_seats demanding[SNUG_DEMANDS];
    snug_uses of_whole[SNUG_MAX_GPUS + 1];  /* of so many free GPUs, were they all linked */
    snug_uses of_remainder[SNUG_WHOLE_GPU]; /* of one shared GPU with so much left */
    int64_t supply[SNUG_SEATS]; /* the percent that each class could use, on all nodes */
    snug_stock *by_node;
    /* By node: equal where the stocks differ only in cpu and memory. Nothing is known of 0. */
    uint32_t *shape;
    snug_dictionary shapes;
    size_t capacity;
} snug_stocks;

/* Makes room for the node ids below `capacity`. */
snug_result snug_stocks_reserve(snug_stocks *stocks, size_t capacity);

/* The copy needs no release, cannot grow, and has the same classes in its seats. */
snug_result snug_stocks_copy(const snug_stocks *stocks, snug_arena *arena, snug_stocks *copy);

/* Once no node is left. */
void snug_stocks_release(snug_stocks *stocks);

/* When a node's machine is replaced, since the new one may lie where the old one did. */
static inline void snug_stocks_forget_machine(snug_stocks *stocks, uint32_t id)
{
    stocks->by_node[id].machine = NULL;
}

/* After that, or after the node's totals have changed. */
void snug_stocks_update(snug_stocks *stocks, const snug_node *node);

/* Gives the seat to the class in place of any other. This visits every node. */
void snug_stocks_seat(snug_stocks *stocks, snug_pod_class *class, unsigned seat,
                      snug_node *const *nodes, size_t node_count);

/* The stock of any node, be it supposed or on trial. `stocks` may be NULL. */
void snug_stock_of(const snug_stocks *stocks, const snug_node *node, snug_stock *stock);

/* Counts one stock in place of another. */
void snug_supply_replace(int64_t supply[SNUG_SEATS], const snug_stock *old,
                         const snug_stock *fresh);

/* Lowers the uses of those of the classes that demand links to what these free GPUs allow. */
void snug_uses_limit_by_links(const snug_stocks *stocks, snug_seats seats,
                              const snug_topology *topology, snug_gpu_mask free, snug_uses *uses);

/* Time slices can outnumber the table, and a node with more is as good as one with so many. */
static inline unsigned snug_stock_whole(const snug_stock *stock)
{
    return stock->whole < SNUG_MAX_GPUS ? (unsigned)stock->whole : SNUG_MAX_GPUS;
}
