/*
 * While pods are being moved, a *stand-in* keeps room for a pod that has yet to come. It is a
 * nominee in the ledger, and every pod must leave room for it but those of its *owner*.
 */
#pragma once

#include "scheduler/model/pod/pod.h"

/* NULL without memory. With "" for the owner, no pod may take the room. */
char *snug_stand_in_key(const char *uid, const char *owner, snug_arena *arena);

/* NULL for a pod that is no such stand-in. */
const char *snug_stand_in_owner(const snug_pod *pod);

/* Whether that is the pod's job, its controller or its key. A pod not yet bound needs `message`. */
bool snug_pod_is_of(const char *owner, const snug_pod *pod, const Snug__K8s__Pod *message);

bool snug_stands_in_for(const snug_pod *nominee, const snug_pod *pod,
                        const Snug__K8s__Pod *message);
