/* The state and the steps of a gang's placement. Only place/gang*.c and preempt/gang*.c use it. */
#pragma once

#include "scheduler/place/gang.h"

/* A unit of effort is about one check of one node. */
enum {
    SNUG_GANG_EFFORT = 60 * 1000 * 1000, /* a few seconds */
    SNUG_EFFORT_OF_A_CHANGE = 32,
    SNUG_GANG_BACKTRACKING = 50 * 1000, /* nodes tried */
};

/* Members that no rule can tell apart. */
typedef struct snug_member_type {
    snug_entry entry;
    snug_tracked_fit tracked;
    const snug_incoming_pod **pods;
    size_t count;
    size_t index; /* types are in the order in which to place them */
    const snug_bitset *excluded;
    snug_pod_terms affinity;
    int level;           /* at which that affinity keeps them in one domain */
    bool follows_others; /* that affinity is for members of another type */
} snug_member_type;

typedef struct snug_ranked_member {
    const snug_incoming_pod *incoming;
    snug_member_type *type;
    size_t index; /* in the request */
    uint32_t rank;
} snug_ranked_member;

typedef struct snug_member_list {
    snug_ranked_member *items; /* by rank */
    size_t count;
} snug_member_list;

typedef struct snug_gang_search {
    snug_transaction *transaction;
    const snug_gang_request *request;
    snug_gang_result *result;
    const snug_network *network;
    snug_arena arena;

    snug_member_list members;
    snug_placed_member *placed; /* each with a rank and a known node */
    size_t placed_count;
    snug_member_type **types;
    size_t type_count;

    int level, segment_level;          /* SNUG_WHOLE_CLUSTER where there is no such rule */
    uint32_t segment_size;             /* 0 without segments */
    const snug_network_domain *domain; /* that the placed members fix, or the cluster; NULL if a
                                          required label is missing */
    snug_bitset nodes;                 /* those allowed that have the required labels */
    /* By level: one domain outweighs any number of narrower ones. */
    uint64_t weights[SNUG_LEVEL_SLOTS];

    uint32_t *taken; /* the node of each member that has been given one, in that order */
    size_t taken_count;
    uint32_t *members_in; /* by domain, the placed ones included */
    snug_table counted;   /* the room that each type has on each kind of node */
    int64_t effort_left, backtracking_left;
} snug_gang_search;

/* gang_search.c */

/* Takes the members' own assignments off their nodes, in the transaction. */
snug_result snug_gang_search_begin(snug_gang_search *search, snug_transaction *transaction,
                                   const snug_gang_request *request, snug_gang_result *result);
void snug_gang_search_release(snug_gang_search *search);

/* It fails once the search has been cancelled. */
snug_result snug_gang_search_spend(snug_gang_search *search, size_t effort);

/* The rules for this pod of the type, as things now stand. */
snug_result snug_gang_search_fit(snug_gang_search *search, snug_member_type *type,
                                 const snug_incoming_pod *incoming, snug_fit **fit);

/* Places the member on the node, if it fits there. */
snug_result snug_gang_search_put(snug_gang_search *search, const snug_ranked_member *member,
                                 uint32_t node, bool *fits);

typedef struct snug_gang_checkpoint {
    size_t steps, taken;
} snug_gang_checkpoint;

static inline snug_gang_checkpoint snug_gang_search_mark(const snug_gang_search *search)
{
    return (snug_gang_checkpoint){ snug_transaction_mark(search->transaction),
                                   search->taken_count };
}

snug_result snug_gang_search_roll_back(snug_gang_search *search, snug_gang_checkpoint mark);

/* The type that is first in order among the members, and those of the members that are of a type.
 */
snug_member_type *snug_main_type(snug_member_list members);
snug_result snug_members_of_type(snug_member_list members, const snug_member_type *type,
                                 snug_arena *arena, snug_member_list *found);

/* The segment that begins at this member, and the domain that its placed members fix, or NULL. */
snug_member_list snug_segment_at(const snug_gang_search *search, size_t first,
                                 const snug_network_domain **fixed);

/* Whether a count of room says all: the members are alike, and bear on each other's nodes only. */
bool snug_gang_is_uniform(const snug_gang_search *search);

static inline size_t snug_domain_index(const snug_gang_search *search,
                                       const snug_network_domain *domain)
{
    return (size_t)(domain - search->network->domains);
}

/* gang_room.c */

typedef struct snug_pod_room {
    uint16_t pods;
    uint8_t weak_links; /* tiers below the best, for the first pod */
    bool is_avoided;    /* kept for another gang, or with a PreferNoSchedule taint */
} snug_pod_room;

/*
 * How many pods of one type each node and domain would take. Spread constraints are left out, and
 * each node is counted as if it alone got any, so there is never more room than this.
 */
typedef struct snug_rooms {
    snug_pod_room *by_node;
    uint32_t *by_domain; /* only for the domain that was counted, and those inside it */
} snug_rooms;

snug_result snug_count_rooms(snug_gang_search *search, snug_member_type *type,
                             const snug_network_domain *domain, snug_arena *arena,
                             snug_rooms *rooms);

/* The same for one node. */
snug_result snug_count_room(snug_gang_search *search, snug_member_type *type, uint32_t node,
                            uint32_t *pods);

/* The nodes that the type fits, or that only other pods keep it from. */
snug_result snug_nodes_within_reach(snug_gang_search *search, snug_member_type *type,
                                    snug_arena *arena, snug_bitset *nodes);

/* Changes one node's count, and those of its domains. */
void snug_rooms_set(const snug_network *network, const snug_rooms *rooms, uint32_t node,
                    uint32_t pods);

/* gang_domains.c */

typedef struct snug_domain_request {
    const snug_network_domain *domain; /* to choose in */
    size_t pods;
    int level; /* all go to one domain of this level */
    bool has_segments;
} snug_domain_request;

/* So many pods go to the domain's own nodes. */
typedef struct snug_domain_share {
    const snug_network_domain *domain;
    size_t pods;
} snug_domain_share;

typedef struct snug_domain_shares {
    snug_domain_share *items; /* in the order of the ranks; none if there is no room */
    size_t count;
} snug_domain_shares;

/* The fewest domains that have the room, and of those the tightest. It is exact. */
snug_result snug_choose_domains(snug_gang_search *search, const snug_rooms *rooms,
                                snug_domain_request request, snug_arena *arena,
                                snug_domain_shares *shares);

/* gang_nodes.c */

/* Places members that ask for the same GPUs, by the room that their main type has, or none. */
snug_result snug_place_alike(snug_gang_search *search, snug_member_list members,
                             snug_domain_request request, bool *fits);

/* Places as many of the members, all of one type, as the domain takes. */
snug_result snug_place_most(snug_gang_search *search, snug_member_list members,
                            const snug_network_domain *domain, size_t *placed);

/* gang.c */

/* Places all the members inside the domain, or none. */
snug_result snug_gang_search_run(snug_gang_search *search, const snug_network_domain *domain,
                                 bool *fits);

/* gang_result.c: fills in the result, with the members placed or with none. */
snug_result snug_gang_search_report(snug_gang_search *search, bool fits);
