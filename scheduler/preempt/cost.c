#include "scheduler/preempt/cost.h"

/* A namespace, and a label that its budgets there require; no label for those that require none. */
struct address {
    snug_symbol namespace_name;
    snug_label label;
};

struct shelf {
    snug_entry entry;
    struct address address;
    snug_budget_list budgets;
};

static struct shelf *find(const snug_budgets *budgets, struct address address)
{
    return snug_table_find(&budgets->shelves, &address, sizeof address);
}

static snug_result shelve(snug_budgets *budgets, struct address address, snug_budget *budget)
{
    snug_arena *arena = budgets->shelves.arena;
    struct shelf *shelf = find(budgets, address);
    if (shelf == NULL) {
        SNUG_NEW(arena, shelf, 1);
        shelf->address = address;
        SNUG_TRY(snug_table_add(&budgets->shelves, &shelf->entry, &shelf->address, sizeof address));
    }
    snug_budget_list *list = &shelf->budgets;
    /* A selector can repeat a value. */
    if (list->count == 0 || list->items[list->count - 1] != budget)
        SNUG_PUSH(arena, list->items, list->count, budget);
    return SNUG_OK;
}

/* The `In` that the fewest budgets are shelved under so far, or NULL. */
static const snug_requirement *rarest_demand(const snug_budgets *budgets, snug_symbol name,
                                             const snug_selector *selector)
{
    const snug_requirement *rarest = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < selector->count; i++) {
        const snug_requirement *each = &selector->requirements[i];
        if (each->op != SNUG_OP_IN || each->value_count == 0)
            continue;
        const struct shelf *shelf =
            find(budgets, (struct address){ name, { each->key, each->values[0] } });
        const size_t count = shelf ? shelf->budgets.count : 0;
        if (count < fewest) {
            rarest = each;
            fewest = count;
        }
    }
    return rarest;
}

static snug_result add(snug_budgets *budgets, snug_scope *scope, snug_budget *budget)
{
    snug_symbol name;
    SNUG_TRY(snug_intern(scope, snug_namespace_of(snug_meta(&budget->message->base)), &name));
    const snug_requirement *in = rarest_demand(budgets, name, &budget->selector);
    if (in == NULL)
        return shelve(budgets, (struct address){ name }, budget);
    for (size_t i = 0; i < in->value_count; i++)
        SNUG_TRY(shelve(budgets, (struct address){ name, { in->key, in->values[i] } }, budget));
    return SNUG_OK;
}

snug_result snug_budgets_compile(const snug_cluster *cluster, snug_scope *scope,
                                 bool as_evictions_do, snug_budgets *budgets)
{
    *budgets = (snug_budgets){ .shelves.arena = scope->arena };
    SNUG_EACH_ENTRY (const snug_object, object, &cluster->tables[SNUG_KIND_BUDGET]) {
        const Snug__K8s__PodDisruptionBudget *message = object->message;
        snug_budget *budget;
        SNUG_NEW(scope->arena, budget, 1);
        budget->message = message;
        if (message->status != NULL && message->status->disruptionsallowed > 0)
            budget->allowed = message->status->disruptionsallowed;
        SNUG_TRY(snug_selector_compile(scope, message->spec ? message->spec->selector : NULL,
                                       &budget->selector));
        if (budget->selector.count > 0 || as_evictions_do)
            SNUG_TRY(add(budgets, scope, budget));
    }
    return SNUG_OK;
}

snug_result snug_budgets_covering(const snug_budgets *budgets, const snug_pod *pod,
                                  snug_arena *arena, snug_budget_list *found)
{
    *found = (snug_budget_list){ 0 };
    if (budgets->shelves.first == NULL)
        return SNUG_OK;
    for (size_t i = 0; i <= pod->labels.count; i++) {
        const snug_label label = i < pod->labels.count ? pod->labels.items[i] : (snug_label){ 0 };
        const struct shelf *shelf = find(budgets, (struct address){ pod->namespace_name, label });
        for (size_t b = 0; shelf != NULL && b < shelf->budgets.count; b++)
            if (snug_selector_matches(&shelf->budgets.items[b]->selector, pod->labels))
                SNUG_PUSH(arena, found->items, found->count, shelf->budgets.items[b]);
    }
    return SNUG_OK;
}

