/* An audit in words and tables, which the terminal and the HTML page both lay out. */
#pragma once

#include "clients/cli/page.h"
#include "scheduler/base/notes.h"
#include "snug/audit/report.pb-c.h"

/* Something that is being lost, and what to do about it. */
typedef struct snug_audit_finding {
    const char *loss, *step;
    const char *command; /* what follows the program's name; or NULL */
} snug_audit_finding;

typedef struct snug_audit_table {
    const char *title;
    snug_row *rows; /* the first has the headings */
    size_t row_count, left_out;
    const char *note; /* or NULL */
} snug_audit_table;

/* It lives in the arena, and borrows from the report. */
typedef struct snug_audit_outline {
    const Snug__Audit__Report *report;
    snug_arena *arena;
    const char *headline;
    snug_notes details;           /* of the headline */
    const char *price_example;    /* a Catalog, if the last of those asks for one; else NULL */
    snug_audit_finding *findings; /* the most pressing first */
    size_t finding_count;
    snug_audit_table *tables;
    size_t table_count;
} snug_audit_outline;

enum {
    SNUG_HOURS_A_MONTH = 730
};

/* audit_findings.c: the headline, its details and the findings. Start it as { report, arena }. */
snug_result snug_outline_findings(snug_audit_outline *outline);

/* audit_tables.c: the tables, each with at most so many rows. */
snug_result snug_outline_tables(snug_audit_outline *outline, size_t most_rows);
