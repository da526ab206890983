/* Builds documents from the events of the JSON and YAML parsers. Private to the codec. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/codec/limits.h"

enum {
    SNUG_DOC_MAX_DEPTH = 200
};

/* Where finished documents go. */
typedef struct snug_tree_sink {
    snug_doc_visitor document;
    /*
     * Optional. Is shown each map in a top-level list or `items`, while the root is unfinished,
     * until it leaves one. With this set, taken items and finished documents are freed at once.
     */
    snug_result (*item)(void *context, const snug_doc *root, const snug_doc *item, bool *taken,
                        snug_error *error);
    void *context;
} snug_tree_sink;

/* Start it with its first four members. */
typedef struct snug_tree {
    snug_arena *arena;
    snug_tree_sink sink;
    snug_error *error;
    snug_allowance allowance;

    snug_doc_tally earlier; /* the files before this one; the parser adds what this one repeats */
    const char *key;        /* of the next value, which the parser sets within a map */
    uint32_t key_line;
    bool item_is_shared; /* the parser still points into the current item, so it must stay */
    snug_arena before_document, before_item;
    size_t depth;
    struct snug_tree_level {
        snug_doc *doc, **tail;
    } open[SNUG_DOC_MAX_DEPTH];
} snug_tree;

/* As a key, this very pointer splices its value's members into the map: YAML's `<<`. */
extern const char snug_tree_merge_key[];

/* Adds a finished value, whose text and children must be in the arena or static. */
snug_result snug_tree_add(snug_tree *tree, const snug_doc *value);

/* Starts a list or a map. */
snug_result snug_tree_open(snug_tree *tree, snug_doc_type type, uint32_t line);

snug_result snug_tree_close(snug_tree *tree);

static inline snug_doc *snug_tree_innermost(const snug_tree *tree)
{
    return tree->open[tree->depth - 1].doc;
}

/* Fails with SNUG_ERR_LIMIT unless so many more levels fit. */
snug_result snug_tree_check_depth(const snug_tree *tree, size_t levels, uint32_t line);

/* SNUG_FAIL with a line. */
#define SNUG_FAIL_ON_LINE(error, at, result, ...) \
    (snug_error_set(error, __VA_ARGS__), (error)->line = (at), (snug_result)(result))

/* The two parsers, which fill a tree with a series of documents. The input must be valid UTF-8. */
snug_result snug_json_read(snug_bytes input, snug_tree *tree);
snug_result snug_yaml_read(snug_bytes input, snug_tree *tree);
