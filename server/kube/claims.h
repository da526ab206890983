/* What snug asks of the API server about one ResourceClaim. A call fails only for want of memory.
 */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/model/device/device.h"
#include "server/kube/client.h"

/* One version of a claim. It stays JSON, so that fields newer than snug are written back whole. */
typedef struct snug_stored_claim {
    const char *namespace_name, *name;
    int64_t version;
    const snug_doc *doc; /* NULL until it has been read */
} snug_stored_claim;

/* Each of these updates `claim` from a reply that succeeded. */

snug_result snug_kube_get_claim(snug_kube *kube, snug_stored_claim *claim, snug_arena *arena,
                                snug_kube_reply *reply);

/* Removes the allocation and the reservations, unless the claim has changed since its version. */
snug_result snug_kube_clear_claim(snug_kube *kube, snug_stored_claim *claim, snug_arena *arena,
                                  snug_kube_reply *reply);

/*
 * Gives a cleared claim the allocation and reservations of an `earlier` version, with a device of
 * the node in place of each result's own. It has the same precondition.
 */
snug_result snug_kube_reallocate_claim(snug_kube *kube, snug_stored_claim *claim,
                                       const snug_doc *earlier, const char *node,
                                       const snug_device_name *devices, snug_arena *arena,
                                       snug_kube_reply *reply);

/* The devices of the allocation, or NULL. */
static inline const snug_doc *snug_claim_results(const snug_doc *claim)
{
    return snug_doc_find(claim, "status.allocation.devices.results");
}
