/* Which GPU nodes have pulled which container images. */
#pragma once

#include "scheduler/base/bitset.h"
#include "scheduler/model/k8s/labels.h"

typedef struct snug_node_image {
    snug_symbol name;
    int64_t bytes;
} snug_node_image;

/* An image is there once for each of its tags and digests. */
typedef struct snug_node_images {
    snug_node_image *items;
    size_t count;
} snug_node_images;

/* It leaves out those too small to be worth choosing a node for. */
snug_result snug_node_images_compile(snug_scope *scope, const Snug__K8s__NodeStatus *status,
                                     snug_node_images *images);

/* The index is a table that starts as { 0 }. A failure changes nothing. */
snug_result snug_image_index_hold(snug_table *index, snug_node_images images, uint32_t node);

/* Drops the node's old images, and shows the fresh ones, which must have been held. */
void snug_image_index_replace(snug_table *index, uint32_t node, snug_node_images old,
                              snug_node_images fresh);

/* The nodes that have the largest of the pod's images that any node has; NULL if none has one. */
snug_result snug_image_index_find(const snug_table *index, const Snug__K8s__PodSpec *spec,
                                  snug_scope *scope, const snug_bitset **nodes);
