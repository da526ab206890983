/* Which GPU has which index, by the lines of `nvidia-smi -L` that may follow a printout. */
#pragma once

#include "scheduler/gpu/mask.h"

/* Parts of the text; each is empty where that does not give it. */
typedef struct snug_listed_gpu {
    snug_bytes name, uuid;
    snug_bytes pci_address; /* such as 0000:3b:00.0; only snug-agent lists it */
    bool has_mig_devices;
} snug_listed_gpu;

/* Fills in every index, and skips any line of another kind. */
void snug_gpu_listing_parse(snug_bytes text, snug_listed_gpu gpus[SNUG_MAX_GPUS]);

/* One line of a listing. The address may be "". */
void snug_gpu_listing_format(snug_text *out, unsigned gpu, const char *name, const char *uuid,
                             const char *pci_address);
