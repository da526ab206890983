/* YAML into a tree, by libyaml. */
#include <stdio.h>
#include <yaml.h>

#include "scheduler/base/table.h"
#include "scheduler/base/text.h"
#include "scheduler/codec/base64.h"
#include "scheduler/codec/charset.h"
#include "scheduler/codec/scalar.h"
#include "scheduler/codec/tree.h"

static const struct {
    const char *problem; /* how libyaml's starts */
    const char *message;
    bool blames_opening; /* the line to look at is where the unfinished thing began */
} rewordings[] = {
    { "did not find expected key", "this line does not line up with the keys above it, or has "
                                   "text after a closing quote or bracket" },
    { "did not find expected '-'", "this line does not line up with the list items above it" },
    { "mapping values are not allowed",
      "found a colon where no key can start; check the indentation, or put the value in quotes" },
    { "block sequence entries are not allowed", "a list cannot start on the line of its key" },
    { "could not find expected ':'", "expected a key, a colon and a space", true },
    { "found unexpected end of stream", "a quote opens here and never closes", true },
    { "found unexpected document indicator", "a quote opens here and never closes", true },
    { "did not find expected ',' or ']'", "the [ that opens here lacks a comma or its ]", true },
    { "did not find expected ',' or '}'", "the { that opens here lacks a comma or its }", true },
    { "found character that cannot start",
      "a value cannot start with this character; put it in quotes" },
    { "found unknown escape",
      "unknown escape; within double quotes, write a backslash as \\\\, or use single quotes" },
    { "did not find expected <document start>", "expected --- before another document" },
};

static snug_bytes text_of_line(snug_bytes input, uint32_t line)
{
    const char *start = input.data, *end = input.data + input.length, *newline;
    for (; (newline = memchr(start, '\n', (size_t)(end - start))) != NULL && line > 1; line--)
        start = newline + 1;
    return (snug_bytes){ start, (size_t)((newline ? newline : end) - start) };
}

static bool is_indented_by_tab(snug_bytes line)
{
    size_t at = 0;
    while (at < line.length && (line.data[at] == ' ' || line.data[at] == '-'))
        at++;
    return at < line.length && line.data[at] == '\t';
}

/* Advice to append to a message about a line, or "". */
static const char *advice_for(snug_bytes input, uint32_t line)
{
    const snug_bytes text = text_of_line(input, line);
    if (memmem(text.data, text.length, "{{", 2) != NULL)
        return "; if this is a template, render it first, as with helm template";
    if (memmem(text.data, text.length, "\xc2\xa0", 2) != NULL)
        return "; the line holds a no-break space, which YAML does not take for a space";
    return "";
}

/* In the indentation, after a list's dash, or beside a key's colon. */
static bool has_structural_no_break_space(snug_bytes line)
{
    size_t at = 0;
    while (at < line.length && (line.data[at] == ' ' || line.data[at] == '-'))
        at++;
    return (at + 2 <= line.length && memcmp(line.data + at, "\xc2\xa0", 2) == 0) ||
           memmem(line.data, line.length, ":\xc2\xa0", 3) != NULL;
}

/* Such a line joins its neighbours into one string, so the complaint is about one of those. */
/* Adds to an error on a line that a no-break space nearby stands where YAML needs a space. */
static void blame_no_break_space(snug_bytes input, snug_error *error)
{
    if (error->line == 0 || strstr(error->message, "no-break") != NULL)
        return;
    const size_t used = strlen(error->message);
    for (uint32_t line = error->line > 1 ? error->line - 1 : 1; line <= error->line + 1; line++) {
        if (has_structural_no_break_space(text_of_line(input, line))) {
            snprintf(error->message + used, sizeof error->message - used,
                     "; line %u holds a no-break space, which YAML does not take for a space",
                     line);
            return;
        }
    }
}

