/* A request, compiled: the pods by shape, the DaemonSets, and every node that could be launched. */
#pragma once

#include "scheduler/place/transaction.h"
#include "scheduler/plan/plan.h"
#include "scheduler/pool/launch.h"
#include "scheduler/workload/workload.h"

enum {
    SNUG_MOST_PLANNED_PODS = 50000,
    /* Work is counted in checks of one node, not timed, so that a request has one answer. */
    SNUG_PLAN_WORK_LIMIT = 30000000,
};

/* One pod that was asked about. */
typedef struct snug_applicant {
    char *name;      /* namespace/name, in the reply's arena */
    const char *uid; /* "" unless it is stored */
    const char *key; /* these two as in snug_pod; they bear on its ranking, and on no rule */
    snug_symbol replica_set;
    size_t index;
    struct snug_shape *shape;  /* NULL when it is not the plan's to place */
    struct snug_team *team;    /* NULL when it stands alone */
    const char *node;          /* without a shape: where it is bound or nominated, if anywhere */
    snug_gpu_mask gpus;        /* there */
    const char *missing_claim; /* without a shape or a node: the volume claim that it waits for */
} snug_applicant;

typedef struct snug_applicants {
    snug_applicant **items;
    size_t count;
} snug_applicants;

/* The pods of one gang that still need a node. */
typedef struct snug_team {
    snug_entry entry;
    const char *name;
    snug_applicants pods; /* in the order of their shapes */
    bool running;         /* other members have a node, in `zone` */
    snug_symbol zone;
    size_t most_placed; /* by any try, for the reason that is given when it fails */
} snug_team;

/* How one shape fares on one offer's empty node. */
typedef struct snug_grade {
    uint32_t victims; /* the DaemonSets that it displaces, by their place among the node's claims */
    uint8_t toll; /* how many DaemonSets go without, placeholders aside; fewer beats any price */
    bool holds;   /* the node would run it */
    bool suits;   /* and can be had, with the pool's minValues met */
} snug_grade;

/* Pods that no rule can tell apart. */
typedef struct snug_shape {
    snug_entry entry;
    size_t index; /* shapes are in order of priority, then hardest first */
    snug_candidate candidate;
    snug_applicant *first;
    size_t count;
    snug_applicants loose; /* those in no gang */
    int64_t *need;         /* resource for resource with the problem's */
    size_t *levels; /* the same: a number for each amount, shared by the shapes that need it */

    bool spreads;
    bool sociable;   /* where it fits depends on where other pods go, by its own terms */
    bool follows;    /* it must share a node with certain pods */
    size_t per_node; /* the most that its terms and ports allow on one node */
    snug_pod_terms affinity;
    snug_symbol *keys; /* those of its spread and affinity, but for the hostname */
    size_t key_count;

    /* These are set by snug_problem_grade. */
    snug_fit *alone;    /* the rules that look at no other node */
    snug_grade *grades; /* by offer */
    int32_t weight;     /* of the heaviest pool that suits it */
    size_t domains;     /* over how many it would spread */
    double worth;       /* what one of its pods is thought to cost */

    unsigned urgency; /* it moves up the queue each time that it fares badly */
} snug_shape;

typedef struct snug_daemon_set {
    char *name; /* namespace/name, in the reply's arena */
    snug_candidate candidate;
    bool is_new; /* the cluster lacks it, so it has yet to reach the running nodes */
} snug_daemon_set;

typedef struct snug_daemon_sets {
    const snug_daemon_set **items; /* lowest priority first */
    size_t count;
} snug_daemon_sets;

/* A node that could be launched. */
typedef struct snug_plan_offer {
    size_t index, pool;
    const snug_launch *launch;
    snug_node node;           /* with one claim for each of `daemons` */
    snug_daemon_sets daemons; /* those that select it and that it could hold, each alone */
    snug_daemon_sets unfit;   /* the others that select it */
    snug_symbol zone;         /* NULL when unknown */
    bool available;
    double cost; /* the price; an unknown one ranks after all that are known */
} snug_plan_offer;

