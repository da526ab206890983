#include "snug/k8s/pod.pb-c.h"
#include "tests/unit/codec/support.h"
#include "tests/unit/random.h"

Test(document, lists_give_their_items)
{
    const char *const rows[][3] = {
        { "as kubectl prints it",
          "apiVersion: v1\nitems:\n- {apiVersion: v1, kind: A}\n- {kind: B}\nkind: List",
          "{apiVersion:'v1',kind:'A'} {kind:'B'}" },
        { "typed", "{\"kind\":\"PodList\",\"apiVersion\":\"v1\",\"items\":[{\"a\":1}]}",
          "{apiVersion:'v1',kind:'Pod',a:1}" },
        { "typed, with sorted keys", "apiVersion: v1\nitems: [{a: 1}]\nkind: PodList",
          "{apiVersion:'v1',kind:'Pod',a:1}" },
        { "typed, version last", "kind: PodList\nitems: [{a: 1}]\napiVersion: v1",
          "{apiVersion:'v1',kind:'Pod',a:1}" },
        { "nested",
          "kind: List\nitems: [{kind: List, items: [{a: 1}]}, {kind: NodeList, items: [{}]}]",
          "{a:1} {kind:'Node'}" },
        { "bare array keeps its order", "- {a: 1}\n- ~\n- [{b: 2}]\n- {c: 3}",
          "{a:1} {b:2} {c:3}" },
        { "empty", "kind: List\nitems: []\n---\nkind: PodList\nitems:", "" },
        { "anchors outlive their item", "- &x {a: &z [1]}\n- {b: 2}\n- {<<: *x, c: *z}\n- *x",
          "{a:[1]} {b:2} {a:[1],c:[1]} {a:[1]}" },
        { "another kind's items", "items: [{a: 1}]\nkind: Menu", "{items:[{a:1}],kind:'Menu'}" },
        { "another kind's objects", "kind: Menu\nitems: [{apiVersion: v1, kind: Pod}]",
          "{kind:'Menu',items:[{apiVersion:'v1',kind:'Pod'}]}" },
        { "items without any kind", "items: [{a: 1}]", "{items:[{a:1}]}" },
        { "a kind that only ends in List", "kind: AllowList\nitems: [a]",
          "{kind:'AllowList',items:['a']}" },
        { "deeper items", "spec: {items: [{apiVersion: v1, kind: Pod}]}",
          "{spec:{items:[{apiVersion:'v1',kind:'Pod'}]}}" },
        { "missing dash", "kind: List\nitems:\n  kind: Pod",
          "line 2: the items of a List must be a list, each starting with a dash" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        expect_visits(rows[i][0], snug_bytes_of(rows[i][1]), rows[i][2]);
}

struct addresses {
    const snug_doc *latest;
    size_t visits, moves;
};

static snug_result note_address(void *context, const snug_doc *doc, snug_error *error)
{
    (void)error;
    struct addresses *seen = context;
    seen->visits++;
    seen->moves += doc->first != seen->latest;
    seen->latest = doc->first;
    return SNUG_OK;
}

Test(document, items_take_turns_in_the_same_memory)
{
    const char *const formats[][4] = {
        { "pad: ", "\nitems:\n", "- {apiVersion: v1, kind: Pod}\n", "kind: List" },
        { "{\"pad\":", ",\"items\":[", "{\"apiVersion\":\"v1\",\"kind\":\"Pod\"},",
          "null],\"kind\":\"List\"}" },
    };
    for (size_t i = 0; i < SNUG_COUNT(formats); i++) {
        SNUG_SCOPED(snug_text_release) snug_text input = { 0 };
        /* After a long string, the arena's next block has room for a whole item. */
        snug_text_printf(&input, "%s\"%04000d\"%s", formats[i][0], 0, formats[i][1]);
        for (int item = 0; item < 1000; item++)
            snug_text_puts(&input, formats[i][2]);
        snug_text_puts(&input, formats[i][3]);
        struct addresses seen = { 0 };
        snug_error error = { 0 };
        cr_assert_eq(snug_doc_each(snug_text_bytes(&input), note_address, &seen, &error), SNUG_OK);
        cr_expect_eq(seen.visits, 1000);
        cr_expect_eq(seen.moves, 1);
    }
}

static snug_result refuse(void *visits, const snug_doc *doc, snug_error *error)
{
    ++*(int *)visits;
    return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND, "%s", snug_doc_text(doc, "a"));
}

Test(document, a_visitor_can_stop_the_walk)
{
    const char *const inputs[] = { "[{\"a\":1},{\"a\":2}]", "a: 1\n---\na: 2" };
    for (size_t i = 0; i < SNUG_COUNT(inputs); i++) {
        int visits = 0;
        snug_error error = { 0 };
        cr_expect_eq(snug_doc_each(snug_bytes_of(inputs[i]), refuse, &visits, &error),
                     SNUG_ERR_NOT_FOUND);
        cr_expect_eq(visits, 1);
        cr_expect_str_eq(error.message, "1");
    }
}

Test(document, one_document_means_one)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_error error = { 0 };
    const snug_doc *doc;
    cr_expect_eq(snug_doc_parse(snug_bytes_of("---\n---\na: 1\n---\n"), &arena, &doc, &error),
                 SNUG_OK);
    cr_expect_eq(snug_doc_parse(snug_bytes_of("a: 1\n---\nb: 1"), &arena, &doc, &error),
                 SNUG_ERR_INVALID);
    cr_expect_eq(error.line, 3);
    cr_expect_eq(snug_doc_parse(snug_bytes_of("# a"), &arena, &doc, &error), SNUG_ERR_INVALID);
    cr_expect_eq(snug_doc_parse_optional(snug_bytes_of("# a"), &arena, &doc, &error), SNUG_OK);
    cr_expect_null(doc);
}

