#include "scheduler/codec/encode.h"

#include <inttypes.h>
#include <math.h>

#include "scheduler/codec/base64.h"
#include "scheduler/codec/scalar.h"
#include "scheduler/codec/schema.h"
#include "scheduler/codec/timestamp.h"
#include "snug/k8s/meta.pb-c.h"

struct writer {
    snug_text *out;
    bool indented;
    int depth;
    bool empty; /* nothing stands in the innermost brackets yet */
};

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Tests eight bytes at a time: the high bit of a byte survives where it is not plain. */
static size_t plain_prefix(const char *text, size_t length)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t plain = 0;
    for (uint64_t word; plain + sizeof word <= length; plain += sizeof word) {
        memcpy(&word, text + plain, sizeof word);
        const uint64_t low = word - ones * ' ', high = word | (word + ones);
        const uint64_t quote = (word ^ ones * '"') - ones, backslash = (word ^ ones * '\\') - ones;
        const uint64_t special = (low | high | quote | backslash) & ones * 0x80;
        /* A borrow can only mark bytes that are more significant than a true one. */
        if (special != 0 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            return plain + (size_t)__builtin_ctzll(special) / 8;
        if (special != 0)
            break;
    }
    while (plain < length && is_plain((unsigned char)text[plain]))
        plain++;
    return plain;
}

/* Writes one character that is not plain ASCII, and returns its length. */
static size_t write_special(snug_text *out, const char *text, size_t available)
{
    static const char named[] = "\"\\\n\r\t", names[] = "\"\\nrt";
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length > available || snug_utf8_prefix(text, length) != length) {
        snug_text_puts(out, "\xef\xbf\xbd");
        return 1;
    }
    const char *name = strchr(named, text[0]);
    if (name != NULL)
        snug_text_printf(out, "\\%c", names[name - named]);
    else if (length == 1 || (bytes[0] == 0xc2 && bytes[1] < 0xa0))
        snug_text_printf(out, "\\u%04x", bytes[length - 1]);
    else if (snug_starts_with(text, "\xe2\x80\xa8") || snug_starts_with(text, "\xe2\x80\xa9"))
        snug_text_puts(out, bytes[2] == 0xa8 ? "\\u2028" : "\\u2029");
    else
        snug_text_append(out, text, length);
    return length;
}

void snug_json_string(snug_text *out, const char *text)
{
    /* Most are short and plain, like the thousands of names in a filter's reply. */
    char quoted[128];
    const size_t length = strlen(text);
    if (length + 2 <= sizeof quoted && plain_prefix(text, length) == length) {
        memcpy(quoted + 1, text, length + 1);
        quoted[0] = quoted[length + 1] = '"';
        snug_text_append(out, quoted, length + 2);
        return;
    }
    snug_text_append(out, "\"", 1);
    for (const char *end = text + length; text < end;) {
        const size_t plain = plain_prefix(text, (size_t)(end - text));
        snug_text_append(out, text, plain);
        text += plain;
        if (text < end)
            text += write_special(out, text, (size_t)(end - text));
    }
    snug_text_append(out, "\"", 1);
}

void snug_json_member(snug_text *out, const char *opening, const char *value)
{
    snug_text_puts(out, opening);
    snug_json_string(out, value);
}

void snug_json_doc(snug_text *out, const snug_doc *doc,
                   void (*write_number)(snug_text *out, const snug_doc *number))
{
    const bool is_map = doc->type == SNUG_DOC_MAP;
    if (is_map || doc->type == SNUG_DOC_LIST) {
        snug_text_putc(out, is_map ? '{' : '[');
        SNUG_EACH_CHILD (child, doc) {
            if (is_map) {
                snug_json_string(out, child->key);
                snug_text_putc(out, ':');
            }
            snug_json_doc(out, child, write_number);
            snug_text_puts(out, child->next ? "," : "");
        }
        snug_text_putc(out, is_map ? '}' : ']');
    } else if (doc->type == SNUG_DOC_NULL) {
        snug_text_puts(out, "null");
    } else if (doc->type == SNUG_DOC_BOOLEAN) {
        snug_text_puts(out, snug_doc_is_true(doc) ? "true" : "false");
    } else if (doc->type == SNUG_DOC_NUMBER) {
        write_number(out, doc);
    } else {
        snug_json_string(out, doc->text);
    }
}

static void break_line(const struct writer *writer)
{
    if (writer->indented)
        snug_text_printf(writer->out, "\n%*s", 2 * writer->depth, "");
}

static void open_brackets(struct writer *writer, char bracket)
{
    snug_text_append(writer->out, &bracket, 1);
    writer->depth++;
    writer->empty = true;
}

static void close_brackets(struct writer *writer, char bracket)
{
    writer->depth--;
    if (!writer->empty)
        break_line(writer);
    snug_text_append(writer->out, &bracket, 1);
    writer->empty = false;
}

static void start_element(struct writer *writer)
{
    if (!writer->empty)
        snug_text_append(writer->out, ",", 1);
    writer->empty = false;
    break_line(writer);
}