typedef struct snug_problem {
    const snug_cluster *cluster;
    const Snug__V1__PlanRequest *request;
    snug_arena *reply;
    snug_notes warnings; /* in the reply's arena */
    snug_arena arena;
    snug_scope scope;
    snug_workloads workloads;
    snug_view view; /* as things stand */
    snug_gpu_memo *memo;
    snug_symbol hostname_key, zone_key;

    snug_applicants pods; /* in the order asked */
    snug_shape **shapes;
    size_t shape_count;
    snug_team **teams; /* in the order of their first shapes */
    size_t team_count;
    snug_daemon_set *daemon_sets;
    size_t daemon_set_count;
    snug_pools pools;
    snug_readiness readiness;
    snug_plan_offer *offers;
    size_t offer_count;

    snug_symbol *resources; /* all that any shape requests */
    size_t resource_count;
    size_t level_count;
    snug_bitset *short_of;   /* like an attempt's, for the hosts that exist as they stand */
    bool links_matter;       /* some shape has a demand */
    bool shares_matter;      /* some shape or DaemonSet asks for a share */
    snug_table label_keys;   /* of pod labels that some term reads */
    snug_table domain_keys;  /* the topology keys of those terms */
    snug_table known_shapes; /* by what makes them alike */
    snug_table known_loads;  /* see load.h */
    uint64_t work;
} snug_problem;

/* These build it, in this order. Each has a file of its own. */
snug_result snug_problem_read(snug_problem *problem, snug_error *error);
snug_result snug_problem_find_daemon_sets(snug_problem *problem, snug_error *error);
snug_result snug_problem_find_pods(snug_problem *problem, snug_error *error);
snug_result snug_problem_order_shapes(snug_problem *problem);
snug_result snug_problem_find_offers(snug_problem *problem, snug_startup_clock clock,
                                     snug_error *error);

/* likeness.c: call the first once, before the second. */
snug_result snug_problem_note_terms(snug_problem *problem);
snug_result snug_problem_shape_of(snug_problem *problem, const Snug__K8s__Pod *message,
                                  const snug_pod *pod, snug_shape **shape, snug_error *error);

/* Whether a pod on one node is in the same topology domains as on the other, the hostname aside. */
bool snug_problem_same_domains(const snug_problem *problem, const snug_machine *a,
                               const snug_machine *b);

/* grade.c. It does its work once for a shape, and only for those that need a new node. */
snug_result snug_problem_grade(snug_problem *problem, snug_shape *shape);

/* The rules that look at no other node. With `blind`, the pod's link demand is left out too. */
snug_result snug_shape_prepare_alone(snug_problem *problem, const snug_shape *shape, bool blind,
                                     snug_fit **fit);

/* Gives the candidate a spec of its own, without its topology spread constraints. */
snug_result snug_candidate_drop_spread(snug_candidate *candidate, snug_arena *arena);

/* shapes.c: whether the two cannot share a node, whatever its size. */
bool snug_shapes_clash(const snug_problem *problem, const snug_shape *a, const snug_shape *b);

/* daemon_sets.c: whether its controller would give the machine a pod. */
bool snug_daemon_set_selects(const snug_daemon_set *set, const snug_machine *machine);
bool snug_daemon_set_runs_on(const snug_daemon_set *set, const snug_node *node);
snug_gpu_choice snug_daemon_set_gpus(const snug_daemon_set *set, snug_problem *problem,
                                     const snug_view *view, const snug_node *node);

static inline bool snug_problem_is_spent(const snug_problem *problem)
{
    return problem->work > SNUG_PLAN_WORK_LIMIT;
}

static inline bool snug_offers_share_daemons(const snug_plan_offer *a, const snug_plan_offer *b)
{
    return a->daemons.count == b->daemons.count &&
           (a->daemons.count == 0 || memcmp(a->daemons.items, b->daemons.items,
                                            a->daemons.count * sizeof *a->daemons.items) == 0);
}
