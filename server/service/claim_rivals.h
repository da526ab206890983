/*
 * Who else may come to have the devices that a pod is being bound with. The ledger settles that
 * among the pods that snugd binds. A *rival* is a pod that is bound without snugd: nothing checks
 * its devices, so snugd must give way to it.
 */
#pragma once

#include "scheduler/model/cluster/ledger.h"
#include "server/service/policy.h"

/* The schedulers that have had snugd place pods with devices. */
typedef struct snug_known_schedulers {
    struct snug_known_scheduler {
        snug_symbol name;
        bool sends_claims; /* and not only pods with GPU resources, as under managedResources */
    } items[8];
} snug_known_schedulers;

void snug_learn_schedulers(snug_known_schedulers *known, const snug_node *node);

/* Whether its scheduler has sent snugd a pod like it. */
bool snug_is_sent_to_snugd(const snug_known_schedulers *known, const snug_pod *pod);

/* A pod that has been booked, and that a scheduler is binding through snugd. */
typedef struct snug_claimant {
    snug_service *service;
    snug_client_kind client;
    const char *uid;
} snug_claimant;

/* These take the cluster's lock. */

/* Which pending rivals count. */
typedef struct snug_rival_query {
    bool of_other_schedulers; /* only; a scheduler knows the devices that it chose itself */
    bool on_first_attempt;    /* only new pods that no scheduler has refused yet */
    int64_t after_version;    /* only pods that were made or written to since */
} snug_rival_query;

/*
 * The name of one that its scheduler could give one of the pod's booked devices, or NULL. It visits
 * every pod.
 */
snug_result snug_find_pending_rival(snug_claimant claimant, snug_rival_query query,
                                    snug_arena *arena, const char **name);

typedef enum snug_overlap {
    SNUG_OVERLAP_NONE,
    SNUG_OVERLAP_POSSIBLE, /* a pod is on its way to the node, with devices of its scheduler's */
    SNUG_OVERLAP_PENDING,  /* another claim names a booked device, and snugd is to bind its pod */
    SNUG_OVERLAP_RIVAL,    /* the same, but nothing will stop its pod from using the device */
} snug_overlap;

struct snug_pod_claims;
snug_overlap snug_find_overlap(snug_claimant claimant, const struct snug_pod_claims *own);
