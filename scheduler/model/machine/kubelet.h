/* What a node's kubelet says of itself. */
#pragma once

#include "scheduler/model/k8s/message.h"

#define SNUG_FEATURE_RESTART_ALL "RestartAllContainersOnContainerExits"

typedef struct snug_kubelet {
    uint16_t minor;               /* 37 for v1.37.2, and no later than the API server's; or 0 */
    bool restarts_all_containers; /* it declares SNUG_FEATURE_RESTART_ALL */
} snug_kubelet;

snug_kubelet snug_kubelet_of(const Snug__K8s__NodeStatus *status);
