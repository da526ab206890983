/*
 * The step of a bind between booking a pod's devices and sending its Binding. kube-scheduler has
 * allocated the first devices that fit to the pod's claims, and this makes them the ledger's.
 *
 * A Binding goes out only once the watch has shown the claims as they will stay, and the ledger has
 * accepted exactly their devices. A write to a claim names the version that it replaces. One that
 * was sent by an earlier leader, or got no answer, may still land, so no claim of such an age is
 * accepted: the scheduler's next attempt writes a newer version.
 */
#pragma once

#include "server/kube/claims.h"
#include "server/service/assume.h"

typedef struct snug_claim_bind {
    snug_service *service;
    snug_call_policy policy;
    snug_arena *arena;
    snug_term term;
    int64_t deadline;
    const char *node;
    Snug__K8s__Pod *pod; /* just read from the API server; its assignment is the caller's */
    struct snug_claim_changes *cleared; /* what snug_clear_claims_ahead left to write, or NULL */

    snug_assumed assumed; /* as the ledger has it now */
    const char *problem;  /* why the pod must not be bound, or NULL */
} snug_claim_bind;

/* False where the API server has no resource.k8s.io/v1, or snugd may not read it. */
bool snug_follows_claims(const snug_service *service);

/* These two wait for the API server and the watch. */

/*
 * For a gang's member that is still reserved, before its bind is parked. It finds what would stop
 * the bind while nothing is committed, and takes the scheduler's devices out of its siblings' way.
 */
snug_result snug_clear_claims_ahead(snug_claim_bind *bind);

snug_result snug_settle_claims(snug_claim_bind *bind);

/*
 * Notes the versions that the predecessors of this term may still write over. A takeover calls it;
 * if that failed, the first bind of a claim does, and is refused.
 */
bool snug_distrust_earlier_claims(snug_service *service, snug_term term);

/* After a failed bind: see snug_claim_upkeep_tick. Hold no lock. */
void snug_release_claims_soon(snug_service *service, const char *uid);

/* The pod's claims that exist so far, unread. */
typedef struct snug_pod_claims {
    struct snug_pod_claim {
        const char *entry; /* as in snug_grant */
        snug_stored_claim stored;
    } * items;
    size_t count;
} snug_pod_claims;

/* Keeps nothing of the pod. */
snug_result snug_list_pod_claims(const Snug__K8s__Pod *pod, snug_arena *arena,
                                 snug_pod_claims *claims);

/* Whether a scheduler made the allocation. One that a person wrote has no finalizer. */
bool snug_is_schedulers_allocation(const snug_doc *claim);
