/* One try at placing every pod, in a transaction of its own. */
#pragma once

#include "scheduler/plan/displace.h"
#include "scheduler/plan/load.h"
#include "scheduler/plan/quota.h"

/* What varies from one attempt to the next. All zero is the first. */
typedef struct snug_strategy {
    bool saves_quota;      /* fit the most into the pools' limits, and only then mind the price */
    bool colocating_first; /* make room for the pods that must share a node with others */
    bool launches_nothing; /* so a gang spreads over only the domains that exist */
    uint64_t seed;         /* unless 0, it shakes close choices */
} snug_strategy;

/* A node that can take pods: running, starting or planned. */
typedef struct snug_host {
    uint32_t node;                /* its id in the view */
    const snug_arrival *arrival;  /* NULL for a planned one */
    const snug_plan_offer *offer; /* NULL for any other */
    snug_symbol zone;
    size_t last_binding;        /* 1 + its index; 0 while it has none */
    snug_assignments displaced; /* every DaemonSet's pod that ever was; some may be back */
} snug_host;

/* One pod on one host. */
typedef struct snug_planned_binding {
    const snug_pending_pod *pod;
    size_t host, earlier; /* the second is as `last_binding` was before it */
    snug_displaceable displaceable;
    bool early; /* it is taken before any new node has come to widen the pod's spread */
    snug_gpu_mask gpus;
    size_t first_victim, victim_count; /* in the host's `displaced` */
} snug_planned_binding;

/* The pods of one type that are being placed, with the rules prepared for them. */
typedef struct snug_batch {
    snug_pod_type *type;
    snug_pending_pod *const *pods;
    size_t count, placed;
    bool counts_future_domains; /* the domains that pools could create count towards its spread */
    bool stuck;                 /* no new node would take the next of them */

    snug_incoming_pod next;          /* the type's, with the next pod's key and owner */
    snug_tracked_fit tracked;        /* read it through snug_attempt_fit */
    const snug_fit *fit_with_future; /* the last that was told of those domains */
    snug_bitset closed; /* hosts that will never take one, room aside; empty until there is one */
} snug_batch;

typedef struct snug_batches {
    snug_batch **items;
    size_t count;
} snug_batches;

/* What a plan is judged by, after the pods that it places. Less is better, in this order. */
typedef struct snug_plan_cost {
    int64_t daemons_lost;
    int64_t lost_weight; /* by pods in a lighter pool than the heaviest that they can use */
    double cost;
    int64_t displaced;
} snug_plan_cost;

bool snug_plan_cost_is_better(snug_plan_cost a, snug_plan_cost b);

/* A point to go back to. */
typedef struct snug_mark {
    size_t steps, bindings, hosts;
    snug_plan_cost total;
} snug_mark;

typedef struct snug_attempt {
    snug_problem *problem;
    snug_strategy strategy;
    snug_arena arena;
    snug_scope scope;
    snug_transaction transaction;
    snug_quota quota;
    snug_plan_cost total;

    snug_host *hosts; /* those that exist, then the planned ones */
    size_t host_count, existing_count, host_limit;
    snug_bitset *short_of; /* by level: hosts known to have less left; empty until there is one */
    snug_planned_binding *bindings;
    size_t binding_count;
    size_t *host_of;       /* by the id of a running node */
    uint64_t ranking_work; /* spent on ranking all the running nodes */

    snug_batch *batches; /* by pod type for the ungrouped pods, then by pod type again for gangs */
    /* While a gang is being placed. */
    const struct snug_bounds *bounds; /* see bounds.h; NULL for none */
    size_t certain_steps;             /* those after these may be undone; SIZE_MAX when none may */
    struct snug_launch_option *options;
} snug_attempt;

/* Start it as { 0 }, and do not move it. */
snug_result snug_attempt_begin(snug_attempt *attempt, snug_problem *problem,
                               snug_strategy strategy);
void snug_attempt_release(snug_attempt *attempt);

static inline const snug_node *snug_attempt_node(const snug_attempt *attempt, size_t host)
{
    return attempt->transaction.view.nodes[attempt->hosts[host].node];
}

