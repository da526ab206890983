#include "server/service/capacity_metrics.h"

#include <math.h>
#include <stdlib.h>

#include "scheduler/audit/stranding.h"
#include "server/service/metrics.h"

#define OTHER "(other)"

enum {
    MOST_MODELS = 16,
    MOST_DOMAINS = 64, /* of each level */
    MOST_NAMESPACES = 32,
    MOST_FAMILIES = 8, /* that share their labels */
};

typedef struct family {
    const char *name, *help;
    bool is_maximum; /* so that of several rows is not their sum */
} family;

/* The values that some families have under one set of labels. */
struct row {
    const char *level; /* or NULL */
    const char *name;
    double values[MOST_FAMILIES];
};

struct rows {
    struct row *items;
    size_t count;
    snug_arena *arena;
};

static snug_result add(struct rows *rows, struct row row)
{
    SNUG_PUSH(rows->arena, rows->items, rows->count, row);
    return SNUG_OK;
}

/* Of the rows from `first` on, adds those beyond `most` into one. */
static void bound(struct rows *rows, size_t first, size_t most, const family *families)
{
    if (rows->count <= first + most)
        return;
    struct row *other = &rows->items[first + most];
    other->name = OTHER;
    for (const struct row *row = other + 1; row < rows->items + rows->count; row++)
        for (size_t i = 0; families[i].name != NULL; i++)
            other->values[i] = families[i].is_maximum ? fmax(other->values[i], row->values[i])
                                                      : other->values[i] + row->values[i];
    rows->count = first + most + 1;
}

static void put_label(snug_text *out, const char *label, const char *value)
{
    SNUG_SCOPED(snug_text_release) snug_text printable = { 0 };
    snug_text_put_printable(&printable, snug_bytes_of(value));
    out->failed |= printable.failed;
    snug_text_printf(out, "%s=\"", label);
    for (size_t i = 0; i < printable.length; i++) {
        if (printable.data[i] == '"' || printable.data[i] == '\\')
            snug_text_putc(out, '\\');
        snug_text_putc(out, printable.data[i]);
    }
    snug_text_putc(out, '"');
}

/* The families end with an empty one. */
static void put_rows(snug_text *out, const family *families, const char *label,
                     const struct rows *rows)
{
    for (size_t i = 0; families[i].name != NULL; i++) {
        snug_metrics_begin_family(out, families[i].name, "gauge", families[i].help);
        for (const struct row *row = rows->items; row != NULL && row < rows->items + rows->count;
             row++) {
            snug_text_printf(out, "%s{", families[i].name);
            put_label(out, label, row->name);
            if (row->level != NULL) {
                snug_text_putc(out, ',');
                put_label(out, "level", row->level);
            }
            snug_text_printf(out, "} %.12g\n", row->values[i]);
        }
    }
}

static snug_result put_models(const Snug__Audit__Report *report, struct rows *rows, snug_text *out)
{
    static const family families[] = {
        { "snug_model_gpus_installed", "Physical GPUs, however they are split." },
        { "snug_model_gpus_idle", "GPUs that no pod has booked." },
        { "snug_model_gpus_unusable",
          "Idle GPUs on nodes that suit a pod which still cannot start." },
        { "snug_model_gpus_stranded", "Idle GPUs that none of the usual pods could use." },
        { "snug_model_nodes_free", "Nodes that take pods, and whose GPUs are all idle." },
        { "snug_largest_pod_gpus", "The most whole GPUs that one pod could get now.", true },
        { 0 },
    };
    for (size_t i = 0; i < report->n_by_model; i++) {
        const Snug__Audit__Model *model = report->by_model[i];
        const Snug__Audit__Totals *all = model->totals;
        SNUG_TRY(
            add(rows, (struct row){ NULL,
                                    model->name,
                                    { all->gpus, all->idle_gpus, all->unusable_gpus,
                                      all->stranded_gpus, all->free_nodes, model->largest_pod } }));
    }
    bound(rows, 0, MOST_MODELS, families);
    put_rows(out, families, "model", rows);
    return SNUG_OK;
}

