/* Why a pod does not fit a node: data first, and words only for whoever asks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "scheduler/base/arena.h"
#include "scheduler/rules/table.h"

/* Their order means nothing. */
#define SNUG_REASON_CODE(code, ...) code,
typedef enum snug_reason {
    SNUG_FITS,
    SNUG_RULE_TABLE(SNUG_SKIP_ROW, SNUG_REASON_CODE) SNUG_REASON_COUNT
} snug_reason;

/* The columns of table.h. */
typedef struct snug_reason_row {
    const char *name;
    uint16_t progress, effort;
    unsigned traits;
} snug_reason_row;

extern const snug_reason_row snug_reasons[SNUG_REASON_COUNT];

typedef struct snug_rejection {
    snug_reason reason;
    const struct snug_rule *rule; /* set by the fit, not by the rule */
    const void *subject;          /* the rule's own: a taint, a requirement, a resource */
    const struct snug_pod *other; /* the pod in the way, if it is one pod */
    int64_t need, have;
} snug_rejection;

/* Whether it has any of the traits. */
static inline bool snug_reason_is(snug_reason reason, unsigned traits)
{
    return (snug_reasons[reason].traits & traits) != 0;
}

static inline const char *snug_reason_name(snug_reason reason)
{
    return snug_reasons[reason].name;
}

static inline bool snug_reason_yields_to_eviction(snug_reason reason)
{
    return snug_reason_is(reason, SNUG_EVICTABLE);
}

/* Whether pods hold what would make up the difference between `have` and `need`. */
static inline bool snug_reason_is_shortfall(snug_reason reason)
{
    return snug_reason_is(reason, SNUG_LACKS_ROOM) &&
           snug_reason_is(reason, SNUG_OF_GPUS | SNUG_OF_RESOURCE);
}

/* Whether pods are in the way although kube-scheduler finds enough free. */
static inline bool snug_reason_escapes_counting(snug_reason reason)
{
    return snug_reason_is(reason, SNUG_LACKS_ROOM) && snug_reason_is(reason, SNUG_UNSEEN);
}

/* The rejections of many nodes. Those that were judged as one group share a rejection. */
typedef struct snug_rejections {
    uint32_t *number_of;   /* by node id */
    snug_rejection *items; /* by number; the first is that of the nodes which fit */
    uint32_t count;
} snug_rejections;

/* With room for one rejection of each node. */
static inline snug_result snug_rejections_init(snug_rejections *rejections, snug_arena *arena,
                                               size_t node_count)
{
    SNUG_NEW(arena, rejections->number_of, node_count);
    SNUG_KEEP(rejections->items, snug_arena_take(arena, (node_count + 1) * sizeof(snug_rejection)));
    rejections->items[0] = (snug_rejection){ SNUG_FITS };
    rejections->count = 1;
    return SNUG_OK;
}

/* Gives its number. */
static inline uint32_t snug_rejections_add(snug_rejections *rejections, size_t id,
                                           snug_rejection why)
{
    rejections->items[rejections->count] = why;
    return rejections->number_of[id] = rejections->count++;
}

static inline snug_rejection snug_rejection_of(const snug_rejections *rejections, size_t id)
{
    return rejections->items[rejections->number_of[id]];
}
