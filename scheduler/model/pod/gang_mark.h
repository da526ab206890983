/* What one pod says of its gang. model/cluster/gang.h puts the members' marks together. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/model/k8s/message.h"

enum {
    SNUG_MAX_GANG_SIZE = 4096,
    SNUG_NO_INDEX = -1
};

/* How the key of a supposed member begins. Such a pod has no mark, even when it is booked. */
#define SNUG_SUPPOSED_KEY "supposed/"

/* Where the members must lie. Each symbol is the key of a node label, or NULL. */
typedef struct snug_domain_rule {
    snug_symbol within;         /* all members share one value of it */
    snug_symbol segment_within; /* members with the same rank / segment_size share one */
    uint32_t segment_size;      /* 0 without `segment_within` */
    snug_symbol preferred;      /* they should share one, but need not */
} snug_domain_rule;

/* The words are those of gang_kinds.h. */
typedef struct snug_gang_mark {
    snug_symbol name;                  /* for people, such as "Job ml/train" */
    snug_symbol group;                 /* pods can be of one gang only if they share it */
    const struct snug_gang_kind *kind; /* NULL where snug's annotations alone make the gang */
    snug_symbol source;                /* the name of its PodGroup or workload, or NULL */
    snug_symbol scheduling_group;      /* Kubernetes' own PodGroup, whatever the kind; or NULL */
    snug_symbol job, job_uid;          /* of the Job that controls the pod, or NULL */
    snug_symbol role;                  /* or else the name of its controller, or NULL */
    int32_t job_index, index;          /* or SNUG_NO_INDEX */
    uint32_t size;                     /* 0 where the pod does not say */
    snug_domain_rule rule;
    bool size_is_own, rule_is_own; /* from snug's annotations, on which members must agree */
    bool opts_out;                 /* its gang starts without it */
    bool is_controlled;
    bool leader_first;
    bool is_admitted;      /* by Kueue, which has seen to the whole gang's quota and topology */
    int64_t created;       /* in Unix seconds; 0 when unknown */
    const char *plan;      /* a bound pod's snug.scheduler/gang-plan, or NULL */
    const char *malformed; /* why the mark cannot be read, or NULL */
} snug_gang_mark;

/*
 * `job` gets the name of what dies with the pod, which is its gang or more. Both are NULL for a pod
 * that stands alone. A bad mark is no error: Kubernetes stores such a pod.
 */
snug_result snug_gang_mark_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                   const snug_gang_mark **mark, snug_symbol *job);
