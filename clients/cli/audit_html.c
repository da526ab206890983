#include "clients/cli/audit_html.h"

#include <math.h>

#include "clients/cli/audit_outline.h"
#include "clients/cli/phrase.h"
#include "scheduler/codec/timestamp.h"
#include "scheduler/model/cluster/network.h"

enum {
    MOST_ROWS = 25,
    MOST_NAMED_NODES = 300, /* a larger map names a node only under the pointer */
    MOST_NODES_IN_A_COLUMN = 36,
};

static const unsigned char style_sheet[] = {
#include "audit_css.inc"
};

enum mark {
    HELD,
    USABLE,
    UNUSABLE,
    STRANDED,
    OFFLINE,
    MARK_COUNT
};

static const struct {
    const char *class, *meaning;
} marks[MARK_COUNT] = {
    [HELD] = { "h", "held by a pod" },
    [USABLE] = { "i", "idle" },
    [UNUSABLE] = { "u", "idle, but unusable for the waiting pods" },
    [STRANDED] = { "s", "stranded" },
    [OFFLINE] = { "o", "failed, cordoned or not ready" },
};

/* How many GPUs have each mark. One that could have two has the later. */
struct marked {
    double gpus[MARK_COUNT];
};

/* Every text that is not a literal of this file, or a number, goes through here. */
static void put_bytes(snug_text *out, snug_bytes text)
{
    SNUG_SCOPED(snug_text_release) snug_text printable = { 0 };
    snug_text_put_printable(&printable, text);
    out->failed |= printable.failed;
    for (size_t i = 0; i < printable.length; i++) {
        if (strchr("<>&\"'", printable.data[i]) != NULL)
            snug_text_printf(out, "&#%d;", printable.data[i]);
        else
            snug_text_putc(out, printable.data[i]);
    }
}

static void put_text(snug_text *out, const char *text)
{
    put_bytes(out, snug_bytes_of(text));
}

static void put_between(snug_text *out, const char *before, const char *text, const char *after)
{
    snug_text_puts(out, before);
    put_text(out, text);
    snug_text_puts(out, after);
}

static struct marked mark_nodes(Snug__Audit__Node *const *nodes, size_t count)
{
    struct marked marked = { 0 };
    for (size_t i = 0; i < count; i++) {
        const Snug__Audit__Totals *node = nodes[i]->totals;
        const double stranded = node->stranded_gpus - node->offline_gpus;
        const double unusable = fmax(node->unusable_gpus - stranded, 0);
        marked.gpus[HELD] += node->gpus - node->idle_gpus;
        marked.gpus[USABLE] += fmax(node->idle_gpus - node->stranded_gpus - unusable, 0);
        marked.gpus[UNUSABLE] += unusable;
        marked.gpus[STRANDED] += stranded;
        marked.gpus[OFFLINE] += node->offline_gpus;
    }
    return marked;
}

static bool has_mark(struct marked marked, enum mark mark)
{
    return lround(marked.gpus[mark] * SNUG_WHOLE_GPU) > 0;
}

static void put_figure(snug_text *out, const char *figure, const char *meaning)
{
    snug_text_printf(out, "<div><b>%s</b>%s</div>\n", figure, meaning);
}

static void put_figures(snug_text *out, const Snug__Audit__Report *report)
{
    const Snug__Audit__Totals *totals = report->totals;
    uint32_t longest = 0;
    for (size_t i = 0; i < report->n_waiting; i++)
        if (report->waiting[i]->longest_wait_seconds > longest)
            longest = report->waiting[i]->longest_wait_seconds;
    snug_text_puts(out, "<div class=figures>\n");
    snug_text_printf(out, "<div><b>%.0f%%</b>of GPUs idle</div>\n",
                     100 * totals->idle_gpus / totals->gpus);
    if (totals->idle_per_hour > 0)
        put_figure(out, snug_dollars(totals->idle_per_hour * SNUG_HOURS_A_MONTH).text,
                   "a month for idle GPUs");
    if (totals->stranded_per_hour > 0)
        put_figure(out, snug_dollars(totals->stranded_per_hour * SNUG_HOURS_A_MONTH).text,
                   "of that for stranded ones");
    put_figure(out, snug_figure(totals->free_nodes).text, "whole nodes free");
    put_figure(out, snug_figure(report->n_pending).text, "pods waiting");
    if (longest > 0)
        put_figure(out, snug_duration(longest).text, "the longest wait");
    const struct marked marked = mark_nodes(report->by_node, report->n_by_node);
    snug_text_puts(out, "</div>\n<div class=bar aria-hidden=true>");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        if (has_mark(marked, mark))
            snug_text_printf(out, "<i class=%s style=\"flex:%.2f\"></i>", marks[mark].class,
                             marked.gpus[mark]);
    snug_text_puts(out, "</div>\n");
}

static void put_legend(snug_text *out, const Snug__Audit__Report *report)
{
    const struct marked marked = mark_nodes(report->by_node, report->n_by_node);
    snug_text_puts(out, "<p class=legend>\n");
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        if (has_mark(marked, mark))
            snug_text_printf(out, "<span><i class=%s></i>%s</span>\n", marks[mark].class,
                             marks[mark].meaning);
    snug_text_puts(out, "</p>\n");
}

