/* Changes that are tried on a copy of the pod and on a view of the cluster, until the pod fits. */
#pragma once

#include "scheduler/explain/docket.h"

typedef struct snug_draft {
    snug_hearing *hearing;
    snug_arena *arena;
    Snug__K8s__Pod *pod; /* the copy; it has its metadata and its spec */
    snug_view view;
    uint32_t node;
    snug_candidate candidate; /* as of the last check */
    snug_fit *fit;
    /* The change being made. */
    snug_text summary, yaml, command;
    bool untried; /* it is only advice, and ends the draft */
} snug_draft;

/* Fills in the miss's `changes` and `verified`. */
snug_result snug_draft_changes(snug_hearing *hearing, const snug_node *node,
                               Snug__V1__NearestMiss *miss);

/* Judges the draft as it now stands. */
snug_result snug_draft_check(snug_draft *draft, snug_refusal *refusal);

/* The node as the pod meets it. */
static inline snug_result snug_draft_node(const snug_draft *draft, const snug_node **met)
{
    return snug_fit_node(draft->fit, draft->view.nodes[draft->node], met);
}

static inline const snug_machine *snug_draft_machine(const snug_draft *draft)
{
    return draft->view.nodes[draft->node]->machine;
}

static inline snug_admission snug_draft_admission(const snug_draft *draft)
{
    return (snug_admission){ draft->view.cluster, draft->view.shipped, .arena = draft->arena };
}

/* Removes one obstacle from the draft, and says how. */
typedef snug_result snug_mend(snug_draft *draft, snug_refusal why);

/* mend_node.c */
snug_mend snug_mend_cordon, snug_mend_taints, snug_mend_selector, snug_mend_node_affinity,
    snug_mend_node_name, snug_mend_volume;
/* mend_request.c */
snug_mend snug_mend_size, snug_mend_room, snug_mend_bad_share;
/* mend_demand.c */
snug_mend snug_mend_bad_demand, snug_mend_unknown_links, snug_mend_links, snug_mend_admission,
    snug_mend_plugin;
/* mend_neighbours.c */
snug_mend snug_mend_gates, snug_mend_pod_in_the_way, snug_mend_spread_label, snug_mend_spread,
    snug_mend_pod_affinity, snug_mend_anti_affinity;

/* make_room.c */
snug_mend snug_mend_alignment;
snug_result snug_draft_make_room(snug_draft *draft, snug_symbol resource, snug_refusal why);
int64_t snug_resource_free(const snug_node *node, snug_symbol resource);

bool snug_taint_is_cordon(const snug_taint *taint);

/* Whether it reports the node's state, so that tolerating it would be bad advice. */
bool snug_taint_is_condition(const snug_taint *taint);

/* The resource of which the node has too little, or NULL for any other refusal. */
snug_symbol snug_resource_lacking(const snug_candidate *candidate, snug_refusal why);

/* What the machine offers under a name much like one that it lacks, or NULL. */
const char *snug_resource_like(const snug_machine *machine, snug_symbol lacking);

/* The text as one YAML string, or as one word of a shell command, quoted if need be. */
void snug_quote_for_yaml(snug_text *out, const char *text);
void snug_quote_for_shell(snug_text *out, const char *text);

/* Takes one item out of a message's repeated field. */
#define SNUG_DROP(items, count, index) \
    memmove((items) + (index), (items) + (index) + 1, (--(count) - (index)) * sizeof *(items))
