/*
 * A follower hands the leader those calls that only a leader can answer. Calls of both protocols
 * travel over HTTP, byte for byte, to routes that need the right to write and never forward.
 */
#pragma once

#include "server/service/service.h"
#include "server/snugd/relay.h"
#include "server/transport/call.h"

#define SNUG_FORWARDED_PREFIX "/forwarded"

typedef struct snug_forwarder snug_forwarder;

snug_result snug_forwarder_start(snug_service *service, unsigned lease_seconds, snug_relay_tls tls,
                                 snug_forwarder **forwarder, snug_error *error);

/* From now on no call waits for a leader to emerge, and none waits long for its answer. */
void snug_forwarder_drain(snug_forwarder *forwarder);

/* Only once no more calls can come. NULL is fine for both. */
void snug_forwarder_stop(snug_forwarder *forwarder);

/* How a call is forwarded. All of it must last as long as the call. */
typedef struct snug_forward_options {
    const char *path;
    bool is_bind;
    /* Gets the leader's refusal, or SNUG_OK if this replica has come to lead. It must answer. */
    void (*answer_here)(const void *context, snug_call *call, snug_result result,
                        const snug_error *error);
    const void *context;
} snug_forward_options;

/* Unless it fails, another thread answers the call. */
snug_result snug_forward(snug_forwarder *forwarder, snug_forward_options options, snug_call *call,
                         snug_error *error);
