#include "scheduler/simulate/csv.h"

#include <ctype.h>
#include <inttypes.h>

#include "scheduler/codec/charset.h"
#include "scheduler/codec/scalar.h"

enum {
    LAST_HEADER_LINE = 20
};

#define SEPARATORS ",;\t|"
#define ABSENT SIZE_MAX

struct cursor {
    const char *at, *end;
    uint32_t line;
    char separator;
};

struct record {
    char **fields;
    size_t count;
};

/* The length of the space at the start of the text, be it one that does not break; or 0. */
static size_t space_at(const char *text)
{
    if (isspace((unsigned char)text[0]))
        return 1;
    if (snug_starts_with(text, "\u00a0"))
        return 2;
    return snug_starts_with(text, "\u202f") || snug_starts_with(text, "\u200b") ? 3 : 0;
}

static char *trimmed(char *text)
{
    while (space_at(text) > 0)
        text += space_at(text);
    char *end = text;
    for (char *at = text; *at != '\0'; at += space_at(at) ? space_at(at) : 1)
        end = space_at(at) ? end : at + 1;
    *end = '\0';
    return text;
}

static bool ends_field(const struct cursor *cursor)
{
    return cursor->at == cursor->end || *cursor->at == cursor->separator || *cursor->at == '\n';
}

static snug_result read_quoted(struct cursor *cursor, snug_text *field, snug_error *error)
{
    for (cursor->at++; cursor->at < cursor->end; cursor->at++) {
        if (*cursor->at == '"' && (++cursor->at == cursor->end || *cursor->at != '"'))
            return SNUG_OK;
        cursor->line += *cursor->at == '\n';
        snug_text_append(field, cursor->at, 1);
    }
    return SNUG_FAIL(error, SNUG_ERR_INVALID, "a quotation mark is never closed");
}

static snug_result read_record(struct cursor *cursor, snug_arena *arena, struct record *record,
                               snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text field = { 0 };
    *record = (struct record){ 0 };
    do {
        while (!ends_field(cursor) && *cursor->at == ' ')
            cursor->at++;
        if (!ends_field(cursor) && *cursor->at == '"')
            SNUG_TRY(read_quoted(cursor, &field, error));
        const char *start = cursor->at;
        while (!ends_field(cursor))
            cursor->at++;
        snug_text_append(&field, start, (size_t)(cursor->at - start));
        char *text;
        SNUG_KEEP(text, snug_text_take(&field, arena));
        SNUG_PUSH(arena, record->fields, record->count, trimmed(text));
    } while (cursor->at < cursor->end && *cursor->at++ != '\n');
    cursor->line++;
    return SNUG_OK;
}

/* "CPU milli" names cpu_milli. */
static bool names(const char *heading, const char *name)
{
    for (; *heading != '\0' && *name != '\0'; heading++, name++)
        if (tolower((unsigned char)*heading) != *name && !(*name == '_' && strchr(" -", *heading)))
            return false;
    return *heading == *name;
}

struct header {
    size_t places[SNUG_CSV_MOST_COLUMNS]; /* column for column */
    size_t width;
    size_t found;                  /* columns */
    const char *missing, *double_; /* the first that is */
    uint32_t line;
    struct cursor rest;
};

static struct header match_header(struct record record, const snug_csv_column *columns,
                                  size_t column_count)
{
    struct header header = { .width = record.count };
    for (size_t column = 0; column < column_count; column++) {
        header.places[column] = ABSENT;
        for (size_t place = 0; place < record.count; place++) {
            if (!names(record.fields[place], columns[column].name))
                continue;
            if (header.places[column] != ABSENT)
                header.double_ = columns[column].name;
            header.places[column] = place;
        }
        header.found += header.places[column] != ABSENT;
        if (header.places[column] == ABSENT && !columns[column].optional && header.missing == NULL)
            header.missing = columns[column].name;
    }
    return header;
}

static snug_result no_header(const struct header *closest, const snug_csv_column *columns,
                             size_t column_count, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text needed = { 0 };
    for (size_t i = 0; i < column_count; i++)
        if (!columns[i].optional)
            snug_text_printf(&needed, "%s%s", needed.length ? "," : "", columns[i].name);
    if (closest->found == 0)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "found no header, expected a line such as %s",
                         snug_text_bytes(&needed).data);
    snug_error_set(error, "the header has no column %s; it needs %s", closest->missing,
                   snug_text_bytes(&needed).data);
    error->line = closest->line;
    return SNUG_ERR_INVALID;
}

