/* How far each node has come, so that nothing on its way is bought twice. */
#pragma once

#include "scheduler/pool/pool.h"

enum {
    SNUG_DEFAULT_STARTUP_SECONDS = 15 * 60
};

typedef enum snug_node_state {
    SNUG_NODE_READY,    /* judge it as it stands; it may still be cordoned or tainted */
    SNUG_NODE_STARTING, /* pods may wait for it */
    SNUG_NODE_BROKEN,   /* it has been starting for too long */
    SNUG_NODE_DRAINING, /* it is being removed, and takes no pod */
} snug_node_state;

/* The first thing that a node is still waiting for. */
typedef enum snug_stage {
    SNUG_STAGE_LAUNCH,         /* a NodeClaim without an instance */
    SNUG_STAGE_REGISTRATION,   /* an instance without a Node */
    SNUG_STAGE_KUBELET,        /* a Node that is not Ready */
    SNUG_STAGE_STARTUP_TAINTS, /* Ready, with taints that should go by themselves */
    SNUG_STAGE_DRIVER,         /* no GPUs yet, and the driver's pod is not ready */
    SNUG_STAGE_DEVICE_PLUGIN,  /* no GPUs yet, or not the other devices that are due */
    SNUG_STAGE_DONE,
} snug_stage;

/* A node, a NodeClaim, or both where they are one machine. */
typedef struct snug_arrival {
    const char *name;           /* the node's, or else the claim's */
    const snug_node *node;      /* NULL while there is only a NodeClaim */
    const snug_node_pool *pool; /* NULL when it belongs to none */
    snug_node_state state;
    snug_stage stage;
    int64_t since;      /* when it began to start, in Unix seconds; 0 when unknown */
    const char *detail; /* what it is waiting for, as a clause; "" at SNUG_STAGE_DONE */
    /*
     * Under `name`, for snug_view_put_machine. While starting or broken, what it should become:
     * GPUs advertised, startup taints gone. Otherwise the node's own machine. Never NULL.
     */
    const snug_machine *expected;
} snug_arrival;

typedef struct snug_readiness {
    snug_arrival *items; /* the nodes by id, then the claims without a node */
    size_t count;
    snug_notes warnings; /* one for each that is broken, naming its stage */
} snug_readiness;

typedef struct snug_startup_clock {
    int64_t now;     /* Unix seconds */
    int64_t timeout; /* seconds of starting, after which a node is broken */
} snug_startup_clock;

/* It lives in the scope's arena. */
snug_result snug_readiness_assess(const snug_cluster *cluster, const snug_pools *pools,
                                  snug_startup_clock clock, snug_scope *scope,
                                  snug_readiness *readiness, snug_error *error);

/* Such as "device plugin". */
const char *snug_stage_name(snug_stage stage);
