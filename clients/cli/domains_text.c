#include "clients/cli/domains_text.h"

#include "clients/cli/phrase.h"
#include "scheduler/model/cluster/network.h"

enum {
    NODES_DRAWN = 36
};

/* An entry under the node's name. */
struct named_node {
    snug_entry entry;
    const Snug__V1__NodeGpus *node;
};

static const char *mark_of(const snug_page *page, const Snug__V1__NodeGpus *node)
{
    if (node != NULL && node->cordoned)
        return snug_page_glyph(page, "×", "x");
    if (node == NULL || node->free == 0)
        return snug_page_glyph(page, "■", "#");
    return node->free < node->allocatable ? snug_page_glyph(page, "▣", "+")
                                          : snug_page_glyph(page, "□", ".");
}

static snug_result draw_nodes(const snug_page *page, const snug_table *nodes,
                              const Snug__V1__NodeDomain *domain, const char **drawing)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (size_t i = 0; i < domain->n_nodes && i < NODES_DRAWN; i++) {
        const struct named_node *named =
            snug_table_find(nodes, domain->nodes[i], strlen(domain->nodes[i]));
        snug_text_puts(&text, mark_of(page, named ? named->node : NULL));
    }
    if (domain->n_nodes > NODES_DRAWN)
        snug_text_printf(&text, " and %s more", snug_figure(domain->n_nodes - NODES_DRAWN).text);
    SNUG_KEEP(*drawing, snug_text_take(&text, nodes->arena));
    return SNUG_OK;
}

static snug_result describe(const snug_page *page, const snug_table *nodes,
                            const Snug__V1__NodeDomain *domain, snug_row *row)
{
    snug_arena *arena = nodes->arena;
    const int indent = domain->depth < SNUG_LEVEL_SLOTS ? 2 * (int)domain->depth : 0;
    *row = (snug_row){ { { 0 }, { .right = true }, { .right = true } } };
    SNUG_KEEP(row->cells[0].text, snug_arena_printf(arena, "%*s%s %s", indent, "",
                                                    snug_level_noun(domain->label), domain->value));
    SNUG_KEEP(row->cells[1].text, snug_part_of(arena, domain->free_gpus, domain->gpus));
    SNUG_KEEP(row->cells[2].text, snug_part_of(arena, domain->free_nodes, domain->node_count));
    return draw_nodes(page, nodes, domain, &row->cells[3].text);
}

/* The depth from which on they no longer all fit in so many rows. The widest are always shown. */
static uint32_t depth_left_out(const Snug__V1__ListNodesResponse *response, size_t most)
{
    size_t rows = 0;
    for (uint32_t depth = 0; depth < SNUG_LEVEL_SLOTS; depth++) {
        for (size_t i = 0; i < response->n_domains; i++)
            rows += response->domains[i]->depth == depth;
        if (rows > most && depth > 0)
            return depth;
    }
    return UINT32_MAX;
}

snug_result snug_print_domains(snug_page *page, const Snug__V1__ListNodesResponse *response,
                               size_t most)
{
    if (response->n_domains == 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_table nodes = { .arena = &arena };
    for (size_t i = 0; i < response->n_nodes; i++) {
        const Snug__V1__NodeGpus *node = response->nodes[i];
        struct named_node *named;
        SNUG_NEW(&arena, named, 1);
        named->node = node;
        SNUG_TRY(snug_table_add(&nodes, &named->entry, node->name, strlen(node->name)));
    }
    snug_row *rows;
    SNUG_NEW(&arena, rows, 1 + response->n_domains);
    rows[0] = (snug_row){ { { "NETWORK DOMAIN", SNUG_FAINT },
                            { "FREE GPUS", SNUG_FAINT, true },
                            { "FREE NODES", SNUG_FAINT, true },
                            { "NODES", SNUG_FAINT } } };
    const uint32_t left_out = depth_left_out(response, most);
    size_t shown = 0;
    for (size_t i = 0; i < response->n_domains && shown < most; i++)
        if (response->domains[i]->depth < left_out)
            SNUG_TRY(describe(page, &nodes, response->domains[i], &rows[++shown]));
    snug_page_paragraph(page);
    snug_page_table(page, 0, rows, 1 + shown);
    if (shown < response->n_domains) {
        snug_page_line(page, 0);
        snug_page_put(page, SNUG_FAINT, "and %s; select some with -l, or give --all",
                      snug_counted(response->n_domains - shown, "more domain").text);
    }
    snug_page_line(page, 0);
    snug_page_put(page, SNUG_FAINT, "%s",
                  snug_page_glyph(page, "□ free node  ▣ partly used  ■ full  × cordoned",
                                  ". free node  + partly used  # full  x cordoned"));
    return SNUG_OK;
}
