/* What a pod asks for through DRA. model/cluster/claims.h compiles it from the cluster's objects.
 */
#pragma once

#include "scheduler/gpu/demand.h"
#include "scheduler/model/device/grant.h"
#include "scheduler/model/k8s/selector.h"

enum {
    SNUG_MAX_REQUESTS = 64, /* of one pod, with every alternative; and as many constraints */
};

typedef struct snug_claim {
    const char *name;       /* as spec.resourceClaims names it; "" for extended resources */
    const char *shared;     /* as in snug_grant */
    snug_grants *allocated; /* NULL while its status names no devices */
    const char *node;       /* that those are on, or NULL */
    bool is_fixed;          /* the allocation must stay as it is */
    snug_node_terms *nodes; /* where a fixed one can be used; NULL for anywhere */
    const char *doubt;      /* why some of it cannot be judged on any node, or NULL */
} snug_claim;

typedef struct snug_device_selector {
    const char *expression;
    const snug_cel_program *program;
} snug_device_selector;

/* A request, or one alternative of a `firstAvailable`. */
typedef struct snug_device_request {
    const snug_claim *claim;
    const char *name; /* as in snug_grant */
    const char *class_name;
    snug_device_selector *selectors; /* the class's first */
    size_t selector_count, class_selector_count;
    snug_tolerations tolerations;
    int64_t count;
    bool wants_all, is_admin;
    bool is_fallback;     /* for the alternative before it */
    bool is_unknown;      /* nothing is known of the devices that could serve it */
    snug_symbol extended; /* the resource that it stands for on nodes that lack it; or NULL */
    uint64_t constraints; /* those that bind it, by their place */
} snug_device_request;

typedef struct snug_device_constraint {
    const snug_claim *claim;
    const char *attribute;
    bool is_distinct;
} snug_device_constraint;

/* What one device is to each request, by the request's place. */
typedef struct snug_matches {
    uint64_t may_serve;
    uint64_t unsure; /* a selector is unchecked for it, or fails on it */
} snug_matches;

/* It learns as it is used, so it belongs to one thread. */
typedef struct snug_claims {
    snug_claim *items;
    size_t count;
    snug_device_request *requests;
    size_t request_count;
    snug_device_constraint *constraints;
    size_t constraint_count;
    snug_demand criteria; /* for its GPUs */

    /* By the selectors alone, whatever the node: only for ranking and for estimates. */
    const char *gpu_resource; /* NULL unless it is sure to get whole GPUs */
    int64_t gpu_count;        /* at least so many */
    bool uses_gpus;           /* in any form */

    /* Nodes of one layout may differ for it, as when a selector has been seen to read a UUID. */
    bool tells_nodes_apart;
    snug_symbol plain_layout; /* the latest of which snug_devices_are_plain held */
    struct snug_claims_memo *memo;
} snug_claims;

/* Evaluates the selectors once for each description, as far as the memo reaches. */
snug_matches snug_claims_match(snug_claims *claims, const snug_device *device);

/* Without a memo, every call evaluates them. */
snug_result snug_claims_add_memo(snug_claims *claims, snug_arena *arena);

/* The first of its selectors that is not true of the device, with the answer; or NULL. */
const snug_device_selector *snug_request_unmet(const snug_device_request *request,
                                               const snug_device *device, snug_cel_answer *answer,
                                               snug_error *why);

/* Whether a request seems to be for an RDMA NIC, by its class's name or its selectors. */
bool snug_claims_want_nic(const snug_claims *claims);

/* Fills in what the claims say of GPUs. */
void snug_claims_count_gpus(snug_claims *claims);

/* Whether a DeviceClass serves this extended resource of the pod. The claims may be NULL. */
bool snug_claims_serve(const snug_claims *claims, snug_symbol resource);

/* "request gpus of claim main", or "nvidia.com/gpu". */
void snug_request_format(snug_text *out, const snug_device_request *request);
