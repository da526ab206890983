#include "scheduler/cel/version.h"

#include <ctype.h>

/* Takes what comes before the separator from `rest`, whose data is NULL once nothing is left. */
static snug_bytes cut(snug_bytes *rest, char separator)
{
    const snug_bytes all = *rest;
    const char *at = memchr(all.data, separator, all.length);
    const size_t length = at ? (size_t)(at - all.data) : all.length;
    *rest = at ? (snug_bytes){ at + 1, all.length - length - 1 } : (snug_bytes){ 0 };
    return (snug_bytes){ all.data, length };
}

static bool is_numeric(snug_bytes part)
{
    size_t digits = 0;
    while (digits < part.length && isdigit((unsigned char)part.data[digits]))
        digits++;
    return digits == part.length;
}

static bool is_number(snug_bytes part)
{
    return part.length > 0 && part.length <= 18 && is_numeric(part) &&
           (part.length == 1 || part.data[0] != '0');
}

static bool are_identifiers(snug_bytes rest, bool has_numbers)
{
    while (rest.data != NULL) {
        const snug_bytes part = cut(&rest, '.');
        if (part.length == 0 || (has_numbers && is_numeric(part) && !is_number(part)))
            return false;
        for (size_t i = 0; i < part.length; i++) {
            if (!isalnum((unsigned char)part.data[i]) && part.data[i] != '-')
                return false;
        }
    }
    return true;
}

bool snug_semver_parse(snug_bytes text, snug_semver *version)
{
    snug_bytes build = text, prerelease = cut(&build, '+'), numbers = cut(&prerelease, '-');
    *version = (snug_semver){ .prerelease = prerelease };
    for (size_t i = 0; i < SNUG_COUNT(version->numbers); i++) {
        const snug_bytes part = numbers.data ? cut(&numbers, '.') : numbers;
        if (!is_number(part))
            return false;
        for (size_t at = 0; at < part.length; at++)
            version->numbers[i] = version->numbers[i] * 10 + (part.data[at] - '0');
    }
    return numbers.data == NULL && are_identifiers(prerelease, true) &&
           are_identifiers(build, false);
}

static int compare_identifiers(snug_bytes a, snug_bytes b)
{
    if (is_numeric(a) != is_numeric(b))
        return is_numeric(a) ? -1 : 1;
    const int by_length = (a.length > b.length) - (a.length < b.length);
    if (is_numeric(a) && by_length != 0)
        return by_length;
    const int order = memcmp(a.data, b.data, by_length < 0 ? a.length : b.length);
    return order != 0 ? (order > 0) - (order < 0) : by_length;
}

int snug_semver_compare(const snug_semver *a, const snug_semver *b)
{
    for (size_t i = 0; i < SNUG_COUNT(a->numbers); i++) {
        if (a->numbers[i] != b->numbers[i])
            return a->numbers[i] < b->numbers[i] ? -1 : 1;
    }
    snug_bytes left = a->prerelease, right = b->prerelease;
    if (left.data == NULL || right.data == NULL)
        return (left.data == NULL) - (right.data == NULL);
    while (left.data != NULL && right.data != NULL) {
        const int order = compare_identifiers(cut(&left, '.'), cut(&right, '.'));
        if (order != 0)
            return order;
    }
    return (left.data != NULL) - (right.data != NULL);
}
