#include "scheduler/codec/decode.h"

#include "scheduler/codec/schema.h"
#include "scheduler/codec/spelling.h"
#include "scheduler/codec/value.h"
#include "scheduler/codec/wire.h"

struct decoder {
    snug_decode_options options;
    snug_arena *arena;
    snug_error *error;
};

/* A value and the way to it. The chain lives on the stack, and is spelt out only when needed. */
struct place {
    const struct place *parent;
    const snug_doc *doc;
    size_t index;   /* within a list */
    bool bracketed; /* its key is data, not a field's name */
};

static void write_path(const struct decoder *decoder, const struct place *place, snug_error *out)
{
    out->line = place->doc->line;
    for (; place->parent != NULL; place = place->parent) {
        const char *key = place->doc->key;
        if (key == NULL)
            snug_error_within(out, "[%zu]", place->index);
        else if (place->bracketed || strpbrk(key, ".[") != NULL)
            snug_error_within(out, "[%s]", key);
        else
            snug_error_within(out, "%s", key);
    }
    if (decoder->options.path != NULL)
        snug_error_within(out, "%s", decoder->options.path);
}

/* Passes a result on, adding the place to a complaint about the input. */
static snug_result placed(const struct decoder *decoder, const struct place *place,
                          snug_result result)
{
    if (result == SNUG_ERR_INVALID)
        write_path(decoder, place, decoder->error);
    return result;
}

static snug_result require_container(const struct decoder *decoder, const struct place *place,
                                     snug_doc_type type)
{
    if (place->doc->type == type || place->doc->type == SNUG_DOC_NULL)
        return SNUG_OK;
    const char *expected = type == SNUG_DOC_MAP ? "a map" : "a list";
    return placed(decoder, place, snug_value_mismatch(place->doc, expected, decoder->error));
}

static snug_result reject(const struct decoder *decoder, const struct place *place,
                          const ProtobufCMessageDescriptor *descriptor)
{
    snug_json_name *names;
    SNUG_NEW(decoder->arena, names, descriptor->n_fields);
    snug_spelling search = { .word = place->doc->key };
    SNUG_SCOPED(snug_text_release) snug_text all = { 0 };
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        snug_spelling_consider(&search, snug_schema_json_name(&descriptor->fields[i], &names[i]));
        snug_text_printf(&all, "%s%s", i ? ", " : "; the keys here are ", names[i].text);
    }
    SNUG_TRY(snug_text_result(&all));
    if (search.closest != NULL)
        snug_error_set(decoder->error, "unknown key; did you mean %s?", search.closest);
    else
        snug_error_set(decoder->error, "unknown key%s", snug_text_bytes(&all).data);
    return placed(decoder, place, SNUG_ERR_INVALID);
}

static snug_result note_unknown(const struct decoder *decoder, const struct place *place,
                                const ProtobufCMessageDescriptor *descriptor)
{
    if (decoder->options.reject_unknown && !snug_schema_is_kubernetes(descriptor))
        return reject(decoder, place, descriptor);
    snug_stray_field stray = { .within = descriptor, .value = place->doc };
    if (decoder->options.on_stray == NULL || !snug_stray_identify(&stray))
        return SNUG_OK;
    snug_error where = { 0 };
    write_path(decoder, place, &where);
    stray.path = where.path;
    return decoder->options.on_stray(decoder->options.context, &stray);
}

static snug_result decode_message(const struct decoder *decoder, const struct place *place,
                                  const ProtobufCMessageDescriptor *descriptor, void *result);

static snug_result decode_field(const struct decoder *decoder, const struct place *place,
                                const ProtobufCFieldDescriptor *field, ProtobufCMessage *message);

static snug_result decode_value(const struct decoder *decoder, const struct place *place,
                                const ProtobufCFieldDescriptor *field, void *value)
{
    SNUG_TRY(snug_allowance_check(decoder->options.allowance, decoder->arena, decoder->error));
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return decode_message(decoder, place, field->descriptor, value);
    return placed(decoder, place,
                  snug_value_decode(place->doc, field, decoder->arena, value, decoder->error));
}

