/* When, and how much, snugd --defrag moves. A simulation keeps to the same. */
#pragma once

typedef struct snug_move_limits {
    unsigned after;     /* seconds that a pod waits before others move for it */
    unsigned cool_down; /* seconds before a pod that has moved may move again */
    unsigned most_pods; /* for one pod or gang */
} snug_move_limits;

/* The defaults, as flags take them. */
#define SNUG_DEFRAG_AFTER "5m"
#define SNUG_DEFRAG_COOL_DOWN "1h"
#define SNUG_DEFRAG_MAX_PODS "16"
