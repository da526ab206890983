/* The host's specifications for the Container Device Interface, by which a runtime adds devices. */
#pragma once

#include "scheduler/codec/document.h"
#include "server/agent/inventory.h"

#define SNUG_CDI_OWN_KIND "snug.scheduler/gpu"

/* Those of /etc/cdi and then of /run/cdi. A later one overrules an earlier. */
typedef struct snug_cdi_specs {
    const snug_doc **items;
    size_t count;
} snug_cdi_specs;

/* `host` is where the host's / is, or "". A file that cannot be read is skipped, as runtimes do. */
snug_result snug_cdi_read(const char *host, snug_arena *arena, snug_cdi_specs *specs);

/* The last of that kind, or NULL. */
const snug_doc *snug_cdi_find(snug_cdi_specs specs, const char *kind);

/* The GPUs that specifications of that kind name by UUID. */
snug_gpu_mask snug_cdi_named(snug_cdi_specs specs, const char *kind,
                             const snug_inventory *inventory);

/* Fails if it mounts a library that the host lacks, as after an upgrade of the driver. */
snug_result snug_cdi_require_current(const char *host, const snug_doc *spec, snug_error *error);

/*
 * Writes a specification of SNUG_CDI_OWN_KIND, with a device for each of these GPUs. The driver's
 * files and hooks are those of the GPU Operator's own, whose one device is all GPUs together.
 */
snug_result snug_cdi_derive(const char *host, const snug_doc *management,
                            const snug_inventory *inventory, snug_gpu_mask gpus, snug_error *error);
