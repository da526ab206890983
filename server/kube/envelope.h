/* Takes objects out of the API server's replies, lists and watch events, in protobuf or JSON. */
#pragma once

#include "scheduler/codec/document.h"

#define SNUG_KUBE_PROTOBUF "application/vnd.kubernetes.protobuf"

/* An object that is not decoded yet. */
typedef struct snug_payload {
    const snug_doc *json; /* NULL for protobuf */
    snug_bytes packed;
} snug_payload;

snug_result snug_payload_open(snug_bytes body, snug_arena *arena, snug_payload *payload,
                              snug_error *error);

/* `message` points to a pointer of the descriptor's type. */
snug_result snug_payload_decode(snug_payload payload, const ProtobufCMessageDescriptor *descriptor,
                                snug_arena *arena, void *message, snug_error *error);

typedef struct snug_list_page {
    const char *version, *next; /* the continue token, "" on the last page */
    snug_payload *items;
    size_t count;
} snug_list_page;

snug_result snug_list_page_open(snug_bytes body, snug_arena *arena, snug_list_page *page,
                                snug_error *error);

/* One frame of a watch: ADDED, MODIFIED, DELETED, BOOKMARK or ERROR, and its object. */
snug_result snug_event_open(snug_bytes frame, bool is_protobuf, snug_arena *arena,
                            const char **type, snug_payload *object, snug_error *error);

/* The message of the Status in a body, or "" if it holds none. */
const char *snug_status_message(snug_bytes body, snug_arena *arena);

/* A request's body, of type SNUG_KUBE_PROTOBUF. */
snug_result snug_envelope_pack(const char *api_version, const char *kind,
                               const ProtobufCMessage *message, snug_arena *arena,
                               snug_bytes *body);
