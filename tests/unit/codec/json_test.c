#include "tests/unit/codec/support.h"

Test(json, reads_exactly_one_sound_value)
{
    const struct {
        const char *name;
        snug_bytes input;
        const char *want;
    } rows[] = {
        { "every type", BYTES("{\"a\":[1.50,true,null,\"\"],\"b\":{}}"),
          "{a:[1.50,true,null,''],b:{}}" },
        { "bare number", BYTES("12"), "12" },
        { "escapes", BYTES("[\"\\u00e9\\ud83d\\ude00\\\\u0000\\\"\"]"), "['é😀\\u0000\"']" },
        { "last key wins", BYTES("{\"a\":1,\"b\":2,\"a\":3}"), "{b:2,a:3}" },
        { "no merge keys", BYTES("{\"<<\":{\"a\":1}}"), "{<<:{a:1}}" },
        { "no bytes", { NULL, 0 }, "found nothing, expected JSON" },
        { "blank", BYTES(" \n"), "found nothing, expected JSON" },
        { "two values", BYTES("{}\n{}"), "line 2: found a second document, expected one" },
        { "trailing quote", BYTES("{} \"a"),
          "line 1: invalid JSON: it ends in the middle of a value" },
        { "cut short", BYTES("{\n\"a\": [1,\n"),
          "line 2: invalid JSON: it ends in the middle of a value" },
        { "raw NUL", BYTES("{}\0"), "line 1: invalid JSON: invalid char in json text" },
        { "overlong", BYTES("[\n\"\xc0\x80\"]"), "line 2: found the byte 0xc0, expected UTF-8" },
        { "escaped NUL", BYTES("[\"a\\u0000\"]"),
          "line 1: a string holds \\u0000, which is a NUL character" },
        { "NUL in a key", BYTES("{\"\\u0000\":1}"),
          "line 1: a string holds \\u0000, which is a NUL character" },
        { "lone high", BYTES("[\"\\ud83d\"]"),
          "line 1: a string holds \\ud83d, which is half a surrogate pair" },
        { "lone low", BYTES("[\"\\ude00\"]"),
          "line 1: a string holds \\ude00, which is half a surrogate pair" },
        { "high then letter", BYTES("[\"\\ud83d\\u0041\"]"),
          "line 1: a string holds \\ud83d, which is half a surrogate pair" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text got = { 0 };
        snug_error error = { 0 };
        const snug_doc *doc;
        const snug_result result = snug_doc_parse_json(rows[i].input, &arena, &doc, &error);
        if (result == SNUG_OK)
            show_doc(&got, doc);
        show_failure(&got, result, &error);
        cr_expect_str_eq(got.data, rows[i].want, "%s: %s", rows[i].name, got.data);
    }
}

Test(json, the_start_of_a_file_picks_its_parser)
{
    const char *const rows[][3] = {
        { "concatenated", "{\"a\":1}{\"b\":2}\n{\"c\":3}", "{a:1} {b:2} {c:3}" },
        { "flow style", "{a: 1, b: [x]}", "{a:1,b:['x']}" },
        { "separators", "{\"a\":1}\n---\n{\n\t\"b\":2\n}", "{a:1} {b:2}" },
        { "comment", "{\"a\":1} # b", "{a:1}line 1: invalid JSON: comments are not allowed" },
        { "trailing comma", "{\"a\": [1,\n]}",
          "line 2: invalid JSON: a comma stands before the closing bracket" },
        { "comment, as YAML", "---\n{\"a\":1} # b", "{a:1}" },
        { "nothing, as YAML", "{} # b", "{}" },
        { "missing comma", "{\n\"a\": \"b\"\n\"c\": 1\n}",
          "line 3: invalid JSON: after key and value, inside map, I expect ',' or '}'" },
        { "open string", "{\n\"a\": \"b,\n\"c\": 1\n}",
          "line 2: invalid JSON: invalid character inside string" },
        { "broken flow style", "{a: [1}",
          "line 1: invalid YAML: the [ that opens here lacks a comma or its ]" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        expect_visits(rows[i][0], snug_bytes_of(rows[i][1]), rows[i][2]);
}

Test(json, maps_know_their_bytes_and_values_their_lines)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_error error = { 0 };
    const snug_doc *doc;
    const char *input = "\n{\"a\":\n [1,\n\n { \"b\": \"}\" }\n]}";
    cr_assert_eq(snug_doc_parse_json(snug_bytes_of(input), &arena, &doc, &error), SNUG_OK);
    const snug_doc *inner = snug_doc_find(doc, "a[1]");
    cr_expect_eq(inner->source.data, strstr(input, "{ "));
    cr_expect_eq(inner->source.length, strlen("{ \"b\": \"}\" }"));
    cr_expect_eq(doc->source.length, strlen(input) - 1);
    cr_expect_eq(snug_doc_find(doc, "a")->line, 2);
    cr_expect_eq(snug_doc_find(doc, "a[0]")->line, 3);
    cr_expect_eq(inner->line, 5);
}

Test(json, nests_up_to_the_limit)
{
    for (size_t depth = 200; depth <= 201; depth++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        char input[402];
        memset(input, '[', depth);
        memset(input + depth, ']', depth);
        snug_error error = { 0 };
        const snug_doc *doc;
        cr_expect_eq(snug_doc_parse_json((snug_bytes){ input, 2 * depth }, &arena, &doc, &error),
                     depth == 200 ? SNUG_OK : SNUG_ERR_LIMIT);
    }
}

Test(json, last_key_wins_in_a_large_map)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text input = { 0 };
    for (int i = 0; i < 300; i++)
        snug_text_printf(&input, "%c\"k%d\":%d", i ? ',' : '{', i % 100, i);
    snug_text_puts(&input, "}");
    snug_error error = { 0 };
    const snug_doc *doc;
    cr_assert_eq(snug_doc_parse_json(snug_text_bytes(&input), &arena, &doc, &error), SNUG_OK);
    cr_expect_eq(doc->count, 100);
    cr_expect_str_eq(snug_doc_text(doc, "k7"), "207");
}
