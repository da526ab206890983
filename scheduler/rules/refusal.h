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

typedef struct snug_refusal {
    snug_reason reason;
    const struct snug_rule *rule; /* set by the fit, not by the rule */
    const void *subject;          /* the rule's own: a taint, a requirement, a resource */
    const struct snug_pod *other; /* the pod in the way, if it is one pod */
    int64_t need, have;
} snug_refusal;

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

/* The refusals of many nodes. Those that were judged as one group share a refusal. */
typedef struct snug_refusals {
    uint32_t *number_of; /* by node id */
    snug_refusal *items; /* by number; the first is that of the nodes which fit */
    uint32_t count;
} snug_refusals;

/* With room for one refusal of each node. */
static inline snug_result snug_refusals_init(snug_refusals *refusals, snug_arena *arena,
                                             size_t node_count)
{
    SNUG_NEW(arena, refusals->number_of, node_count);
    SNUG_KEEP(refusals->items, snug_arena_take(arena, (node_count + 1) * sizeof(snug_refusal)));
    refusals->items[0] = (snug_refusal){ SNUG_FITS };
    refusals->count = 1;
    return SNUG_OK;
}

/* Gives its number. */
static inline uint32_t snug_refusals_add(snug_refusals *refusals, size_t id, snug_refusal why)
{
    refusals->items[refusals->count] = why;
    return refusals->number_of[id] = refusals->count++;
}

static inline snug_refusal snug_refusal_of(const snug_refusals *refusals, size_t id)
{
    return refusals->items[refusals->number_of[id]];
}
