/* What the fuzz targets share. A property that does not hold aborts, as libFuzzer expects. */
#pragma once

#include "scheduler/codec/document.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *property, const char *file, int line);

#define HOLDS(property) ((property) ? (void)0 : fuzz_fail(#property, __FILE__, __LINE__))

static inline bool fuzz_same_bytes(snug_bytes a, snug_bytes b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* Whether the call succeeded. An error must blame the input, and say why in UTF-8. */
bool fuzz_accepted(snug_result result, const snug_error *error);

/* Writes the document as JSON. False, and unfinished, if aliases make it very long. */
bool fuzz_write_json(snug_text *out, const snug_doc *doc);

/* What snug reads from strangers; the index wraps around. */
const ProtobufCMessageDescriptor *fuzz_descriptor(size_t index);

/* Whatever message the document decodes as survives JSON and protobuf unchanged. */
void fuzz_check_messages(const snug_doc *doc);
void fuzz_check_message(const snug_doc *doc, const ProtobufCMessageDescriptor *descriptor);
