/* What a set of victims costs: in pods, in priorities, and in PodDisruptionBudgets. */
#pragma once

#include "scheduler/model/cluster/objects.h"
#include "scheduler/model/pod/pod.h"

typedef struct snug_budget {
    const Snug__K8s__PodDisruptionBudget *message;
    snug_selector selector;
    int64_t allowed, used;
} snug_budget;

typedef struct snug_budget_list {
    snug_budget **items;
    size_t count;
} snug_budget_list;

typedef struct snug_budgets {
    snug_table shelves; /* by namespace and label, so that a pod meets only likely ones */
} snug_budgets;

/* An empty selector covers the whole namespace for an eviction, and nothing for kube-scheduler. */
snug_result snug_budgets_compile(const snug_cluster *cluster, snug_scope *scope,
                                 bool as_evictions_do, snug_budgets *budgets);

snug_result snug_budgets_covering(const snug_budgets *budgets, const snug_pod *pod,
                                  snug_arena *arena, snug_budget_list *found);

/* In order of weight. A gang's member counts as all its members. */
typedef struct snug_cost {
    int64_t beyond_budget;
    int64_t highest_priority;
    int64_t pods;
    int64_t priority_sum;
    int64_t evictions; /* of equal losses, the one that takes fewer pods by hand */
} snug_cost;

#define SNUG_NO_COST ((snug_cost){ .highest_priority = INT64_MIN })

/* Below zero if `a` is the cheaper. */
int snug_cost_compare(snug_cost a, snug_cost b);

/* Below zero if kube-scheduler would spare `a` first: the higher priority, then the longer running.
 */
int snug_importance_compare(const snug_pod *a, const snug_pod *b);

typedef struct snug_budget_use {
    snug_budget *budget;
    int64_t pods;
} snug_budget_use;

/* What is lost with one victim: itself, or its whole gang, whose members share one disruption. */
typedef struct snug_disruption {
    int64_t pods, highest_priority, priority_sum;
    snug_budget_use *uses;
    size_t use_count;
    const snug_pod *do_not_disrupt; /* one that is so marked, or NULL */
    size_t victims;                 /* how many of the current victims bring this disruption */
} snug_disruption;

/* Start a disruption as { 0 }. */
snug_result snug_disruption_add(snug_disruption *disruption, const snug_pod *pod,
                                const snug_budgets *budgets, snug_arena *arena);

/* Counts one more of its pods against the budget. */
snug_result snug_disruption_use(snug_disruption *disruption, snug_budget *budget,
                                snug_arena *arena);

/* The cost with one more victim. It charges the budgets until snug_disruption_refund. */
snug_cost snug_disruption_charge(snug_disruption *disruption, snug_cost cost);
void snug_disruption_refund(snug_disruption *disruption);

/* A budget that the charged disruptions exceed and that this disruption uses, or NULL. */
const snug_budget *snug_disruption_exceeds(const snug_disruption *disruption);
