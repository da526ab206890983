/* snug's own format: a Catalog in a file, or the pools of a request. */
#include "scheduler/catalog/check.h"
#include "scheduler/pool/definitions.h"
#include "scheduler/pool/node_prices.h"

#define API_VERSION "snug.scheduler/v1"

static const snug_pool_tool tool = { "add ", " to the pool's labels or requirements",
                                     .karpenter_labels = true };

snug_result snug_draft_pools(Snug__V1__Pool *const *pools, size_t count, snug_pool_reader *reader,
                             snug_error *error)
{
    for (size_t i = 0; i < count; i++) {
        SNUG_TRY_AT(snug_pool_spec_check(pools[i], error), error, "pools[%zu]", i);
        snug_pool_draft *draft;
        SNUG_TRY(snug_draft_begin(reader, &tool, pools[i]->name, &draft));
        draft->pool = *pools[i];
        draft->setup.efa = true;
    }
    return SNUG_OK;
}

snug_result snug_catalog_of(const snug_cluster *cluster, snug_arena *arena, snug_catalog *catalog,
                            snug_error *error)
{
    SNUG_TRY(snug_catalog_init(catalog, arena, error));
    for (size_t i = 0; i < cluster->definitions.count; i++) {
        const Snug__V1__Catalog *file = (const void *)cluster->definitions.items[i];
        if (file->base.descriptor == &snug__v1__catalog__descriptor)
            SNUG_TRY(
                snug_catalog_add_all(catalog, file->instance_types, file->n_instance_types, error));
    }
    return SNUG_OK;
}

static snug_result load(const snug_doc *doc SNUG_UNUSED, void *message, snug_cluster *cluster,
                        snug_error *error)
{
    const Snug__V1__Catalog *file = message;
    SNUG_REQUIRE(snug_equal(file->api_version, API_VERSION), error, "apiVersion",
                 "found \"%s\", expected " API_VERSION, file->api_version);
    SNUG_REQUIRE(snug_equal(file->kind, "Catalog"), error, "kind", "found \"%s\", expected Catalog",
                 file->kind);
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, &scratch);
    SNUG_TRY(snug_node_prices_add(&(snug_node_prices){ 0 }, file, &scope, error));
    snug_catalog catalog;
    SNUG_TRY(snug_catalog_of(cluster, &scratch, &catalog, error));
    return snug_catalog_add_all(&catalog, file->instance_types, file->n_instance_types, error);
}

static snug_result read_pools(const void *message, snug_pool_reader *reader, snug_error *error)
{
    const Snug__V1__Catalog *file = message;
    return snug_draft_pools(file->pools, file->n_pools, reader, error);
}

/* Any kind in snug's own group comes here, so that a misspelt one is an error. */
const snug_pool_format snug_format_catalog = { &snug__v1__catalog__descriptor,
                                               "snug.scheduler",
                                               { "" },
                                               .strict = true,
                                               .load = load,
                                               .read = read_pools };
