/* Finds placed pods by label, so that affinity and spread never scan the cluster. */
#pragma once

#include "scheduler/model/node/assignment.h"

/* Start it as { 0 } to use the heap, or give both tables one arena. */
typedef struct snug_pod_index {
    snug_table by_label;  /* and by namespace, and by group */
    snug_table repelling; /* anti-affinity terms, by a label that they require */
} snug_pod_index;

snug_result snug_pod_index_add(snug_pod_index *index, snug_assignment *assignment);
void snug_pod_index_remove(snug_pod_index *index, snug_assignment *assignment);

typedef struct snug_pod_visitor {
    /* `term` is set only by the visits of anti-affinity terms. */
    snug_result (*visit)(void *context, const snug_assignment *assignment,
                         const snug_pod_term *term);
    void *context;
    uint64_t *looked_at; /* counts the pods and terms that were tried, match or not; may be NULL */
} snug_pod_visitor;

/* Visits, once each, the pods that match: in one namespace, or in any if that is NULL. */
snug_result snug_pod_index_matching(const snug_pod_index *index, const snug_selector *selector,
                                    snug_symbol namespace_name, snug_pod_visitor visitor);

/* Visits, once each, the anti-affinity terms whose label selector matches these labels. */
snug_result snug_pod_index_repelling(const snug_pod_index *index, snug_labels labels,
                                     snug_pod_visitor visitor);

/* Visits every anti-affinity term, some more than once. */
snug_result snug_pod_index_terms(const snug_pod_index *index, snug_pod_visitor visitor);

/* The group is a pod's `job` or its `replica_set`. */
snug_result snug_pod_index_group(const snug_pod_index *index, snug_symbol group,
                                 snug_pod_visitor visitor);
