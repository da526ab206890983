/* What to move: the whole answer, for the CLI and for snugd alike. */
#pragma once

#include "scheduler/defrag/defrag.h"
#include "snug/v1/defrag.pb-c.h"

/* The response lives in the arena, and shares nothing with the cluster or the request. */
snug_result snug_answer_defrag(const snug_cluster *cluster, const Snug__V1__DefragRequest *request,
                               snug_arena *arena, Snug__V1__DefragResponse **response,
                               snug_error *error);

/* The moves so far. `goal_names` says what each goal that was met is called. */
snug_result snug_report_moves(const snug_defrag *defrag, char *const *goal_names, snug_arena *arena,
                              Snug__V1__Move ***moves, size_t *count);
