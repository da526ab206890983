#include "clients/cli/audit_text.h"

#include "clients/cli/audit_outline.h"
#include "clients/cli/phrase.h"

enum {
    MOST_ROWS = 11
};

static void put_line(snug_page *page, size_t indent, snug_style style, const char *text)
{
    snug_page_line(page, indent);
    snug_page_hang(page);
    snug_page_put(page, style, "%s", text);
}

static void print_finding(snug_cli *cli, size_t number, const snug_audit_finding *finding)
{
    snug_page *page = &cli->page;
    snug_page_line(page, 0);
    snug_page_put(page, SNUG_PLAIN, "%3zu. ", number);
    snug_page_hang(page);
    snug_page_put(page, SNUG_CAUTION, "%s", finding->loss);
    put_line(page, 5, SNUG_PLAIN, finding->step);
    if (finding->command != NULL)
        snug_page_put(page, SNUG_CODE, " %s %s", cli->program, finding->command);
}

static void print_table(snug_page *page, const snug_audit_table *table)
{
    snug_page_paragraph(page);
    snug_page_put(page, SNUG_STRONG, "%s", table->title);
    if (table->row_count > 1)
        snug_page_table(page, 2, table->rows, table->row_count);
    if (table->left_out > 0) {
        snug_page_line(page, 2);
        snug_page_put(page, SNUG_FAINT, "and %s more; -o json lists them all",
                      snug_figure(table->left_out).text);
    }
    if (table->note != NULL)
        put_line(page, 2, SNUG_FAINT, table->note);
}

snug_result snug_print_audit(snug_cli *cli, const Snug__Audit__Report *report)
{
    snug_page *page = &cli->page;
    snug_audit_outline outline = { report, &cli->arena };
    SNUG_TRY(snug_outline_findings(&outline));
    SNUG_TRY(snug_outline_tables(&outline, MOST_ROWS));
    snug_page_put(page, SNUG_STRONG, "%s", outline.headline);
    for (size_t i = 0; i < outline.details.count; i++)
        put_line(page, 2, SNUG_PLAIN, outline.details.items[i]);
    if (outline.price_example != NULL)
        snug_page_block(page, 4, SNUG_CODE, outline.price_example);
    if (outline.finding_count > 0) {
        snug_page_paragraph(page);
        snug_page_put(page, SNUG_STRONG, "What to do");
    }
    for (size_t i = 0; i < outline.finding_count; i++)
        print_finding(cli, i + 1, &outline.findings[i]);
    for (size_t i = 0; i < outline.table_count; i++)
        print_table(page, &outline.tables[i]);
    snug_cli_print_warnings(cli, report->warnings, report->n_warnings);
    return SNUG_OK;
}
