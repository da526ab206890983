#include "clients/cli/audit_text.h"

#include <math.h>
#include <stdio.h>

#include "clients/cli/phrase.h"

enum {
    NODES_NAMED = 3,
    PODS_NAMED = 8
};

/* 1,204.35, with no more decimals than it has. */
static snug_phrase gpu_figure(double gpus)
{
    const uint64_t percent = (uint64_t)llround(gpus * 100);
    snug_phrase phrase = snug_figure(percent / 100);
    const size_t length = strlen(phrase.text);
    const unsigned rest = (unsigned)(percent % 100);
    if (rest != 0)
        snprintf(phrase.text + length, sizeof phrase.text - length, rest % 10 ? ".%02u" : ".%u",
                 rest % 10 ? rest : rest / 10);
    return phrase;
}

static void put_rest(snug_page *page, size_t count, size_t shown)
{
    if (count <= shown)
        return;
    snug_page_line(page, 2);
    snug_page_put(page, SNUG_FAINT, "and %s more; -o json lists them all",
                  snug_figure(count - shown).text);
}

static void put_note(snug_page *page)
{
    snug_page_line(page, 2);
    snug_page_hang(page);
}

static void print_cost(snug_page *page, const Snug__Audit__Report *report)
{
    const Snug__Audit__Cost *cost = report->cost;
    if (report->idle_gpus == 0)
        return;
    put_note(page);
    if (cost->unpriced_gpus == report->idle_gpus) {
        snug_page_put(page, SNUG_CAUTION,
                      "Their cost is unknown: no catalog prices their nodes' instance types.");
        return;
    }
    snug_page_put(
        page, SNUG_PLAIN,
        "The idle GPUs cost $%.2f an hour at catalog prices, $%.2f of it for the stranded.",
        cost->idle_per_hour, cost->stranded_per_hour);
    if (cost->unpriced_gpus > 0) {
        put_note(page);
        snug_page_put(page, SNUG_CAUTION, "That leaves out %s on nodes whose price is unknown.",
                      gpu_figure(cost->unpriced_gpus).text);
    }
    if (cost->overpriced_gpus > 0) {
        put_note(page);
        snug_page_put(page, SNUG_CAUTION,
                      "It counts %s on spot nodes at the on-demand price, which is too high.",
                      gpu_figure(cost->overpriced_gpus).text);
    }
}

static snug_result describe(const Snug__Audit__Stranding *stranding, snug_arena *arena,
                            snug_row *row)
{
    SNUG_SCOPED(snug_text_release) snug_text nodes = { 0 };
    for (size_t i = 0; i < stranding->n_nodes && i < NODES_NAMED; i++)
        snug_text_printf(&nodes, "%s%s", i ? ", " : "", stranding->nodes[i]->name);
    if (stranding->n_nodes > NODES_NAMED)
        snug_text_printf(&nodes, " and %s more",
                         snug_figure(stranding->n_nodes - NODES_NAMED).text);
    *row = (snug_row){ { { .right = true }, { stranding->message }, { .style = SNUG_FAINT } } };
    SNUG_KEEP(row->cells[0].text, snug_arena_strdup(arena, gpu_figure(stranding->gpus).text));
    SNUG_KEEP(row->cells[2].text, snug_text_take(&nodes, arena));
    return SNUG_OK;
}

static snug_result print_idle(snug_page *page, const Snug__Audit__Report *report, snug_arena *arena)
{
    snug_page_put(page, SNUG_STRONG, "Of %s on %s: %s idle, %s of them stranded",
                  snug_counted(report->gpus, "GPU").text, snug_counted(report->nodes, "node").text,
                  gpu_figure(report->idle_gpus).text, gpu_figure(report->stranded_gpus).text);
    print_cost(page, report);
    if (report->n_stranded == 0)
        return SNUG_OK;
    snug_row *rows;
    SNUG_NEW(arena, rows, report->n_stranded + 1);
    rows[0] = (snug_row){
        { { "GPUS", SNUG_FAINT, true }, { "STRANDED BECAUSE", SNUG_FAINT }, { "ON", SNUG_FAINT } }
    };
    for (size_t i = 0; i < report->n_stranded; i++)
        SNUG_TRY(describe(report->stranded[i], arena, &rows[i + 1]));
    snug_page_paragraph(page);
    snug_page_table(page, 2, rows, report->n_stranded + 1);
    return SNUG_OK;
}

