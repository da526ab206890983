/* The steps that every question about one pod and some nodes begins with. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/rules/fit.h"
#include "server/service/policy.h"

#define SNUG_NO_NODE UINT32_MAX

/* The nodes that a call asks about. */
typedef struct snug_asked_nodes {
    char **names;
    size_t count;
    bool whole_cluster;        /* in place of the names */
    Snug__K8s__Node **objects; /* name for name, where the caller sent them; else NULL */
    bool unnamed; /* the answer does not list the whole cluster, so it needs no names or ids */
} snug_asked_nodes;

/* Start it with the arena and the flags. It must not move. */
typedef struct snug_pod_query {
    snug_arena *arena;
    snug_client_kind client; /* whose names of fields an error uses */
    bool gpu_rules_only, for_bind;

    Snug__K8s__Pod *pod;
    const snug_doc *manifest; /* what the pod was read from, or NULL */
    bool keeps_allocations;   /* as in snug_fit_options */

    /* These last only while the cluster's lock is held. */
    snug_scope scope;
    snug_view view;
    snug_incoming_pod incoming;
    snug_fit *fit;
    snug_asked_nodes asked; /* with the names filled in */
    uint32_t *ids;          /* name for name; SNUG_NO_NODE for one that snugd does not know */
    snug_bitset nodes;
} snug_pod_query;

/* Takes the pod, or reads it from the manifest. It needs no lock. */
snug_result snug_pod_query_read(snug_pod_query *query, Snug__K8s__Pod *pod, const char *manifest,
                                snug_error *error);

/* Admits the pod, finds the nodes and prepares the rules. */
snug_result snug_pod_query_prepare(snug_pod_query *query, const snug_cluster *cluster,
                                   snug_asked_nodes asked, snug_error *error);

/* The same for a pod in the ledger, with no nodes asked about. */
snug_result snug_pod_query_prepare_stored(snug_pod_query *query, const snug_cluster *cluster,
                                          const Snug__K8s__Pod *pod);

/* The GPU rules alone, for a query that has been prepared. */
snug_result snug_pod_query_gpu_rules(snug_pod_query *query, snug_fit **fit);

/* Undoes any narrowing of the nodes, and names them even if they were `unnamed`. */
snug_result snug_pod_query_reset_nodes(snug_pod_query *query);

/* A pod that no rule applies to needs nothing of a node, so snugd need not have seen it. */
static inline snug_rejection snug_pod_query_on_unknown_node(const snug_pod_query *query)
{
    return (snug_rejection){ query->fit->active_count == 0 ? SNUG_FITS : SNUG_UNKNOWN_NODE };
}

/* Why the pod does not fit the node, whose id may be SNUG_NO_NODE. NULL without memory. */
char *snug_pod_query_describe(snug_pod_query *query, uint32_t id, snug_rejection why,
                              snug_wording wording, snug_text *scratch);
