#include "server/kube/stream.h"

#include "server/kube/batch.h"

enum {
    LENGTH_BYTES = 4
};

snug_result snug_frames_feed(snug_frames *frames, snug_bytes bytes)
{
    snug_text *buffer = &frames->buffer;
    if (frames->start > 0) {
        buffer->length -= frames->start;
        memmove(buffer->data, buffer->data + frames->start, buffer->length);
        frames->start = 0;
    }
    snug_text_append(buffer, bytes.data, bytes.length);
    return snug_text_result(buffer);
}

static snug_result too_large(snug_error *error)
{
    return SNUG_FAIL(error, SNUG_ERR_LIMIT, "a watch event is larger than %d MiB",
                     SNUG_LARGEST_FRAME >> 20);
}

static snug_result next_protobuf(snug_frames *frames, snug_bytes *frame, snug_error *error)
{
    const size_t available = frames->buffer.length - frames->start;
    if (available < LENGTH_BYTES)
        return SNUG_OK;
    const char *bytes = frames->buffer.data + frames->start;
    size_t length = 0;
    for (size_t i = 0; i < LENGTH_BYTES; i++)
        length = length << 8 | (unsigned char)bytes[i];
    if (length > SNUG_LARGEST_FRAME)
        return too_large(error);
    if (available - LENGTH_BYTES >= length) {
        *frame = (snug_bytes){ bytes + LENGTH_BYTES, length };
        frames->start += LENGTH_BYTES + length;
    }
    return SNUG_OK;
}

static void scan(snug_frames *frames, char c)
{
    if (frames->escaped)
        frames->escaped = false;
    else if (c == '"')
        frames->in_string = !frames->in_string;
    else if (frames->in_string)
        frames->escaped = c == '\\';
    else if (c == '{')
        frames->depth++;
    else if (c == '}')
        frames->depth--;
}

static snug_result next_json(snug_frames *frames, snug_bytes *frame, snug_error *error)
{
    while (frames->start + frames->scanned < frames->buffer.length) {
        const char c = frames->buffer.data[frames->start + frames->scanned];
        if (frames->depth == 0 && c != '{') {
            if (c != '\n' && c != '\r' && c != ' ' && c != '\t')
                return SNUG_FAIL(error, SNUG_ERR_INVALID, "a watch event is not a JSON object");
            frames->start++;
            continue;
        }
        if (++frames->scanned > SNUG_LARGEST_FRAME)
            return too_large(error);
        scan(frames, c);
        if (frames->depth == 0) {
            *frame = (snug_bytes){ frames->buffer.data + frames->start, frames->scanned };
            frames->start += frames->scanned;
            frames->scanned = 0;
            break;
        }
    }
    return SNUG_OK;
}

snug_result snug_frames_next(snug_frames *frames, snug_bytes *frame, snug_error *error)
{
    *frame = (snug_bytes){ 0 };
    return frames->is_protobuf ? next_protobuf(frames, frame, error)
                               : next_json(frames, frame, error);
}

void snug_frames_release(snug_frames *frames)
{
    snug_text_release(&frames->buffer);
}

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
