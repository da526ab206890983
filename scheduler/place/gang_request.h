/* From the cluster's gangs to what their placement needs. */
#pragma once

#include "scheduler/model/cluster/gang.h"
#include "scheduler/place/gang.h"

enum {
    SNUG_LONG_WAIT_SECONDS = 300
};

/* Whether the gang cannot start before snug has found the member a node, or found it anew. */
static inline bool snug_member_needs_node(const snug_member *member)
{
    return !member->is_surplus &&
           (member->state == SNUG_MEMBER_PENDING || member->state == SNUG_MEMBER_SUPPOSED ||
            member->state == SNUG_MEMBER_RESERVED);
}

/* Compares two snug_gang for the order in which they are placed: by priority, and then by age. */
int snug_gang_order(const void *first, const void *second);

void snug_gangs_sort(snug_gangs gangs);

/* Still without members. */
snug_gang_request snug_gang_request_under(snug_domain_rule rule);

/* Asks for those members, in the gang's order, beside the bound ones that have GPUs. */
snug_result snug_gang_request_of(const snug_gang *gang, snug_scope *scope,
                                 snug_gang_request *request, snug_error *error);

/*
 * For snug_cycle's `avoided`: snug_gang_nearest_nodes of the first gang, by priority and then age,
 * that has waited long and has any. `now` is in Unix seconds. The set is in the scope's arena.
 */
snug_result snug_nodes_to_avoid(const snug_view *view, snug_scope *scope, int64_t now,
                                snug_bitset *nodes);
