/*
 * The pods that a gang could displace, and whether it fits with some of them gone. Only
 * preempt/gang.c uses it.
 */
#pragma once

#include "scheduler/place/gang_search.h"
#include "scheduler/preempt/preemptor.h"

/* A job or a set of replicas; a pod that has neither is its own. */
typedef struct snug_victim_owner {
    snug_entry entry;
    snug_symbol name;
    size_t index;
    size_t victims; /* a count for whoever needs one; 0 between uses */
} snug_victim_owner;

typedef struct snug_gang_target {
    snug_target target; /* without a disruption for a pod that is leaving anyway */
    snug_victim_owner *owner;
    bool is_victim; /* in the set being tried */
    bool is_off;    /* in the transaction, which follows only when it is asked */
    bool repels; /* by anti-affinity it keeps members off other nodes too, which no count shows */
    bool is_needed; /* for all the room that its node can give */
} snug_gang_target;

typedef struct snug_target_node {
    snug_gang_target *targets; /* those that are leaving, then the dearest first */
    size_t count;
    uint32_t room_before; /* with no victims */
    bool knows_needed;
    double price; /* of the room for one member, in pods lost */
} snug_target_node;

typedef struct snug_gang_targets {
    snug_gang_search *search;
    snug_preemptor *preemptor;
    snug_target_node *nodes; /* by id */
    snug_rooms rooms;        /* of the main type */
    snug_table counts;       /* by node and victims */
    snug_bitset uncounted, behind;
    snug_bitset used; /* the nodes of the last placement that was tried and fitted */
} snug_gang_targets;

/* Finds them in the search's domain. The leaving ones start as victims, and no others. */
snug_result snug_gang_targets_find(snug_gang_search *search, snug_preempt_policy policy,
                                   snug_gang_targets *targets);

void snug_gang_targets_set(snug_gang_targets *targets, snug_gang_target *target, bool is_victim);

/* Brings the transaction, or the rooms, up to date with the victims. */
snug_result snug_gang_targets_apply(snug_gang_targets *targets);
snug_result snug_gang_targets_count(snug_gang_targets *targets);

/* Counts every node afresh, with all victims gone at once. It lasts until the next count. */
snug_result snug_gang_targets_recount(snug_gang_targets *targets);

/* Whether the gang can be placed in the domain. It is not left there. */
snug_result snug_gang_targets_try(snug_gang_targets *targets, const snug_network_domain *domain,
                                  bool *fits);

/* Visits the targets on the domain's nodes. `break` leaves only the node. */
#define SNUG_EACH_TARGET(target, all, domain)                                                   \
    for (const uint32_t *target##_id = (domain)->nodes;                                         \
         target##_id < (domain)->nodes + (domain)->node_count; target##_id++)                   \
        for (snug_gang_target *target = (all)->nodes[*target##_id].targets, /* NOLINT */        \
                 *target##_end = (target) ? (target) + (all)->nodes[*target##_id].count : NULL; \
             (target) != target##_end; (target)++)
