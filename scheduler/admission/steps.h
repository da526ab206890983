/* The steps of admission, each in a file of its own. Their errors' paths start below `spec`. */
#pragma once

#include "scheduler/admission/admit.h"
#include "scheduler/model/cluster/objects.h"

typedef snug_result snug_admission_step(const snug_admission *admission, Snug__K8s__Pod *pod,
                                        snug_error *error);

snug_admission_step snug_admit_profile, snug_admit_requests, snug_admit_limit_defaults,
    snug_admit_priority, snug_admit_tolerations, snug_admit_runtime_class, snug_admit_overhead,
    snug_admit_late_requests, snug_admit_label_keys, snug_admit_valid_spec, snug_admit_limit_bounds;

/* The message of that object, a shipped one first, or NULL. */
const void *snug_admission_find(const snug_admission *admission, snug_kind kind,
                                const char *namespace_name, const char *name);

/* Every object of a kind that would exist once the shipped ones were applied. */
typedef struct snug_messages {
    const ProtobufCMessage **items;
    size_t count;
} snug_messages;

snug_result snug_admission_list(const snug_admission *admission, snug_kind kind,
                                snug_messages *list);

/* Whether the objects of that kind came from an API server, so that none can have been left out. */
bool snug_admission_has_listed(const snug_admission *admission, snug_kind kind);

/* Whether the API server is known to be of Kubernetes 1.`minor` or later. */
bool snug_admission_is_since(const snug_admission *admission, unsigned minor);

/* Adds a RuntimeClass's or a profile's node selector and tolerations; `scheduling` may be NULL. */
snug_result snug_admission_confine(const snug_admission *admission, Snug__K8s__PodSpec *spec,
                                   const Snug__K8s__Scheduling *scheduling, const char *kind,
                                   const char *name, snug_error *error);
