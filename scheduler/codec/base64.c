#include "scheduler/codec/base64.h"

#include <ctype.h>
#include <openssl/evp.h>

snug_result snug_base64_decode(const char *text, snug_arena *arena, snug_bytes *bytes,
                               snug_error *error)
{
    /* OpenSSL takes whole groups of four digits, and no white space between them. */
    unsigned char *digits, *data;
    SNUG_NEW(arena, digits, strlen(text) + 4);
    SNUG_NEW(arena, data, strlen(text) + 4);
    int count = 0;
    for (; *text != '\0' && *text != '='; text++)
        if (!isspace((unsigned char)*text))
            digits[count++] = (unsigned char)*text;
    const int groups = (count + 3) / 4;
    memset(digits + count, 'A', 3);
    /* The text stays out of the message, since it is often a key. */
    if (count % 4 == 1 || text[strspn(text, "= \t\r\n")] != '\0' ||
        EVP_DecodeBlock(data, digits, 4 * groups) != 3 * groups)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "found other text, expected base64");
    *bytes = (snug_bytes){ (const char *)data, (size_t)count * 3 / 4 };
    data[bytes->length] = '\0';
    return SNUG_OK;
}

void snug_base64_encode(snug_text *out, snug_bytes bytes)
{
    if (snug_text_reserve(out, (bytes.length + 2) / 3 * 4))
        out->length +=
            (size_t)EVP_EncodeBlock((unsigned char *)out->data + out->length,
                                    (const unsigned char *)bytes.data, (int)bytes.length);
}
