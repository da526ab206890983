/* Whether a document is a Kubernetes object, and reading the kinds that make up a cluster. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/model/k8s/kind.h"

/* Fails unless the document is a map that names its kind. */
snug_result snug_object_check(const snug_doc *doc, snug_error *error);

/*
 * The document's kind, or SNUG_KIND_COUNT for an unrelated one. A near miss such as `Nodes`, or a
 * Pod in `apps/v1`, is an error: passing over it would change the answer without a word.
 */
snug_result snug_object_identify(const snug_doc *doc, snug_kind *kind, snug_error *error);

/* The message has metadata, with a name. */
snug_result snug_object_decode(const snug_doc *doc, snug_kind kind, snug_arena *arena,
                               ProtobufCMessage **object, snug_error *error);
