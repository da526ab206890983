/* Which new pods belong with snug's scheduler. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/model/cluster/cluster.h"

/* What the API server writes where a pod names no scheduler, before any admission hook sees it. */
#define SNUG_DEFAULT_SCHEDULER "default-scheduler"

typedef enum snug_routing {
    SNUG_ROUTING_ROUTED, /* it is to be given the scheduler's name */
    SNUG_ROUTING_NO_GPUS,
    SNUG_ROUTING_BOUND,
    SNUG_ROUTING_NAMED, /* it has that name already */
    SNUG_ROUTING_OTHER_SCHEDULER,
    SNUG_ROUTING_COUNT
} snug_routing;

/*
 * Judges a PodSpec as it was written. It reads nothing but what it needs, so no field that is new
 * or odd keeps a pod from its scheduler.
 */
snug_routing snug_routing_of(const snug_doc *spec, bool claims_gpus, const char *scheduler);

/* False only if the cluster shows that all of the pod's claims are for other devices. */
bool snug_may_claim_gpus(const snug_cluster *cluster, const snug_doc *pod);
