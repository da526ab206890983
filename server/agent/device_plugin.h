/* The calls that the kubelet makes to a device plugin. */
#pragma once

#include "server/agent/agent.h"
#include "server/transport/call.h"

enum {
    SNUG_PLUGIN_ROUTES = 4
};

typedef struct snug_device_plugin {
    snug_agent *agent;
    bool is_for_shares;           /* else for whole GPUs */
    struct snug_workers *workers; /* for the call that asks the API server and the kubelet */
    snug_route routes[SNUG_PLUGIN_ROUTES];
} snug_device_plugin;

/* The plugin must not move afterwards. */
snug_result snug_device_plugin_init(snug_device_plugin *plugin, snug_agent *agent,
                                    bool is_for_shares, snug_error *error);
void snug_device_plugin_release(snug_device_plugin *plugin);

/* The message for ListAndWatch. */
snug_result snug_device_list(const snug_device_plugin *plugin, const snug_inventory *inventory,
                             bool with_numa, snug_arena *arena, snug_bytes *list);
