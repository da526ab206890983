/* What the parts of snug_explain share. Each step below has a file of its own. */
#pragma once

#include "scheduler/reply/reply.h"
#include "scheduler/score/ranking.h"
#include "scheduler/workload/workload.h"

/* One request: the pods to be judged, and the reply so far. */
typedef struct snug_explain_state {
    const snug_cluster *cluster;
    const Snug__V1__ExplainRequest *request;
    snug_arena *arena; /* the reply's */
    Snug__V1__ExplainResponse *response;
    snug_notes warnings;
    snug_workloads workloads;
    uint64_t replica_work, replicas_placed; /* by all its counts of replicas */

    snug_arena scratch;
    snug_node_list nodes;
    char **node_names; /* by id; see snug_explain_node_name */
    snug_gpu_memo *memo;
    struct snug_schedulers *schedulers; /* made when a pod first needs it */
} snug_explain_state;

/* One template's pod, judged against every node. */
typedef struct snug_evaluation {
    snug_explain_state *state;
    const snug_template *template;
    Snug__V1__PodVerdict *verdict;
    snug_scope scope; /* its arena is released once the verdict is complete */
    snug_view view;
    snug_incoming_pod incoming;
    snug_fit *fit;
    snug_bitset fitting;
    snug_rejections rejections;
    snug_placement best; /* its node is NULL when the pod fits nowhere */
} snug_evaluation;

/* The node's name in the reply's arena, copied once however many verdicts cite it. */
static inline snug_result snug_explain_node_name(const snug_explain_state *state,
                                                 const snug_node *node, char **name)
{
    char **kept = &state->node_names[node->id];
    if (*kept == NULL)
        SNUG_KEEP(*kept, snug_arena_strdup(state->arena, snug_node_name(node)));
    *name = *kept;
    return SNUG_OK;
}

/* verdict.c: each adds one verdict to the response. */
snug_result snug_explain_template(snug_explain_state *state, const snug_template *template,
                                  snug_error *error);
snug_result snug_explain_bound_pod(snug_explain_state *state, const snug_assignment *assignment);

/* rejections.c: `rejected` and `groups`. */
snug_result snug_explain_rejections(snug_evaluation *eval);
snug_result snug_explain_rejection(const snug_evaluation *eval, const snug_node *node,
                                   snug_rejection why, Snug__V1__Rejection **rejection);

/* nearest.c: `nearest_miss`. */
snug_result snug_explain_nearest_miss(snug_evaluation *eval);

/* pending.c: `holdups`, for a pod that is pending in the cluster. */
snug_result snug_explain_pending(snug_evaluation *eval);

/* replicas.c: `replicas`, and their warnings. */
snug_result snug_explain_replicas(snug_evaluation *eval);

/* warnings.c: what could make the verdict mislead. */
snug_result snug_warn_about_verdict(snug_evaluation *eval);
snug_result snug_warn_about_nodes(snug_node_list nodes, snug_arena *arena, snug_notes *warnings);

/* Adds a warning that begins with the pod's name. The format must take an argument. */
#define SNUG_WARN(eval, format, ...)                                              \
    snug_notes_add(&(eval)->state->warnings, (eval)->state->arena, "%s: " format, \
                   (eval)->verdict->name, __VA_ARGS__)
