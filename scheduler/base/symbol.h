/* Interned strings: equal text is one pointer, so matching a label never compares bytes. */
#pragma once

#include <stdalign.h>
#include <stdbool.h>

#include "scheduler/base/table.h"

struct snug_symbol {
    snug_entry entry;
    size_t holders;
    alignas(uint64_t) char text[];
};

typedef const struct snug_symbol *snug_symbol;

/*
 * Where something that is being compiled keeps its memory and its symbols.
 *
 * A stored object's scope holds its symbols in the shared table until it is released, so strings
 * leave with their last user. A request's scope only borrows, and keeps new strings to itself: it
 * lasts only while the table stays as it is.
 */
typedef struct snug_scope {
    snug_arena *arena;
    const snug_table *shared;
    snug_table *holding; /* the same table, or NULL in a scope that borrows */
    struct snug_symbol **held;
    size_t held_count;
    snug_table local;
    const struct snug_scope *outer; /* whose own symbols it borrows too; may be NULL */
} snug_scope;

snug_scope snug_scope_holding(snug_table *shared, snug_arena *arena);
snug_scope snug_scope_borrowing(const snug_table *shared, snug_arena *arena);

/* For a step of a request that frees its memory early. It sees the symbols that `outer` has now. */
snug_scope snug_scope_within(const snug_scope *outer, snug_arena *arena);

/* Lets go of a holding scope's symbols. Call it before releasing the arena. */
void snug_scope_release(snug_scope *scope);

/*
 * Makes a holding scope's symbols known to those who borrow from another table, which then gives
 * the very same pointers. Nothing can be held in such a table. A failure changes nothing.
 */
snug_result snug_scope_list_in(const snug_scope *scope, snug_table *table);
void snug_scope_unlist_from(const snug_scope *scope, snug_table *table);

bool snug_scope_holds(const snug_scope *scope, snug_symbol symbol);

snug_result snug_intern(snug_scope *scope, const char *text, snug_symbol *symbol);

/* The same for any immutable value; the copy is at (*symbol)->text. */
snug_result snug_intern_bytes(snug_scope *scope, const void *bytes, size_t length,
                              snug_symbol *symbol);

static inline size_t snug_symbol_length(snug_symbol symbol)
{
    return symbol->entry.hh.keylen;
}
