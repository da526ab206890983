#include "clients/cli/nodes_summary.h"

#include <stdlib.h>

#include "clients/cli/phrase.h"
#include "scheduler/base/dictionary.h"
#include "scheduler/gpu/mask.h"

enum {
    NODES_NAMED = 3
};

struct model {
    const char *name;
    bool is_sliced;
    uint64_t nodes, free_nodes, gpus, free_gpus;
    uint64_t by_free_gpus[SNUG_MAX_GPUS + 1]; /* how many nodes have so many */
};

static void count_node(struct model *model, const Snug__V1__NodeGpus *node)
{
    const uint64_t free = node->cordoned ? 0 : node->free;
    model->nodes++;
    model->gpus += node->allocatable;
    model->free_gpus += free;
    model->free_nodes += free > 0 && free == node->allocatable;
    if (!model->is_sliced && free <= SNUG_MAX_GPUS)
        model->by_free_gpus[free]++;
}

static snug_result find_models(const Snug__V1__ListNodesResponse *response, snug_arena *arena,
                               struct model **models, size_t *count)
{
    snug_dictionary numbers = { .by_key.arena = arena };
    for (size_t i = 0; i < response->n_nodes; i++) {
        const Snug__V1__NodeGpus *node = response->nodes[i];
        const bool is_sliced = node->n_islands == 0;
        const char *name;
        SNUG_KEEP(name,
                  snug_arena_printf(arena, "%s%s", node->model, is_sliced ? ", in slices" : ""));
        const uint32_t number = snug_dictionary_hold(&numbers, name, strlen(name));
        SNUG_ENSURE(number != 0, SNUG_ERR_NO_MEMORY);
        if (number > *count)
            SNUG_PUSH(arena, *models, *count, (struct model){ name, is_sliced });
        count_node(&(*models)[number - 1], node);
    }
    return SNUG_OK;
}

static int by_name(const void *first, const void *second)
{
    return strcmp(((const struct model *)first)->name, ((const struct model *)second)->name);
}

static snug_result describe(const struct model *model, snug_arena *arena, snug_row *row)
{
    SNUG_SCOPED(snug_text_release) snug_text spread = { 0 };
    for (unsigned free = SNUG_MAX_GPUS; free > 0; free--)
        if (model->by_free_gpus[free] > 0)
            snug_text_printf(&spread, "%s%u on %s", spread.length ? "; " : "", free,
                             snug_counted(model->by_free_gpus[free], "node").text);
    *row = (snug_row){ { { model->name }, { .right = true }, { .right = true } } };
    SNUG_KEEP(row->cells[1].text, snug_part_of(arena, model->free_gpus, model->gpus));
    SNUG_KEEP(row->cells[2].text, snug_part_of(arena, model->free_nodes, model->nodes));
    SNUG_KEEP(row->cells[3].text, snug_text_take(&spread, arena));
    return SNUG_OK;
}

static bool is_cordoned(const Snug__V1__NodeGpus *node)
{
    return node->cordoned;
}

static bool has_failed_gpus(const Snug__V1__NodeGpus *node)
{
    return node->n_failed > 0;
}

static bool has_problem(const Snug__V1__NodeGpus *node)
{
    return !snug_is_empty(node->problem) || !snug_is_empty(node->agent_problem) ||
           !snug_is_empty(node->dra_problem);
}

static void list_trouble(snug_page *page, const Snug__V1__ListNodesResponse *response,
                         const char *title, bool (*has_it)(const Snug__V1__NodeGpus *))
{
    size_t count = 0;
    for (size_t i = 0; i < response->n_nodes; i++) {
        if (!has_it(response->nodes[i]) || ++count > NODES_NAMED)
            continue;
        if (count == 1) {
            snug_page_line(page, 0);
            snug_page_put(page, SNUG_CAUTION, "%s: ", title);
        }
        snug_page_put(page, SNUG_PLAIN, "%s%s", count > 1 ? ", " : "", response->nodes[i]->name);
    }
    if (count > NODES_NAMED)
        snug_page_put(page, SNUG_PLAIN, " and %s more", snug_figure(count - NODES_NAMED).text);
}

snug_result snug_print_nodes_summary(snug_page *page, const Snug__V1__ListNodesResponse *response)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    struct model *models = NULL;
    size_t count = 0;
    SNUG_TRY(find_models(response, &arena, &models, &count));
    if (count > 1)
        qsort(models, count, sizeof *models, by_name);
    snug_row *rows;
    SNUG_NEW(&arena, rows, 1 + count);
    rows[0] = (snug_row){ { { "GPU MODEL", SNUG_FAINT },
                            { "FREE GPUS", SNUG_FAINT, true },
                            { "FREE NODES", SNUG_FAINT, true },
                            { "WHERE THE FREE GPUS ARE", SNUG_FAINT } } };
    for (size_t i = 0; i < count; i++)
        SNUG_TRY(describe(&models[i], &arena, &rows[1 + i]));
    snug_page_table(page, 0, rows, 1 + count);
    list_trouble(page, response, "cordoned", is_cordoned);
    list_trouble(page, response, "with failed GPUs", has_failed_gpus);
    list_trouble(page, response, "with a faulty annotation, agent or DRA driver", has_problem);
    snug_page_line(page, 0);
    snug_page_put(page, SNUG_FAINT,
                  "To draw single nodes, name them, select them with -l, or give --all.");
    return SNUG_OK;
}