/* Whether the budget has already been charged for the pod, by an eviction that is under way. */
static bool has_counted(const snug_budget *budget, const snug_pod *pod)
{
    const Snug__K8s__PodDisruptionBudgetStatus *status = budget->message->status;
    for (size_t i = 0; status != NULL && i < status->n_disruptedpods; i++)
        if (snug_equal(status->disruptedpods[i]->key, pod->name))
            return true;
    return false;
}

int snug_cost_compare(snug_cost a, snug_cost b)
{
    const int64_t first[] = { a.beyond_budget, a.highest_priority, a.pods, a.priority_sum,
                              a.evictions };
    const int64_t second[] = { b.beyond_budget, b.highest_priority, b.pods, b.priority_sum,
                               b.evictions };
    for (size_t i = 0; i < SNUG_COUNT(first); i++)
        if (first[i] != second[i])
            return first[i] < second[i] ? -1 : 1;
    return 0;
}

int snug_importance_compare(const snug_pod *a, const snug_pod *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (a->started != b->started)
        return a->started < b->started ? -1 : 1;
    return strcmp(a->name, b->name);
}

snug_result snug_disruption_use(snug_disruption *disruption, snug_budget *budget, snug_arena *arena)
{
    size_t at = 0;
    while (at < disruption->use_count && disruption->uses[at].budget != budget)
        at++;
    if (at == disruption->use_count)
        SNUG_PUSH(arena, disruption->uses, disruption->use_count, (snug_budget_use){ budget });
    disruption->uses[at].pods++;
    return SNUG_OK;
}

static int64_t excess(const snug_budget *budget)
{
    return budget->used > budget->allowed ? budget->used - budget->allowed : 0;
}

snug_result snug_disruption_add(snug_disruption *disruption, const snug_pod *pod,
                                const snug_budgets *budgets, snug_arena *arena)
{
    if (disruption->pods++ == 0 || pod->priority > disruption->highest_priority)
        disruption->highest_priority = pod->priority;
    disruption->priority_sum += pod->priority;
    if (pod->do_not_disrupt)
        disruption->do_not_disrupt = pod;
    snug_budget_list covering;
    SNUG_TRY(snug_budgets_covering(budgets, pod, arena, &covering));
    for (size_t i = 0; i < covering.count; i++)
        if (!has_counted(covering.items[i], pod))
            SNUG_TRY(snug_disruption_use(disruption, covering.items[i], arena));
    return SNUG_OK;
}

snug_cost snug_disruption_charge(snug_disruption *disruption, snug_cost cost)
{
    cost.evictions++;
    if (disruption->victims++ > 0)
        return cost;
    for (size_t i = 0; i < disruption->use_count; i++) {
        snug_budget *budget = disruption->uses[i].budget;
        cost.beyond_budget -= excess(budget);
        budget->used += disruption->uses[i].pods;
        cost.beyond_budget += excess(budget);
    }
    if (disruption->highest_priority > cost.highest_priority)
        cost.highest_priority = disruption->highest_priority;
    cost.pods += disruption->pods;
    cost.priority_sum += disruption->priority_sum;
    return cost;
}

void snug_disruption_refund(snug_disruption *disruption)
{
    if (--disruption->victims > 0)
        return;
    for (size_t i = 0; i < disruption->use_count; i++)
        disruption->uses[i].budget->used -= disruption->uses[i].pods;
}

const snug_budget *snug_disruption_exceeds(const snug_disruption *disruption)
{
    for (size_t i = 0; i < disruption->use_count; i++)
        if (excess(disruption->uses[i].budget) > 0)
            return disruption->uses[i].budget;
    return NULL;
}
