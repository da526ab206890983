/* What stands between a pending GPU pod and its start. */
#pragma once

/* A report's `waiting` has these in this order, which puts the avoidable waits first. */
typedef enum snug_waiting_state {
    SNUG_WAITING_FRAGMENTED,
    SNUG_WAITING_FITS,
    SNUG_WAITING_TOO_FEW_GPUS,
    SNUG_WAITING_NO_NODE,
    SNUG_WAITING_GATED,
    SNUG_WAITING_UNCHECKED,
    SNUG_WAITING_STATES
} snug_waiting_state;
