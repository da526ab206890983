#include "scheduler/pool/node_prices.h"

#include "scheduler/admission/selector_text.h"
#include "scheduler/pool/gpu_model.h"

#define MOST_PER_HOUR 1e9 /* so that no sum overflows */

static snug_result compile(const Snug__V1__NodePrice *stated, snug_scope *scope,
                           snug_node_price *price, snug_error *error)
{
    if (!stated->has_price == !stated->has_price_per_gpu)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "give either price or pricePerGpu");
    const double amount = stated->has_price ? stated->price : stated->price_per_gpu;
    SNUG_REQUIRE(amount >= 0 && amount <= MOST_PER_HOUR, error,
                 stated->has_price ? "price" : "pricePerGpu", "found %g, expected from 0 to %g",
                 amount, MOST_PER_HOUR);
    *price = (snug_node_price){ stated };
    SNUG_TRY_AT(snug_selector_parse(scope, stated->selector, &price->selector, error), error,
                "selector");
    return SNUG_OK;
}

snug_result snug_node_prices_add(snug_node_prices *prices, const Snug__V1__Catalog *file,
                                 snug_scope *scope, snug_error *error)
{
    for (size_t i = 0; i < file->n_node_prices; i++) {
        snug_node_price price;
        SNUG_TRY_AT(compile(file->node_prices[i], scope, &price, error), error, "nodePrices[%zu]",
                    i);
        SNUG_PUSH(scope->arena, prices->items, prices->count, price);
    }
    return SNUG_OK;
}

snug_result snug_node_prices_of(const snug_cluster *cluster, snug_scope *scope,
                                snug_node_prices *prices, snug_error *error)
{
    for (size_t i = 0; i < cluster->definitions.count; i++) {
        const Snug__V1__Catalog *file = (const void *)cluster->definitions.items[i];
        if (file->base.descriptor == &snug__v1__catalog__descriptor)
            SNUG_TRY(snug_node_prices_add(prices, file, scope, error));
    }
    return SNUG_OK;
}

snug_price snug_node_prices_find(snug_node_prices *prices, const snug_machine *machine,
                                 const char *model, unsigned gpus)
{
    snug_price found = { 0 };
    for (size_t i = 0; i < prices->count; i++) {
        const Snug__V1__NodePrice *stated = prices->items[i].stated;
        if (!snug_selector_matches(&prices->items[i].selector, machine->labels) ||
            !(snug_is_empty(stated->gpu_model) || snug_gpu_model_matches(model, stated->gpu_model)))
            continue;
        prices->items[i].has_matched = found.known = true;
        found.per_hour = stated->has_price ? stated->price : stated->price_per_gpu * gpus;
    }
    return found;
}
