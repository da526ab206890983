/* The agent's two calls about its Node. Each gives the Node as it then stands. */
#pragma once

#include "scheduler/model/k8s/message.h"
#include "server/kube/client.h"

snug_result snug_own_node_get(snug_kube *kube, const char *name, snug_arena *arena,
                              const Snug__K8s__Node **node, snug_error *error);

/* In one write, so that a report is never read against another matrix than its own. */
snug_result snug_own_node_annotate(snug_kube *kube, const char *name, const char *printout,
                                   const char *report, snug_arena *arena,
                                   const Snug__K8s__Node **node, snug_error *error);
