#include "scheduler/codec/timestamp.h"

#include <ctype.h>
#include <time.h>

/* The years 0 to 9999, which are all that RFC 3339 can write. */
static const int64_t EARLIEST = -62167219200, LATEST = 253402300799;

/* Whether the text starts like the pattern, in which 9 stands for any digit. */
static bool starts_like(const char *text, const char *pattern)
{
    for (; *pattern != '\0'; text++, pattern++) {
        if (*pattern == '9' ? !isdigit((unsigned char)*text) : *text != *pattern)
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

static bool read_zone(const char *text, int *seconds_east)
{
    *seconds_east = 0;
    if (!starts_like(text, "+99:99") && !starts_like(text, "-99:99"))
        return snug_equal(text, "Z");
    const int hours = two_digits(text + 1), minutes = two_digits(text + 4);
    *seconds_east = (text[0] == '-' ? -60 : 60) * (hours * 60 + minutes);
    return hours < 24 && minutes < 60 && text[6] == '\0';
}

static bool read_time(const char *text, int64_t *seconds)
{
    if (!starts_like(text, "9999-99-99T99:99:99"))
        return false;
    const struct tm written = {
        .tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
        .tm_mon = two_digits(text + 5) - 1,
        .tm_mday = two_digits(text + 8),
        .tm_hour = two_digits(text + 11),
        .tm_min = two_digits(text + 14),
        .tm_sec = two_digits(text + 17),
    };
    const char *zone = text + 19;
    if (starts_like(zone, ".9"))
        zone += 1 + strspn(zone + 1, "0123456789");
    int seconds_east;
    if (!read_zone(zone, &seconds_east))
        return false;
    /* timegm carries whatever is out of range into the next field, which gives it away. */
    struct tm actual = written;
    *seconds = (int64_t)timegm(&actual) - seconds_east;
    return actual.tm_mon == written.tm_mon && actual.tm_mday == written.tm_mday &&
           actual.tm_hour == written.tm_hour && actual.tm_min == written.tm_min;
}

snug_result snug_timestamp_parse(const char *text, int64_t *seconds, snug_error *error)
{
    if (!read_time(text, seconds))
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "found \"%.*s\", expected a time such as 2026-01-02T03:04:05Z",
                         (int)snug_utf8_prefix(text, strnlen(text, 64)), text);
    return SNUG_OK;
}

void snug_timestamp_format(snug_text *out, int64_t seconds)
{
    const time_t time = seconds < EARLIEST ? EARLIEST : seconds > LATEST ? LATEST : seconds;
    struct tm utc;
    gmtime_r(&time, &utc);
    snug_text_printf(out, "%04d-%02d-%02dT%02d:%02d:%02dZ", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec);
}
