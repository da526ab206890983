/* Runs a kubeconfig's exec plugin. */
#pragma once

#include "server/kube/access.h"
#include "server/kube/waiting.h"

/* Strings are "" where the plugin gave nothing. */
typedef struct snug_plugin_answer {
    const char *token, *certificate, *key;
    int64_t expiry; /* seconds since 1970; 0 for never */
} snug_plugin_answer;

/* `authority` is the cluster's PEM, or "". An error never repeats what the plugin printed. */
snug_result snug_plugin_run(const snug_access *access, const char *authority,
                            const snug_wait_limit *wait_limit, snug_arena *arena,
                            snug_plugin_answer *answer, snug_error *error);

/* Runs any program in the same guarded way, and collects what it prints. */
snug_result snug_program_run(char **arguments, const snug_wait_limit *wait_limit, snug_text *output,
                             snug_error *error);
