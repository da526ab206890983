/* Picks a pod's GPUs on one node and enters them in the ledger. */
#pragma once

#include "scheduler/model/ledger.h"
#include "server/service/service.h"

typedef struct snug_booked {
    const char *refusal; /* why the pod does not fit, or NULL */
    snug_gpu_mask gpus;
} snug_booked;

/* The booking's GPUs are ignored. A refusal leaves the ledger as it was. */
snug_result snug_book(snug_cluster *cluster, const snug_caller *caller, Snug__K8s__Pod *pod,
                      snug_booking booking, snug_arena *arena, snug_booked *booked,
                      snug_error *error);

/* A copy of the record's pod if that is at least as new as `*pod`, which may be NULL. */
snug_result snug_prefer_recorded(const snug_record *record, snug_arena *arena,
                                 Snug__K8s__Pod **pod);

/* Whether the record, which may be NULL, has the pod whole, in this version or a later one. */
bool snug_is_recorded(const snug_record *record, const Snug__K8s__Pod *pod);
