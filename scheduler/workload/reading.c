/* What the readers of a workload share: finding a value, and noting where it came from. */
#include "scheduler/workload/reading.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "scheduler/codec/value.h"

const char *snug_join_path(snug_arena *arena, const char *path, const char *rest)
{
    return snug_arena_printf(arena, "%s%s%s", path, *path && *rest ? "." : "", rest);
}

const snug_doc *snug_part_find(const snug_reading *reading, const char *path)
{
    return snug_doc_find(snug_doc_find(reading->document, reading->at), path);
}

snug_result snug_part_number(const snug_reading *reading, const char *path, int64_t least,
                             int64_t *number, snug_error *error)
{
    const snug_doc *doc = path ? snug_part_find(reading, path) : NULL;
    if (doc == NULL || (snug_doc_integer(doc, number) && *number >= least && *number <= INT32_MAX))
        return SNUG_OK;
    const char *expected;
    SNUG_KEEP(expected, snug_arena_printf(reading->arena, "a whole number from %" PRId64 " to %d",
                                          least, INT32_MAX));
    SNUG_TRY_AT(snug_value_mismatch(doc, expected, error), error, "%s.%s", reading->at, path);
    return SNUG_OK;
}

snug_result snug_note_source(snug_reading *reading, const char *pod_path, const char *path)
{
    snug_origin *origin = &reading->template.origin;
    SNUG_PUSH(reading->arena, origin->sources, origin->source_count,
              (snug_source){ pod_path, path });
    return SNUG_OK;
}

snug_result snug_warn(const snug_reading *reading, const char *path, const char *format, ...)
{
    snug_error warning = { 0 };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    snug_error_within(&warning, "%s", path);
    snug_doc_locate(reading->document, &warning);
    snug_error_in_file(&warning, reading->file);
    snug_error_text text;
    return snug_notes_add(&reading->workloads->warnings, reading->arena, "%s",
                          snug_error_format(SNUG_ERR_INVALID, &warning, &text));
}
