/* The devices that a pod has through DRA, and which request of which claim each serves. */
#pragma once

#include "scheduler/model/device/device.h"

typedef struct snug_grant {
    const char *claim;   /* as spec.resourceClaims names it; "" for extended resources */
    const char *request; /* "gpus" or "gpus/large"; or the extended resource, without its claim */
    const char *shared;  /* names the ResourceClaim if other pods can use it too; else NULL */
    snug_device_name name;
} snug_grant;

/* They leave out admin access and consumable capacity, which keep no other pod off a device. */
typedef struct snug_grants {
    snug_grant *items;
    size_t count;
    bool is_booked;    /* snug gave them out; otherwise they are read from the claims' status */
    bool is_unchecked; /* they are a guess, and the choice is kube-scheduler's */
} snug_grants;

/* Keeps nothing of the grant's text. */
snug_result snug_grants_add(snug_scope *scope, snug_grants *grants, snug_grant grant);

/* Adds an allocation's devices. It may be NULL. */
snug_result snug_grants_read(snug_scope *scope, const Snug__K8s__AllocationResult *allocation,
                             const char *claim, const char *shared, snug_grants *grants);

/* Gives NULL for NULL. */
snug_result snug_grants_copy(snug_scope *scope, const snug_grants *grants, snug_grants **copy);

/* What `shared` holds. Kubernetes allows 63 bytes for a namespace and 253 for a name. */
typedef struct snug_claim_name {
    char text[336];
} snug_claim_name;

snug_claim_name snug_shared_claim_name(const char *namespace_name, const char *name);

/* Whether they include that shared claim's. They may be NULL. */
bool snug_grants_share(const snug_grants *grants, const char *shared);

/* Puts them into a set of the node's devices, or takes them out. Gives the whole GPUs. */
snug_gpu_mask snug_grants_mark(const snug_grants *grants, const snug_devices *devices,
                               snug_device_set *set, bool is_member);

/* NULL while the claim, which may be NULL too, is unallocated. */
const Snug__K8s__AllocationResult *snug_allocation_of(const Snug__K8s__ResourceClaim *claim);

/* The node whose devices it names, or NULL. The allocation may be NULL. */
const char *snug_allocation_node(const Snug__K8s__AllocationResult *allocation);

/* The devices of the allocation that keep others off, in a set of the node's. */
snug_device_set snug_allocation_devices(const Snug__K8s__AllocationResult *allocation,
                                        const snug_devices *devices);
