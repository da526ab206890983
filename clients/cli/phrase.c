#include "clients/cli/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "scheduler/base/text.h"

SNUG_PRINTF(2, 3) static void append(snug_phrase *phrase, const char *format, ...)
{
    const size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

snug_phrase snug_figure(uint64_t number)
{
    snug_phrase phrase = { "" };
    uint64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 1000;
    append(&phrase, "%" PRIu64, number / unit);
    while ((unit /= 1000) > 0)
        append(&phrase, ",%03" PRIu64, number / unit % 1000);
    return phrase;
}

snug_phrase snug_counted(uint64_t number, const char *noun)
{
    snug_phrase phrase = snug_figure(number);
    append(&phrase, " %s%s", noun, number == 1 ? "" : "s");
    return phrase;
}

char *snug_part_of(snug_arena *arena, uint64_t part, uint64_t whole)
{
    return snug_arena_printf(arena, "%s of %s", snug_figure(part).text, snug_figure(whole).text);
}

static uint64_t in_hundredths(double number)
{
    return (uint64_t)llround(fmin(number * 100, 1e18));
}

snug_phrase snug_fraction(double number)
{
    const uint64_t hundredths = in_hundredths(number);
    const unsigned rest = (unsigned)(hundredths % 100);
    snug_phrase phrase = snug_figure(hundredths / 100);
    if (rest != 0)
        append(&phrase, rest % 10 ? ".%02u" : ".%u", rest % 10 ? rest : rest / 10);
    return phrase;
}

snug_phrase snug_dollars(double amount)
{
    const uint64_t cents = in_hundredths(amount);
    snug_phrase phrase = { "" };
    if (amount < 1000)
        append(&phrase, "$%s.%02u", snug_figure(cents / 100).text, (unsigned)(cents % 100));
    else
        append(&phrase, "$%s", snug_figure((cents + 50) / 100).text);
    return phrase;
}

snug_phrase snug_duration(uint64_t seconds)
{
    const uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;
    snug_phrase phrase = { "" };
    if (days > 0)
        append(&phrase, "%" PRIu64 "d %" PRIu64 "h", days, hours % 24);
    else if (hours > 0)
        append(&phrase, "%" PRIu64 "h %" PRIu64 "m", hours, minutes % 60);
    else
        append(&phrase, "%" PRIu64 "%c", minutes ? minutes : seconds, minutes ? 'm' : 's');
    return phrase;
}

snug_phrase snug_indices(const uint32_t *indices, size_t count)
{
    snug_phrase phrase = { "" };
    for (size_t first = 0; first < count; first++) {
        size_t last = first;
        while (last + 1 < count && indices[last + 1] == indices[last] + 1)
            last++;
        append(&phrase, "%s%" PRIu32, first ? "," : "", indices[first]);
        if (last > first + 1) {
            append(&phrase, "-%" PRIu32, indices[last]);
            first = last;
        }
    }
    return phrase;
}

snug_phrase snug_clipped(const char *text)
{
    snug_phrase phrase = { "" };
    const size_t room = sizeof phrase.text - sizeof "...";
    if (strlen(text) <= room)
        append(&phrase, "%s", text);
    else
        append(&phrase, "%.*s...", (int)snug_utf8_prefix(text, room), text);
    return phrase;
}
