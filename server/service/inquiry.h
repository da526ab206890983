/* The steps that every question about one pod and some nodes begins with. */
#pragma once

#include "scheduler/codec/document.h"
#include "scheduler/rules/fit.h"
#include "server/service/service.h"

#define SNUG_NO_NODE UINT32_MAX

/* The nodes that a call asks about. */
typedef struct snug_offer {
    char **names;
    size_t count;
    bool whole_cluster;        /* in place of the names */
    Snug__K8s__Node **objects; /* name for name, where the caller sent them; else NULL */
    bool
        unnamed; /* the answer does not list the whole cluster, so leave it without names and ids */
} snug_offer;

/* Start it with the first three members. It must not move. */
typedef struct snug_inquiry {
    snug_service *service;
    const snug_caller *caller;
    snug_arena *arena;

    Snug__K8s__Pod *pod;
    bool for_bind;
    const snug_doc *manifest; /* what the pod was read from, or NULL */

    /* These last only while the cluster's lock is held. */
    snug_scope scope;
    snug_view view;
    snug_candidate candidate;
    snug_fit *fit;
    snug_offer offer; /* with the names filled in */
    uint32_t *ids;    /* name for name; SNUG_NO_NODE for one that snugd does not know */
    snug_bitset nodes;
} snug_inquiry;

/* Takes the pod, or reads it from the manifest. It needs no lock. */
snug_result snug_inquiry_read(snug_inquiry *inquiry, Snug__K8s__Pod *pod, const char *manifest,
                              snug_error *error);

/* Under the lock: admits the pod, finds the nodes and prepares the rules. */
snug_result snug_inquiry_prepare(snug_inquiry *inquiry, const snug_cluster *cluster,
                                 snug_offer offer, snug_error *error);

/* Undoes any narrowing of the nodes, and names them even if the offer was `unnamed`. */
snug_result snug_inquiry_offer_again(snug_inquiry *inquiry);

/* A pod that no rule applies to needs nothing of a node, so snugd need not have seen it. */
static inline snug_refusal snug_inquiry_on_unknown_node(const snug_inquiry *inquiry)
{
    return (snug_refusal){ inquiry->fit->active_count == 0 ? SNUG_FITS : SNUG_UNKNOWN_NODE };
}

/* Why the pod does not fit the node, whose id may be SNUG_NO_NODE. NULL without memory. */
char *snug_inquiry_describe(snug_inquiry *inquiry, uint32_t id, snug_refusal why,
                            snug_wording wording, snug_text *scratch);
