/* The objects other than nodes and pods. They are few or seldom read, so they stay messages. */
#pragma once

#include "scheduler/model/cluster/cluster.h"
#include "scheduler/model/k8s/storage.h"
#include "snug/k8s/cluster.pb-c.h"
#include "snug/k8s/resource.pb-c.h"

/* An entry of cluster->tables[kind]. */
typedef struct snug_object {
    snug_entry entry;
    const void *message; /* of the kind's descriptor; NULL where the next stands for it */
    const struct snug_gang_source *gang_source;
    snug_labels labels;
    snug_storage *storage;
    uint32_t listing;
    uint32_t node; /* see dra_objects.h */
    struct snug_object *next_on_node;
} snug_object;

/* NULL when there is none. The namespace is ignored for a kind that has none. */
const snug_object *snug_objects_find(const snug_cluster *cluster, snug_kind kind,
                                     const char *namespace_name, const char *name);

/* The same object's message. */
const void *snug_objects_message(const snug_cluster *cluster, snug_kind kind,
                                 const char *namespace_name, const char *name);

snug_result snug_objects_put(snug_cluster *cluster, snug_kind kind, const ProtobufCMessage *object);
void snug_objects_remove(snug_cluster *cluster, snug_kind kind, const Snug__K8s__ObjectMeta *meta);
void snug_objects_sweep(snug_cluster *cluster, snug_kind kind);
