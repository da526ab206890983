/* Fills any protobuf-c message from a document, guided by its descriptor. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/codec/limits.h"

/* A key that the message has no field for, and that Kubernetes is not known to have either. */
typedef struct snug_stray_field {
    const ProtobufCMessageDescriptor *within;
    const snug_doc *value;  /* with its key and line */
    const char *path;       /* ends in its key; lasts only for the call */
    const char *meant;      /* the field that it narrowly misses, or NULL */
    const char *belongs_in; /* where a field of this name does exist, such as "the pod's spec" */
} snug_stray_field;

typedef struct snug_decode_options {
    const char *path; /* where the document stands, for errors and strays; may be NULL */
    /* Told of each stray in a message whose upstream fields are all known. May be NULL. */
    snug_result (*on_stray)(void *context, const snug_stray_field *stray);
    void *context;
    /* An unknown key is an error, except within Kubernetes' own messages. */
    bool reject_unknown;
    /* For what a request brings. With one, the message must also pass snug_check_entries. */
    snug_allowance allowance;
} snug_decode_options;

/*
 * Decodes as strictly as the API server does. `message` points to a pointer of the descriptor's
 * type. The message lives in the arena and shares nothing with the document. A NULL document gives
 * an empty message, and `options` may be NULL.
 */
snug_result snug_decode(const snug_doc *doc, const ProtobufCMessageDescriptor *descriptor,
                        const snug_decode_options *options, snug_arena *arena, void *message,
                        snug_error *error);

/*
 * For decode.c. Given `within` and `value` of a key that has no field, whether Kubernetes is sure
 * to have none either. If so, fills in `meant` and `belongs_in`.
 */
bool snug_stray_identify(snug_stray_field *stray);
