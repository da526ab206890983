/* The cluster's nodes, by name and by id. A node lasts while anything refers to it. */
#pragma once

#include "scheduler/model/cluster/cluster.h"

/* NULL if nothing refers to the name. The node may lack a machine. */
snug_node *snug_node_table_find(const snug_cluster *cluster, const char *name);

/* Finds or makes the node. Call snug_node_table_settle once done with it. */
snug_result snug_node_table_open(snug_cluster *cluster, const char *name, snug_node **node);

/* After a change: works out the node's totals, or frees it if nothing refers to it any more. */
void snug_node_table_settle(snug_cluster *cluster, snug_node *node);

const char *snug_node_table_name(const snug_cluster *cluster, uint32_t id);

snug_result snug_node_table_put(snug_cluster *cluster, const Snug__K8s__Node *message,
                                snug_error *error);

/* The head of its list: see dra_objects.h. A snapshot's nodes have none. */
struct snug_object **snug_node_table_dra_objects(snug_node *node);

/* After a ResourceSlice in that list has changed, or a Catalog was read. It settles the node. */
snug_result snug_node_table_update_devices(snug_cluster *cluster, snug_node *node);

/* See snug_cluster_keep. */
bool snug_node_table_keep(snug_cluster *cluster, const Snug__K8s__ObjectMeta *meta);

/* Its pods keep their assignments, in case the node comes back. */
void snug_node_table_remove(snug_cluster *cluster, const char *name);

void snug_node_table_sweep(snug_cluster *cluster);

/* Fills a list of a snapshot's node with the snapshot's copies of these assignments. */
typedef snug_result (*snug_assignments_copier)(snug_cluster *copy, snug_assignments *assignments,
                                               const snug_assignments *original);

/* For a snapshot: makes the node with this id, or its absence, as it is in the cluster. */
snug_result snug_node_table_copy(snug_cluster *copy, const snug_cluster *cluster, uint32_t id,
                                 snug_assignments_copier copy_assignments);
void snug_node_table_clear_copy(snug_cluster *copy);

/* Once no node is left. */
void snug_node_table_release(snug_cluster *cluster);