static void put_lines(snug_text *out, const char *text)
{
    snug_text_puts(out, "<pre>");
    while (*text != '\0') {
        const size_t length = strcspn(text, "\n");
        put_bytes(out, (snug_bytes){ text, length });
        snug_text_putc(out, '\n');
        text += length + (text[length] != '\0');
    }
    snug_text_puts(out, "</pre>\n");
}

static void put_findings(snug_text *out, const char *program, const snug_audit_outline *outline)
{
    if (outline->finding_count == 0)
        return;
    snug_text_puts(out, "<h2>What to do</h2>\n<ol>\n");
    for (size_t i = 0; i < outline->finding_count; i++) {
        const snug_audit_finding *finding = &outline->findings[i];
        put_between(out, "<li><b>", finding->loss, "</b><br>");
        put_text(out, finding->step);
        if (finding->command != NULL) {
            put_between(out, " <code>", program, " ");
            put_between(out, "", finding->command, "</code>");
        }
        snug_text_puts(out, "</li>\n");
    }
    snug_text_puts(out, "</ol>\n");
}

static void put_table(snug_text *out, const snug_audit_table *table)
{
    put_between(out, "<section>\n<h2>", table->title, "</h2>\n");
    for (size_t r = 0; table->row_count > 1 && r < table->row_count; r++) {
        const snug_row *row = &table->rows[r];
        const char *tag = r == 0 ? "th" : "td";
        snug_text_puts(out, r == 0 ? "<table>\n<thead><tr>" : "<tr>");
        for (size_t c = 0; c < SNUG_MOST_COLUMNS && row->cells[c].text != NULL; c++) {
            snug_text_printf(out, "<%s%s>", tag, row->cells[c].right ? " class=number" : "");
            put_text(out, row->cells[c].text);
            snug_text_printf(out, "</%s>", tag);
        }
        snug_text_puts(out, r == 0 ? "</tr></thead>\n" : "</tr>\n");
        if (r + 1 == table->row_count)
            snug_text_puts(out, "</table>\n");
    }
    if (table->left_out > 0)
        snug_text_printf(out, "<p class=faint>And %s more.</p>\n",
                         snug_figure(table->left_out).text);
    if (table->note != NULL)
        put_between(out, "<p class=faint>", table->note, "</p>\n");
    snug_text_puts(out, "</section>\n");
}

/* A square for each GPU, in the order of the marks. One that is partly held shows as that. */
static void put_gpus(snug_text *out, struct marked marked)
{
    long drawn = 0, percent = 0;
    for (enum mark mark = 0; mark < MARK_COUNT; mark++) {
        percent += lround(marked.gpus[mark] * SNUG_WHOLE_GPU);
        for (; drawn * SNUG_WHOLE_GPU < percent; drawn++) {
            const bool is_part = mark == HELD && (drawn + 1) * SNUG_WHOLE_GPU > percent;
            snug_text_printf(out, "<i class=%s></i>", is_part ? "p" : marks[mark].class);
        }
    }
}

static void put_node(snug_text *out, Snug__Audit__Node *node, bool is_named)
{
    put_between(out, "<li title=\"", node->name, ": ");
    snug_text_printf(out, "%s of %u idle", snug_fraction(node->totals->idle_gpus).text,
                     node->totals->gpus);
    for (size_t i = 0; i < node->n_namespaces; i++)
        put_between(out, i ? ", " : "; used by ", node->namespaces[i], "");
    snug_text_puts(out, "\">");
    put_text(out, is_named ? node->name : "");
    snug_text_puts(out, "<span>");
    put_gpus(out, mark_nodes(&node, 1));
    snug_text_puts(out, "</span></li>\n");
}

/* The nodes of one model in one domain, which may be NULL. */
static void put_group(snug_text *out, const Snug__Audit__Domain *domain,
                      Snug__Audit__Node *const *nodes, size_t count, bool are_named)
{
    double idle = 0;
    uint64_t gpus = 0;
    for (size_t i = 0; i < count; i++) {
        idle += nodes[i]->totals->idle_gpus;
        gpus += nodes[i]->totals->gpus;
    }
    snug_text_printf(out, "<div class=\"group%s\">\n",
                     count > MOST_NODES_IN_A_COLUMN ? " wide" : "");
    if (domain != NULL) {
        const char *slash = strrchr(domain->name, '/');
        put_between(out, "<h4 title=\"", domain->name, "\">");
        put_between(out, "", snug_level_noun(domain->label), " ");
        put_text(out, slash ? slash + 1 : domain->name);
    } else {
        snug_text_puts(out, "<h4>in no domain");
    }
    put_between(out, "</h4>\n<p><span>", nodes[0]->model, "</span>");
    snug_text_printf(out, "%s of %s idle</p>\n<ul>\n", snug_fraction(idle).text,
                     snug_figure(gpus).text);
    for (size_t i = 0; i < count; i++)
        put_node(out, nodes[i], are_named);
    snug_text_puts(out, "</ul>\n</div>\n");
}