Test(document, one_that_starts_like_json_may_turn_out_otherwise)
{
    const char *const rows[][2] = {
        { "{\"a\": [1]}", "{a:[1]}" },
        { "{a: [1], \"b\": x}", "{a:[1],b:'x'}" },
        { "{\"a\": 1}\nnull", "{a:1}" },
        { "{\"a\": 1}\n{}", "line 2: found a second document, expected one" },
        { "{\"a\": [1,\n", "line 1: invalid JSON: it ends in the middle of a value" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        SNUG_SCOPED(snug_text_release) snug_text got = { 0 };
        snug_error error = { 0 };
        const snug_doc *doc;
        const snug_result result = snug_doc_parse(snug_bytes_of(rows[i][0]), &arena, &doc, &error);
        if (result == SNUG_OK)
            show_doc(&got, doc);
        show_failure(&got, result, &error);
        cr_expect_str_eq(got.data, rows[i][1], "%s: %s", rows[i][0], got.data);
    }
}

Test(document, paths_find_values_and_lines)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_doc *doc;
    const char *input = "# a\na:\n- b: 0x10\n- c.d/e: on\n  f: ~\n";
    cr_assert_eq(snug_doc_parse(snug_bytes_of(input), &arena, &doc, &(snug_error){ 0 }), SNUG_OK);
    const struct {
        const char *path, *text;
        uint32_t line;
    } rows[] = {
        { "a[0].b", "0x10", 3 }, { "a[1][c.d/e]", "on", 4 },
        { "a[1].f", "", 5 },     { "a[1].g.h", "", 4 },
        { "a[2]", "", 2 },       { "a.b", "", 2 },
        { "a[0].b.c", "", 3 },   { "a[", "", 2 },
        { "", "", 2 },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_error error = { 0 };
        snug_error_within(&error, "%s", rows[i].path);
        snug_doc_locate(doc, &error);
        cr_expect_eq(error.line, rows[i].line, "%s", rows[i].path);
        cr_expect_str_eq(snug_doc_text(doc, rows[i].path), rows[i].text, "%s", rows[i].path);
    }
    int64_t value = 0;
    cr_expect(snug_doc_integer(snug_doc_find(doc, "a[0].b"), &value) && value == 16);
    cr_expect(snug_doc_is_true(snug_doc_find(doc, "a[1][c.d/e]")));
    cr_expect_null(snug_doc_find(doc, "a[1].f"));
}

static snug_result decode_pod(void *context, const snug_doc *doc, snug_error *error)
{
    (void)context;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    Snug__K8s__Pod *pod;
    return snug_decode(doc, &snug__k8s__pod__descriptor, NULL, &arena, &pod, error);
}

Test(document, damaged_files_are_read_or_refused_with_a_line)
{
    const char *const files[] = {
        "apiVersion: v1\nkind: PodList\nitems:\n- &p\n  metadata: {labels: &l {a: b}}\n  spec:\n"
        "    nodeSelector: {<<: [*l], c: \"é\"}\n    overhead: {cpu: 1.5e3}\n- *p\n---\nspec: {}\n",
        "{\"items\":[{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{\"priority\":10,\n"
        "\"nodeName\":\"\\ud83d\\ude00\",\"volumes\":[null]}}],\"kind\":\"List\"} {}",
    };
    const char damage[] = "{}[]\"'\\:,-&*!|#< \t\r\n0u\xff";
    test_random random = { 1 };
    for (size_t round = 0; round < 6000; round++) {
        SNUG_SCOPED(snug_text_release) snug_text input = { 0 };
        snug_text_puts(&input, files[round % 2]);
        for (unsigned n = random_between(&random, 1, 3); n > 0; n--)
            input.data[random_between(&random, 2, (unsigned)input.length - 1)] =
                damage[random_below(&random, sizeof damage)];
        if (random_chance(&random, 20))
            input.length = random_below(&random, (unsigned)input.length);
        snug_error error = { 0 };
        const snug_result result = snug_doc_each(snug_text_bytes(&input), decode_pod, NULL, &error);
        cr_assert(result == SNUG_OK || (result == SNUG_ERR_INVALID && error.line > 0), "%s: %s",
                  input.data, error.message);
    }
}
