/* Finds a pod's claims, their templates and their classes among the cluster's objects. */
#pragma once

#include "scheduler/model/cluster/view.h"
#include "scheduler/model/device/claim.h"
#include "scheduler/model/pod/incoming_pod.h"

/* What becomes of an allocation that kube-scheduler has made for this unbound pod alone. */
typedef enum snug_reallocation {
    SNUG_CHOOSE_ANEW,
    SNUG_KEEP_ALTERNATIVES, /* of each `firstAvailable`, and choose the devices anew */
    SNUG_KEEP_ALLOCATION,
} snug_reallocation;

/* Gives NULL for a pod that asks nothing of DRA. The messages must outlast the claims. */
snug_result snug_claims_compile(const snug_view *view, snug_scope *scope,
                                const Snug__K8s__Pod *message, const snug_pod *pod,
                                snug_reallocation reallocation, snug_claims **claims);

/* Completes the pod's `gpu` and `claims_gpus`. The claims may be NULL. */
snug_result snug_claims_tell_pod(const snug_claims *claims, snug_scope *scope, snug_pod *pod);

/* snug_incoming_pod_compile, with the GPUs of the pod's claims. */
snug_result snug_view_compile_pod(const snug_view *view, snug_scope *scope,
                                  const Snug__K8s__Pod *message, snug_incoming_pod *incoming,
                                  snug_error *error);

/*
 * For the ledger: does the same for a stored pod, and gives the devices that its claims name, or
 * NULL. The scope comes to hold the symbol of each object that is missing: see snug_awaited_symbol.
 */
snug_result snug_claims_read(const snug_cluster *cluster, snug_scope *scope,
                             const Snug__K8s__Pod *message, snug_pod *pod, snug_grants **grants,
                             bool *awaits_object);

/* NULL unless a stored pod lacks this object. */
snug_symbol snug_awaited_symbol(const snug_cluster *cluster, snug_kind kind,
                                const Snug__K8s__ObjectMeta *meta);

/* Whether a consumer in a claim's `reservedFor` is this pod. */
bool snug_consumer_is(const Snug__K8s__ResourceClaimConsumerReference *consumer,
                      const snug_pod *pod);

/* The ResourceClaim that the controller has made for this entry of the pod's spec, or "". */
const char *snug_generated_claim_name(const Snug__K8s__Pod *message, const char *name);
