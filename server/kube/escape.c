#include "server/kube/escape.h"

#include <curl/curl.h>

void snug_url_escape(snug_text *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    snug_text_puts(out, escaped != NULL ? escaped : "");
    out->failed |= escaped == NULL;
    curl_free(escaped);
}

bool snug_fits_header(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++)
        if (*c < ' ' || *c == 0x7f)
            return false;
    return true;
}
