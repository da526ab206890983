/* A running snugd: the service, its transports and its upkeep. */
#pragma once

#include "server/service/mirror.h"
#include "server/snugd/admission_hook.h"
#include "server/snugd/config.h"
#include "server/snugd/endpoint.h"
#include "server/transport/port.h"

/* Start it as { 0 }. It must not move. */
typedef struct snug_daemon {
    snug_arena arena;
    snug_service service;
    snug_mirror mirror;
    snug_call_threads slow_calls;
    snug_workers *upkeep;
    snug_forwarder *forwarder;
    snug_token_reviewer *token_reviewer;
    snug_http_server *http;
    snug_grpc_server *grpc;
    snug_tls *tls;
    snug_admission_hook admission;
    snug_call_memory memory;
    bool binds;
    atomic_bool stopping;
} snug_daemon;

/* Stop it even if this fails. */
snug_result snug_daemon_start(snug_daemon *daemon, const snug_config *config, snug_error *error);

/* Answers the calls that it has taken, and frees everything. */
void snug_daemon_stop(snug_daemon *daemon);
