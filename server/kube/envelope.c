#include "server/kube/envelope.h"

#include <snug/k8s/api.pb-c.h>

#include "scheduler/codec/decode.h"
#include "scheduler/codec/wire.h"

static const char magic[4] = "k8s";

static snug_bytes bytes_of(ProtobufCBinaryData binary)
{
    return (snug_bytes){ binary.data ? (const char *)binary.data : "", binary.len };
}

/* A document cannot hold a NUL, and one in anybody's annotation must not spoil a whole list. */
static snug_result replace_nuls(snug_bytes *json, snug_arena *arena)
{
    if (memmem(json->data, json->length, "\\u0000", 6) == NULL)
        return SNUG_OK;
    char *copy;
    SNUG_KEEP(copy, snug_arena_copy(arena, json->data, json->length));
    for (size_t i = 0; i + 6 <= json->length; i += copy[i] == '\\' ? 2 : 1)
        if (memcmp(copy + i, "\\u0000", 6) == 0)
            for (size_t digit = 0; digit < 4; digit++)
                copy[i + 2 + digit] = "fffd"[digit];
    json->data = copy;
    return SNUG_OK;
}

static snug_result parse_json(snug_bytes json, snug_arena *arena, const snug_doc **doc,
                              snug_error *error)
{
    SNUG_TRY(replace_nuls(&json, arena));
    const snug_result result = snug_doc_parse_stored(json, arena, doc, error);
    if (result == SNUG_OK || result == SNUG_ERR_NO_MEMORY)
        return result;
    return SNUG_FAIL(error, result, "the reply is neither Kubernetes protobuf nor JSON: %s",
                     error->message);
}

snug_result snug_payload_open(snug_bytes body, snug_arena *arena, snug_payload *payload,
                              snug_error *error)
{
    *payload = (snug_payload){ 0 };
    if (body.length < sizeof magic || memcmp(body.data, magic, sizeof magic) != 0)
        return parse_json(body, arena, &payload->json, error);
    const snug_bytes packed = { body.data + sizeof magic, body.length - sizeof magic };
    Snug__K8s__Envelope *envelope;
    SNUG_TRY(snug_unpack(packed, &snug__k8s__envelope__descriptor, arena, &envelope, error));
    payload->packed = bytes_of(envelope->raw);
    return SNUG_OK;
}

snug_result snug_payload_decode(snug_payload payload, const ProtobufCMessageDescriptor *descriptor,
                                snug_arena *arena, void *message, snug_error *error)
{
    if (payload.json != NULL)
        return snug_decode(payload.json, descriptor, NULL, arena, message, error);
    return snug_unpack(payload.packed, descriptor, arena, message, error);
}

static snug_result open_json_page(const snug_doc *list, snug_arena *arena, snug_list_page *page,
                                  snug_error *error)
{
    page->version = snug_doc_text(list, "metadata.resourceVersion");
    page->next = snug_doc_text(list, "metadata.continue");
    const snug_doc *items = snug_doc_find(list, "items");
    SNUG_REQUIRE(items == NULL || items->type == SNUG_DOC_LIST, error, "items", "expected a list");
    SNUG_EACH_CHILD (item, items)
        SNUG_PUSH(arena, page->items, page->count, (snug_payload){ .json = item });
    return SNUG_OK;
}

static snug_result open_packed_page(snug_bytes packed, snug_arena *arena, snug_list_page *page,
                                    snug_error *error)
{
    Snug__K8s__PackedList *list;
    SNUG_TRY(snug_unpack(packed, &snug__k8s__packed_list__descriptor, arena, &list, error));
    page->version = list->metadata ? list->metadata->resourceversion : "";
    page->next = list->metadata ? list->metadata->continue_ : "";
    SNUG_NEW(arena, page->items, list->n_items);
    for (; page->count < list->n_items; page->count++)
        page->items[page->count].packed = bytes_of(list->items[page->count]);
    return SNUG_OK;
}

snug_result snug_list_page_open(snug_bytes body, snug_arena *arena, snug_list_page *page,
                                snug_error *error)
{
    *page = (snug_list_page){ 0 };
    snug_payload list;
    SNUG_TRY(snug_payload_open(body, arena, &list, error));
    SNUG_TRY(list.json ? open_json_page(list.json, arena, page, error)
                       : open_packed_page(list.packed, arena, page, error));
    /* Anything else that answers 200 would otherwise pass for an empty cluster. */
    if (snug_is_empty(page->version))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "the reply is not a list: no resourceVersion");
    return SNUG_OK;
}

snug_result snug_event_open(snug_bytes frame, bool is_protobuf, snug_arena *arena,
                            const char **type, snug_payload *object, snug_error *error)
{
    if (is_protobuf) {
        Snug__K8s__WatchEvent *event;
        SNUG_TRY(snug_unpack(frame, &snug__k8s__watch_event__descriptor, arena, &event, error));
        SNUG_REQUIRE(event->object != NULL, error, "object", "missing from a watch event");
        *type = event->type;
        return snug_payload_open(bytes_of(event->object->raw), arena, object, error);
    }
    const snug_doc *event;
    SNUG_TRY(parse_json(frame, arena, &event, error));
    *type = snug_doc_text(event, "type");
    *object = (snug_payload){ .json = snug_doc_find(event, "object") };
    SNUG_REQUIRE(object->json != NULL, error, "object", "missing from a watch event");
    return SNUG_OK;
}

const char *snug_status_message(snug_bytes body, snug_arena *arena)
{
    snug_payload payload;
    Snug__K8s__Status *status;
    snug_error unused;
    if (snug_payload_open(body, arena, &payload, &unused) != SNUG_OK)
        return "";
    if (payload.json != NULL && !snug_equal(snug_doc_text(payload.json, "kind"), "Status"))
        return "";
    const snug_result result =
        snug_payload_decode(payload, &snug__k8s__status__descriptor, arena, &status, &unused);
    return result == SNUG_OK ? status->message : "";
}

snug_result snug_envelope_pack(const char *api_version, const char *kind,
                               const ProtobufCMessage *message, snug_arena *arena, snug_bytes *body)
{
    snug_bytes raw;
    SNUG_TRY(snug_pack(message, arena, &raw));
    Snug__K8s__TypeMeta type = SNUG__K8S__TYPE_META__INIT;
    type.apiversion = (char *)api_version;
    type.kind = (char *)kind;
    Snug__K8s__Envelope envelope = SNUG__K8S__ENVELOPE__INIT;
    envelope.typemeta = &type;
    envelope.has_raw = true;
    envelope.raw = (ProtobufCBinaryData){ raw.length, (uint8_t *)raw.data };

    uint8_t *bytes;
    SNUG_NEW(arena, bytes, sizeof magic + snug__k8s__envelope__get_packed_size(&envelope));
    memcpy(bytes, magic, sizeof magic);
    const size_t length = snug__k8s__envelope__pack(&envelope, bytes + sizeof magic);
    *body = (snug_bytes){ (const char *)bytes, sizeof magic + length };
    return SNUG_OK;
}
