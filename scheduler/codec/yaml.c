/* YAML into a tree, by libyaml. */
#include "scheduler/base/table.h"
#include "scheduler/codec/base64.h"
#include "scheduler/codec/charset.h"
#include "scheduler/codec/scalar.h"
#include "scheduler/codec/tree.h"
#include "scheduler/codec/yaml_error.h"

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
        return snug_yaml_failure(reader->parser, reader->input, reader->tree->error);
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
                    snug_yaml_advice(reader->input, line_of(event)));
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
        snug_yaml_blame_no_break_space(input, tree->error);
    return result;
}
