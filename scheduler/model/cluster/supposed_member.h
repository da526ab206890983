/* The pods that stand for workers which a controller has yet to make. */
#pragma once

#include "scheduler/model/cluster/gang.h"
#include "scheduler/model/cluster/gang_source.h"

/*
 * Gives a gang that has its leader a member for each missing rank below its size, as far as
 * anything shows what the workers will be like. `source` may be NULL. The members stay in order.
 */
snug_result snug_suppose_workers(const snug_cluster *cluster, snug_scope *scope,
                                 const snug_gang_source *source, snug_gang *gang);
