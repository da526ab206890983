/*
 * Finds the fewest running pods to move so that other pods start, or nodes come free. Goals are met
 * one after another in a transaction, and a later one never undoes an earlier one.
 */
#pragma once

#include "scheduler/place/gang.h"

/* As { 0 } it lets every pod move that its own marks, its budgets and its Job allow. */
typedef struct snug_move_policy {
    bool needs_known_job; /* else a Job that the cluster lacks is taken to have retries left */
    bool (*may_move)(void *context, const snug_pod *pod); /* may be NULL */
    void *context;
} snug_move_policy;

typedef struct snug_defrag snug_defrag;

/* Pods that are terminating are supposed gone. It lives in the arena of the transaction's scope. */
snug_result snug_defrag_begin(snug_transaction *transaction, snug_move_policy policy,
                              snug_defrag **result);

typedef enum snug_defrag_verdict {
    SNUG_DEFRAG_MET,
    SNUG_DEFRAG_TOO_FEW_GPUS, /* moves make none, so no search was made */
    SNUG_DEFRAG_NO_NODE,      /* what keeps the pod off every node is not other pods */
    SNUG_DEFRAG_NO_MOVES,
    SNUG_DEFRAG_GAVE_UP, /* the search reached its bound */
    SNUG_DEFRAG_UNCHECKED,
} snug_defrag_verdict;

/* A pod that is in the way and must stay. */
typedef struct snug_pinned_pod {
    const snug_assignment *assignment;
    snug_pin pin;
} snug_pinned_pod;

typedef struct snug_defrag_outcome {
    snug_defrag_verdict verdict;
    snug_placement *placements; /* member for member, if the goal was to start pods and is met */
    int64_t needed, free;       /* for TOO_FEW_GPUS, in percent of a GPU */
    const char *unchecked;      /* for UNCHECKED */
    snug_pinned_pod *pinned;    /* otherwise: those on the node that came nearest */
    size_t pinned_count;
} snug_defrag_outcome;

/*
 * Places the members in the transaction, after the cheapest moves that it can find, or changes
 * nothing. A lone pod is a request with one member and no rule. Without `may_move` it moves nobody.
 */
snug_result snug_defrag_start(snug_defrag *defrag, const snug_gang_request *request, bool may_move,
                              snug_defrag_outcome *outcome);

/* Until `count` of the nodes hold no GPU pod, or as many as can be. `freed` gets those nodes. */
snug_result snug_defrag_free_nodes(snug_defrag *defrag, const snug_bitset *nodes, size_t count,
                                   snug_bitset *freed, snug_defrag_outcome *outcome);

/* The cheapest of the domains to rid of GPU pods. `freed` is NULL if none can be. */
snug_result snug_defrag_free_domain(snug_defrag *defrag, const snug_network_domain *const *domains,
                                    size_t count, const snug_network_domain **freed,
                                    snug_defrag_outcome *outcome);

typedef struct snug_move {
    const snug_assignment *from; /* in the cluster */
    const snug_assignment *to;   /* of its successor, in the transaction */
    size_t goal;                 /* for which it first moved: how many had been met before */
} snug_move;

/* Every move so far, in the arena of the transaction's scope. */
snug_result snug_defrag_moves(const snug_defrag *defrag, snug_move **moves, size_t *count);
