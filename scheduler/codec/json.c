/* JSON into a tree, by yajl. */
#include <ctype.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <yajl/yajl_common.h>
#include <yajl/yajl_parse.h>

#include "scheduler/codec/charset.h"
#include "scheduler/codec/tree.h"

/*
 * Memory for yajl, which never checks an allocation. A failure jumps out of the parser instead, so
 * its blocks are tracked here.
 */

/* Start it with `newest` as NULL, and call setjmp on `exhausted` before yajl. */
typedef struct json_memory {
    struct json_block *newest;
    jmp_buf exhausted;
} json_memory;

struct json_block {
    struct json_block *older;
    alignas(max_align_t) unsigned char bytes[];
};

/* The link that leads to the block, or the last one. A parser has fewer than ten blocks. */
static struct json_block **link_to(json_memory *memory, const void *bytes)
{
    struct json_block **link = &memory->newest;
    while (*link != NULL && (*link)->bytes != bytes)
        link = &(*link)->older;
    return link;
}

static void *resize(void *context, void *bytes, size_t size)
{
    json_memory *memory = context;
    struct json_block **link = link_to(memory, bytes);
    struct json_block *older = *link ? (*link)->older : NULL;
    struct json_block *block = realloc(*link, sizeof *block + size);
    if (block == NULL)
        longjmp(memory->exhausted, 1);
    block->older = older;
    *link = block;
    return block->bytes;
}

static void *allocate(void *memory, size_t size)
{
    return resize(memory, NULL, size);
}

static void release(void *memory, void *bytes)
{
    struct json_block **link = link_to(memory, bytes), *block = *link;
    if (block != NULL)
        *link = block->older;
    free(block);
}

static yajl_alloc_funcs allocator_of(json_memory *memory)
{
    return (yajl_alloc_funcs){ allocate, resize, release, memory };
}

/* Frees all that yajl holds, its handle included. */
static void release_memory(json_memory *memory)
{
    for (struct json_block *block; (block = memory->newest) != NULL; free(block))
        memory->newest = block->older;
}

struct reader {
    snug_bytes input;
    yajl_handle parser;
    snug_tree *tree;
    snug_result result; /* why a callback stopped the parser */
    const char *at;     /* the end of the latest token */
    const char *line_end;
    uint32_t line;
};

static const char *end_of_line(snug_bytes input, const char *from)
{
    const char *end = input.data + input.length;
    const char *newline = memchr(from, '\n', (size_t)(end - from));
    return newline ? newline : end;
}

/* Moves past the token that yajl has just read, so that each line is searched for once. */
static void advance(struct reader *reader)
{
    const char *at = reader->input.data + yajl_get_bytes_consumed(reader->parser);
    /* yajl ends a number at the very end by parsing a space of its own, from offset 0. */
    reader->at = at > reader->at ? at : reader->input.data + reader->input.length;
    for (; reader->line_end < reader->at; reader->line++)
        reader->line_end = end_of_line(reader->input, reader->line_end + 1);
}

static int proceed(struct reader *reader, snug_result result)
{
    reader->result = result;
    return result == SNUG_OK;
}

/* The code of a \u escape, or -1 for anything else. yajl has checked its digits. */
static long escaped_code(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    const char digits[] = { at[2], at[3], at[4], at[5], '\0' };
    return strtol(digits, NULL, 16);
}

/* yajl lets NUL through, and turns half a surrogate pair into something else. */
static snug_result check_escapes(const struct reader *reader, const char *at)
{
    for (; (at = memchr(at, '\\', (size_t)(reader->at - at))) != NULL; at += 2) {
        const long code = escaped_code(at);
        if (code >> 10 == 0xd800 >> 10 && escaped_code(at + 6) >> 10 == 0xdc00 >> 10)
            at += 6;
        else if (code == 0 || (code >= 0xd800 && code <= 0xdfff))
            return SNUG_FAIL_ON_LINE(reader->tree->error, reader->line, SNUG_ERR_INVALID,
                                     "a string holds %.6s, which is %s", at,
                                     code == 0 ? "a NUL character" : "half a surrogate pair");
    }
    return SNUG_OK;
}

static snug_result take_string(struct reader *reader, const unsigned char *text, size_t length,
                               const char **copy)
{
    const char *previous = reader->at;
    advance(reader);
    /* A string without escapes is handed over in place. */
    if ((const char *)text + length + 1 != reader->at)
        SNUG_TRY(check_escapes(reader, previous));
    SNUG_KEEP(*copy, snug_arena_copy(reader->tree->arena, text, length));
    return SNUG_OK;
}

static int add(struct reader *reader, snug_doc_type type, const char *text)
{
    const snug_doc value = { .type = type, .line = reader->line, .text = text };
    return proceed(reader, text ? snug_tree_add(reader->tree, &value) : SNUG_ERR_NO_MEMORY);
}

static int on_null(void *reader)
{
    advance(reader);
    return add(reader, SNUG_DOC_NULL, "null");
}

