#include "server/kube/stream.h"

#include "server/kube/batch.h"

static snug_result gather(snug_stream *stream, snug_watch_batch *batch)
{
    while (batch->error_code == 0) {
        snug_bytes frame;
        SNUG_TRY(snug_frames_next(&stream->frames, &frame, &stream->error));
        if (frame.data == NULL)
            return SNUG_OK;
        SNUG_TRY(snug_batch_add_frame(batch, frame, stream->frames.is_protobuf, &stream->error));
    }
    stream->error_code = batch->error_code;
    return SNUG_FAIL(&stream->error, SNUG_ERR_UNAVAILABLE, "the watch ended with %d: %s",
                     batch->error_code, batch->error_message);
}

static snug_result deliver(snug_stream *stream, const snug_watch_batch *batch)
{
    SNUG_TRY(snug_batch_apply(batch, stream->sink, &stream->error));
    if (batch->version == NULL)
        return SNUG_OK;
    stream->advanced = true;
    snug_text_release(stream->version);
    snug_text_puts(stream->version, batch->version);
    return snug_text_result(stream->version);
}

static snug_result consume(snug_stream *stream, snug_bytes bytes)
{
    SNUG_TRY(snug_frames_feed(&stream->frames, bytes));
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_watch_batch batch = { .resource = stream->resource, .arena = &arena };
    /* The events before a bad one are good. */
    const snug_result gathered = gather(stream, &batch);
    const snug_result delivered = deliver(stream, &batch);
    if (delivered == SNUG_OK)
        return gathered;
    stream->error_code = 0;
    return delivered;
}

bool snug_stream_read(snug_stream *stream, bool is_protobuf, snug_bytes bytes)
{
    stream->frames.is_protobuf = is_protobuf;
    stream->result = consume(stream, bytes);
    return stream->result == SNUG_OK;
}

void snug_stream_release(snug_stream *stream)
{
    snug_frames_release(&stream->frames);
}
