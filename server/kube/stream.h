/* One watch request: its bytes, however the network split them, become events for the sink. */
#pragma once

#include "scheduler/base/text.h"
#include "server/kube/watch.h"

/* Many times what etcd lets an object be. */
enum {
    SNUG_LARGEST_FRAME = 64 << 20
};

/* Start it as { .is_protobuf = ... }. */
typedef struct snug_frames {
    bool is_protobuf; /* each frame follows its length; otherwise each is one JSON object */
    snug_text buffer;
    size_t start; /* of the first frame that was not handed out */
    /* How far a JSON frame has been read, and in what state. */
    size_t scanned, depth;
    bool in_string, escaped;
} snug_frames;

/* Frames handed out earlier become invalid. */
snug_result snug_frames_feed(snug_frames *frames, snug_bytes bytes);

/* The next whole frame; its `data` is NULL when more input is needed. An error is final. */
snug_result snug_frames_next(snug_frames *frames, snug_bytes *frame, snug_error *error);

void snug_frames_release(snug_frames *frames);

/* Start it with its first three members. */
typedef struct snug_stream {
    const snug_kube_resource *resource;
    const snug_watch_sink *sink;
    snug_text *version; /* follows what the sink has taken, and bookmarks */
    snug_frames frames;
    bool advanced;
    /* Why reading stopped; the code is that of an ERROR event, if one was the cause. */
    snug_result result;
    snug_error error;
    int error_code;
} snug_stream;

/* The events that these bytes complete go to the sink together. False once it cannot go on. */
bool snug_stream_read(snug_stream *stream, bool is_protobuf, snug_bytes bytes);

void snug_stream_release(snug_stream *stream);