/* Those from `*next` on that are in the domain itself. */
static void put_groups(snug_text *out, const Snug__Audit__Report *report,
                       const Snug__Audit__Domain *domain, size_t *next)
{
    Snug__Audit__Node *const *nodes = report->by_node;
    const char *name = domain ? domain->name : "";
    while (*next < report->n_by_node && snug_equal(nodes[*next]->domain, name)) {
        const size_t first = (*next)++;
        while (*next < report->n_by_node && snug_equal(nodes[*next]->domain, name) &&
               snug_equal(nodes[*next]->model, nodes[first]->model))
            ++*next;
        put_group(out, domain, nodes + first, *next - first, report->nodes <= MOST_NAMED_NODES);
    }
}

static bool is_inside(const Snug__Audit__Report *report, size_t at, const char *wider)
{
    return at < report->n_by_domain && snug_starts_with(report->by_domain[at]->name, wider) &&
           report->by_domain[at]->name[strlen(wider)] == '/';
}

static void open_domain(snug_text *out, const Snug__Audit__Domain *domain)
{
    put_between(out, "<div class=domain>\n<h3>", snug_level_noun(domain->label), " ");
    put_text(out, domain->name);
    snug_text_printf(out, " <small>%s of %s idle, %s free</small></h3>\n",
                     snug_fraction(domain->totals->idle_gpus).text,
                     snug_counted(domain->totals->gpus, "GPU").text,
                     snug_counted(domain->totals->free_nodes, "node").text);
}

static void put_domains(snug_text *out, const Snug__Audit__Report *report)
{
    const char *open[SNUG_LEVEL_SLOTS];
    size_t depth = 0, next = 0;
    put_groups(out, report, NULL, &next);
    for (size_t at = 0; at < report->n_by_domain; at++) {
        const Snug__Audit__Domain *domain = report->by_domain[at];
        if (depth < SNUG_COUNT(open) && is_inside(report, at + 1, domain->name)) {
            open_domain(out, domain);
            open[depth++] = domain->name;
        }
        put_groups(out, report, domain, &next);
        for (; depth > 0 && !is_inside(report, at + 1, open[depth - 1]); depth--)
            snug_text_puts(out, "</div>\n");
    }
}

static void put_map(snug_text *out, const Snug__Audit__Report *report)
{
    const bool are_named = report->nodes <= MOST_NAMED_NODES;
    snug_text_printf(
        out,
        "<h2 id=map>Map</h2>\n<p class=faint>Each %s is a node, and each square a GPU; "
        "a half-filled one is partly held. Point at a node for more.</p>\n",
        are_named ? "line" : "column");
    put_legend(out, report);
    snug_text_printf(out, "<div class=\"map %s\">\n", are_named ? "named" : "dense");
    put_domains(out, report);
    snug_text_puts(out, "</div>\n");
}

static void put_head(snug_text *out, int64_t now)
{
    snug_text_puts(out, "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
                        "<meta http-equiv=Content-Security-Policy "
                        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                        "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                        "<title>GPU audit</title>\n<style>\n");
    snug_text_append(out, style_sheet, sizeof style_sheet);
    snug_text_puts(out, "</style>\n<p class=faint>GPU audit by snug " SNUG_VERSION ", as of ");
    snug_timestamp_format(out, now);
    snug_text_puts(out, "</p>\n");
}

snug_result snug_write_audit_html(snug_cli *cli, const Snug__Audit__Report *report)
{
    snug_text *out = &cli->page.text;
    snug_audit_outline outline = { report, &cli->arena };
    SNUG_TRY(snug_outline_findings(&outline));
    SNUG_TRY(snug_outline_tables(&outline, MOST_ROWS));
    put_head(out, cli->now);
    put_between(out, "<h1>", outline.headline, "</h1>\n");
    if (report->nodes > 0) {
        put_figures(out, report);
        put_legend(out, report);
    }
    for (size_t i = 0; i < outline.details.count; i++)
        put_between(out, "<p>", outline.details.items[i], "</p>\n");
    if (outline.price_example != NULL)
        put_lines(out, outline.price_example);
    for (size_t i = 0; i < report->n_warnings && i < MOST_ROWS; i++)
        put_between(out, "<p class=faint>Warning: ", snug_clipped(report->warnings[i]).text,
                    "</p>\n");
    put_findings(out, cli->program, &outline);
    /* A large map would bury the tables. */
    if (report->nodes > 0 && report->nodes <= MOST_NAMED_NODES)
        put_map(out, report);
    for (size_t i = 0; i < outline.table_count; i++)
        put_table(out, &outline.tables[i]);
    if (report->nodes > MOST_NAMED_NODES)
        put_map(out, report);
    snug_text_puts(
        out, "<footer>A GPU is idle if no pod has booked it; how busy the held ones are is not "
             "measured. Monthly costs suppose that the cluster stays as it is. A gang is pods "
             "that must start together, and a domain is nodes that are close on the network."
             "</footer>\n</html>\n");
    return SNUG_OK;
}
