/*
 * What the rules read of every node, in arrays by node id. Nodes that are alike share a number,
 * so that a rule judges one of them for all. node_table.c keeps the columns current.
 */
#pragma once

#include "scheduler/base/bitset.h"
#include "scheduler/base/rough.h"
#include "scheduler/model/cluster/label_column.h"
#include "scheduler/model/node/node.h"

typedef struct snug_rough_room {
    snug_rough of[SNUG_FIXED_SLOTS];
} snug_rough_room;

/* In `largest_set`: so many or more, or GPUs that snug does not count. */
enum {
    SNUG_ANY_SIZE = UINT8_MAX
};

/* Start it as { 0 }. */
typedef struct snug_columns {
    snug_bitset known;     /* the nodes that have a machine, and so a row in the rest */
    snug_bitset nominated; /* those with nominees */
    snug_bitset tainted;   /* or cordoned */
    snug_bitset amd;       /* those on which the GPUs that snug places are AMD's */
    snug_bitset aligned;   /* those with a Topology Manager */
    /* Equal for equal allocatable amounts, GPUs, links, taints and cordon. */
    uint32_t *machine_type;
    /* Equal where the working GPUs are alike, whatever their use. It is 0 for two vendors. */
    uint32_t *gpu_kind;
    /* Equal where GPUs are alike and in use alike. 0 where the assignments themselves matter. */
    uint32_t *gpu_state;
    snug_bitset stateless; /* the nodes for which that is 0 */
    /* By link demand: no pod gets more whole GPUs. It is as long as the bitsets' words. */
    uint8_t *largest_set[SNUG_LINK_DEMANDS + 1];
    snug_bitset exact;                  /* where a pod that demands no NIC can get as many */
    snug_rough *room[SNUG_FIXED_SLOTS]; /* as long as the bitsets' words too */
    uint8_t strongest_link;             /* that any machine has had */
    snug_dictionary machine_types, gpu_kinds, gpu_states;
    snug_table labels; /* of snug_label_column */
    snug_table images; /* see images.h */
} snug_columns;

/* The numbers that one version of one machine holds. */
typedef struct snug_machine_row {
    uint32_t machine_type;
    snug_label_cell *cells;
    size_t cell_count;
    snug_node_images images;
} snug_machine_row;

/* Makes room for the ids below `capacity`. */
snug_result snug_columns_reserve(snug_columns *columns, size_t capacity);

/* Does all that can fail in entering a machine. The row lives in the arena. */
snug_result snug_columns_hold(snug_columns *columns, const snug_machine *machine, uint32_t id,
                              snug_arena *arena, snug_machine_row *row);

/* Shows `fresh` in place of `*row`, which it drops. An empty `fresh` stands for no machine. */
void snug_columns_replace(snug_columns *columns, uint32_t id, snug_machine_row *row,
                          snug_machine_row fresh);

/* After the node's totals have changed. */
void snug_columns_update(snug_columns *columns, const snug_node *node);

/* Of the nodes in one word of a bitset, those whose `largest_set` is of this size or more. */
uint64_t snug_columns_with_set(const snug_columns *columns, size_t word, snug_demand demand,
                               int64_t size);

/* The same for those whose `room` is above the mark in every slot. */
uint64_t snug_columns_with_room(const snug_columns *columns, size_t word, snug_rough_room above);

/* Once no node is left. */
void snug_columns_release(snug_columns *columns);
