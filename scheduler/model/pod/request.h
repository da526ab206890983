/* A pod's effective request: what kube-scheduler sets aside for it. */
#pragma once

#include "scheduler/gpu/step.h"
#include "scheduler/model/k8s/amounts.h"
#include "scheduler/model/k8s/message.h"

/* A missing request takes its limit, so a template gives the same as the pod made from it. */
snug_result snug_request_compile(snug_scope *scope, const Snug__K8s__Pod *pod,
                                 snug_amounts *request, snug_error *error);

/* The order in which a pod's containers come by their GPUs. */

/* The steps add up to `total`, the pod's request. There are none beyond SNUG_MAX_GPUS. */
snug_result snug_gpu_steps_compile(const Snug__K8s__PodSpec *spec, const char *resource,
                                   int64_t total, snug_arena *arena, snug_gpu_steps *steps);
