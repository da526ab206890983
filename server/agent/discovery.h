/* Finds this machine's GPUs by whatever means it has, reading after reading. */
#pragma once

#include "server/agent/agent.h"

/* Start it as { config, latch }. */
typedef struct snug_discovery {
    const snug_agent_config *config;
    int latch;             /* that ends the wait for a vendor's tool, or -1 */
    snug_inventory driver; /* what the driver has said so far */
    unsigned silences;     /* readings in a row that it has failed */
    snug_text attempts;    /* why the last one failed: a line for each source */
} snug_discovery;

/* Without GPUs, the inventory has none and `attempts` says why. Only --topology can be an error. */
snug_result snug_discover(snug_discovery *discovery, snug_inventory *inventory, snug_error *error);

void snug_discovery_release(snug_discovery *discovery);

/* Keeps the agent's inventory current until it stops. It needs a thread: a sick GPU is slow. */
void snug_keep_discovering(void *argument);

/* Call it often, from another thread. NVML can block for good on a wedged GPU. */
void snug_discovery_check_stall(snug_agent *agent);
