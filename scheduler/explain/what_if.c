#include "scheduler/explain/what_if.h"

#include <ctype.h>
#include <strings.h>

#include "scheduler/codec/encode.h"

snug_result snug_what_if_check(snug_what_if *what_if, snug_rejection *rejection)
{
    snug_evaluation *eval = what_if->eval;
    snug_error error;
    SNUG_TRY(snug_view_compile_pod(&what_if->transaction.view, &eval->scope, what_if->pod,
                                   &what_if->incoming, &error));
    what_if->incoming.pod.key = eval->incoming.pod.key;
    SNUG_TRY(snug_fit_prepare(&what_if->transaction.view, &what_if->incoming, &eval->scope,
                              (snug_fit_options){ .memo = eval->state->memo }, &what_if->fit));
    return snug_fit_check(what_if->fit, what_if->transaction.view.nodes[what_if->node], rejection);
}

static bool is_plain(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("./_-", text[length])))
        length++;
    return length > 0 && text[length] == '\0';
}

void snug_quote_for_yaml(snug_text *out, const char *text)
{
    static const char *const not_strings[] = { "y",   "n",    "yes",   "no",  "on",
                                               "off", "true", "false", "null" };
    bool plain = isalpha((unsigned char)text[0]) && is_plain(text);
    for (size_t i = 0; i < SNUG_COUNT(not_strings); i++)
        plain &= strcasecmp(text, not_strings[i]) != 0;
    if (plain)
        snug_text_puts(out, text);
    else
        snug_json_string(out, text);
}

void snug_quote_for_shell(snug_text *out, const char *text)
{
    if (is_plain(text)) {
        snug_text_puts(out, text);
        return;
    }
    snug_text_puts(out, "'");
    for (; *text != '\0'; text++)
        snug_text_append(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    snug_text_puts(out, "'");
}