static void print_links(snug_page *page, const Snug__Audit__Links *links)
{
    snug_page_paragraph(page);
    if (links->pods == 0) {
        snug_page_put(page, SNUG_STRONG, "No running pod has several GPUs");
        return;
    }
    snug_page_put(page, SNUG_STRONG, "Of %s with several GPUs: %s on poor links",
                  snug_counted(links->pods, "pod").text, snug_figure(links->n_poor).text);
    if (links->unknown > 0)
        snug_page_put(page, SNUG_STRONG, ", %s unknown", snug_figure(links->unknown).text);
    for (size_t i = 0; i < links->n_poor && i < PODS_NAMED; i++) {
        const Snug__Audit__PoorLinks *poor = links->poor[i];
        put_note(page);
        snug_page_put(page, SNUG_PLAIN, "%s on %s", poor->pod, poor->node);
        if (poor->n_gpus > 0)
            snug_page_put(page, SNUG_PLAIN, ", GPUs %s (%s)",
                          snug_indices(poor->gpus, poor->n_gpus).text, poor->basis);
        snug_page_put(page, poor->misses_demand ? SNUG_BAD : SNUG_PLAIN, ": %s", poor->message);
        if (snug_equal(poor->links, "profile"))
            snug_page_put(page, SNUG_FAINT, "; links as usual for its instance type");
    }
    put_rest(page, links->n_poor, PODS_NAMED);
    if (links->unknown > 0) {
        put_note(page);
        snug_page_put(
            page, SNUG_FAINT,
            "snug-agent --mode observe would tell the links, and which GPUs each pod holds.");
    }
}

static void print_gangs(snug_page *page, const Snug__Audit__Report *report)
{
    if (report->n_gangs == 0)
        return;
    snug_page_paragraph(page);
    snug_page_put(page, SNUG_STRONG, "%s partly bound, or more spread than need be",
                  snug_counted(report->n_gangs, "gang").text);
    for (size_t i = 0; i < report->n_gangs && i < PODS_NAMED; i++) {
        const Snug__Audit__GangFinding *finding = report->gangs[i];
        put_note(page);
        snug_page_put(page, SNUG_PLAIN, "%s, on %s: ", finding->gang,
                      snug_counted(finding->gpus, "GPU").text);
        snug_page_put(page, snug_equal(finding->reason, "Partial") ? SNUG_BAD : SNUG_PLAIN, "%s",
                      finding->message);
    }
    put_rest(page, report->n_gangs, PODS_NAMED);
}

/* The pods of the gang that fare as this one does. */
static size_t count_alike(const Snug__Audit__Report *report, const Snug__Audit__Pending *pod,
                          size_t end)
{
    size_t count = 0;
    for (size_t i = 0; i < end && !snug_is_empty(pod->gang); i++)
        count += snug_equal(report->pending[i]->gang, pod->gang) &&
                 snug_is_empty(report->pending[i]->node) == snug_is_empty(pod->node);
    return count;
}

static void print_pending_gang(snug_page *page, const Snug__Audit__Pending *pod, size_t pods)
{
    put_note(page);
    snug_page_put(page, SNUG_PLAIN, "%s, with %s, ", pod->gang,
                  snug_counted(pods, "pending pod").text);
    if (!snug_is_empty(pod->node)) {
        snug_page_put(page, SNUG_GOOD, "fits");
        return;
    }
    snug_page_put(page, SNUG_PLAIN, "must wait: %s", pod->message);
    if (pod->fits_repacked)
        snug_page_put(page, SNUG_GOOD, "; it fits once repacked");
}

static void print_pending_pod(snug_page *page, const Snug__Audit__Pending *pod)
{
    put_note(page);
    snug_page_put(page, SNUG_PLAIN, "%s ", pod->pod);
    if (snug_is_empty(pod->node)) {
        snug_page_put(page, SNUG_PLAIN, "%s: %s",
                      snug_equal(pod->reason, "ClaimUnchecked") ? "may or may not fit"
                                                                : "fits nowhere",
                      pod->message);
        if (pod->fits_repacked)
            snug_page_put(page, SNUG_GOOD, "; it fits once repacked");
        return;
    }
    snug_page_put(page, SNUG_GOOD, "fits %s", pod->node);
    if (pod->n_gpus > 0)
        snug_page_put(page, SNUG_PLAIN, ", GPU%s %s", pod->n_gpus > 1 ? "s" : "",
                      snug_indices(pod->gpus, pod->n_gpus).text);
}

