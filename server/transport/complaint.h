/* Warnings that any client can cause, and so must not be able to fill the log with. */
#pragma once

typedef enum snug_complaint {
    SNUG_COMPLAINT_REQUEST,
    SNUG_COMPLAINT_HANDSHAKE,
    SNUG_COMPLAINT_CONNECTIONS,
    SNUG_COMPLAINT_CALLS,
    SNUG_COMPLAINT_SLOW,
    SNUG_COMPLAINT_MEMORY,
    SNUG_COMPLAINT_CREDENTIALS,
    SNUG_COMPLAINT_COUNT,
} snug_complaint;

/* Logs at most one of each kind a second, with the number of times since the last. */
void snug_complain(snug_complaint kind, const char *cause);