/* The failure of a parser that was reading `input`, in a manifest author's terms. */
static snug_result explain_failure(const yaml_parser_t *parser, snug_bytes input, snug_error *error)
{
    SNUG_ENSURE(parser->error != YAML_MEMORY_ERROR, SNUG_ERR_NO_MEMORY);
    if (parser->error == YAML_READER_ERROR)
        return SNUG_FAIL_ON_LINE(
            error, snug_line_at(input, parser->problem_offset), SNUG_ERR_INVALID,
            "invalid YAML: found the control character U+%04X", (unsigned)parser->problem_value);

    uint32_t line = (uint32_t)parser->problem_mark.line + 1;
    if (parser->error == YAML_SCANNER_ERROR && is_indented_by_tab(text_of_line(input, line)))
        return SNUG_FAIL_ON_LINE(error, line, SNUG_ERR_INVALID,
                                 "invalid YAML: this line is indented with a tab; use spaces");

    const char *message = parser->problem;
    for (size_t i = 0; i < SNUG_COUNT(rewordings); i++) {
        if (!snug_starts_with(parser->problem, rewordings[i].problem))
            continue;
        message = rewordings[i].message;
        if (rewordings[i].blames_opening)
            line = (uint32_t)parser->context_mark.line + 1;
    }
    /* libyaml puts the end of the input on a line of its own. */
    const uint32_t last = snug_line_at(input, input.length - 1);
    line = line < last ? line : last;
    return SNUG_FAIL_ON_LINE(error, line, SNUG_ERR_INVALID, "invalid YAML: %s%s", message,
                             advice_for(input, line));
}

/*
 * An alias shares its anchor's tree, but whoever walks the document pays for every use. So aliases
 * may repeat only so many bytes, with each value counted as its text and a little more.
 */
enum {
    VALUE_WEIGHT = 16
};

/* libyaml searches the %TAG directives for each new one and each tag, and copies their text. */
enum {
    MOST_DIRECTIVE_BYTES = 1024
};

struct anchor {
    snug_entry entry;
    snug_doc value;
    size_t weight, levels;
};

struct reader {
    snug_bytes input;
    yaml_parser_t *parser;
    snug_tree *tree;
    snug_table anchors; /* of this document */
    size_t weight;      /* of everything so far */
    size_t deepest;     /* level reached within the value being read */
};

#define FAIL(reader, event, ...) \
    SNUG_FAIL_ON_LINE((reader)->tree->error, line_of(event), SNUG_ERR_INVALID, __VA_ARGS__)

static uint32_t line_of(const yaml_event_t *event)
{
    return (uint32_t)event->start_mark.line + 1;
}

static snug_result next_event(const struct reader *reader, yaml_event_t *event)
{
    yaml_event_delete(event);
    if (!yaml_parser_parse(reader->parser, event))
        return explain_failure(reader->parser, reader->input, reader->tree->error);
    return SNUG_OK;
}

static snug_result define_anchor(struct reader *reader, const yaml_char_t *name,
                                 const snug_doc *value, size_t weight, size_t levels)
{
    const size_t length = strlen((const char *)name);
    struct anchor *anchor = snug_table_find(&reader->anchors, name, length);
    if (anchor == NULL) {
        const char *key;
        SNUG_KEEP(key, snug_arena_copy(reader->tree->arena, name, length));
        SNUG_NEW(reader->tree->arena, anchor, 1);
        SNUG_TRY(snug_table_add(&reader->anchors, &anchor->entry, key, length));
    }
    *anchor = (struct anchor){ anchor->entry, *value, weight, levels };
    reader->tree->item_is_shared = true;
    return SNUG_OK;
}

static snug_result count_repetition(struct reader *reader, size_t weight, const yaml_event_t *event)
{
    snug_doc_tally *tally = &reader->tree->earlier;
    const size_t limit = snug_most_repeated(tally->length + reader->input.length);
    tally->repeated += weight;
    if (tally->repeated > limit)
        return SNUG_FAIL_ON_LINE(reader->tree->error, line_of(event), SNUG_ERR_LIMIT,
                                 "aliases and merge keys repeat more than the limit of %zu MiB",
                                 limit >> 20);
    return SNUG_OK;
}

static snug_result read_alias(struct reader *reader, const yaml_event_t *event, snug_doc *value)
{
    const char *name = (const char *)event->data.alias.anchor;
    const struct anchor *anchor = snug_table_find(&reader->anchors, name, strlen(name));
    if (anchor == NULL)
        return FAIL(reader, event, "the alias *%s follows no finished anchor &%s in its document",
                    name, name);
    SNUG_TRY(snug_tree_check_depth(reader->tree, anchor->levels, line_of(event)));
    if (reader->deepest < reader->tree->depth + anchor->levels)
        reader->deepest = reader->tree->depth + anchor->levels;

    reader->weight += anchor->weight;
    *value = anchor->value;
    value->line = line_of(event);
    return count_repetition(reader, anchor->weight, event);
}

static snug_result decode_binary(const struct reader *reader, const yaml_event_t *event,
                                 snug_doc *value)
{
    snug_bytes bytes;
    const snug_result result =
        snug_base64_decode(value->text, reader->tree->arena, &bytes, reader->tree->error);
    if (result == SNUG_ERR_INVALID)
        return FAIL(reader, event, "a value tagged !!binary is not base64");
    SNUG_TRY(result);
    /* Bytes that are not text belong to a Secret or the like, which snug does not look into. */
    if (snug_utf8_prefix(bytes.data, strlen(bytes.data)) == bytes.length)
        value->text = bytes.data;
    return SNUG_OK;
}

