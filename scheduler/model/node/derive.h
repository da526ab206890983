/*
 * Which GPUs each pod on a node holds, or waits for. The agent's word comes first, then the pod's
 * annotation, and for a pod with neither a guess that stands for as long as it can.
 */
#pragma once

#include "scheduler/model/node/node.h"

/* It writes to the assignments, and works out the node's totals. */
void snug_node_derive(snug_node *node);

/* Only its last part: sorts the nominees, strongest first, and sets their GPUs. */
void snug_node_derive_nominees(snug_node *node);