static void print_pending(snug_page *page, const Snug__Audit__Report *report)
{
    snug_page_paragraph(page);
    if (report->n_pending == 0) {
        snug_page_put(page, SNUG_STRONG, "No GPU pod is pending");
        return;
    }
    size_t placed = 0, repacked = 0, lines = 0, shown = 0;
    for (size_t i = 0; i < report->n_pending; i++) {
        placed += !snug_is_empty(report->pending[i]->node);
        repacked += report->pending[i]->fits_repacked != 0;
    }
    snug_page_put(page, SNUG_STRONG, "Of %s: snug would place %s now",
                  snug_counted(report->n_pending, "pending GPU pod").text,
                  snug_figure(placed).text);
    if (repacked > placed)
        snug_page_put(page, SNUG_STRONG, ", and %s once repacked", snug_figure(repacked).text);
    for (int refused = 0; refused < 2; refused++) {
        for (size_t i = 0; i < report->n_pending && lines < PODS_NAMED; i++) {
            const Snug__Audit__Pending *pod = report->pending[i];
            if (snug_is_empty(pod->node) != refused || count_alike(report, pod, i) > 0)
                continue;
            const size_t members = count_alike(report, pod, report->n_pending);
            if (members > 0)
                print_pending_gang(page, pod, members);
            else
                print_pending_pod(page, pod);
            shown += members > 0 ? members : 1;
            lines++;
        }
    }
    put_rest(page, report->n_pending, shown);
}

static void print_freed(snug_page *page, const Snug__Audit__Repacking *repacking)
{
    put_note(page);
    snug_page_put(page, SNUG_PLAIN, "That would leave no GPU pod on ");
    for (size_t i = 0; i < repacking->n_freed_nodes && i < NODES_NAMED; i++)
        snug_page_put(page, SNUG_PLAIN, "%s%s", i ? ", " : "", repacking->freed_nodes[i]);
    if (repacking->n_freed_nodes > NODES_NAMED)
        snug_page_put(page, SNUG_PLAIN, " and %s more",
                      snug_figure(repacking->n_freed_nodes - NODES_NAMED).text);
    if (repacking->freed_unpriced < repacking->n_freed_nodes)
        snug_page_put(page, SNUG_PLAIN, ": $%.2f an hour", repacking->freed_per_hour);
    if (repacking->freed_unpriced > 0)
        snug_page_put(page, SNUG_CAUTION, "; the price of %s is unknown",
                      snug_counted(repacking->freed_unpriced, "node").text);
    snug_page_put(page, SNUG_PLAIN, ".");
    put_note(page);
    snug_page_put(
        page, SNUG_FAINT,
        "This is a best case, with every pod known in advance. snugd moves no running pod.");
}

static void print_repacking(snug_page *page, const Snug__Audit__Repacking *repacking)
{
    if (repacking->nodes_now == 0)
        return;
    snug_page_paragraph(page);
    snug_page_put(page, SNUG_STRONG, "The running GPU pods use %s; ",
                  snug_counted(repacking->nodes_now, "node").text);
    if (repacking->n_freed_nodes > 0) {
        snug_page_put(page, SNUG_STRONG, "repacked by snug they would need %s",
                      snug_figure(repacking->nodes_needed).text);
        print_freed(page, repacking);
    } else {
        snug_page_put(page, SNUG_STRONG, "repacking by snug would free none");
    }
    if (repacking->pinned > 0) {
        put_note(page);
        snug_page_put(page, SNUG_FAINT, "%s could not be moved.",
                      snug_counted(repacking->pinned, "pod").text);
    }
}

snug_result snug_print_audit(snug_page *page, const Snug__Audit__Report *report)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    if (report->nodes == 0) {
        snug_page_put(page, SNUG_STRONG, "No node has whole GPUs");
    } else {
        SNUG_TRY(print_idle(page, report, &arena));
        print_links(page, report->links);
    }
    print_gangs(page, report);
    print_pending(page, report);
    print_repacking(page, report->repacking);
    return SNUG_OK;
}
