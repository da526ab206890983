/*
 * Which devices a pod's claims would get on a node. It accepts what kube-scheduler's allocator
 * does, and takes the same alternative of a `firstAvailable`, but then looks for the best links.
 */
#pragma once

#include "scheduler/model/device/claim.h"
#include "scheduler/model/node/node.h"

typedef enum snug_device_outcome {
    SNUG_DEVICE_FOUND,
    SNUG_DEVICE_TOO_FEW,       /* for a request, even on the empty node */
    SNUG_DEVICE_CONSTRAINED,   /* a constraint rules out every set, even on the empty node */
    SNUG_DEVICE_IN_USE,        /* a request or a constraint is in the way while others hold some */
    SNUG_DEVICE_OFFERED_TWICE, /* a device plugin hands out the same GPUs */
    SNUG_DEVICE_PARTITIONS,    /* which meet no demand */
    SNUG_DEVICE_LINKS_UNKNOWN,
    SNUG_DEVICE_LINKS_ABSENT,
    SNUG_DEVICE_NOT_LINKED,
} snug_device_outcome;

/* What a found set rests on that snug cannot judge. */
typedef struct snug_device_doubt {
    const char *cause;                  /* NULL for none */
    const snug_device_request *request; /* with a device: the cause follows the device's name */
    const snug_device *device;
} snug_device_doubt;

typedef struct snug_device_verdict {
    snug_device_outcome outcome;
    const snug_device_request *request;       /* in the way, or NULL */
    const snug_device_constraint *constraint; /* likewise */
    int64_t need, have;                       /* of the request's devices, or of GPUs */
    snug_device_doubt doubt;
} snug_device_verdict;

static inline bool snug_claim_is_on(const snug_claim *claim, const snug_node *node)
{
    return claim->node != NULL && snug_equal(claim->node, node->machine->name->text);
}

/*
 * Whether the claims come to one request that any of the machine's whole GPUs serve, and nothing
 * else does, as most do. The free GPUs then tell all, on every machine with the same layout.
 */
bool snug_devices_are_plain(snug_claims *claims, const snug_machine *machine);

/* These two allocate nothing. The memo may be NULL. */
snug_device_verdict snug_devices_judge(snug_claims *claims, const snug_node *node,
                                       snug_gpu_memo *memo);

/* The best whole GPUs that the selectors and constraints allow; none if the pod does not fit. */
snug_gpu_choice snug_devices_choose(snug_claims *claims, const snug_node *node,
                                    snug_gpu_memo *memo);

/* Marks those devices as used on a copy that has some, with no assignment. False if none fit. */
bool snug_devices_take(snug_claims *claims, snug_node *copy, snug_gpu_memo *memo);

/* Every device that goes with those GPUs, or NULL if there is none. */
snug_result snug_devices_grant(snug_claims *claims, const snug_node *node, snug_gpu_mask gpus,
                               snug_scope *scope, const snug_grants **result);

/* A line for the notes of what is unchecked. */
void snug_device_doubt_format(snug_text *out, snug_device_doubt doubt);
