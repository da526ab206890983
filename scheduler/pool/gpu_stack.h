/* Why a node that has GPUs does not offer them yet: its driver, or its device plugin. */
#pragma once

#include "scheduler/pool/readiness.h"

/* The cluster's DaemonSets of either kind, which are known by their names. */
typedef struct snug_gpu_stack {
    struct snug_stack_daemon {
        const Snug__K8s__ObjectMeta *meta;
        snug_stage stage;
        snug_incoming_pod pod;
    } * daemons;
    size_t count;
} snug_gpu_stack;

snug_result snug_gpu_stack_find(const snug_cluster *cluster, snug_scope *scope,
                                snug_gpu_stack *stack);

/* Writes what the node waits for. `expected` is what it should become. */
snug_stage snug_gpu_stack_diagnose(const snug_gpu_stack *stack, const snug_node *node,
                                   const snug_machine *expected, snug_text *out);

/* Whether a device plugin's DaemonSet selects the machine. */
bool snug_gpu_stack_has_plugin_for(const snug_gpu_stack *stack, const snug_machine *machine);

/* Whether a taint would keep the device plugin off a new machine with GPUs. If so, writes which. */
bool snug_gpu_stack_is_kept_off(const snug_gpu_stack *stack, const snug_machine *machine,
                                snug_text *out);

/* When the latest of the stack's pods on the node began, or 0. */
int64_t snug_gpu_stack_restarted(const snug_node *node);
