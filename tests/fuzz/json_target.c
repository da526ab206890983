/* A request's JSON survives being written and read, and YAML's parser sees the same in it. */
#include "scheduler/codec/last_list.h"
#include "tests/fuzz/fuzz.h"

/* YAML takes a number that is out of range for a string, so those two types count as one. */
static bool is_same(const snug_doc *a, const snug_doc *b)
{
    const bool number_as_string = a->type == SNUG_DOC_NUMBER && b->type == SNUG_DOC_STRING;
    if ((a->type != b->type && !number_as_string) || a->count != b->count ||
        !snug_equal(a->text, b->text))
        return false;
    const snug_doc *other = b->first;
    SNUG_EACH_CHILD (child, a) {
        if (!is_same(child, other) || (child->key != NULL && !snug_equal(child->key, other->key)))
            return false;
        other = other->next;
    }
    return true;
}

/* A filter's reply hands nodes back by their source. */
static void check_sources(const snug_doc *doc, snug_arena *arena)
{
    SNUG_EACH_CHILD (child, doc) {
        const snug_doc *again;
        if (child->type != SNUG_DOC_MAP) {
            check_sources(child, arena);
            continue;
        }
        HOLDS(snug_doc_parse_json(child->source, arena, &again, &(snug_error){ 0 }) == SNUG_OK);
        HOLDS(is_same(child, again));
    }
}

static void check_round_trip(const snug_doc *doc, snug_arena *arena)
{
    SNUG_SCOPED(snug_text_release) snug_text yaml = { 0 };
    const snug_doc *from_json, *from_yaml;
    snug_error error = { 0 };
    snug_text_puts(&yaml, "--- ");
    if (!fuzz_write_json(&yaml, doc))
        return;
    const snug_bytes json = { yaml.data + 4, yaml.length - 4 };
    HOLDS(snug_doc_parse_json(json, arena, &from_json, &error) == SNUG_OK);
    /* YAML has a few rules more, such as on the length of a key. */
    if (fuzz_accepted(snug_doc_parse(snug_text_bytes(&yaml), arena, &from_yaml, &error), &error))
        HOLDS(is_same(from_json, from_yaml));
    SNUG_SCOPED(snug_text_release) snug_text again = { 0 };
    (void)fuzz_write_json(&again, from_json);
    HOLDS(fuzz_same_bytes(json, snug_text_bytes(&again)));
}

/* The short cut for node names agrees with the general parser, whose `doc` is NULL if it refused.
 */
static void check_short_cut(snug_bytes input, const snug_doc *doc, snug_arena *arena)
{
    snug_last_list list;
    const snug_doc *rest;
    HOLDS(snug_json_take_last_list(input, "NodeNames", arena, &list) == SNUG_OK);
    if (list.items == NULL)
        return;
    const snug_result result = snug_doc_parse_json(list.rest, arena, &rest, &(snug_error){ 0 });
    HOLDS((result == SNUG_OK) == (doc != NULL));
    size_t count = 0;
    SNUG_EACH_CHILD (name, snug_doc_find(doc, "NodeNames"))
        HOLDS(count < list.count && snug_equal(name->text, list.items[count++]));
    HOLDS(doc == NULL || count == list.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_doc *doc;
    snug_error error = { 0 };
    const snug_bytes input = { (const char *)data, size };
    const bool accepted = fuzz_accepted(snug_doc_parse_json(input, &arena, &doc, &error), &error);
    check_short_cut(input, accepted ? doc : NULL, &arena);
    if (!accepted)
        return 0;
    check_sources(doc, &arena);
    check_round_trip(doc, &arena);
    fuzz_check_messages(doc);
    return 0;
}
