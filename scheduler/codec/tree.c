#include "scheduler/codec/tree.h"

#include "scheduler/base/table.h"

/* Up to here, comparing every pair of keys beats hashing them. */
enum {
    SMALL_MAP = 24
};

const char snug_tree_merge_key[] = "<<";

static void append(struct snug_tree_level *level, snug_doc *child)
{
    child->next = NULL;
    *level->tail = child;
    level->tail = &child->next;
    level->doc->count++;
}

static snug_result append_members(snug_tree *tree, const snug_doc *map)
{
    if (map->type != SNUG_DOC_MAP)
        return SNUG_FAIL_ON_LINE(tree->error, map->line, SNUG_ERR_INVALID,
                                 "the merge key << takes a map or a list of maps");
    if (!snug_allowance_covers(tree->allowance, tree->arena, map->count * sizeof *map))
        return snug_allowance_refuse(tree->allowance, tree->error);
    snug_doc *copies;
    SNUG_NEW(tree->arena, copies, map->count);
    SNUG_EACH_CHILD (member, map) {
        *copies = *member;
        append(&tree->open[tree->depth - 1], copies++);
    }
    return SNUG_OK;
}

/*
 * As in Kubernetes, merged members count as written where the << stands, and so override those
 * above it. Of a list of maps the first wins, so it goes in last.
 */
static snug_result merge(snug_tree *tree, const snug_doc *value)
{
    if (value->type != SNUG_DOC_LIST)
        return append_members(tree, value);
    const snug_doc **maps;
    SNUG_NEW(tree->arena, maps, value->count);
    size_t count = 0;
    SNUG_EACH_CHILD (map, value)
        maps[count++] = map;
    while (count > 0)
        SNUG_TRY(append_members(tree, maps[--count]));
    return SNUG_OK;
}

static bool key_comes_again(const snug_doc *member)
{
    for (const snug_doc *later = member->next; later != NULL; later = later->next) {
        if (later->key[0] == member->key[0] && snug_equal(later->key, member->key))
            return true;
    }
    return false;
}

struct key_use {
    snug_entry entry;
    const snug_doc *last;
};

static snug_result index_keys(const snug_doc *map, snug_table *uses)
{
    SNUG_EACH_CHILD (member, map) {
        struct key_use *use = snug_table_find(uses, member->key, strlen(member->key));
        if (use == NULL) {
            SNUG_NEW(uses->arena, use, 1);
            SNUG_TRY(snug_table_add(uses, &use->entry, member->key, strlen(member->key)));
        }
        use->last = member;
    }
    return SNUG_OK;
}

static bool is_overridden(const snug_doc *member, const snug_table *uses)
{
    if (uses->first == NULL)
        return key_comes_again(member);
    const struct key_use *use = snug_table_find(uses, member->key, strlen(member->key));
    return use->last != member;
}

static snug_result keep_last_of_each_key(const snug_tree *tree, snug_doc *map)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_table uses = { .arena = &scratch };
    if (!snug_allowance_covers(tree->allowance, tree->arena, map->count * sizeof(struct key_use)))
        return snug_allowance_refuse(tree->allowance, tree->error);
    if (map->count > SMALL_MAP)
        SNUG_TRY(index_keys(map, &uses));
    for (snug_doc **link = &map->first; *link != NULL;) {
        if (is_overridden(*link, &uses)) {
            *link = (*link)->next;
            map->count--;
        } else {
            link = &(*link)->next;
        }
    }
    return SNUG_OK;
}

/* Whether the sink is to be shown the value at this level. Once it leaves one, it sees no more. */
static bool is_at_item(const snug_tree *tree)
{
    if (tree->sink.item == NULL || tree->depth == 0 || tree->depth > 2)
        return false;
    const snug_doc *list = snug_tree_innermost(tree);
    return list->type == SNUG_DOC_LIST && list->count == 0 &&
           (tree->depth == 1 || (list->key != NULL && snug_equal(list->key, "items")));
}

static snug_result start(snug_tree *tree, const snug_doc *value, snug_doc **doc)
{
    if (snug_allowance_check(tree->allowance, tree->arena, tree->error) != SNUG_OK) {
        tree->error->line = value->line;
        return SNUG_ERR_LIMIT;
    }
    if (tree->depth == 0)
        tree->before_document = *tree->arena;
    SNUG_NEW(tree->arena, *doc, 1);
    **doc = *value;
    (*doc)->next = NULL;
    (*doc)->key = tree->key;
    /* A block under a key starts a line later, but people look for the key. */
    if (tree->key != NULL)
        (*doc)->line = tree->key_line;
    tree->key = NULL;
    return SNUG_OK;
}

static snug_result finish(snug_tree *tree, snug_doc *doc)
{
    if (doc->key == snug_tree_merge_key)
        return merge(tree, doc);
    if (tree->depth > 0) {
        append(&tree->open[tree->depth - 1], doc);
        return SNUG_OK;
    }
    SNUG_TRY(tree->sink.document(tree->sink.context, doc, tree->error));
    if (tree->sink.item != NULL)
        snug_arena_rewind(tree->arena, tree->before_document);
    return SNUG_OK;
}

snug_result snug_tree_add(snug_tree *tree, const snug_doc *value)
{
    snug_doc *doc;
    SNUG_TRY(start(tree, value, &doc));
    return finish(tree, doc);
}

snug_result snug_tree_check_depth(const snug_tree *tree, size_t levels, uint32_t line)
{
    if (tree->depth + levels > SNUG_DOC_MAX_DEPTH)
        return SNUG_FAIL_ON_LINE(tree->error, line, SNUG_ERR_LIMIT,
                                 "lists and maps nest deeper than the limit of %d levels",
                                 SNUG_DOC_MAX_DEPTH);
    return SNUG_OK;
}

snug_result snug_tree_open(snug_tree *tree, snug_doc_type type, uint32_t line)
{
    SNUG_TRY(snug_tree_check_depth(tree, 1, line));
    if (is_at_item(tree)) {
        tree->before_item = *tree->arena;
        tree->item_is_shared = false;
    }
    snug_doc *doc;
    SNUG_TRY(start(tree, &(snug_doc){ .type = type, .line = line, .text = "" }, &doc));
    tree->open[tree->depth++] = (struct snug_tree_level){ doc, &doc->first };
    return SNUG_OK;
}

snug_result snug_tree_close(snug_tree *tree)
{
    snug_doc *doc = tree->open[--tree->depth].doc;
    if (doc->type != SNUG_DOC_MAP)
        return finish(tree, doc);
    SNUG_TRY(keep_last_of_each_key(tree, doc));
    bool taken = false;
    if (is_at_item(tree))
        SNUG_TRY(tree->sink.item(tree->sink.context, tree->open[0].doc, doc, &taken, tree->error));
    if (!taken)
        return finish(tree, doc);
    if (!tree->item_is_shared)
        snug_arena_rewind(tree->arena, tree->before_item);
    return SNUG_OK;
}
