/* Places pods that must start together: all of them or none, and as close together as can be. */
#pragma once

#include "scheduler/model/cluster/network.h"
#include "scheduler/place/transaction.h"

/* A pod to place. A reservation or nomination that it already has does not stand in the way. */
typedef struct snug_pod_to_place {
    const snug_incoming_pod *incoming; /* may repeat; must outlast the transaction */
    int32_t rank;                      /* below 0 for none: it takes the lowest that is unused */
    const snug_bitset *excluded;       /* nodes that it may not have; may be NULL */
} snug_pod_to_place;

/* A member that stays where it is. The rest join its domain, or that of its segment. */
typedef struct snug_placed_member {
    uint32_t node;
    int32_t rank; /* below 0 for none */
} snug_placed_member;

typedef struct snug_gang_request {
    snug_pod_to_place *members; /* in any order */
    size_t member_count;
    const snug_placed_member *placed;
    size_t placed_count;
    const snug_bitset *nodes;   /* the only ones to use; NULL for all */
    const snug_bitset *avoided; /* as in snug_cycle, but never at the price of a domain more */
    /* These three are node labels, or NULL. */
    const char *within;         /* all members go to one of its domains */
    const char *segment_within; /* so do those with the same rank / segment_size */
    const char *preferred;      /* it counts as a level, if it is none */
    uint32_t segment_size;
} snug_gang_request;

typedef enum snug_gang_verdict {
    SNUG_GANG_FITS,
    SNUG_GANG_NO_ROOM,
    SNUG_GANG_NO_LABEL, /* no node has a required label, or a placed member's lacks it */
    SNUG_GANG_GAVE_UP,  /* the search reached its bound, so it is not known whether there is room */
} snug_gang_verdict;

typedef struct snug_domain_room {
    const snug_network_domain *domain;
    size_t pods; /* of those to place */
} snug_domain_room;

/* It lives in the arena of the transaction's scope. */
typedef struct snug_gang_result {
    snug_gang_verdict verdict;
    snug_network network;
    snug_placement *placements; /* member for member, if it fits */

    /* The rest is set only if it does not fit. */
    size_t needed, room; /* pods to place, and how many the best domain, or the cluster, takes */
    size_t unplaced;     /* a member that found no node, by its index in the request */
    /* The label that keeps members together: the request's, or their affinity's, or NULL. */
    const char *label;
    uint32_t segment_size;   /* 0 unless that label is the segments' */
    bool has_placed;         /* so `needed` is only the rest of the gang */
    bool is_domain_fixed;    /* by members that are placed; `rooms` then has that domain alone */
    snug_domain_room *rooms; /* of each domain of the label, or of the cluster; the most first */
    size_t room_count;
} snug_gang_result;

/*
 * Takes the fewest domains, level by level from the widest; then those with the least room to
 * spare; then the nodes with the best links. Neighbouring ranks share a domain and a node. If the
 * gang fits, its members are placed in the transaction, and otherwise the transaction is as it was.
 */
snug_result snug_place_gang(snug_transaction *transaction, const snug_gang_request *request,
                            snug_gang_result *result);

/* Why it does not fit, such as "the largest clique has room for 9 of 14 pods". */
void snug_gang_result_describe(const snug_gang_result *result, snug_text *out);

/*
 * For a gang that does not fit: the nodes of the domains that are nearest to holding it, for
 * snug_cycle's `avoided`. Empty if it has no such domain, or none could ever hold it.
 */
snug_result snug_gang_nearest_nodes(snug_transaction *transaction, const snug_gang_request *request,
                                    snug_arena *arena, snug_bitset *nodes);

/*
 * The fewest domains of each level that would hold `count` pods like this one if the nodes ran no
 * other GPU pods; 0 where all would not. Compare it with snug_network_spread.
 */
snug_result snug_gang_least_spread(const snug_view *view, const snug_network *network,
                                   const snug_pod *pod, size_t count,
                                   uint32_t least[SNUG_LEVEL_SLOTS]);
