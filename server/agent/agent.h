/* What the agent's threads share. */
#pragma once

#include "server/agent/alignment.h"
#include "server/agent/handover.h"
#include "server/agent/holdings.h"
#include "server/agent/roll.h"

typedef enum snug_plugin_state {
    SNUG_PLUGIN_ABSENT,
    SNUG_PLUGIN_SERVING, /* the kubelet takes its GPUs from this agent */
    SNUG_PLUGIN_PAUSED,  /* it did, and should again soon, but a pod that came now would fail */
} snug_plugin_state;

typedef struct snug_agent {
    const snug_agent_config *config;
    snug_kube *kube;
    int stop; /* a latch */
    snug_roll roll;
    snug_alignment alignment;
    atomic_uint changes;           /* of the inventory, the grants, `plugin` or `is_stopping` */
    atomic_uint inventory_edition; /* 0 until there are GPUs */
    _Atomic int64_t reading_since; /* when the driver was asked; 0 once it has answered */
    _Atomic snug_plugin_state plugin;
    atomic_bool is_stopping;
    atomic_bool has_said_stopped; /* or has tried to */
    atomic_bool is_vetted;        /* the node's labels have been read, or cannot be */
    atomic_bool is_sliced;        /* by those labels */
    atomic_bool has_operator;     /* NVIDIA's GPU Operator, by those labels */

    pthread_mutex_t lock; /* guards the rest; never held across a call to anything */
    snug_inventory inventory;
    snug_grants grants;
    snug_handover handover;
} snug_agent;

/* A copy in the arena. */
snug_result snug_agent_inventory(snug_agent *agent, snug_arena *arena,
                                 const snug_inventory **inventory);

/* False once the agent is stopping. */
bool snug_agent_pause(const snug_agent *agent, int64_t ms);

/* A fault that may last. It is logged when it begins and when it ends. Start it as { what }. */
typedef struct snug_trouble {
    const char *what;
    bool is_on;
} snug_trouble;

void snug_trouble_note(snug_trouble *trouble, snug_result result, const snug_error *error);
