#include "server/kube/batch.h"

#include <snug/k8s/api.pb-c.h>

#include "scheduler/codec/wire.h"
#include "server/system/log.h"

static Snug__K8s__ObjectMeta **metadata_slot(ProtobufCMessage *object)
{
    const size_t offset = protobuf_c_message_descriptor_get_field(object->descriptor, 1)->offset;
    return (void *)((char *)object + offset);
}

static void note_version(snug_watch_batch *batch, const Snug__K8s__ObjectMeta *metadata)
{
    if (metadata != NULL && !snug_is_empty(metadata->resourceversion))
        batch->version = metadata->resourceversion;
}

/* Gives NULL if even the metadata is unreadable. */
static snug_result read_metadata(snug_watch_batch *batch, snug_payload payload,
                                 Snug__K8s__ObjectMeta **metadata)
{
    Snug__K8s__Object *object;
    snug_error unused;
    const snug_result result = snug_payload_decode(payload, &snug__k8s__object__descriptor,
                                                   batch->arena, &object, &unused);
    SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
    *metadata = result == SNUG_OK ? object->metadata : NULL;
    note_version(batch, *metadata);
    return SNUG_OK;
}

static snug_result salvage(snug_watch_batch *batch, snug_payload payload, bool deleted,
                           const char *problem)
{
    Snug__K8s__ObjectMeta *metadata;
    SNUG_TRY(read_metadata(batch, payload, &metadata));
    if (!deleted || metadata == NULL) {
        SNUG_LOG(WARNING, "skipped an object that cannot be decoded",
                 { "resource", batch->resource->path },
                 { "namespace", metadata ? metadata->namespace_ : "" },
                 { "name", metadata ? metadata->name : "" }, { "error", problem });
        return SNUG_OK;
    }
    ProtobufCMessage *object;
    SNUG_KEEP(object, snug_message_new(batch->resource->descriptor, batch->arena));
    *metadata_slot(object) = metadata;
    SNUG_PUSH(batch->arena, batch->events, batch->count, (snug_watch_event){ true, object });
    return SNUG_OK;
}

snug_result snug_batch_add(snug_watch_batch *batch, snug_payload object, bool deleted)
{
    ProtobufCMessage *message;
    snug_error error = { 0 };
    snug_error_text text;
    const snug_result result =
        snug_payload_decode(object, batch->resource->descriptor, batch->arena, &message, &error);
    SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
    if (result != SNUG_OK)
        return salvage(batch, object, deleted, snug_error_format(result, &error, &text));
    if (*metadata_slot(message) == NULL)
        return salvage(batch, object, deleted, "it has no metadata");
    note_version(batch, *metadata_slot(message));
    SNUG_PUSH(batch->arena, batch->events, batch->count, (snug_watch_event){ deleted, message });
    return SNUG_OK;
}

static snug_result note_error(snug_watch_batch *batch, snug_payload payload, snug_error *error)
{
    Snug__K8s__Status *status;
    SNUG_TRY(
        snug_payload_decode(payload, &snug__k8s__status__descriptor, batch->arena, &status, error));
    batch->error_code = status->code != 0 ? status->code : 500;
    batch->error_message = status->message;
    return SNUG_OK;
}

snug_result snug_batch_add_frame(snug_watch_batch *batch, snug_bytes frame, bool is_protobuf,
                                 snug_error *error)
{
    const char *type;
    snug_payload object;
    Snug__K8s__ObjectMeta *unused;
    SNUG_TRY(snug_event_open(frame, is_protobuf, batch->arena, &type, &object, error));
    if (snug_equal(type, "ADDED") || snug_equal(type, "MODIFIED") || snug_equal(type, "DELETED"))
        return snug_batch_add(batch, object, snug_equal(type, "DELETED"));
    if (snug_equal(type, "BOOKMARK"))
        return read_metadata(batch, object, &unused);
    if (snug_equal(type, "ERROR"))
        return note_error(batch, object, error);
    return SNUG_FAIL(error, SNUG_ERR_INVALID, "a watch event has the unknown type \"%s\"", type);
}

snug_result snug_batch_apply(const snug_watch_batch *batch, const snug_watch_sink *sink,
                             snug_error *error)
{
    const snug_result result =
        batch->count > 0 ? sink->apply(sink->context, batch->events, batch->count) : SNUG_OK;
    return result == SNUG_OK ? SNUG_OK
                             : SNUG_FAIL(error, result, "the objects could not be stored");
}