static snug_result put_costs(const Snug__Audit__Report *report, struct rows *rows, snug_text *out)
{
    static const family families[] = {
        { "snug_idle_hourly_cost", "Of the idle GPUs that have a price." },
        { "snug_stranded_hourly_cost", "Of the stranded GPUs that have a price." },
        { 0 },
    };
    for (size_t i = 0; i < report->n_by_model; i++) {
        const Snug__Audit__Model *model = report->by_model[i];
        SNUG_TRY(add(rows, (struct row){ NULL,
                                         model->name,
                                         { model->totals->idle_per_hour,
                                           model->totals->stranded_per_hour } }));
    }
    bound(rows, 0, MOST_MODELS, families);
    put_rows(out, families, "model", rows);
    return SNUG_OK;
}

static snug_result put_largest_gangs(const Snug__Audit__Report *report, struct rows *rows,
                                     snug_text *out)
{
    static const family families[] = {
        { "snug_largest_gang_pods", "How many of the largest pods could start in one domain now." },
        { 0 },
    };
    for (size_t i = 0; i < report->n_by_model && i < MOST_MODELS; i++) {
        const Snug__Audit__Model *model = report->by_model[i];
        if (model->n_largest_gangs == 0)
            SNUG_TRY(add(rows, (struct row){ "cluster", model->name }));
        for (size_t level = 0; level < model->n_largest_gangs; level++) {
            const Snug__Audit__LargestGang *gang = model->largest_gangs[level];
            SNUG_TRY(add(rows, (struct row){
                                   level ? gang->label : "cluster", model->name, { gang->pods } }));
        }
    }
    put_rows(out, families, "model", rows);
    return SNUG_OK;
}

/* By size within a level, which unlike their use is the same from one scrape to the next. */
static int by_level(const void *first, const void *second)
{
    const Snug__Audit__Domain *a = *(void *const *)first, *b = *(void *const *)second;
    if (!snug_equal(a->label, b->label))
        return strcmp(a->label, b->label);
    if (a->totals->gpus != b->totals->gpus)
        return a->totals->gpus > b->totals->gpus ? -1 : 1;
    return strcmp(a->name, b->name);
}

static snug_result put_domains(const Snug__Audit__Report *report, struct rows *rows, snug_text *out)
{
    static const family families[] = {
        { "snug_domain_gpus_installed", "Physical GPUs in a network domain." },
        { "snug_domain_gpus_idle", "Those that no pod has booked." },
        { "snug_domain_gpus_unusable", "Those of the idle that the waiting pods cannot use." },
        { "snug_domain_gpus_stranded", "Those of the idle that none of the usual pods could use." },
        { "snug_domain_nodes_free", "Its nodes that take pods, and whose GPUs are all idle." },
        { 0 },
    };
    const size_t count = report->n_by_domain;
    const Snug__Audit__Domain **domains;
    SNUG_NEW(rows->arena, domains, count);
    for (size_t i = 0; i < count; i++)
        domains[i] = report->by_domain[i];
    qsort(domains, count, sizeof *domains, by_level);
    for (size_t i = 0, first = 0; i < count; i++) {
        const Snug__Audit__Totals *all = domains[i]->totals;
        if (i > 0 && !snug_equal(domains[i]->label, domains[i - 1]->label))
            first = rows->count;
        SNUG_TRY(add(rows, (struct row){ domains[i]->label,
                                         domains[i]->name,
                                         { all->gpus, all->idle_gpus, all->unusable_gpus,
                                           all->stranded_gpus, all->free_nodes } }));
        bound(rows, first, MOST_DOMAINS, families);
    }
    put_rows(out, families, "domain", rows);
    return SNUG_OK;
}

/* By what they hold and want together. */
static int by_demand(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    const double of_a = a->values[0] + a->values[1], of_b = b->values[0] + b->values[1];
    return of_a != of_b ? (of_a < of_b) - (of_a > of_b) : strcmp(a->name, b->name);
}

