/* One try at placing every pod, in a transaction of its own. */
#pragma once

#include "scheduler/plan/displace.h"
#include "scheduler/plan/load.h"
#include "scheduler/plan/quota.h"

/* What varies from one attempt to the next. All zero is the first. */
typedef struct snug_strategy {
    bool thrifty;  /* fit the most into the pools' limits, and only then mind the price */
    bool together; /* make room for the pods that must share a node with others */
    bool standing; /* launch nothing */
    uint64_t seed; /* unless 0, it shakes close choices */
} snug_strategy;

/* A node that can take pods: running, starting or planned. */
typedef struct snug_host {
    uint32_t node;                /* its id in the view */
    const snug_arrival *arrival;  /* NULL for a planned one */
    const snug_plan_offer *offer; /* NULL for any other */
    snug_symbol zone;
    size_t last_seat;      /* 1 + its index; 0 while it has none */
    snug_claims displaced; /* every DaemonSet's pod that ever was; some may be back */
} snug_host;

/* One pod on one host. */
typedef struct snug_seat {
    const snug_applicant *pod;
    size_t host, earlier; /* the second is as `last_seat` was before it */
    snug_yield yield;
    bool early; /* it is taken before any new node has come to widen the pod's spread */
    snug_gpu_mask gpus;
    size_t first_victim, victim_count; /* in the host's `displaced` */
} snug_seat;

/* The pods of one shape that are being placed, with the rules prepared for them. */
typedef struct snug_party {
    snug_shape *shape;
    snug_applicant *const *pods;
    size_t count, placed;
    bool foresees; /* the domains that pools could create count towards its spread */
    bool stuck;    /* no new node would take the next of them */

    snug_candidate next;      /* the shape's, as the next of the pods */
    snug_tracked_fit tracked; /* read it through snug_attempt_fit */
    const snug_fit *foreseen; /* the last that was told of those domains */
    snug_bitset closed; /* hosts that will never take one, room aside; empty until there is one */
} snug_party;

typedef struct snug_parties {
    snug_party **items;
    size_t count;
} snug_parties;

/* What a plan is judged by, after the pods that it places. Less is better, in this order. */
typedef struct snug_plan_cost {
    int64_t toll;
    int64_t lost_weight; /* by pods in a lighter pool than the heaviest that suits them */
    double cost;
    int64_t displaced;
} snug_plan_cost;

bool snug_plan_cost_is_better(snug_plan_cost a, snug_plan_cost b);

/* A point to go back to. */
typedef struct snug_mark {
    size_t steps, seats, hosts;
    snug_plan_cost tally;
} snug_mark;

typedef struct snug_attempt {
    snug_problem *problem;
    snug_strategy strategy;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_quota quota;
    snug_plan_cost tally;

    snug_host *hosts; /* those that exist, then the planned ones */
    size_t host_count, existing_count, host_limit;
    snug_bitset *short_of; /* by level: hosts known to have less left; empty until there is one */
    snug_seat *seats;
    size_t seat_count;
    size_t *host_of;       /* by the id of a running node */
    uint64_t ranking_work; /* spent on ranking all the running nodes */

    snug_party *parties; /* by shape for the loose pods, then by shape again for gangs */
    /* While a gang is being placed. */
    bool confined;
    snug_symbol zone;
    size_t certain_steps; /* those after these may be undone; SIZE_MAX when none may */
    struct snug_bid *bids;
} snug_attempt;

/* Start it as { 0 }, and do not move it. */
snug_result snug_attempt_begin(snug_attempt *attempt, snug_problem *problem,
                               snug_strategy strategy);
void snug_attempt_release(snug_attempt *attempt);

static inline const snug_node *snug_attempt_node(const snug_attempt *attempt, size_t host)
{
    return attempt->transaction.view.nodes[attempt->hosts[host].node];
}

static inline size_t snug_party_left(const snug_party *party)
{
    return party->count - party->placed;
}

static inline void snug_party_line_up(snug_party *party, snug_applicant *const *pods, size_t count)
{
    party->pods = pods;
    party->count = count;
    party->placed = 0;
    party->stuck = false;
}

void snug_party_foresee(snug_party *party, bool foresees);

/* The party's rules, as things now stand in the attempt. */
snug_result snug_attempt_fit(snug_attempt *attempt, snug_party *party, snug_fit **fit);

/* Plans a node with its DaemonSets. It becomes the last host. */
snug_result snug_attempt_open(snug_attempt *attempt, const snug_plan_offer *offer);

/* Puts the party's next pod on the host, if the rules let it. */
snug_result snug_attempt_place(snug_attempt *attempt, snug_party *party, size_t host,
                               snug_yield yield, snug_refusal *refusal);

snug_mark snug_attempt_mark(const snug_attempt *attempt);
snug_result snug_attempt_undo(snug_attempt *attempt, snug_mark mark);

snug_result snug_attempt_load(const snug_attempt *attempt, size_t host, snug_arena *arena,
                              snug_load *load);

/* Whether a pod that was displaced from the host is still away. */
bool snug_attempt_is_away(const snug_attempt *attempt, size_t host, const snug_claim *claim);
