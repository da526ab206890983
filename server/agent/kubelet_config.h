/*
 * How the kubelet aligns resources. Its API tells that only to callers who may also run commands in
 * its containers, so the agent reads the kubelet's own flags and files.
 */
#pragma once

#include "scheduler/gpu/topology_manager.h"

/* Start it zeroed, which is the kubelet's default. */
typedef struct snug_kubelet_config {
    snug_numa_policy policy;
    bool is_pod_scope, prefers_closest;
    bool pins_cpus, pins_memory; /* the CPU Manager, or the Memory Manager, is static */
} snug_kubelet_config;

/* Applies a KubeletConfiguration file, or the .conf files below a folder in order of name. */
snug_result snug_kubelet_config_apply(const char *path, snug_kubelet_config *config,
                                      snug_error *error);

/* `process` is a folder such as /proc/812. Flags overrule --config-dir, and that --config. */
snug_result snug_kubelet_config_of(const char *process, snug_kubelet_config *config,
                                   snug_error *error);
