/* Parts that the replies of explain, plan and audit share. They live in the reply's arena. */
#pragma once

#include "scheduler/base/notes.h"
#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/view.h"
#include "snug/v1/planner.pb-c.h"

/* Points `pointer` at an empty message, or fails: SNUG_REPLY(arena, change, change). */
#define SNUG_REPLY(arena, pointer, type) \
    SNUG_KEEP(pointer, snug_message_new(&snug__v1__##type##__descriptor, arena))

snug_result snug_reply_gpus(snug_gpu_mask mask, snug_arena *arena, uint32_t **gpus, size_t *count);

/* Appends a copy of the text to a list of strings. */
snug_result snug_reply_push(const char *text, snug_arena *arena, char ***items, size_t *count);

/* "namespace/name", or NULL when memory runs out. */
char *snug_reply_pod_name(const snug_pod *pod, snug_arena *arena);

/* How far an assignment's GPUs can be trusted, as GpuHolder.basis puts it. */
char *snug_reply_basis(const snug_assignment *assignment);

/* Nodes in order of name, so that a reply does not depend on the order in which they arrived. */
typedef struct snug_node_list {
    const snug_node **items;
    size_t count;
} snug_node_list;

snug_result snug_nodes_by_name(const snug_cluster *cluster, snug_arena *arena,
                               snug_node_list *nodes);

/* For qsort: pointers to pods' records, by namespace and then by name. */
int snug_records_by_name(const void *first, const void *second);

static inline const char *snug_node_name(const snug_node *node)
{
    return node->machine->name->text;
}

#define SNUG_OFFERED_TWICE                                                                        \
    "both a device plugin and a DRA driver offer its GPUs, and two pods could get the same one; " \
    "snug gives them to no claim until one of the two is stopped"

/* One warning for all the nodes of which that is true. */
snug_result snug_warn_of_gpus_offered_twice(const snug_cluster *cluster, snug_arena *arena,
                                            snug_notes *warnings);
