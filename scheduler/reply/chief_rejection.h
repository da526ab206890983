/* One line on why a pod fits nowhere. */
#pragma once

#include "scheduler/rules/fit.h"

/* The reason's name, and its words in the arena. The name is "" in a cluster without nodes. */
snug_result snug_reply_chief_rejection(const snug_fit *fit, const snug_rejections *rejections,
                                       snug_arena *arena, char **reason, char **message);
