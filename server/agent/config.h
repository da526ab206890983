/* snug-agent's settings. */
#pragma once

#include "scheduler/model/machine/agent_report.h"
#include "server/system/log.h"

typedef enum snug_handover_choice {
    SNUG_HANDOVER_AUTO,
    SNUG_HANDOVER_ENV,
} snug_handover_choice;

typedef struct snug_agent_config {
    snug_agent_mode mode;
    const char *node, *pod_uid, *kubeconfig;
    const char *topology, *sysfs;
    const char **nvml;
    size_t nvml_count;
    const char *kubelet_root, *kubelet_config, *host_root;
    snug_handover_choice handover;
    const char *cdi_kind;
    unsigned interval, lease; /* seconds */
    snug_log_level log_level;
    bool wants_print, wants_help, wants_version;
} snug_agent_config;

snug_result snug_agent_config_read(int argc, char **argv, snug_arena *arena,
                                   snug_agent_config *config, snug_error *error);

void snug_agent_usage(snug_text *out);
