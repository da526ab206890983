/*
 * What DRA's objects change beside their own table, in whatever order they arrive. A node lists the
 * ResourceSlices that name it, and the ResourceClaims that are allocated on it.
 */
#pragma once

#include "scheduler/model/cluster/objects.h"

/* For objects.c, before it stores an object. Follow it with one of the next two. */
snug_result snug_dra_object_link(snug_cluster *cluster, snug_kind kind, snug_object *object);

/* Once it is stored, and any older version has gone: brings nodes and pods up to date. */
snug_result snug_dra_object_apply(snug_cluster *cluster, snug_kind kind, const snug_object *object);

/* Once it is out of its table. `successor` is the version that replaces it, or NULL. */
void snug_dra_object_unlink(snug_cluster *cluster, snug_kind kind, snug_object *object,
                            const snug_object *successor);

/* For node_table.c: the slices in a node's list, with the cluster's taint rules. */
snug_result snug_device_sources_of(const snug_cluster *cluster, const snug_object *list,
                                   snug_arena *arena, snug_device_sources *sources);

/* For node_table.c: finds the devices of the listed claims that no assignment accounts for. */
void snug_find_unassigned_devices(const snug_cluster *cluster, const snug_object *list,
                                  snug_node *node);