static void write_string(snug_text *out, const char *text)
{
    snug_json_string(out, text ? text : "");
}

static void write_key(struct writer *writer, const char *key)
{
    start_element(writer);
    write_string(writer->out, key);
    snug_text_append(writer->out, ": ", writer->indented ? 2 : 1);
}

static void write_real(snug_text *out, double value, bool single)
{
    snug_number number;
    snug_text_puts(out, isfinite(value) ? snug_number_format(value, single, &number) : "null");
}

static void write_enum(snug_text *out, const ProtobufCEnumDescriptor *descriptor, int value)
{
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(descriptor, value);
    if (known != NULL)
        snug_json_string(out, known->name);
    else
        snug_text_printf(out, "%d", value);
}

static void write_bytes(snug_text *out, const ProtobufCBinaryData *bytes)
{
    snug_text_puts(out, "\"");
    snug_base64_encode(out, (snug_bytes){ (const char *)bytes->data, bytes->len });
    snug_text_puts(out, "\"");
}

static void write_time(snug_text *out, const Snug__K8s__Time *time)
{
    if (!time->has_seconds) {
        snug_text_puts(out, "null");
        return;
    }
    snug_text_puts(out, "\"");
    snug_timestamp_format(out, time->seconds);
    snug_text_puts(out, "\"");
}

static void write_fields(struct writer *writer, const ProtobufCMessage *message);

static void write_message(struct writer *writer, const ProtobufCMessage *message)
{
    if (message == NULL) {
        snug_text_puts(writer->out, "null");
    } else if (message->descriptor == &snug__k8s__quantity__descriptor) {
        write_string(writer->out, ((const Snug__K8s__Quantity *)message)->string);
    } else if (message->descriptor == &snug__k8s__time__descriptor) {
        write_time(writer->out, (const Snug__K8s__Time *)message);
    } else {
        open_brackets(writer, '{');
        write_fields(writer, message);
        close_brackets(writer, '}');
    }
}

static void write_value(struct writer *writer, const ProtobufCFieldDescriptor *field,
                        const void *value)
{
    snug_text *out = writer->out;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        snug_text_printf(out, "%" PRId32, *(const int32_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        snug_text_printf(out, "%" PRId64, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        snug_text_printf(out, "%" PRIu32, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        snug_text_printf(out, "%" PRIu64, *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        write_real(out, *(const float *)value, true);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        write_real(out, *(const double *)value, false);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        snug_text_puts(out, *(const protobuf_c_boolean *)value ? "true" : "false");
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_enum(out, field->descriptor, *(const int *)value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        write_string(out, *(const char *const *)value);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        write_bytes(out, value);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        write_message(writer, *(const ProtobufCMessage *const *)value);
        break;
    }
}

static void write_field(struct writer *writer, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field);

static void write_map(struct writer *writer, const ProtobufCMessage *const *entries, size_t count)
{
    open_brackets(writer, '{');
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *fields = entries[i]->descriptor->fields;
        write_key(writer, *SNUG_MEMBER(const char *, entries[i], fields[0].offset));
        write_field(writer, entries[i], &fields[1]);
    }
    close_brackets(writer, '}');
}

static void write_field(struct writer *writer, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        write_value(writer, field, SNUG_MEMBER(void, message, field->offset));
        return;
    }
    const size_t count = *SNUG_MEMBER(size_t, message, field->quantifier_offset);
    const void *values = *SNUG_MEMBER(void *, message, field->offset);
    if (snug_schema_is_map(field)) {
        write_map(writer, values, count);
        return;
    }
    const size_t size = snug_schema_value_size(field);
    open_brackets(writer, '[');
    for (size_t i = 0; i < count; i++) {
        start_element(writer);
        write_value(writer, field, SNUG_MEMBER(void, values, i *size));
    }
    close_brackets(writer, ']');
}

static bool is_written(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *SNUG_MEMBER(size_t, message, field->quantifier_offset) > 0 ||
               snug_schema_is_proto3(message->descriptor);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *SNUG_MEMBER(void *, message, field->offset) != NULL;
    if (field->label != PROTOBUF_C_LABEL_OPTIONAL)
        return true;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return !snug_is_empty(*SNUG_MEMBER(const char *, message, field->offset));
    return *SNUG_MEMBER(protobuf_c_boolean, message, field->quantifier_offset);
}

static void write_fields(struct writer *writer, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    const ProtobufCFieldDescriptor *inlined = snug_schema_inlined(descriptor);
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (!is_written(message, field))
            continue;
        if (inlined != NULL && field == inlined) {
            write_fields(writer, *SNUG_MEMBER(ProtobufCMessage *, message, field->offset));
            continue;
        }
        snug_json_name name;
        write_key(writer, snug_schema_json_name(field, &name));
        write_field(writer, message, field);
    }
}

void snug_json_message(snug_text *out, const ProtobufCMessage *message, snug_json_style style)
{
    struct writer writer = { .out = out, .indented = style == SNUG_JSON_INDENTED };
    write_message(&writer, message);
}
