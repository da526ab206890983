#include "scheduler/codec/charset.h"

#include <iconv.h>

#include "scheduler/codec/tree.h"

#define BOM "\xef\xbb\xbf"

enum {
    BOM_LENGTH = sizeof BOM - 1
};

uint32_t snug_line_at(snug_bytes input, size_t offset)
{
    uint32_t line = 1;
    for (size_t i = 0; i < offset && i < input.length; i++)
        line += input.data[i] == '\n';
    return line;
}

snug_result snug_charset_require_utf8(snug_bytes input, snug_error *error)
{
    const size_t valid = snug_utf8_prefix(input.data, input.length);
    if (valid < input.length)
        return SNUG_FAIL_ON_LINE(error, snug_line_at(input, valid), SNUG_ERR_INVALID,
                                 "found the byte 0x%02x, expected UTF-8",
                                 (unsigned char)input.data[valid]);
    return SNUG_OK;
}

static bool has_at(snug_bytes text, size_t at, const char *bytes, size_t length)
{
    return text.length - at >= length && memcmp(text.data + at, bytes, length) == 0;
}

/* The wide encoding that a byte order mark announces, or NULL. */
static const char *marked_encoding(snug_bytes input)
{
    if (has_at(input, 0, "\xff\xfe\0\0", 4) || has_at(input, 0, "\0\0\xfe\xff", 4))
        return "UTF-32";
    return has_at(input, 0, "\xff\xfe", 2) || has_at(input, 0, "\xfe\xff", 2) ? "UTF-16" : NULL;
}

static snug_result convert(snug_bytes input, const char *encoding, snug_text *out,
                           snug_error *error)
{
    size_t room = input.length / 2 * 3;
    SNUG_ENSURE(snug_text_reserve(out, room), SNUG_ERR_NO_MEMORY);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "found %s, which this system cannot convert; save the file as UTF-8",
                         encoding);
    char *from = (char *)input.data, *to = out->data;
    iconv(converter, &from, &input.length, &to, &room);
    iconv_close(converter);
    *to = '\0';
    out->length = (size_t)(to - out->data);
    if (input.length > 0)
        return SNUG_FAIL_ON_LINE(error, snug_line_at(snug_text_bytes(out), out->length),
                                 SNUG_ERR_INVALID, "found other bytes, expected %s", encoding);
    return SNUG_OK;
}

/* Where files were joined, a mark starts a later line, and would become part of a key. */
static void normalise_lines(snug_bytes text, snug_text *out)
{
    for (size_t at = 0; at < text.length; at++) {
        const bool starts_line = out->length == 0 || out->data[out->length - 1] == '\n';
        if (starts_line && has_at(text, at, BOM, BOM_LENGTH))
            at += BOM_LENGTH - 1;
        else if (text.data[at] != '\r')
            snug_text_putc(out, text.data[at]);
        else if (!has_at(text, at, "\r\n", 2))
            snug_text_putc(out, '\n');
    }
}

snug_result snug_charset_clean(snug_bytes input, snug_text *storage, snug_bytes *clean,
                               snug_error *error)
{
    const char *encoding = marked_encoding(input);
    if (encoding != NULL)
        SNUG_TRY(convert(input, encoding, storage, error));
    *clean = encoding != NULL || input.length == 0 ? snug_text_bytes(storage) : input;

    if (memchr(clean->data, '\r', clean->length) != NULL ||
        memmem(clean->data, clean->length, BOM, BOM_LENGTH) != NULL) {
        snug_text normal = { 0 };
        normalise_lines(*clean, &normal);
        snug_text_release(storage);
        *storage = normal;
        *clean = snug_text_bytes(storage);
        SNUG_TRY(snug_text_result(storage));
    }
    const char *nul = memchr(clean->data, '\0', clean->length);
    if (nul != NULL)
        return SNUG_FAIL_ON_LINE(error, snug_line_at(*clean, (size_t)(nul - clean->data)),
                                 SNUG_ERR_INVALID,
                                 "found a NUL byte, expected text; is this a binary file, or "
                                 "UTF-16 without a byte order mark?");
    return snug_charset_require_utf8(*clean, error);
}
