/* The devices that a node will offer through DRA, before it has ResourceSlices of its own. */
#pragma once

#include "scheduler/pool/gpu_stack.h"
#include "scheduler/pool/prediction.h"

/* What tells whether a new node's GPUs will come through DRA or from a device plugin. */
typedef struct snug_dra_signs {
    snug_siblings siblings;
    snug_gpu_stack stack;                 /* empty without such a class */
    bool has_nvidia_class, has_amd_class; /* the DeviceClass that the vendor's driver installs */
} snug_dra_signs;

/* `shipped` may be NULL. */
snug_result snug_dra_signs_find(const snug_cluster *cluster, const snug_cluster *shipped,
                                snug_siblings siblings, snug_scope *scope, snug_dra_signs *signs);

/*
 * Gives the template the devices of a running node of its type, or else GPUs by the catalog. The
 * pool may be NULL. `*is_assumed` is set where only the cluster's DeviceClass speaks for DRA.
 */
snug_result snug_predict_devices(const snug_dra_signs *signs, const snug_node_pool *pool,
                                 const snug_instance_type *type, snug_scope *scope,
                                 snug_node_template *template, bool *is_assumed);

/* A driver, GPUs aside, that has devices in `due` and none on the machine. `due` may be NULL. */
const char *snug_missing_driver(const snug_machine *machine, const snug_devices *due);

/* Adds devices like those in `due` of each driver that it lacks; GPUs only `with_gpus`. */
snug_result snug_node_template_devices(snug_scope *scope, snug_node_template *template,
                                       const snug_devices *due, bool with_gpus);
