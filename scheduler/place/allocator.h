/*
 * Which node a pod gets, and which of its devices. Bind asks here, and so does everything that
 * predicts a bind. The request is the fit's pod and the result a snug_placement, which callers pass
 * on whole: it has the GPUs as a mask and, under DRA, every device as a grant.
 */
#pragma once

#include "scheduler/score/ranking.h"

/*
 * The pod's GPUs on `met`, a node as snug_fit_node or a trial presents it. Whole ones are the set
 * that the node hands out (model/node/handout.h), or the best that its claims allow. A share gets
 * the GPU on which it ranks best.
 */
snug_gpu_choice snug_allocate(const snug_cycle *cycle, const snug_node *met);

/* The same on a node of the view that the pod fits, with the rank that its room earns. */
snug_result snug_place(snug_fit *fit, const snug_node *node, snug_placement *placement);

/* Fills in the grants of a placement that snug_rank has given. They live in the fit's scope. */
snug_result snug_place_devices(snug_fit *fit, snug_placement *placement);

/*
 * Filters, ranks and allocates. `nodes` are ids in the view, and those that fit are left in it.
 * `best->node` is NULL if none does. `rejections` may be NULL.
 */
snug_result snug_place_best(snug_fit *fit, snug_bitset *nodes, snug_rejections *rejections,
                            snug_placement *best);