static inline size_t snug_batch_left(const snug_batch *batch)
{
    return batch->count - batch->placed;
}

static inline void snug_batch_set_pods(snug_batch *batch, snug_pending_pod *const *pods,
                                       size_t count)
{
    batch->pods = pods;
    batch->count = count;
    batch->placed = 0;
    batch->stuck = false;
}

void snug_batch_count_future_domains(snug_batch *batch, bool counts_future_domains);

/* The batch's rules, as things now stand in the attempt. */
snug_result snug_attempt_fit(snug_attempt *attempt, snug_batch *batch, snug_fit **fit);

/* Plans a node with its DaemonSets. It becomes the last host. */
snug_result snug_attempt_open(snug_attempt *attempt, const snug_plan_offer *offer);

/* Puts the batch's next pod on the host, if the rules let it. */
snug_result snug_attempt_place(snug_attempt *attempt, snug_batch *batch, size_t host,
                               snug_displaceable displaceable, snug_rejection *rejection);

snug_mark snug_attempt_mark(const snug_attempt *attempt);
snug_result snug_attempt_undo(snug_attempt *attempt, snug_mark mark);

snug_result snug_attempt_load(const snug_attempt *attempt, size_t host, snug_arena *arena,
                              snug_load *load);

/* Whether a pod that was displaced from the host is still away. */
bool snug_attempt_is_away(const snug_attempt *attempt, size_t host,
                          const snug_assignment *assignment);

/* Nothing is displaced while there is plain room, and no pod waits that could run now. */
typedef enum snug_host_class {
    SNUG_RUNNING,
    SNUG_STARTING,
    SNUG_PLANNED,
    SNUG_RUNNING_DISPLACING,
    SNUG_STARTING_DISPLACING,
    SNUG_PLANNED_DISPLACING,
    SNUG_HOST_CLASSES,
} snug_host_class;

/*
 * fill.c: the hosts that have room for a batch's pods, in the order in which they are filled. Start
 * it as { attempt, batch }, and release it when done.
 */
typedef struct snug_host_queues {
    snug_attempt *attempt;
    snug_batch *batch;
    snug_arena arena;
    snug_bitset running; /* by node id: those that may still take a pod; empty until it is asked */
    size_t scanned;      /* hosts are looked at only as far as the pods need */
    /* A queue's hosts share their topology domains, so one rejection for spread holds for all. */
    struct snug_host_queue_list {
        struct snug_host_queue *items;
        size_t count;
    } by_class[SNUG_HOST_CLASSES];
} snug_host_queues;

/* Places pods until none is left, or no host takes the next. Call it again after adding a host. */
snug_result snug_host_queues_fill(snug_host_queues *queues);

void snug_host_queues_release(snug_host_queues *queues);

/* Places as many of the batch as the attempt's hosts will take. */
snug_result snug_attempt_fill(snug_attempt *attempt, snug_batch *batch);

/* buy.c: plans nodes for the pods that are left, as far as the pools allow. */
snug_result snug_attempt_buy(snug_attempt *attempt, snug_batches batches);

/* A number from 0 to 1 that the strategy's seed and the two others decide. */
double snug_strategy_random(snug_strategy strategy, uint64_t one, uint64_t other);

/* run.c: fills and buys, again and again while that helps. */
snug_result snug_attempt_serve(snug_attempt *attempt, snug_batches batches);

/* gang.c: gives nodes to all the pods that the gang needs, or to none; then to its surplus. */
snug_result snug_attempt_place_gang(snug_attempt *attempt, snug_pending_gang *gang,
                                    bool counts_future_domains, bool *placed);

/* run.c: places every pod that it can. */
snug_result snug_attempt_run(snug_attempt *attempt);

/* search.c: the best of several attempts. */
typedef struct snug_solution {
    snug_attempt *attempt; /* verified; one of the two below */
    snug_attempt attempts[2];
    bool cut_short; /* the work limit stopped even the first attempt */
} snug_solution;

/* Start the solution as { 0 }, do not move it, and release it when done. */
snug_result snug_problem_solve(snug_problem *problem, snug_solution *solution);
void snug_solution_release(snug_solution *solution);
