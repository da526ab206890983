/* The prices that Catalogs give to running nodes, by GPU model or by selector. */
#pragma once

#include "scheduler/pool/price.h"

typedef struct snug_node_price {
    const Snug__V1__NodePrice *stated;
    snug_selector selector;
    bool has_matched;
} snug_node_price;

/* Start it as { 0 }. It lives in the scope's arena, and borrows from the Catalogs. */
typedef struct snug_node_prices {
    snug_node_price *items;
    size_t count;
} snug_node_prices;

/* An error's path starts with nodePrices[i]. */
snug_result snug_node_prices_add(snug_node_prices *prices, const Snug__V1__Catalog *file,
                                 snug_scope *scope, snug_error *error);

/* Adds those of all the cluster's Catalogs. */
snug_result snug_node_prices_of(const snug_cluster *cluster, snug_scope *scope,
                                snug_node_prices *prices, snug_error *error);

/* By the last one that matches; unknown if none does. */
snug_price snug_node_prices_find(snug_node_prices *prices, const snug_machine *machine,
                                 const char *model, unsigned gpus);
