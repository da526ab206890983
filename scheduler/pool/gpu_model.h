/* Which GPU a node has, by a name that people know. */
#pragma once

#include "scheduler/catalog/catalog.h"
#include "scheduler/model/machine/machine.h"

#define SNUG_UNKNOWN_MODEL "unknown"

/*
 * Such as "NVIDIA-H100-80GB-HBM3", however the GPU is split: by the node's labels, its devices, or
 * its instance type, which may be NULL. It gives NULL when memory runs out.
 */
char *snug_gpu_model_of(const snug_machine *machine, const snug_instance_type *type,
                        snug_arena *arena);

/* Whether the words are among the model's, in any case. "a10" is not among those of "NVIDIA-A100".
 */
bool snug_gpu_model_matches(const char *model, const char *words);
