/* What the API server does to a pod before any scheduler sees it. */
#pragma once

#include "scheduler/base/notes.h"
#include "scheduler/model/cluster/cluster.h"
#include "scheduler/model/k8s/message.h"
#include "snug/v1/manifests.pb-c.h"

/* What a cluster may do to pods beyond the API server's defaults. */
typedef struct snug_admit_options {
    bool tolerate_extended_resources; /* the ExtendedResourceToleration plugin */
    const char *profile; /* an AcceleratorProfile or HardwareProfile: NAME or NAMESPACE/NAME */
} snug_admit_options;

/* As a request states them. `asked` may be NULL. */
snug_admit_options snug_admit_options_of(const Snug__V1__AdmissionOptions *asked);

typedef struct snug_admission {
    const snug_cluster *cluster;
    const snug_cluster *shipped; /* objects that count as applied over the cluster's; may be NULL */
    snug_admit_options options;
    snug_arena *arena;       /* for what is added to the pod */
    snug_notes *assumptions; /* may be NULL */
} snug_admission;

/*
 * Checks and completes a pod that is not stored yet, in place; a stored one is left as it is. An
 * error has the path of the field at fault.
 */
snug_result snug_admission_run(const snug_admission *admission, Snug__K8s__Pod *pod,
                               snug_error *error);

/* The same, against the cluster alone and with no options. */
snug_result snug_admit(const snug_cluster *cluster, Snug__K8s__Pod *pod, snug_arena *arena,
                       snug_error *error);

/* For a hand-written pod of the cluster: only the priority and overhead that it does not state. */
snug_result snug_admit_classes(const snug_admission *admission, Snug__K8s__Pod *pod,
                               snug_error *error);

/* Adds the tolerations that the DaemonSet controller gives its pods before they are admitted. */
snug_result snug_tolerate_as_daemon(Snug__K8s__PodSpec *spec, snug_arena *arena);

/* These two refuse what the API server would. An error's path starts below what was passed. */
snug_result snug_validate_metadata(const Snug__K8s__ObjectMeta *meta, snug_error *error);

/* `selector` may be NULL. */
snug_result snug_validate_selector(const Snug__K8s__LabelSelector *selector, snug_error *error);
