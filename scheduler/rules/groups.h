/* Nodes that one rule cannot tell apart, so that it judges one of each group for all. */
#pragma once

#include "scheduler/model/cluster/view.h"
#include "scheduler/model/pod/incoming_pod.h"

/* A node in this group is judged by itself. */
enum {
    SNUG_ALONE
};

/* Of 64 nodes in a row, those of which the columns alone tell enough. */
typedef struct snug_precheck {
    uint64_t pass; /* the rule */
    uint64_t fail; /* that rule or an earlier one */
} snug_precheck;

/* They start with every node in one group. */
typedef struct snug_groups {
    const snug_columns *columns;
    const snug_bitset *nodes; /* to group; `of` says nothing of the others */
    snug_arena *arena;
    const uint32_t *of; /* by node id; NULL while there is one group */
    uint32_t range;     /* every group is below this */
    bool all_alone;
    snug_symbol *keys; /* that they have been split by */
    size_t key_count;
} snug_groups;

/* Hooks for the rules that read nothing of a node, only its sort, or only its GPUs. */
snug_result snug_group_as_one(const void *state, snug_groups *groups);
snug_result snug_group_by_machine_type(const void *state, snug_groups *groups);
snug_result snug_group_by_gpu_kind(const void *state, snug_groups *groups);
snug_result snug_group_by_gpu_state(const void *state, snug_groups *groups);

/* In place of those: splits the groups by a label's value, or by all that a selector reads. */
snug_result snug_groups_split(snug_groups *groups, snug_symbol key);
snug_result snug_groups_split_for(snug_groups *groups, const snug_selector *selector);
