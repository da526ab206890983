/*
 * How one call is answered and what it may change. A handler works that out once, from the route,
 * the request and snugd's settings. The verbs read only the result.
 */
#pragma once

#include "server/service/service.h"

/* What a route and its port say of whoever calls there. */
typedef struct snug_caller {
    bool is_kube_scheduler; /* through its extender hook, rather than snug's own API */
    bool may_write;
} snug_caller;

/* What a request to snug's own API may add. */
typedef struct snug_request_options {
    bool for_scheduler;
    size_t limit;
    bool omit_rejected;
} snug_request_options;

typedef enum snug_client_kind {
    SNUG_CLIENT_OTHER,    /* a person or a program that only asks */
    SNUG_CLIENT_EXTENDER, /* kube-scheduler, after its own filters */
    SNUG_CLIENT_PLUGIN,   /* a scheduler that runs its own filters after snug's */
} snug_client_kind;

/* Each includes the one before it. */
typedef enum snug_effects {
    SNUG_EFFECTS_NONE,
    SNUG_EFFECTS_REMEMBER, /* keeps the pod for its bind */
    SNUG_EFFECTS_RESERVE,  /* begins a scheduling attempt, which moves the pod's reservation */
    SNUG_EFFECTS_WAKE,     /* follows the pod in the API server, and wakes it when it would pass */
    SNUG_EFFECTS_EVICT,    /* evicts for it where kube-scheduler would not preempt */
} snug_effects;

typedef struct snug_call_policy {
    snug_client_kind client;
    snug_effects effects;
    bool gpu_rules_only; /* the caller judges the other rules itself */
    size_t shortlist;    /* how many nodes to return where a shortlist is allowed; 0 for all */
    size_t limit;        /* how many to return whatever the pod is like; 0 for no limit */
    bool omit_rejected;
    bool for_member;        /* of a gang, whose other members are reserved with it */
    bool keeps_allocations; /* of the pod's claims, rather than choosing their devices anew */
} snug_call_policy;

snug_call_policy snug_policy_for(const snug_service *service, snug_caller caller,
                                 snug_request_options request);
