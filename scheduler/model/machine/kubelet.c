#include "scheduler/model/machine/kubelet.h"

#include <stdlib.h>

static uint16_t minor_of(const char *version)
{
    const long minor =
        snug_starts_with(version, "v1.") ? strtol(version + strlen("v1."), NULL, 10) : 0;
    return minor > 0 && minor <= UINT16_MAX ? (uint16_t)minor : 0;
}

snug_kubelet snug_kubelet_of(const Snug__K8s__NodeStatus *status)
{
    snug_kubelet kubelet = { status->nodeinfo ? minor_of(status->nodeinfo->kubeletversion) : 0 };
    for (size_t i = 0; i < status->n_declaredfeatures; i++)
        kubelet.restarts_all_containers |=
            snug_equal(status->declaredfeatures[i], SNUG_FEATURE_RESTART_ALL);
    return kubelet;
}
