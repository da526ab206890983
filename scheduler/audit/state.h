/* What the parts of an audit share. Only this folder uses it. */
#pragma once

#include <math.h>

#include "scheduler/audit/audit.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/place/allocator.h"
#include "scheduler/pool/price.h"
#include "scheduler/reply/reply.h"

/* Points `pointer` at an empty message in the report's arena, or fails. */
#define SNUG_AUDIT_NEW(audit, pointer, type) \
    SNUG_KEEP(pointer, snug_message_new(&snug__audit__##type##__descriptor, (audit)->arena))

typedef struct snug_audit_state {
    snug_cluster *cluster;
    snug_arena *arena; /* the report's */
    Snug__Audit__Report *report;
    snug_notes warnings;

    snug_arena scratch;
    snug_gpu_memo *memo;
    snug_node_list nodes; /* the nodes with whole GPUs installed */
    snug_price *prices;   /* by node id */
    /* The pods that ask for GPUs, and are not on their way out. They last until the repacking. */
    const snug_record **running, **pending;
    size_t running_count, pending_count; /* `pending` goes with the report's list */
    snug_dictionary gang_members;        /* their keys */
} snug_audit_state;

/* These fill in the report. Each has a file of its own, and the last changes the cluster. */
snug_result snug_audit_idle(snug_audit_state *audit);
snug_result snug_audit_links(snug_audit_state *audit);
snug_result snug_audit_gangs(snug_audit_state *audit);
snug_result snug_audit_pending(snug_audit_state *audit, bool is_repacked, snug_error *error);
snug_result snug_audit_repack(snug_audit_state *audit, snug_error *error);

/* The cluster, in which a claim that cannot be judged fits nowhere. */
static inline snug_view snug_audit_view(const snug_cluster *cluster, snug_arena *arena)
{
    snug_view view = snug_view_of(cluster, arena);
    view.refuses_unchecked = true;
    return view;
}

/* claims.c: adds the templates that a dump lacks. Call it before any record is kept. */
snug_result snug_audit_restore_templates(snug_audit_state *audit, snug_error *error);

/* Such a pod stays with its claim's devices, and another like it would take none. */
bool snug_shares_a_claim(const snug_record *record);

/* Deletes the claims that were made for the pod, which frees their devices. */
void snug_audit_remove_claims(snug_audit_state *audit, const Snug__K8s__Pod *pod);

/* In percent of one GPU. */
static inline double snug_ask_size(const snug_gpu_ask *ask)
{
    return ask->percent != 0 ? ask->percent : SNUG_WHOLE_GPU * (double)ask->count;
}

/* A sum of prices, without the noise that adding them up leaves. */
static inline double snug_rounded_money(double amount)
{
    return round(amount * 1e6) / 1e6;
}
