/* The cluster's PodDisruptionBudgets, and how much of each a set of victims uses. */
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

/* Whether the budget has already been charged for the pod, by an eviction that is under way. */
bool snug_budget_has_counted(const snug_budget *budget, const snug_pod *pod);