static int on_boolean(void *reader, int value)
{
    advance(reader);
    return add(reader, SNUG_DOC_BOOLEAN, value ? "true" : "false");
}

static int on_number(void *context, const char *text, size_t length)
{
    struct reader *reader = context;
    advance(reader);
    return add(reader, SNUG_DOC_NUMBER, snug_arena_copy(reader->tree->arena, text, length));
}

static int on_string(void *reader, const unsigned char *text, size_t length)
{
    const char *copy = NULL;
    return proceed(reader, take_string(reader, text, length, &copy)) &&
           add(reader, SNUG_DOC_STRING, copy);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;
    const snug_result result = take_string(reader, text, length, &reader->tree->key);
    reader->tree->key_line = reader->line;
    return proceed(reader, result);
}

static int on_list_start(void *context)
{
    struct reader *reader = context;
    advance(reader);
    return proceed(reader, snug_tree_open(reader->tree, SNUG_DOC_LIST, reader->line));
}

static int on_map_start(void *context)
{
    struct reader *reader = context;
    advance(reader);
    if (!proceed(reader, snug_tree_open(reader->tree, SNUG_DOC_MAP, reader->line)))
        return false;
    snug_tree_innermost(reader->tree)->source.data = reader->at - 1;
    return true;
}

static int on_end(void *context)
{
    struct reader *reader = context;
    advance(reader);
    snug_doc *doc = snug_tree_innermost(reader->tree);
    if (doc->type == SNUG_DOC_MAP)
        doc->source.length = (size_t)(reader->at - doc->source.data);
    return proceed(reader, snug_tree_close(reader->tree));
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_map_start,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_list_start,
    .yajl_end_array = on_end,
};

static snug_result fail_at_end(snug_bytes input, snug_error *error)
{
    return SNUG_FAIL_ON_LINE(error, snug_line_at(input, input.length - 1), SNUG_ERR_INVALID,
                             "invalid JSON: it ends in the middle of a value");
}

static const char *skip_space(snug_bytes input, const char *at)
{
    while (at < input.data + input.length && isspace((unsigned char)*at))
        at++;
    return at;
}

/* The two slips of a file edited by hand, of which yajl says little. */
static const char *name_slip(const struct reader *reader)
{
    const char *end = reader->input.data + reader->input.length;
    const char *at = skip_space(reader->input, reader->at);
    const bool after_comma = at < end && *at == ',';
    at = skip_space(reader->input, at + after_comma);
    if (at < end && after_comma && (*at == '}' || *at == ']'))
        return "a comma stands before the closing bracket";
    return at < end && (*at == '#' || *at == '/') ? "comments are not allowed" : NULL;
}

static snug_result fail_on_syntax(const struct reader *reader, snug_error *error)
{
    yajl_handle parser = reader->parser;
    unsigned char *report;
    SNUG_KEEP(report, yajl_get_error(parser, false, NULL, 0));
    /* It reads "parse error: the problem.\n". */
    const char *problem = strstr((const char *)report, ": ");
    problem = problem ? problem + 2 : (const char *)report;
    problem = name_slip(reader) ? name_slip(reader) : problem;
    snug_error_set(error, "invalid JSON: %.*s", (int)strcspn(problem, ".\n"), problem);
    yajl_free_error(parser, report);
    error->line = snug_line_at(reader->input, yajl_get_bytes_consumed(parser));
    return SNUG_ERR_INVALID;
}

static snug_result run_parser(struct reader *reader, json_memory *memory, snug_error *error)
{
    /* yajl allocates only between callbacks, so the jump skips no cleanup of ours. */
    if (setjmp(memory->exhausted) != 0)
        return SNUG_ERR_NO_MEMORY;
    const snug_bytes input = reader->input;
    yajl_alloc_funcs allocator = allocator_of(memory);
    yajl_handle parser = reader->parser = yajl_alloc(&callbacks, &allocator, reader);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_config(parser, yajl_allow_multiple_values, 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)input.data, input.length);
    if (status == yajl_status_error)
        return fail_on_syntax(reader, error);
    if (status == yajl_status_ok && yajl_complete_parse(parser) == yajl_status_error)
        return fail_at_end(input, error);
    return reader->result;
}

static bool is_blank_from(snug_bytes input, const char *at)
{
    return skip_space(input, at) == input.data + input.length;
}

snug_result snug_json_read(snug_bytes input, snug_tree *tree)
{
    if (input.length == 0 || is_blank_from(input, input.data))
        return SNUG_OK;
    struct reader reader = {
        .input = input,
        .tree = tree,
        .at = input.data,
        .line_end = end_of_line(input, input.data),
        .line = 1,
    };
    SNUG_SCOPED(release_memory) json_memory memory = { 0 };
    SNUG_TRY(run_parser(&reader, &memory, tree->error));
    /* yajl overlooks an unfinished string after a whole value. */
    return is_blank_from(input, reader.at) ? SNUG_OK : fail_at_end(input, tree->error);
}
