/* Writes JSON. Bytes that are not UTF-8 become U+FFFD, so the output is always valid. */
#pragma once

#include "scheduler/codec/document.h"

typedef enum snug_json_style {
    SNUG_JSON_COMPACT,
    SNUG_JSON_INDENTED,
} snug_json_style;

/*
 * A proto2 message is written as Kubernetes would, without its unset fields. In a proto3 message
 * every field but an absent submessage is written, so that readers can rely on the keys.
 */
void snug_json_message(snug_text *out, const ProtobufCMessage *message, snug_json_style style);

/* A quoted string. */
void snug_json_string(snug_text *out, const char *text);

/* `opening` as it stands, such as {"name": and then the value as a quoted string. */
void snug_json_member(snug_text *out, const char *opening, const char *value);

/* A parsed document. YAML has more ways to write a number than JSON, so the caller writes those. */
void snug_json_doc(snug_text *out, const snug_doc *doc,
                   void (*write_number)(snug_text *out, const snug_doc *number));