/* A tag that Kubernetes does not know leaves a string. */
static snug_result apply_tag(const struct reader *reader, const yaml_event_t *event,
                             snug_doc *value)
{
    static const struct {
        const char *tag;
        snug_doc_type type;
    } tags[] = {
        { YAML_NULL_TAG, SNUG_DOC_NULL },
        { YAML_BOOL_TAG, SNUG_DOC_BOOLEAN },
        { YAML_INT_TAG, SNUG_DOC_NUMBER },
        { YAML_FLOAT_TAG, SNUG_DOC_NUMBER },
    };
    const char *tag = (const char *)event->data.scalar.tag;
    if (snug_equal(tag, "tag:yaml.org,2002:binary"))
        return decode_binary(reader, event, value);
    for (size_t i = 0; i < SNUG_COUNT(tags); i++) {
        if (!snug_equal(tag, tags[i].tag))
            continue;
        value->type = tags[i].type;
        if (snug_scalar_type(value->text) != value->type)
            return FAIL(reader, event, "\"%s\" is not what its tag !!%s says", value->text,
                        strrchr(tag, ':') + 1);
    }
    return SNUG_OK;
}

static snug_result read_scalar(struct reader *reader, const yaml_event_t *event, snug_doc *value)
{
    const size_t length = event->data.scalar.length;
    *value = (snug_doc){ .type = SNUG_DOC_STRING, .line = line_of(event) };
    SNUG_KEEP(value->text, snug_arena_copy(reader->tree->arena, event->data.scalar.value, length));
    if (strlen(value->text) != length)
        return FAIL(reader, event, "a string holds an escaped NUL character");
    if (event->data.scalar.tag != NULL)
        SNUG_TRY(apply_tag(reader, event, value));
    else if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
        value->type = snug_scalar_type(value->text);

    reader->weight += VALUE_WEIGHT + length;
    if (event->data.scalar.anchor == NULL)
        return SNUG_OK;
    return define_anchor(reader, event->data.scalar.anchor, value, VALUE_WEIGHT + length, 0);
}

static bool is_merge_key(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT ||
        !snug_equal((const char *)event->data.scalar.value, snug_tree_merge_key))
        return false;
    /* yq writes the tag out. */
    const char *tag = (const char *)event->data.scalar.tag;
    return event->data.scalar.plain_implicit || (tag && snug_equal(tag, "tag:yaml.org,2002:merge"));
}

/* Pasted from a web page, it becomes part of the key, and the field is lost. */
static bool is_beside_no_break_space(const char *key)
{
    return snug_starts_with(key + (key[0] == '-'), "\xc2\xa0") || snug_ends_with(key, "\xc2\xa0");
}

/* JSON has only strings for keys, so `on:` and `0x10:` reach Kubernetes as "true" and "16". */
static snug_result read_key(struct reader *reader, const yaml_event_t *event)
{
    snug_doc key = { .type = SNUG_DOC_MAP };
    if (event->type == YAML_SCALAR_EVENT)
        SNUG_TRY(read_scalar(reader, event, &key));
    else if (event->type == YAML_ALIAS_EVENT)
        SNUG_TRY(read_alias(reader, event, &key));

    snug_number number;
    if (key.type == SNUG_DOC_NULL)
        return FAIL(reader, event, "found null, expected a key; put it in quotes");
    if (key.type == SNUG_DOC_LIST || key.type == SNUG_DOC_MAP)
        return FAIL(reader, event, "found a list or a map, expected a key%s",
                    advice_for(reader->input, line_of(event)));
    if (event->type == YAML_SCALAR_EVENT && event->data.scalar.plain_implicit &&
        is_beside_no_break_space(key.text))
        return FAIL(reader, event,
                    "found a no-break space beside a key, which YAML does not take for a space");
    if (key.type == SNUG_DOC_BOOLEAN)
        key.text = snug_scalar_is_true(key.text) ? "true" : "false";
    else if (key.type == SNUG_DOC_NUMBER && snug_scalar_number(key.text, &number))
        SNUG_KEEP(key.text, snug_arena_strdup(reader->tree->arena, number.text));

    reader->tree->key = is_merge_key(event) ? snug_tree_merge_key : key.text;
    reader->tree->key_line = key.line;
    return SNUG_OK;
}

