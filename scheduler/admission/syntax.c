#include "scheduler/admission/syntax.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define MIXED LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    LONGEST_LABEL = 63,
    LONGEST_SUBDOMAIN = 253,
};

/* Whether it has only `inner` characters, and begins and ends with one of `outer`. */
static bool is_word(const char *text, size_t length, const char *outer, const char *inner)
{
    return length > 0 && strspn(text, inner) >= length && strchr(outer, text[0]) != NULL &&
           strchr(outer, text[length - 1]) != NULL;
}

static bool is_subdomain(const char *text, size_t length)
{
    if (length > LONGEST_SUBDOMAIN)
        return false;
    for (size_t start = 0, part; start <= length; start += part + 1) {
        part = strcspn(text + start, ".");
        part = part < length - start ? part : length - start;
        if (!is_word(text + start, part, LOWER, LOWER "-"))
            return false;
    }
    return true;
}

static bool is_label_word(const char *text)
{
    return strlen(text) <= LONGEST_LABEL && is_word(text, strlen(text), MIXED, MIXED "-_.");
}

bool snug_syntax_allows(snug_syntax syntax, const char *text)
{
    const size_t length = strlen(text);
    const char *slash = strchr(text, '/');
    switch (syntax) {
    case SNUG_DNS_LABEL:
        return length <= LONGEST_LABEL && is_word(text, length, LOWER, LOWER "-");
    case SNUG_DNS_SUBDOMAIN:
        return is_subdomain(text, length);
    case SNUG_LABEL_KEY:
        return slash ? is_subdomain(text, (size_t)(slash - text)) && is_label_word(slash + 1)
                     : is_label_word(text);
    case SNUG_LABEL_VALUE:
        return length == 0 || is_label_word(text);
    }
    return false;
}

static snug_result mismatch(const char *text, const char *expected, snug_error *error)
{
    if (snug_is_empty(text))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "found nothing, expected %s", expected);
    /* A long text would push the expectation out of the message. */
    const size_t shown = snug_utf8_prefix(text, strnlen(text, 120));
    return SNUG_FAIL(error, SNUG_ERR_INVALID, "found \"%.*s%s\", expected %s", (int)shown, text,
                     text[shown] ? "..." : "", expected);
}

snug_result snug_check_syntax(snug_syntax syntax, const char *text, snug_error *error)
{
    static const char *const expected[] = {
        [SNUG_DNS_LABEL] = "a name of at most 63 lower-case letters, digits and inner '-'",
        [SNUG_DNS_SUBDOMAIN] =
            "a name of at most 253 lower-case letters, digits and inner '-' or '.'",
        [SNUG_LABEL_KEY] = ("a key of at most 63 letters, digits and inner '-', '_' or '.', "
                            "with an optional prefix like example.com/"),
        [SNUG_LABEL_VALUE] =
            "a label value of at most 63 letters, digits and inner '-', '_' or '.'",
    };
    return snug_syntax_allows(syntax, text) ? SNUG_OK : mismatch(text, expected[syntax], error);
}

snug_result snug_check_word(const char *text, const char *const *words, snug_error *error)
{
    for (size_t i = 0; words[i] != NULL; i++)
        if (snug_equal(text, words[i]))
            return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text list = { 0 };
    for (size_t i = 0; words[i] != NULL; i++) {
        if (list.length > 0)
            snug_text_puts(&list, words[i + 1] ? ", " : " or ");
        snug_text_puts(&list, words[i]);
    }
    SNUG_TRY(snug_text_result(&list));
    return mismatch(text, snug_text_bytes(&list).data, error);
}

snug_result snug_check_labels(Snug__K8s__StringEntry *const *labels, size_t count,
                              snug_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *key = labels[i]->key;
        SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_KEY, key, error), error, "[%s]", key);
        SNUG_TRY_AT(snug_check_syntax(SNUG_LABEL_VALUE, labels[i]->value, error), error, "[%s]",
                    key);
    }
    return SNUG_OK;
}
