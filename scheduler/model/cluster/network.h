/*
 * How close nodes are to each other. A level is a node label, such as the zone or the NVLink
 * clique. A domain is the nodes that share its value and those of all wider levels, since "rack-1"
 * may name a rack in every zone.
 */
#pragma once

#include "scheduler/model/cluster/view.h"

enum {
    SNUG_MOST_LEVELS = 16,      /* in the setting, as in Kueue */
    SNUG_MOST_EXTRA_LEVELS = 4, /* that one gang adds */
    SNUG_LEVEL_SLOTS = SNUG_MOST_LEVELS + SNUG_MOST_EXTRA_LEVELS,
    SNUG_WHOLE_CLUSTER = -1, /* the level above the widest */
};

/* Reads the setting `topologyLevels`: label keys, widest first. A text may list several, by commas.
 */
snug_result snug_levels_parse(const char *const *texts, size_t count, snug_arena *arena,
                              snug_level_keys *levels, snug_error *error);

/*
 * Equal for the machines of one narrowest domain, while they last. It is 0 for one that is in none,
 * or in a zone alone: no job wants a whole zone.
 */
uint64_t snug_narrowest_domain_key(snug_level_keys setting, const snug_machine *machine);

/* A word for a label's domains, such as "clique" or "zone". Add "s" for several. */
const char *snug_level_noun(const char *key);

typedef struct snug_network_domain {
    /* A level whose label the nodes lack is skipped, so this can be more than the parent's plus 1.
     */
    int level;
    snug_symbol value; /* NULL for the whole cluster */
    uint32_t parent;   /* the whole cluster is its own */
    uint32_t end;      /* the domains inside it follow it, up to this index */
    /* Its nodes' ids. The first `own_count` are in none of the domains inside it. */
    const uint32_t *nodes;
    uint32_t node_count, own_count;
} snug_network_domain;

typedef struct snug_network {
    snug_symbol levels[SNUG_LEVEL_SLOTS]; /* label keys, widest first */
    int level_count;
    snug_network_domain *domains; /* the whole cluster first; siblings by level, then by value */
    uint32_t domain_count;
    uint32_t *domain_of; /* by node id: the narrowest that it is in */
} snug_network;

/*
 * The domains of the view's nodes, in the scope's arena. The levels are the cluster's setting, or
 * else the zone and the well-known labels that some node has. An `extra` label that is no level
 * becomes one, below those levels that split none of its values. Any of them may be NULL.
 */
snug_result snug_network_of(const snug_view *view, snug_scope *scope, const char *const *extra,
                            size_t extra_count, snug_network *network);

/* The level of a label, or SNUG_WHOLE_CLUSTER if it is NULL or none. */
int snug_network_level(const snug_network *network, const char *key);

/* The node's domain at that level, or NULL if it lacks the label. */
const snug_network_domain *snug_network_find(const snug_network *network, uint32_t node, int level);

/* Visits the domains directly inside one. */
#define SNUG_EACH_SUBDOMAIN(child, network, domain)                                                \
    for (const snug_network_domain *child = (domain) + 1; /* NOLINT(bugprone-macro-parentheses) */ \
         (child) < (network)->domains + (domain)->end;                                             \
         (child) = (network)->domains + (child)->end)

/* The values of its path, such as "us-east-1a/rack-3". */
void snug_network_format(snug_text *out, const snug_network *network,
                         const snug_network_domain *domain);

/*
 * How many domains of each level the nodes are in. Nodes may repeat. Where nodes lack a label,
 * nothing says that they are close, so each of their narrower domains counts, or else each node.
 */
snug_result snug_network_spread(const snug_network *network, const uint32_t *nodes, size_t count,
                                uint32_t spread[SNUG_LEVEL_SLOTS]);
