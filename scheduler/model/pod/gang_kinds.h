/* The marks by which each system tells that pods belong together. A new one is a row in the .c. */
#pragma once

#include "scheduler/model/k8s/kind.h"
#include "scheduler/model/k8s/message.h"

#define SNUG_LWS "leaderworkerset.sigs.k8s.io/"
#define SNUG_JOBSET "jobset.sigs.k8s.io/"
#define SNUG_KUBEFLOW "training.kubeflow.org/"
#define SNUG_KUEUE "kueue.x-k8s.io/"
#define SNUG_KAI "kai.scheduler/"
#define SNUG_COMPLETION_INDEX "batch.kubernetes.io/job-completion-index"

/*
 * Each string but the first is a key for snug_gang_value, or NULL. The pods of one job may form
 * several *groups*, which run and die apart, and within a group each pod may have a *role*.
 */
typedef struct snug_gang_kind {
    const char *kind; /* for people */
    const char *name; /* of the job, and of the object that is its source */
    const char *group;
    bool needs_group;           /* a pod without one is not of this kind */
    const char *operator_name;  /* how Kubeflow's label of that name must begin */
    const char *generations[2]; /* they change when the job is restarted or updated */
    const char *roles[2];       /* the first that the pod has */
    const char *job_index;      /* which of its role's Jobs made the pod */
    const char *index;          /* which of that Job's pods, or of its role's, it is */
    const char *size;
    const char *exclusive; /* names a node label; the pod of index 0 is then placed first */
    const char *unless;    /* the pods come one by one, and are no gang */
    /* What controls its real pods: "KIND NAME", with {name}, {group}, {role} and {job_index}. */
    const char *controllers[2];
    snug_kind sources[2]; /* what states the size; SNUG_KIND_NODE, being 0, ends the list */
} snug_gang_kind;

/* The first kind after `previous`, which may be NULL, whose marks the pod has; or NULL. */
const snug_gang_kind *snug_gang_kind_of(const Snug__K8s__Pod *pod, const snug_gang_kind *previous);

/* A label, an annotation, or a field such as ".podGroupName". NULL if absent, empty or keyless. */
const char *snug_gang_value(const Snug__K8s__Pod *pod, const char *key);
