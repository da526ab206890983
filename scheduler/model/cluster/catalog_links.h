/* The links that a Catalog gives an instance type. They hold for its planned and running nodes. */
#pragma once

#include "scheduler/model/cluster/cluster.h"

/* Whether an instance type's `links` are a printout, and not one of the words for one. */
static inline bool snug_links_are_printout(const char *links)
{
    return strchr(links, '\n') != NULL;
}

/* Sets `*printout` from an instance type's `links`, and leaves it where they say nothing. */
snug_result snug_links_printout(snug_scope *scope, const char *links, unsigned gpus,
                                snug_symbol *printout);

/* Whether a Catalog has links for the machine's type, and the machine has no annotation. */
bool snug_catalog_has_links_for(const snug_cluster *cluster, const snug_machine *machine);

/* Gives them to such a machine, before it gets its devices. It leaves any other as it is. */
snug_result snug_catalog_give_links(const snug_cluster *cluster, snug_scope *scope,
                                    snug_machine *machine);

/* For the nodes that were put before a Catalog was read. */
snug_result snug_catalog_update_nodes(snug_cluster *cluster);
