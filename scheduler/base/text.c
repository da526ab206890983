#include "scheduler/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool snug_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && snug_equal(text + length - suffix_length, suffix);
}

bool snug_is_among(char *const *texts, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (snug_equal(texts[i], text))
            return true;
    return false;
}

bool snug_parse_integer(const char *text, int64_t *value)
{
    if (!isdigit((unsigned char)text[text[0] == '-' || text[0] == '+']))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && *end == '\0';
}

/* The length of the character at `bytes`, or 0 if it is cut short, overlong or out of range. */
static size_t utf8_character(const unsigned char *bytes, size_t available)
{
    static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

size_t snug_utf8_prefix(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t valid = 0;
    /* Nearly all text is ASCII, which can be passed over eight bytes at a time. */
    for (uint64_t word; valid + sizeof word <= length; valid += sizeof word) {
        memcpy(&word, text + valid, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (valid < length) {
        const size_t step = bytes[valid] < 0x80 ? 1 : utf8_character(bytes + valid, length - valid);
        if (step == 0)
            break;
        valid += step;
    }
    return valid;
}

bool snug_text_reserve(snug_text *text, size_t extra)
{
    if (text->failed || text->length + extra < text->capacity)
        return !text->failed;
    const size_t capacity = 2 * text->length + extra + 256;
    char *data = realloc(text->data, capacity);
    if (data == NULL) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void snug_text_append(snug_text *text, const void *bytes, size_t length)
{
    if (!snug_text_reserve(text, length))
        return;
    if (length > 0)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void snug_text_puts(snug_text *text, const char *string)
{
    snug_text_append(text, string, strlen(string));
}

void snug_text_printf(snug_text *text, const char *format, ...)
{
    /* Most pieces are short, so the first attempt usually is the only one. */
    for (size_t wanted = 128; snug_text_reserve(text, wanted);) {
        const size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        const int length = vsnprintf(text->data + text->length, room, format, arguments);
        va_end(arguments);
        text->failed = length < 0;
        wanted = (size_t)length;
        if (wanted < room) {
            text->length += wanted;
            return;
        }
    }
}

void snug_text_release(snug_text *text)
{
    free(text->data);
    *text = (snug_text){ 0 };
}

char *snug_text_take(snug_text *text, snug_arena *arena)
{
    char *copy = text->failed ? NULL : snug_arena_copy(arena, text->data, text->length);
    text->length = 0;
    return copy;
}

static bool is_unsafe(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Appends one character, and gives how many bytes it took. */
static size_t escape_one(snug_text *out, const char *text, size_t length)
{
    const unsigned char lead = (unsigned char)text[0];
    const size_t size = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (size > length || snug_utf8_prefix(text, size) != size) {
        snug_text_printf(out, "\\x%02x", lead);
        return 1;
    }
    uint32_t code = size == 1 ? lead : lead & 0x7fU >> size;
    for (size_t i = 1; i < size; i++)
        code = code << 6 | (text[i] & 0x3f);
    if (!is_unsafe(code))
        snug_text_append(out, text, size);
    else
        snug_text_printf(out, size == 1 ? "\\x%02x" : "\\u%04x", code);
    return size;
}

void snug_text_put_printable(snug_text *out, snug_bytes text)
{
    for (size_t at = 0; at < text.length;)
        at += escape_one(out, text.data + at, text.length - at);
}

char *snug_printable(snug_arena *arena, const char *text)
{
    snug_text out = { 0 };
    snug_text_put_printable(&out, snug_bytes_of(text));
    char *printable = snug_text_take(&out, arena);
    snug_text_release(&out);
    return printable;
}