/* A title, or a spreadsheet's sep=, may stand above it. */
static snug_result find_header(snug_bytes text, const snug_csv_column *columns, size_t column_count,
                               struct header *header, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    *header = (struct header){ 0 };
    const char *at = text.data, *end = text.data + text.length;
    for (uint32_t line = 1; line <= LAST_HEADER_LINE && at < end; line++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;
        for (const char *separator = SEPARATORS; *separator != '\0'; separator++) {
            struct cursor cursor = { at, next, line, *separator };
            struct record record;
            const snug_result result = read_record(&cursor, &scratch, &record, &(snug_error){ 0 });
            SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
            struct header each = match_header(record, columns, column_count);
            each.line = line;
            each.rest = (struct cursor){ next, end, line + 1, *separator };
            if (each.missing == NULL || each.found > header->found)
                *header = each;
            if (each.missing == NULL)
                return SNUG_OK;
        }
        at = next;
    }
    return no_header(header, columns, column_count, error);
}

/* How many fields there are up to the last that is not empty. */
static size_t filled_width(struct record record)
{
    while (record.count > 0 && snug_is_empty(record.fields[record.count - 1]))
        record.count--;
    return record.count;
}

static snug_result fill_row(const struct header *header, struct record record, size_t column_count,
                            snug_csv_row *row, snug_error *error)
{
    if (filled_width(record) > header->width)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "found %zu fields, and the header has %zu",
                         filled_width(record), header->width);
    for (size_t column = 0; column < column_count; column++) {
        const size_t place = header->places[column];
        row->cells[column] = place < record.count ? record.fields[place] : "";
    }
    return SNUG_OK;
}

snug_result snug_csv_each(snug_bytes content, const snug_csv_column *columns, size_t column_count,
                          snug_csv_visitor visit, void *context, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text storage = { 0 };
    SNUG_TRY(snug_charset_clean(content, &storage, &content, error));
    struct header header;
    SNUG_TRY(find_header(content, columns, column_count, &header, error));
    if (header.double_ != NULL) {
        snug_error_set(error, "the header has two columns %s", header.double_);
        error->line = header.line;
        return SNUG_ERR_INVALID;
    }
    size_t rows = 0;
    for (struct cursor cursor = header.rest; cursor.at < cursor.end;) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        const uint32_t line = cursor.line;
        struct record record;
        snug_csv_row row = { columns, .separator = cursor.separator };
        snug_result result = read_record(&cursor, &scratch, &record, error);
        if (result == SNUG_OK && filled_width(record) == 0)
            continue;
        if (result == SNUG_OK)
            result = fill_row(&header, record, column_count, &row, error);
        if (result == SNUG_OK)
            result = visit(context, &row, error);
        if (result != SNUG_OK) {
            error->line = line;
            return result;
        }
        rows++;
    }
    return rows > 0 ? SNUG_OK : SNUG_FAIL(error, SNUG_ERR_INVALID, "no row follows the header");
}

#define DIGITS "0123456789"

/* The length of a mark that sets off three digits. Beside semicolons, a comma may be a point. */
static size_t group_mark_at(const char *text, char separator)
{
    const size_t length = *text == '\'' || (*text == ',' && separator == ',') ? 1 : space_at(text);
    return length > 0 && strspn(text + length, DIGITS) == 3 ? length : 0;
}

/* A fraction of three zeros could be a thousands' group, so it is refused. */
static bool is_empty_fraction(const char *text)
{
    if (*text != '.' && *text != ',')
        return *text == '\0';
    const size_t zeros = strspn(text + 1, "0");
    return zeros != 3 && text[1 + zeros] == '\0';
}

snug_result snug_csv_number(const snug_csv_row *row, size_t column, int64_t most, int64_t *value,
                            snug_error *error)
{
    const char *text = row->cells[column], *at = text, *name = row->columns[column].name;
    snug_number plain;
    const bool has_exponent = isdigit((unsigned char)*text) && strpbrk(text, "eE") != NULL &&
                              text[strspn(text, DIGITS ".eE+")] == '\0';
    if (has_exponent && snug_scalar_number(text, &plain))
        at = plain.text;
    const char *start = at;
    for (*value = 0; isdigit((unsigned char)*at); at += 1 + group_mark_at(at + 1, row->separator)) {
        *value = 10 * *value + (*at - '0');
        SNUG_REQUIRE(*value <= most, error, name, "found %s, expected at most %" PRId64, text,
                     most);
    }
    SNUG_REQUIRE(at != start && is_empty_fraction(at), error, name,
                 "found %s, expected a whole number in plain digits, such as 4000",
                 snug_is_empty(text) ? "nothing" : text);
    return SNUG_OK;
}
