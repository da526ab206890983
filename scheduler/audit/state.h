/* What the parts of an audit share. Only this folder uses it. */
#pragma once

#include <math.h>

#include "scheduler/audit/audit.h"
#include "scheduler/audit/usage.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/network.h"
#include "scheduler/place/allocator.h"
#include "scheduler/pool/price.h"
#include "scheduler/reply/reply.h"

/* Points `pointer` at an empty message in the report's arena, or fails. */
#define SNUG_AUDIT_NEW(audit, pointer, type) \
    SNUG_KEEP(pointer, snug_message_new(&snug__audit__##type##__descriptor, (audit)->arena))

typedef struct snug_audited_node {
    const snug_instance_type *type; /* may be NULL */
    char *model;                    /* in the report's arena */
    snug_price price;
    snug_gpu_usage usage;
    unsigned stranded, offline, unusable; /* in percent of one GPU */
    Snug__Audit__Node *entry;             /* in the report, once the totals are */
} snug_audited_node;

typedef struct snug_audit_state {
    const snug_cluster *cluster;
    int64_t now;
    snug_arena *arena; /* the report's */
    Snug__Audit__Report *report;
    snug_notes warnings;

    snug_arena scratch;
    snug_gpu_memo *memo;
    snug_node_list nodes;     /* those with GPUs installed */
    snug_audited_node *by_id; /* zeroed for the others */
    /*
     * The pods that hold GPUs by index and those that wait for any, unless they are on their way
     * out. They last until the repacking.
     */
    const snug_record **running, **pending;
    size_t running_count, pending_count; /* `pending` goes with the report's list */
    snug_dictionary gang_members;        /* their keys */
} snug_audit_state;

/* These fill in the report, in this order. Each has a file of its own. */
snug_result snug_audit_idle(snug_audit_state *audit);
snug_result snug_audit_links(snug_audit_state *audit);
snug_result snug_audit_gangs(snug_audit_state *audit);
snug_result snug_audit_pending(snug_audit_state *audit, bool is_repacked, snug_error *error);
snug_result snug_audit_totals(snug_audit_state *audit);
snug_result snug_audit_namespaces(snug_audit_state *audit);

/* `cluster` is the audit's own, which this changes. */
snug_result snug_audit_repack(snug_audit_state *audit, snug_cluster *cluster, snug_error *error);

/* The cluster, in which a claim that cannot be judged fits nowhere. */
static inline snug_view snug_audit_view(const snug_cluster *cluster, snug_arena *arena)
{
    snug_view view = snug_view_of(cluster, arena);
    view.refuses_unchecked = true;
    return view;
}

/* claims.c: adds the templates that a dump lacks. Call it before any record is kept. */
snug_result snug_audit_restore_templates(snug_cluster *cluster, snug_error *error);

/* Such a pod stays with its claim's devices, and another like it would take none. */
bool snug_shares_a_claim(const snug_record *record);

/* Deletes the claims that were made for the pod, which frees their devices. */
void snug_audit_remove_claims(snug_cluster *cluster, const Snug__K8s__Pod *pod);

/* A sum of prices or of parts of GPUs, without the noise that adding them up leaves. */
static inline double snug_rounded(double amount)
{
    return round(amount * 1e6) / 1e6;
}

static inline void snug_add_rounded(double *sum, double amount)
{
    *sum = snug_rounded(*sum + amount);
}

static inline double snug_in_gpus(double percent)
{
    return round(percent) / SNUG_WHOLE_GPU;
}

/* A node's price is divided evenly among its GPUs. */
static inline double snug_cost_of(const snug_audited_node *node, double percent)
{
    return node->price.per_hour * percent / SNUG_WHOLE_GPU / node->usage.installed;
}

/* For qsort: the greater amount first, and equal ones by name. */
static inline int snug_most_first(double a, const char *a_name, double b, const char *b_name)
{
    return a != b ? (a < b) - (a > b) : strcmp(a_name, b_name);
}
