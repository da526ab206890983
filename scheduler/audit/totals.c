/* The nodes' figures, added up by GPU model and by network domain. */
#include <stdlib.h>

#include "scheduler/audit/state.h"

/* A node, with what the totals need. */
struct row {
    const snug_node *node;
    const snug_audited_node *audited;
    uint32_t domain; /* the narrowest that it is in */
};

struct tally {
    snug_audit_state *audit;
    snug_network network;
    Snug__Audit__Domain **domains; /* as the network has them; NULL where there are no GPUs */
    struct row *rows;
};

static void add_node(Snug__Audit__Totals *totals, const snug_audited_node *node)
{
    const unsigned idle = node->usage.idle;
    const bool is_free = idle == SNUG_WHOLE_GPU * node->usage.installed && node->offline == 0;
    totals->nodes++;
    totals->gpus += node->usage.installed;
    totals->free_nodes += is_free;
    totals->unpriced_nodes += !node->price.known;
    snug_add_rounded(&totals->idle_gpus, snug_in_gpus(idle));
    snug_add_rounded(&totals->stranded_gpus, snug_in_gpus(node->stranded));
    snug_add_rounded(&totals->offline_gpus, snug_in_gpus(node->offline));
    snug_add_rounded(&totals->unusable_gpus, snug_in_gpus(node->unusable));
    snug_add_rounded(&totals->idle_per_hour, snug_cost_of(node, idle));
    snug_add_rounded(&totals->stranded_per_hour, snug_cost_of(node, node->stranded));
    snug_add_rounded(&totals->free_nodes_per_hour, is_free ? node->price.per_hour : 0);
}

static snug_result begin_domain(struct tally *tally, uint32_t at)
{
    snug_audit_state *audit = tally->audit;
    const snug_network_domain *domain = &tally->network.domains[at];
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    Snug__Audit__Domain *entry;
    SNUG_AUDIT_NEW(audit, entry, domain);
    SNUG_AUDIT_NEW(audit, entry->totals, totals);
    snug_network_format(&path, &tally->network, domain);
    SNUG_KEEP(entry->name, snug_text_take(&path, audit->arena));
    SNUG_KEEP(entry->label,
              snug_arena_strdup(audit->arena, tally->network.levels[domain->level]->text));
    tally->domains[at] = entry;
    return SNUG_OK;
}

static snug_result list_domains(struct tally *tally)
{
    snug_audit_state *audit = tally->audit;
    for (const struct row *row = tally->rows; row < tally->rows + audit->nodes.count; row++) {
        for (uint32_t at = row->domain; at != 0; at = tally->network.domains[at].parent) {
            if (tally->domains[at] == NULL)
                SNUG_TRY(begin_domain(tally, at));
            add_node(tally->domains[at]->totals, row->audited);
        }
    }
    for (uint32_t at = 1; at < tally->network.domain_count; at++)
        if (tally->domains[at] != NULL)
            SNUG_PUSH(audit->arena, audit->report->by_domain, audit->report->n_by_domain,
                      tally->domains[at]);
    return SNUG_OK;
}

/* The whole GPUs that a new pod could get, if it tolerates the node and asks for little else. */
static uint32_t gpus_on_offer(const snug_node *node)
{
    if (node->machine->gpus.all == 0 || node->machine->cordoned || node->machine->life.unready ||
        snug_node_lacks_plugin(node))
        return 0;
    for (size_t slot = 0; slot < SNUG_FIXED_SLOTS; slot++)
        if (snug_node_room(node, slot) == 0)
            return 0;
    int64_t room = snug_node_gpu_room(node);
    for (size_t i = 0; i < node->nominees.count && room > 0; i++)
        room -= node->nominees.items[i]->pod->gpu.count;
    return room > 0 ? (uint32_t)room : 0;
}

/* `pods` has the number that each domain holds. */
static snug_result add_largest_gang(struct tally *tally, const uint32_t *pods, int level,
                                    Snug__Audit__Model *model)
{
    snug_audit_state *audit = tally->audit;
    uint32_t best = 0, most = 0;
    for (uint32_t at = 0; at < tally->network.domain_count; at++)
        if (tally->network.domains[at].level == level && pods[at] > most)
            most = pods[best = at];
    if (most == 0)
        return SNUG_OK;
    Snug__Audit__LargestGang *gang;
    SNUG_AUDIT_NEW(audit, gang, largest_gang);
    gang->pods = most;
    if (best != 0) {
        gang->label = tally->domains[best]->label;
        gang->domain = tally->domains[best]->name;
    }
    SNUG_PUSH(audit->arena, model->largest_gangs, model->n_largest_gangs, gang);
    return SNUG_OK;
}

