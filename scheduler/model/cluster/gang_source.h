/*
 * A gang's *source*: what a PodGroup, or the workload that owns the pods, says of them. The cluster
 * keeps this in place of the object.
 */
#pragma once

#include "scheduler/model/k8s/kind.h"
#include "scheduler/model/k8s/message.h"

/* One kind of pod in a job. */
typedef struct snug_gang_role {
    const char *name;
    int64_t jobs, pods_each;
    int64_t spare; /* how many of them an elastic job can do without */
    size_t stage;  /* roles of one stage are one gang */
    bool is_late;  /* it is made only once the others of its stage run, as a launcher may be */
    bool has_succeeded;
} snug_gang_role;

/* How many of the pods that a PodGroup needs must be of one task or subgroup. */
typedef struct snug_role_minimum {
    const char *role;
    int64_t count;
} snug_role_minimum;

typedef struct snug_gang_source {
    const char *uid;
    snug_gang_role *roles; /* in the order of their ranks */
    size_t role_count;
    snug_role_minimum *minimums; /* they add up to no more than `size` */
    size_t minimum_count;
    const char *unheeded;           /* a field that asks for what snug cannot do, or NULL */
    int64_t size;                   /* where it has no roles */
    int64_t parallelism;            /* of a Job */
    int64_t evictions_left;         /* of a Job: how many of its pods it survives losing */
    bool has_succeeded;             /* some pod has, and will not be made again */
    bool aligns_roles;              /* each role begins a segment */
    bool indexes_span_roles;        /* a pod's index is its rank already */
    const char *within, *preferred; /* node labels, or NULL */
    /* Where workers are made only once the leader is ready. */
    bool leader_first, leader_is_like_workers;
    const Snug__K8s__Pod *worker;
} snug_gang_source;

/* NULL when there is none. */
snug_gang_role *snug_gang_source_role(const snug_gang_source *source, const char *name);

bool snug_kind_is_gang_source(snug_kind kind);

/* A Job that has completed, and made no gang, is not worth keeping. */
bool snug_gang_source_is_idle(snug_kind kind, const ProtobufCMessage *object);

/* Keeps nothing of the message. */
snug_result snug_gang_source_compile(snug_kind kind, const ProtobufCMessage *object,
                                     snug_arena *arena, const snug_gang_source **result);
