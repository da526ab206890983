/*
 * Sums that say what an offer could hold, for comparing many offers quickly. They only propose:
 * the rules judge every pod that is placed.
 */
#pragma once

#include "scheduler/plan/problem.h"

/* What is in use on an offer's node. It can be copied. */
typedef struct snug_room_use {
    snug_node
        gpus; /* only its machine and its GPUs, and those only while it matters which are free */
    snug_device_set devices;
} snug_room_use;

/* What is left of an offer's node. */
typedef struct snug_room {
    snug_problem *problem;
    int64_t *left; /* resource for resource with the problem's */
    snug_room_use use;
} snug_room;

snug_result snug_room_init(snug_room *room, snug_problem *problem, snug_arena *arena);

/* Starts it afresh, without the victims or the placeholders that would give way to `lead`. */
void snug_room_open(snug_room *room, const snug_plan_offer *offer, const snug_pod_type *lead,
                    uint32_t victims);

/* How many more such pods it holds, up to `most`. */
size_t snug_room_count(const snug_room *room, const snug_pod_type *type, size_t most);

void snug_room_take(snug_room *room, const snug_pod_type *type, size_t count);

/* Undoes that, given the use as it was before. */
void snug_room_give_back(snug_room *room, const snug_pod_type *type, size_t count,
                         const snug_room_use *before);

/* The pods of one node, in the order of their pod types. Start it as { 0 }. */
typedef struct snug_load {
    struct snug_load_entry {
        snug_pod_type *type;
        size_t count;
    } * entries;
    size_t count;
} snug_load;

snug_result snug_load_add(snug_load *load, snug_pod_type *type, snug_arena *arena);

/* The offers that would hold the load, cheapest first. They are remembered for the next asker. */
typedef struct snug_holders {
    const snug_plan_offer **items;
    size_t count;
} snug_holders;

snug_result snug_load_holders(snug_problem *problem, snug_load load, snug_holders *holders);

/* The pool's minValues that too few instance types meet with such a load, or pod; else NULL. */
snug_result snug_load_misses_min_values(snug_problem *problem, snug_load load, size_t pool,
                                        const snug_min_values **missed);
snug_result snug_pod_type_misses_min_values(const snug_problem *problem, const snug_pod_type *type,
                                            size_t pool, const snug_min_values **missed);

/* Whether a node of one offer could stand in for the other's, as far as other pods can tell. */
bool snug_load_can_move(const snug_problem *problem, snug_load load, const snug_plan_offer *from,
                        const snug_plan_offer *to);