static snug_result decode_entry(const struct decoder *decoder, const struct place *place,
                                const ProtobufCMessageDescriptor *descriptor,
                                ProtobufCMessage **entry)
{
    SNUG_KEEP(*entry, snug_message_new(descriptor, decoder->arena));
    SNUG_KEEP(*SNUG_MEMBER(char *, *entry, descriptor->fields[0].offset),
              snug_arena_strdup(decoder->arena, place->doc->key));
    return decode_field(decoder, place, &descriptor->fields[1], *entry);
}

static snug_result decode_repeated(const struct decoder *decoder, const struct place *place,
                                   const ProtobufCFieldDescriptor *field, ProtobufCMessage *message)
{
    const bool is_map = snug_schema_is_map(field);
    SNUG_TRY(require_container(decoder, place, is_map ? SNUG_DOC_MAP : SNUG_DOC_LIST));
    const size_t size = snug_schema_value_size(field);
    void *values;
    SNUG_KEEP(values, snug_arena_alloc(decoder->arena, place->doc->count, size));
    struct place element = { .parent = place, .bracketed = true };
    SNUG_EACH_CHILD (child, place->doc) {
        element.doc = child;
        void *value = SNUG_MEMBER(void, values, element.index *size);
        SNUG_TRY(is_map ? decode_entry(decoder, &element, field->descriptor, value)
                        : decode_value(decoder, &element, field, value));
        element.index++;
    }
    *SNUG_MEMBER(void *, message, field->offset) = values;
    *SNUG_MEMBER(size_t, message, field->quantifier_offset) = element.index;
    return SNUG_OK;
}

static snug_result decode_field(const struct decoder *decoder, const struct place *place,
                                const ProtobufCFieldDescriptor *field, ProtobufCMessage *message)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return decode_repeated(decoder, place, field, message);
    if (field->quantifier_offset != 0)
        *SNUG_MEMBER(protobuf_c_boolean, message, field->quantifier_offset) = true;
    return decode_value(decoder, place, field, SNUG_MEMBER(void, message, field->offset));
}

static snug_result decode_members(const struct decoder *decoder, const struct place *place,
                                  ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *inlined = snug_schema_inlined(message->descriptor);
    SNUG_EACH_CHILD (child, place->doc) {
        const struct place member = { .parent = place, .doc = child };
        const ProtobufCFieldDescriptor *field = snug_schema_field(message->descriptor, child->key);
        if (field == NULL)
            SNUG_TRY(note_unknown(decoder, &member, message->descriptor));
        else if (field != inlined && child->type != SNUG_DOC_NULL)
            SNUG_TRY(decode_field(decoder, &member, field, message));
    }
    return inlined ? decode_field(decoder, place, inlined, message) : SNUG_OK;
}

static snug_result decode_message(const struct decoder *decoder, const struct place *place,
                                  const ProtobufCMessageDescriptor *descriptor, void *result)
{
    ProtobufCMessage *message;
    SNUG_KEEP(message, snug_message_new(descriptor, decoder->arena));
    memcpy(result, &message, sizeof message);
    if (snug_value_is_scalar_message(descriptor))
        return placed(
            decoder, place,
            snug_value_decode_message(place->doc, decoder->arena, message, decoder->error));
    SNUG_TRY(require_container(decoder, place, SNUG_DOC_MAP));
    return decode_members(decoder, place, message);
}

snug_result snug_decode(const snug_doc *doc, const ProtobufCMessageDescriptor *descriptor,
                        const snug_decode_options *options, snug_arena *arena, void *message,
                        snug_error *error)
{
    static const snug_doc nothing = { .type = SNUG_DOC_NULL, .text = "" };
    struct decoder decoder = { .arena = arena, .error = error };
    if (options != NULL)
        decoder.options = *options;
    const struct place root = { .doc = doc ? doc : &nothing };
    ProtobufCMessage *decoded;
    SNUG_TRY(decode_message(&decoder, &root, descriptor, &decoded));
    memcpy(message, &decoded, sizeof decoded);
    if (decoder.options.allowance.ceiling != 0)
        SNUG_TRY_AT(snug_check_entries(decoded, error), error, "%s",
                    decoder.options.path ? decoder.options.path : "");
    return SNUG_OK;
}
