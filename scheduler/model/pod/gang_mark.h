/* What one pod says of its gang. model/cluster/gang.h puts the members' marks together. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/model/k8s/message.h"

enum {
    SNUG_MAX_GANG_SIZE = 4096,
    SNUG_NO_INDEX = -1
};

/* Where the members must lie. Each symbol is the key of a node label, or NULL. */
typedef struct snug_domain_rule {
    snug_symbol within;         /* all members share one value of it */
    snug_symbol segment_within; /* members with the same rank / segment_size share one */
    uint32_t segment_size;      /* 0 without `segment_within` */
    snug_symbol preferred;      /* they should share one, but need not */
} snug_domain_rule;

typedef struct snug_gang_mark {
    snug_symbol name;  /* for people, such as "Job ml/train" */
    snug_symbol group; /* pods can be of one gang only if they share it */
    uint32_t size;     /* 0 where the pod does not say */
    int32_t index;     /* its number as its controller counts, or SNUG_NO_INDEX */
    snug_domain_rule rule;
    const char *malformed; /* why the mark cannot be read, or NULL */
} snug_gang_mark;

/* Gives NULL for a pod that stands alone. A bad mark is no error: Kubernetes stores such a pod. */
snug_result snug_gang_mark_compile(snug_scope *scope, const Snug__K8s__Pod *message,
                                   const snug_gang_mark **mark);
