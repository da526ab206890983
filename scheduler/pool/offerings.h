/* Works out a pool's launches: each instance type, in each zone, at each capacity type. */
#pragma once

#include "scheduler/pool/dra.h"

/* What all the pools of one question share. */
typedef struct snug_pool_context {
    const snug_catalog *catalog;
    snug_siblings siblings;
    const snug_dra_signs *dra;
    snug_notes zones; /* that the cluster and its pods name */
    snug_notes *warnings;
    snug_scope *scope;
} snug_pool_context;

/* The zones that a pool may use when it does not say. */
snug_result snug_pool_find_zones(snug_pool_context *context, const snug_cluster *cluster,
                                 const snug_pool_request *request);

/* Sets the pool's launches, or else why it is closed. */
snug_result snug_pool_find_launches(const snug_pool_context *context, snug_node_pool *pool,
                                    snug_error *error);
