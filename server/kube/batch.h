/* Decoded objects on their way to a sink. */
#pragma once

#include "server/kube/envelope.h"
#include "server/kube/watch.h"

/* Start it as { .resource = ..., .arena = ... }. */
typedef struct snug_watch_batch {
    const snug_kube_resource *resource;
    snug_arena *arena;
    snug_watch_event *events;
    size_t count;
    const char *version; /* of the last object or bookmark that had one, else NULL */
    /* An ERROR event's Status; the code is 0 if none came. */
    int error_code;
    const char *error_message;
} snug_watch_batch;

/*
 * An object that cannot be decoded is logged and left out. Its deletion is still passed on, as an
 * object that has only metadata.
 */
snug_result snug_batch_add(snug_watch_batch *batch, snug_payload object, bool deleted);

/* Adds one frame of a watch. */
snug_result snug_batch_add_frame(snug_watch_batch *batch, snug_bytes frame, bool is_protobuf,
                                 snug_error *error);

snug_result snug_batch_apply(const snug_watch_batch *batch, const snug_watch_sink *sink,
                             snug_error *error);
