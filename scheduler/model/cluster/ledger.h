/*
 * The cluster's pods, by UID, each with at most one assignment. Two sources write here: what the
 * API server reports, which may lag, and what snug itself gave out, which a lagging report never
 * undoes.
 */
#pragma once

#include "scheduler/model/cluster/workload_mix.h"
#include "scheduler/model/k8s/storage.h"

/* An entry of cluster->tables[SNUG_KIND_POD]. */
typedef struct snug_record {
    snug_entry entry;
    struct snug_record *prev, *next;                 /* in cluster->records */
    struct snug_record *prev_in_gang, *next_in_gang; /* see gang_index.h */
    const snug_pod *pod;
    snug_assignment *assignment;   /* NULL while it holds nothing */
    const Snug__K8s__Pod *pending; /* the whole pod, until it is reported as bound */
    const Snug__K8s__Pod
        *message; /* the same, and later too with claims, or if the cluster keeps pods */
    struct snug_pod_class *class; /* in which the workload mix counts it, or NULL */
    snug_storage *storage;
    uint32_t listing;
    int64_t version;    /* the resourceVersion last reported; 0 if that was no number */
    bool reported;      /* false while only snug's own assignment keeps it here */
    bool awaits_object; /* its claims need one that is missing: see claims.h */
    char key[];
} snug_record;

/* NULL when there is none. */
snug_record *snug_ledger_find(const snug_cluster *cluster, const char *key);

/* The same by name. It scans, so it is for a person's requests and not for every bind. */
snug_record *snug_ledger_find_named(const snug_cluster *cluster, const char *namespace_name,
                                    const char *name);

/* What the API server, or a file, reports. */
snug_result snug_ledger_observe(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                snug_error *error);
bool snug_ledger_keep(snug_cluster *cluster, const Snug__K8s__ObjectMeta *meta);
void snug_ledger_forget(snug_cluster *cluster, const char *key);
void snug_ledger_sweep(snug_cluster *cluster);

/* Reads the pod's claims again, after one of their objects has changed. */
snug_result snug_ledger_refresh(snug_cluster *cluster, snug_record *record);

/* An assignment that is to be entered, with its node by name. */
typedef struct snug_booking {
    const char *node;
    snug_assignment_state state;
    snug_gpu_mask gpus;
    int64_t due;
    const snug_grants *grants; /* those of its placement, or NULL */
} snug_booking;

/* Gives the pod this assignment in place of any other. The pod need not have been reported yet. */
snug_result snug_ledger_book(snug_cluster *cluster, const Snug__K8s__Pod *message,
                             snug_booking booking, snug_error *error);

/*
 * Books a pod that was seen bound outside the stream of reports. The assignment stays tentative,
 * and comes due, because the stream may never have known the pod and so never report its end.
 */
snug_result snug_ledger_foresee(snug_cluster *cluster, const Snug__K8s__Pod *bound, int64_t due,
                                snug_error *error);

/* Moves a tentative booking on, to another tentative state or time. */
void snug_ledger_amend(snug_cluster *cluster, snug_record *record, snug_assignment_state state,
                       int64_t due);

/* Withdraws a booking, which leaves the pod any nomination it has. It may free the record. */
void snug_ledger_release(snug_cluster *cluster, snug_record *record);

/*
 * Where no API server reports the pending pods, this counts one that a scheduler has asked about.
 * Asking again, or its entering the ledger, does not count it twice.
 */
snug_result snug_ledger_count_unwatched_pod(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                            snug_error *error);

/* The pod's part in the workload mix, be it in the ledger or not. */
snug_counted_pod snug_ledger_counted_pod(const snug_cluster *cluster, const char *key);
