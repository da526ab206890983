/* A pod that is looking for a node. A rule compiles for itself what only it reads. */
#pragma once

#include "scheduler/model/machine/machine.h"
#include "scheduler/model/pod/pod.h"

typedef struct snug_incoming_pod {
    snug_pod pod;
    const Snug__K8s__Pod *message;
    snug_tolerations tolerations;
    snug_selector node_selector;
    const snug_node_terms *node_affinity; /* NULL when it requires none */
} snug_incoming_pod;

/* The message must outlast the incoming pod. */
snug_result snug_incoming_pod_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                      snug_incoming_pod *incoming, snug_error *error);

/* Whether both its node selector and its node affinity accept the machine. */
bool snug_incoming_pod_selects(const snug_incoming_pod *incoming, const snug_machine *machine);

/* Whether it states a preference that kube-scheduler weighs and snug does not. */
bool snug_incoming_pod_has_preferences(const snug_incoming_pod *incoming);
