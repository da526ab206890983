/* Which GPUs a pod would get on a node, which depends on who hands them out there. */
#pragma once

#include "scheduler/model/node/node.h"

/*
 * For a pod that asks for the node's GPUs, out of those that have room for it. None if its demand
 * would not be met. A share gets the fullest of its options; place/allocator.h weighs them all.
 */
snug_gpu_choice snug_handout(snug_gpu_memo *memo, const snug_node *node, const snug_gpu_ask *ask,
                             snug_gpu_mask free);

/*
 * Of the GPUs that have room for a share and are as near to a NIC as it asks: the shared ones, and
 * the free one that a whole pod would get.
 */
snug_gpu_mask snug_handout_share_options(snug_gpu_memo *memo, const snug_node *node,
                                         const snug_gpu_ask *ask, snug_gpu_mask with_room);

/* Whether the node's Topology Manager, if it has one, admits the pod to the GPUs that are free. */
bool snug_handout_is_admitted(const snug_node *node, const snug_gpu_ask *ask);

/* Whether the kubelet picks a pod's NUMA nodes. More free GPUs can then make for a worse set. */
bool snug_kubelet_picks_numa(const snug_node *node);

/*
 * The kubelet asks an enforcing agent for GPUs without naming the pod. So pods that await admission
 * together, and have a container of one size, must each be content with the other's GPUs. Where
 * the kubelet picks NUMA nodes, the order of admission must not matter either. This gives one with
 * which the pod cannot share the wait, or NULL.
 */
const snug_assignment *snug_handout_rival(snug_gpu_memo *memo, const snug_node *node,
                                          const snug_gpu_ask *ask);

/* Whether an enforcing agent gave this share's place to an equal one that was booked elsewhere. */
bool snug_handout_displaced(const snug_node *node, const snug_assignment *share);

/* Whether it has GPUs on the books that the kubelet has not handed out yet. */
bool snug_awaits_admission(const snug_assignment *assignment);