static snug_result add_model(struct tally *tally, const struct row *rows, size_t count)
{
    snug_audit_state *audit = tally->audit;
    Snug__Audit__Model *model;
    SNUG_AUDIT_NEW(audit, model, model);
    SNUG_AUDIT_NEW(audit, model->totals, totals);
    SNUG_PUSH(audit->arena, audit->report->by_model, audit->report->n_by_model, model);
    model->name = rows[0].audited->model;
    for (size_t i = 0; i < count; i++) {
        const uint32_t gpus = gpus_on_offer(rows[i].node);
        model->largest_pod = gpus > model->largest_pod ? gpus : model->largest_pod;
        add_node(model->totals, rows[i].audited);
    }
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    uint32_t *pods;
    SNUG_NEW(&arena, pods, tally->network.domain_count);
    for (size_t i = 0; i < count && model->largest_pod > 0; i++) {
        if (gpus_on_offer(rows[i].node) < model->largest_pod)
            continue;
        pods[0]++;
        for (uint32_t at = rows[i].domain; at != 0; at = tally->network.domains[at].parent)
            pods[at]++;
    }
    for (int level = SNUG_WHOLE_CLUSTER; level < tally->network.level_count; level++)
        SNUG_TRY(add_largest_gang(tally, pods, level, model));
    return SNUG_OK;
}

static int by_model(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    const int order = strcmp(a->audited->model, b->audited->model);
    return order ? order : strcmp(snug_node_name(a->node), snug_node_name(b->node));
}

static int by_domain(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    if (a->domain == b->domain)
        return by_model(first, second);
    return a->domain < b->domain ? -1 : 1;
}

static int by_gpus(const void *first, const void *second)
{
    const Snug__Audit__Model *a = *(void *const *)first, *b = *(void *const *)second;
    return snug_most_first(a->totals->gpus, a->name, b->totals->gpus, b->name);
}

static snug_result list_models(struct tally *tally)
{
    Snug__Audit__Report *report = tally->audit->report;
    const size_t count = tally->audit->nodes.count;
    struct row *rows = tally->rows;
    qsort(rows, count, sizeof *rows, by_model);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && snug_equal(rows[end].audited->model, rows[start].audited->model))
            end++;
        SNUG_TRY(add_model(tally, rows + start, end - start));
    }
    if (report->n_by_model > 1)
        qsort(report->by_model, report->n_by_model, sizeof *report->by_model, by_gpus);
    return SNUG_OK;
}

static snug_result list_nodes(struct tally *tally)
{
    snug_audit_state *audit = tally->audit;
    qsort(tally->rows, audit->nodes.count, sizeof *tally->rows, by_domain);
    for (const struct row *row = tally->rows; row < tally->rows + audit->nodes.count; row++) {
        Snug__Audit__Node *entry;
        SNUG_AUDIT_NEW(audit, entry, node);
        SNUG_AUDIT_NEW(audit, entry->totals, totals);
        SNUG_KEEP(entry->name, snug_arena_strdup(audit->arena, snug_node_name(row->node)));
        entry->model = row->audited->model;
        if (row->domain != 0)
            entry->domain = tally->domains[row->domain]->name;
        add_node(entry->totals, row->audited);
        add_node(audit->report->totals, row->audited);
        audit->by_id[row->node->id].entry = entry;
        SNUG_PUSH(audit->arena, audit->report->by_node, audit->report->n_by_node, entry);
    }
    return SNUG_OK;
}

snug_result snug_audit_totals(snug_audit_state *audit)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    const snug_view view = snug_view_of(audit->cluster, &arena);
    struct tally tally = { audit };
    SNUG_TRY(snug_network_of(&view, &scope, NULL, 0, &tally.network));
    SNUG_NEW(&arena, tally.domains, tally.network.domain_count);
    SNUG_NEW(&arena, tally.rows, audit->nodes.count);
    for (size_t i = 0; i < audit->nodes.count; i++) {
        const snug_node *node = audit->nodes.items[i];
        tally.rows[i] =
            (struct row){ node, &audit->by_id[node->id], tally.network.domain_of[node->id] };
    }
    SNUG_AUDIT_NEW(audit, audit->report->totals, totals);
    SNUG_TRY(list_domains(&tally));
    SNUG_TRY(list_models(&tally));
    return list_nodes(&tally);
}
