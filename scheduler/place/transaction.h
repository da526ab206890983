/*
 * Changes to a cluster that are only supposed, and can be taken back. After each, the rules and the
 * ranking answer as they would had it happened.
 */
#pragma once

#include "scheduler/model/cluster/workload_mix.h"
#include "scheduler/place/allocator.h"

/* The rules for a pod and its like, kept up to date by a transaction. Start as { incoming }. */
typedef struct snug_tracked_fit {
    /* May be swapped for another pod that no rule can tell from it. Each must outlast the fit. */
    const snug_incoming_pod *incoming;
    bool keeps_domains; /* a node that is rolled back may go on counting as an empty domain */
    snug_fit *fit;      /* read it through snug_transaction_fit; NULL has it prepared anew */
    size_t steps_seen;
    uint64_t preparation;                 /* the work that it took */
    struct snug_tracked_fit *prev, *next; /* in the transaction's list */
} snug_tracked_fit;

typedef struct snug_transaction {
    snug_view view; /* with the changes; make them only through the functions below */
    snug_scope *scope;
    snug_gpu_memo *memo;
    struct snug_step *steps;
    size_t step_count;
    snug_tracked_fit *fits;          /* those that have seen the most steps first */
    snug_workload_mix *workload_mix; /* its own, from the first change that bears on the ranking */
} snug_transaction;

/*
 * Everything lives in the view's arena, so there is nothing to release. Neither the transaction nor
 * a tracked fit may move or end while the transaction is in use. The memo may be NULL.
 */
static inline snug_transaction snug_transaction_on(snug_view view, snug_scope *scope,
                                                   snug_gpu_memo *memo)
{
    return (snug_transaction){ view, scope, memo };
}

/* The rules as things now stand, looking ahead as snug_fit_options describes. */
snug_result snug_transaction_fit(snug_transaction *transaction, snug_tracked_fit *tracked,
                                 snug_fit **fit);

/* Binds a copy of the pod where the allocator has put it. */
snug_result snug_transaction_place(snug_transaction *transaction, const snug_incoming_pod *incoming,
                                   snug_placement placement);

/* Takes a placed or nominated pod off its node. It stays among the usual pods, as if pending. */
snug_result snug_transaction_evict(snug_transaction *transaction,
                                   const snug_assignment *assignment);

/* Lets an evicted pod stay after all. */
snug_result snug_transaction_restore(snug_transaction *transaction,
                                     const snug_assignment *assignment);

/* Frees the node's devices that only the claims of pods which have gone still hold. */
snug_result snug_transaction_release_devices(snug_transaction *transaction, uint32_t id);

/* Adds a node, or replaces the machine of the one with that name. */
snug_result snug_transaction_put_node(snug_transaction *transaction, const snug_machine *machine,
                                      uint32_t *id);

/* A point to go back to. */
static inline size_t snug_transaction_mark(const snug_transaction *transaction)
{
    return transaction->step_count;
}

/* It takes as long as the changes since did, and frees no memory. An added node's id stays used. */
snug_result snug_transaction_roll_back(snug_transaction *transaction, size_t mark);
