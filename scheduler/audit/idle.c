/* The idle GPUs, those of them that are stranded and why, and what both cost. */
#include <stdlib.h>

#include "scheduler/audit/state.h"
#include "scheduler/audit/stranding.h"

/* Sums of percents, which are exact until they are reported. */
struct totals {
    snug_audit_state *audit;
    Snug__Audit__Stranding *by_cause[SNUG_STRANDING_CAUSES];
    uint64_t percents[SNUG_STRANDING_CAUSES], idle, unpriced, overpriced;
};

static snug_result strand(struct totals *totals, const snug_node *node, snug_stranding_cause why,
                          unsigned percent)
{
    snug_audit_state *audit = totals->audit;
    if (percent == 0)
        return SNUG_OK;
    if (totals->by_cause[why] == NULL)
        SNUG_AUDIT_NEW(audit, totals->by_cause[why], stranding);
    Snug__Audit__StrandedNode *entry;
    SNUG_AUDIT_NEW(audit, entry, stranded_node);
    SNUG_KEEP(entry->name, snug_arena_strdup(audit->arena, snug_node_name(node)));
    entry->gpus = snug_in_gpus(percent);
    SNUG_PUSH(audit->arena, totals->by_cause[why]->nodes, totals->by_cause[why]->n_nodes, entry);
    totals->percents[why] += percent;
    snug_audited_node *audited = &audit->by_id[node->id];
    audited->stranded += percent;
    audited->offline += why <= SNUG_LAST_OFFLINE_CAUSE ? percent : 0;
    audit->report->cost->stranded_per_hour += snug_cost_of(audited, percent);
    return SNUG_OK;
}

static snug_result examine(struct totals *totals, const snug_sample_pods *samples,
                           const snug_node *node)
{
    const snug_audited_node *audited = &totals->audit->by_id[node->id];
    const snug_price price = audited->price;
    const unsigned idle = audited->usage.idle;
    snug_stranding found;
    SNUG_TRY(snug_cluster_check_cancelled(totals->audit->cluster));
    SNUG_TRY(snug_stranding_of(samples, node, &audited->usage, &found));
    totals->idle += idle;
    totals->unpriced += price.known ? 0 : idle;
    totals->overpriced += price.at_most ? idle : 0;
    totals->audit->report->cost->idle_per_hour += snug_cost_of(audited, idle);
    for (snug_stranding_cause why = 0; why < SNUG_STRANDING_CAUSES; why++)
        SNUG_TRY(strand(totals, node, why, found.by_cause[why]));
    return SNUG_OK;
}

static int by_node(const void *first, const void *second)
{
    const Snug__Audit__StrandedNode *a = *(void *const *)first, *b = *(void *const *)second;
    return snug_most_first(a->gpus, a->name, b->gpus, b->name);
}

static int by_cause(const void *first, const void *second)
{
    const Snug__Audit__Stranding *a = *(void *const *)first, *b = *(void *const *)second;
    return snug_most_first(a->gpus, a->reason, b->gpus, b->reason);
}

static snug_result sum_up(const struct totals *totals)
{
    Snug__Audit__Report *report = totals->audit->report;
    uint64_t stranded = 0;
    SNUG_NEW(totals->audit->arena, report->stranded, SNUG_STRANDING_CAUSES);
    for (snug_stranding_cause why = 0; why < SNUG_STRANDING_CAUSES; why++) {
        Snug__Audit__Stranding *stranding = totals->by_cause[why];
        if (stranding == NULL)
            continue;
        stranding->reason = (char *)snug_stranding_causes[why].reason;
        stranding->message = (char *)snug_stranding_causes[why].message;
        stranding->gpus = snug_in_gpus((double)totals->percents[why]);
        qsort(stranding->nodes, stranding->n_nodes, sizeof *stranding->nodes, by_node);
        report->stranded[report->n_stranded++] = stranding;
        stranded += totals->percents[why];
    }
    qsort(report->stranded, report->n_stranded, sizeof *report->stranded, by_cause);
    report->idle_gpus = snug_in_gpus((double)totals->idle);
    report->stranded_gpus = snug_in_gpus((double)stranded);
    report->cost->idle_per_hour = snug_rounded(report->cost->idle_per_hour);
    report->cost->stranded_per_hour = snug_rounded(report->cost->stranded_per_hour);
    report->cost->unpriced_gpus = snug_in_gpus((double)totals->unpriced);
    report->cost->overpriced_gpus = snug_in_gpus((double)totals->overpriced);
    return SNUG_OK;
}

snug_result snug_audit_idle(snug_audit_state *audit)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    snug_sample_pods samples;
    struct totals totals = { audit };
    SNUG_AUDIT_NEW(audit, audit->report->cost, cost);
    SNUG_TRY(snug_sample_pods_init(&samples, audit->cluster, audit->memo, &scope));
    for (size_t i = 0; i < audit->nodes.count; i++)
        SNUG_TRY(examine(&totals, &samples, audit->nodes.items[i]));
    return sum_up(&totals);
}
