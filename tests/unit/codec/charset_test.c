#include <iconv.h>

#include "tests/unit/codec/support.h"

static void expect_converted(const char *encoding, const char *text, const char *want)
{
    char converted[512], *in = (char *)text, *out = converted;
    size_t in_left = strlen(text), out_left = sizeof converted;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    cr_assert_eq(iconv(converter, &in, &in_left, &out, &out_left), 0, "%s", encoding);
    iconv_close(converter);
    expect_visits(encoding, (snug_bytes){ converted, (size_t)(out - converted) }, want);
}

Test(charset, every_way_of_saving_gives_the_same_documents_and_lines)
{
    const char *const encodings[] = { "UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE" };
    const char *const marks[] = { "", "\ufeff" }, *const ends[] = { "\n", "\r\n", "\r" };
    const char *const files[][2] = {
        { "# é\na: |\n  é😀\n---\nb: 1\n\tc: 2\n",
          "{a:'é😀\n'}line 6: invalid YAML: this line is indented with a tab; use spaces" },
        { "{\n\"a\": \"é😀\"\n}\n{\"b\":\n\"\\u0000\"}",
          "{a:'é😀'}line 5: a string holds \\u0000, which is a NUL character" },
    };
    for (size_t variant = 0; variant < SNUG_COUNT(files) * 2 * 3; variant++) {
        const char *const *file = files[variant / 6];
        SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
        snug_text_puts(&text, marks[variant % 2]);
        for (const char *at = file[0]; *at != '\0'; at++)
            snug_text_puts(&text, *at == '\n' ? ends[variant % 3] : (char[]){ *at, '\0' });
        for (size_t i = 0; i < (variant % 2 ? SNUG_COUNT(encodings) : 1); i++)
            expect_converted(encodings[i], text.data, file[1]);
    }
}

Test(charset, refuses_what_it_would_have_to_guess)
{
    expect_converted("WINDOWS-1252", "a: 1\r\n# Zoë",
                     "line 2: found the byte 0xeb, expected UTF-8");
    expect_converted("CP1251", "a: 1\rb: Привет", "line 2: found the byte 0xcf, expected UTF-8");
    expect_converted("UTF-16LE", "a: 1",
                     "line 1: found a NUL byte, expected text; is this a binary file, or UTF-16 "
                     "without a byte order mark?");
}

Test(charset, survives_what_tools_leave_behind)
{
    const struct {
        const char *name;
        snug_bytes input;
        const char *want;
    } rows[] = {
        { "joined YAML", BYTES("\ufeffa: 1\n---\n\ufeffb: 2\n\ufeff---\nc: 3"),
          "{a:1} {b:2} {c:3}" },
        { "joined JSON", BYTES("\ufeff{\"a\":1}\n\ufeff{\"b\":2}"), "{a:1} {b:2}" },
        { "only a mark", BYTES("\ufeff"), "" },
        { "only a wide mark", BYTES("\xff\xfe"), "" },
        { "UTF-16 cut short", BYTES("\xff\xfe#\0\n\0#"),
          "line 2: found other bytes, expected UTF-16" },
        { "half a pair", BYTES("\xff\xfe#\0\0\xd8#\0"),
          "line 1: found other bytes, expected UTF-16" },
        { "Ctrl-Z", BYTES("a: 1\r\n\x1a"),
          "line 2: invalid YAML: found the control character U+001A" },
        { "UTF-16 appended to UTF-8",
          BYTES("a: 1\n\xff\xfe"
                "b\0:\0"),
          "line 2: found a NUL byte, expected text; is this a binary file, or UTF-16 without a "
          "byte order mark?" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        expect_visits(rows[i].name, rows[i].input, rows[i].want);
}

Test(charset, a_mark_within_a_line_stays)
{
    expect_visits("after a bracket", snug_bytes_of("{\"a\": \"]\ufeffb\"}\n\ufeff{\"c\": 1}"),
                  "{a:']\ufeffb'} {c:1}");
}
