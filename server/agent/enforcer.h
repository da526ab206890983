/* Keeps the agent registered as the kubelet's plugin for GPUs and shares, while it may be. */
#pragma once

#include <sys/stat.h>

#include "server/agent/device_plugin.h"
#include "server/transport/port.h"

/*
 * A kubelet that restarts admits its running pods again. Told of NUMA nodes by then, it would fail
 * one that it first admitted without being told, and that its Topology Manager does not like. Zero
 * this for each registration.
 */
typedef struct snug_readmission {
    int64_t give_up_at, ask_at;
    int64_t over_at; /* 0 until that is known */
} snug_readmission;

/* The plugin for one resource, on a socket of its own. */
typedef struct snug_plugin_endpoint {
    const char *resource, *socket;
    bool is_for_shares;
    snug_device_plugin plugin;
    snug_grpc_server *server;
    unsigned inventory_generation; /* that the server was fed */
    bool with_numa;                /* and how */
    bool was_registered;           /* so the kubelet may hold a connection to this server */
    int64_t awaited_until; /* the kubelet has accepted it, and is about to follow its devices */
    int64_t register_at, pause_ms;
    snug_task_health registration;
    snug_readmission readmission;
    bool owes_hints; /* until the readmission is over */
} snug_plugin_endpoint;

/* Start it as { agent, -1 }. It belongs to one thread. */
typedef struct snug_enforcer {
    snug_agent *agent;
    int inotify; /* turns readable when a socket comes or goes; -1 if there is none */
    bool has_begun;
    snug_plugin_endpoint gpus, shares;
    struct stat kubelet; /* its socket, as last seen */
    int64_t followed_at; /* when the kubelet last used both; 0 if never */
    int64_t hurry_until; /* a kubelet is starting */

    bool has_handover; /* there has been a way, though it may not work now */
    int64_t handover_due;
    unsigned handover_generation; /* of the inventory */
    snug_error_text handover_problem;
} snug_enforcer;

/* Call it often. An error says why the agent must not enforce on this node. */
snug_result snug_enforcer_tick(snug_enforcer *enforcer, snug_error *error);

/* Until the next tick is due, so many milliseconds at most, or until the latch is set. */
void snug_enforcer_wait(const snug_enforcer *enforcer, int latch, int64_t ms);

void snug_enforcer_release(snug_enforcer *enforcer);