static snug_result put_namespaces(const Snug__Audit__Report *report, struct rows *rows,
                                  snug_text *out)
{
    static const family families[] = {
        { "snug_namespace_gpus_held", "GPUs that a namespace's pods hold." },
        { "snug_namespace_gpus_wanted", "GPUs that its pending pods ask for." },
        { "snug_namespace_longest_wait_seconds", "The age of the oldest of those.", true },
        { 0 },
    };
    for (size_t i = 0; i < report->n_by_namespace; i++) {
        const Snug__Audit__Namespace *each = report->by_namespace[i];
        SNUG_TRY(add(rows, (struct row){ NULL,
                                         each->name,
                                         { each->held_gpus, each->wanted_gpus,
                                           each->longest_wait_seconds } }));
    }
    if (rows->count > 1)
        qsort(rows->items, rows->count, sizeof *rows->items, by_demand);
    bound(rows, 0, MOST_NAMESPACES, families);
    /* Prometheus gives "namespace" to snugd's own. */
    put_rows(out, families, "pod_namespace", rows);
    return SNUG_OK;
}

static snug_result put_waiting(const Snug__Audit__Report *report, struct rows *rows, snug_text *out)
{
    static const family families[] = {
        { "snug_waiting_pods", "Pending GPU pods, by what stands between them and their start." },
        { "snug_waiting_gpus", "GPUs that they ask for." },
        { "snug_waiting_longest_seconds", "The age of the oldest of them." },
        { 0 },
    };
    for (size_t i = 0; i < report->n_waiting; i++) {
        const Snug__Audit__Waiting *each = report->waiting[i];
        SNUG_TRY(add(
            rows, (struct row){ NULL,
                                each->state,
                                { each->pods, each->wanted_gpus, each->longest_wait_seconds } }));
    }
    put_rows(out, families, "state", rows);
    return SNUG_OK;
}

static snug_result put_stranded(const Snug__Audit__Report *report, struct rows *rows,
                                snug_text *out)
{
    static const family families[] = {
        { "snug_gpus_stranded", "Idle GPUs that none of the cluster's usual pods could use." },
        { 0 },
    };
    for (size_t cause = 0; cause < SNUG_STRANDING_CAUSES; cause++) {
        struct row row = { NULL, snug_stranding_causes[cause].reason };
        for (size_t i = 0; i < report->n_stranded; i++)
            if (snug_equal(report->stranded[i]->reason, row.name))
                row.values[0] = report->stranded[i]->gpus;
        SNUG_TRY(add(rows, row));
    }
    put_rows(out, families, "reason", rows);
    return SNUG_OK;
}

static snug_result put_gangs(const Snug__Audit__Report *report, struct rows *rows, snug_text *out)
{
    static const family families[] = {
        { "snug_misplaced_gangs", "Gangs that are partly bound, or more spread than need be." },
        { "snug_misplaced_gangs_gpus", "GPUs that they hold." },
        { 0 },
    };
    static const char *const reasons[] = { "Partial", "Spread" };
    for (size_t r = 0; r < SNUG_COUNT(reasons); r++) {
        struct row row = { NULL, reasons[r] };
        for (size_t i = 0; i < report->n_gangs; i++) {
            if (!snug_equal(report->gangs[i]->reason, row.name))
                continue;
            row.values[0]++;
            row.values[1] += report->gangs[i]->gpus;
        }
        SNUG_TRY(add(rows, row));
    }
    put_rows(out, families, "reason", rows);
    return SNUG_OK;
}

snug_result snug_format_capacity(const Snug__Audit__Report *report, bool with_sensitive,
                                 snug_text *out)
{
    static const struct {
        snug_result (*put)(const Snug__Audit__Report *, struct rows *, snug_text *);
        bool is_sensitive;
    } parts[] = {
        { put_models },           { put_costs, true }, { put_largest_gangs }, { put_domains },
        { put_namespaces, true }, { put_waiting },     { put_stranded },      { put_gangs },
    };
    snug_metrics_gauge(out, "snug_gpu_pods_pending",
                       "GPU pods, of any scheduler, that are not bound.",
                       (double)report->n_pending);
    snug_metrics_gauge(out, "snug_pods_poorly_linked",
                       "Running pods that are known to be on poor links.",
                       (double)report->links->n_poor);
    for (size_t i = 0; i < SNUG_COUNT(parts); i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        if (with_sensitive || !parts[i].is_sensitive)
            SNUG_TRY(parts[i].put(report, &(struct rows){ .arena = &arena }, out));
    }
    return snug_text_result(out);
}
