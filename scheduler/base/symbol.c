#include "scheduler/base/symbol.h"

#include <stdlib.h>
#include <string.h>

snug_scope snug_scope_holding(snug_table *shared, snug_arena *arena)
{
    return (snug_scope){ .arena = arena, .shared = shared, .holding = shared };
}

snug_scope snug_scope_borrowing(const snug_table *shared, snug_arena *arena)
{
    return (snug_scope){ .arena = arena, .shared = shared, .local = { .arena = arena } };
}

snug_scope snug_scope_within(const snug_scope *outer, snug_arena *arena)
{
    snug_scope scope = snug_scope_borrowing(outer->shared, arena);
    scope.outer = outer;
    return scope;
}

static void drop(snug_table *table, struct snug_symbol *symbol)
{
    if (--symbol->holders > 0)
        return;
    snug_table_remove(table, &symbol->entry);
    free(symbol);
}

void snug_scope_release(snug_scope *scope)
{
    while (scope->held_count > 0)
        drop(scope->holding, scope->held[--scope->held_count]);
}

bool snug_scope_holds(const snug_scope *scope, snug_symbol symbol)
{
    for (size_t i = 0; i < scope->held_count; i++)
        if (scope->held[i] == symbol)
            return true;
    return false;
}

/* A listing is a symbol without text, whose key is the text of the symbol that it stands for. */
static struct snug_symbol *find_listing(const snug_table *table, snug_symbol symbol)
{
    return snug_table_find(table, symbol->text, symbol->entry.hh.keylen);
}

static snug_symbol owner_of_key(const snug_entry *entry)
{
    return (const void *)((const char *)entry->hh.key - offsetof(struct snug_symbol, text));
}

static void unlist(const snug_scope *scope, size_t count, snug_table *table)
{
    for (size_t i = 0; i < count; i++)
        drop(table, find_listing(table, scope->held[i]));
}

snug_result snug_scope_list_in(const snug_scope *scope, snug_table *table)
{
    for (size_t i = 0; i < scope->held_count; i++) {
        snug_symbol symbol = scope->held[i];
        struct snug_symbol *listing = find_listing(table, symbol);
        if (listing == NULL && ((listing = calloc(1, sizeof *listing)) == NULL ||
                                snug_table_add(table, &listing->entry, symbol->text,
                                               symbol->entry.hh.keylen) != SNUG_OK)) {
            free(listing);
            unlist(scope, i, table);
            return SNUG_ERR_NO_MEMORY;
        }
        listing->holders++;
    }
    return SNUG_OK;
}

void snug_scope_unlist_from(const snug_scope *scope, snug_table *table)
{
    unlist(scope, scope->held_count, table);
}

static snug_result enter(snug_table *table, struct snug_symbol *symbol, const void *bytes,
                         size_t length)
{
    SNUG_ENSURE(symbol != NULL, SNUG_ERR_NO_MEMORY);
    memcpy(symbol->text, bytes, length);
    return snug_table_add(table, &symbol->entry, symbol->text, length);
}

static snug_result hold(snug_scope *scope, const void *bytes, size_t length, snug_symbol *result)
{
    struct snug_symbol **held;
    SNUG_KEEP(held, snug_arena_grow(scope->arena, scope->held, scope->held_count, sizeof *held));
    scope->held = held;

    struct snug_symbol *symbol = snug_table_find(scope->shared, bytes, length);
    if (symbol == NULL) {
        symbol = calloc(1, sizeof *symbol + length + 1);
        if (enter(scope->holding, symbol, bytes, length) != SNUG_OK) {
            free(symbol);
            return SNUG_ERR_NO_MEMORY;
        }
    }
    symbol->holders++;
    *result = held[scope->held_count++] = symbol;
    return SNUG_OK;
}

static snug_result borrow(snug_scope *scope, const void *bytes, size_t length, snug_symbol *result)
{
    struct snug_symbol *symbol = snug_table_find(scope->shared, bytes, length);
    for (const snug_scope *each = scope; symbol == NULL && each != NULL; each = each->outer)
        symbol = snug_table_find(&each->local, bytes, length);
    if (symbol == NULL) {
        symbol = snug_arena_alloc(scope->arena, 1, sizeof *symbol + length + 1);
        SNUG_TRY(enter(&scope->local, symbol, bytes, length));
    }
    *result = owner_of_key(&symbol->entry);
    return SNUG_OK;
}

snug_result snug_intern_bytes(snug_scope *scope, const void *bytes, size_t length,
                              snug_symbol *symbol)
{
    return (scope->holding ? hold : borrow)(scope, bytes, length, symbol);
}

snug_result snug_intern(snug_scope *scope, const char *text, snug_symbol *symbol)
{
    return snug_intern_bytes(scope, text, strlen(text), symbol);
}