static snug_result read_value(struct reader *reader, const yaml_event_t *event);

static snug_result read_children(struct reader *reader, snug_doc_type type)
{
    SNUG_SCOPED(yaml_event_delete) yaml_event_t event = { 0 };
    for (;;) {
        SNUG_TRY(next_event(reader, &event));
        if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT)
            return SNUG_OK;
        if (type == SNUG_DOC_MAP) {
            SNUG_TRY(read_key(reader, &event));
            SNUG_TRY(next_event(reader, &event));
        }
        /* A merge copies its members, and merges nest. An alias has been counted already. */
        const bool copied =
            reader->tree->key == snug_tree_merge_key && event.type != YAML_ALIAS_EVENT;
        const size_t weight_before = reader->weight;
        SNUG_TRY(read_value(reader, &event));
        if (copied)
            SNUG_TRY(count_repetition(reader, reader->weight - weight_before, &event));
    }
}

static snug_result read_collection(struct reader *reader, snug_doc_type type, uint32_t line,
                                   const yaml_char_t *anchor)
{
    snug_tree *tree = reader->tree;
    const size_t weight_before = reader->weight, deepest_before = reader->deepest;
    SNUG_TRY(snug_tree_open(tree, type, line));
    const snug_doc *doc = snug_tree_innermost(tree);
    reader->weight += VALUE_WEIGHT;
    reader->deepest = tree->depth;
    SNUG_TRY(read_children(reader, type));
    tree->item_is_shared |= anchor != NULL;
    SNUG_TRY(snug_tree_close(tree));

    const size_t levels = reader->deepest - tree->depth;
    if (reader->deepest < deepest_before)
        reader->deepest = deepest_before;
    /* A finished root may be gone already, and nothing is left to refer to it. */
    if (anchor == NULL || tree->depth == 0)
        return SNUG_OK;
    return define_anchor(reader, anchor, doc, reader->weight - weight_before, levels);
}

static snug_result read_value(struct reader *reader, const yaml_event_t *event)
{
    if (event->type == YAML_MAPPING_START_EVENT)
        return read_collection(reader, SNUG_DOC_MAP, line_of(event),
                               event->data.mapping_start.anchor);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return read_collection(reader, SNUG_DOC_LIST, line_of(event),
                               event->data.sequence_start.anchor);
    snug_doc value;
    SNUG_TRY((event->type == YAML_ALIAS_EVENT ? read_alias : read_scalar)(reader, event, &value));
    return snug_tree_add(reader->tree, &value);
}

static snug_result read_stream(snug_bytes input, snug_tree *tree)
{
    SNUG_SCOPED(yaml_parser_delete) yaml_parser_t parser = { 0 };
    SNUG_ENSURE(yaml_parser_initialize(&parser), SNUG_ERR_NO_MEMORY);
    yaml_parser_set_encoding(&parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser, (const unsigned char *)input.data, input.length);

    struct reader reader = { .input = input, .parser = &parser, .tree = tree };
    SNUG_SCOPED(yaml_event_delete) yaml_event_t event = { 0 };
    while (event.type != YAML_STREAM_END_EVENT) {
        SNUG_TRY(next_event(&reader, &event));
        if (event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        reader.anchors = (snug_table){ .arena = tree->arena };
        SNUG_TRY(next_event(&reader, &event));
        SNUG_TRY(read_value(&reader, &event));
    }
    return SNUG_OK;
}

static snug_result check_directives(snug_bytes input, snug_error *error)
{
    /* The last byte of each of YAML's line breaks. */
    static const char breaks[] = "\n\r\x85\xa8\xa9";
    const char *end = input.data + input.length;
    size_t total = 0;
    for (const char *at = input.data; (at = memmem(at, (size_t)(end - at), "%TAG", 4)); at++) {
        if (at > input.data && strchr(breaks, at[-1]) == NULL)
            continue;
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        total += (size_t)((line_end ? line_end : end) - at);
        if (total > MOST_DIRECTIVE_BYTES)
            return SNUG_FAIL_ON_LINE(
                error, snug_line_at(input, (size_t)(at - input.data)), SNUG_ERR_LIMIT,
                "%%TAG directives are longer than the limit of %d bytes", MOST_DIRECTIVE_BYTES);
    }
    return SNUG_OK;
}

snug_result snug_yaml_read(snug_bytes input, snug_tree *tree)
{
    SNUG_TRY(check_directives(input, tree->error));
    const snug_result result = read_stream(input, tree);
    if (result == SNUG_ERR_INVALID)
        blame_no_break_space(input, tree->error);
    return result;
}
