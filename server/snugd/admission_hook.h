/*
 * The admission webhooks: /mutate gives GPU pods snug's scheduler, and both it and /validate warn
 * of what snug will ignore. Neither denies a pod. They have a port and a thread of their own. They
 * look at the cluster only for resource claims, so no other pod waits on anything else in snugd.
 */
#pragma once

#include "server/service/service.h"
#include "server/snugd/config.h"
#include "server/transport/port.h"

/* Start it as { 0 }. It must not move. */
typedef struct snug_admission_hook {
    const char *scheduler;
    snug_service *service;
    snug_route routes[2];
    snug_tls *tls;
    snug_http_server *server;
} snug_admission_hook;

snug_result snug_admission_hook_check(const snug_config *config, snug_error *error);

/* Does nothing without --admission. It takes the limits of `like`. Stop it even if this fails. */
snug_result snug_admission_hook_start(snug_admission_hook *hook, const snug_config *config,
                                      const snug_port *like, snug_service *service,
                                      snug_error *error);

void snug_admission_hook_stop(snug_admission_hook *hook);
