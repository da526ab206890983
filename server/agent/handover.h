/* How GPUs get into a container, which depends on how the node's container runtime is set up. */
#pragma once

#include "kubelet/device_plugin.pb-c.h"
#include "server/agent/config.h"
#include "server/agent/inventory.h"

/* Plain data. */
typedef struct snug_handover {
    const char *cdi_kind; /* or NULL; it lasts as long as the program */
    bool uses_variable;   /* NVIDIA_VISIBLE_DEVICES, which only NVIDIA's runtime reads */
} snug_handover;

/* Looks at the host, and may write a CDI specification. An error says why no way would work now. */
snug_result snug_handover_find(const snug_agent_config *config, const snug_inventory *inventory,
                               bool has_operator_label, snug_handover *handover, snug_error *error);

/* Adds the GPUs with these UUIDs to the answer to Allocate. It sorts them. */
snug_result snug_handover_add(snug_handover handover, const snug_agent_config *config,
                              const snug_inventory *inventory, V1beta1__DeviceIds *gpus,
                              snug_arena *arena, V1beta1__ContainerGrant *allocation);

/* The value may be NULL, for want of memory. */
snug_result snug_allocation_add_env(V1beta1__ContainerGrant *allocation, char *key, char *value,
                                    snug_arena *arena);
