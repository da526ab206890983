/* Label selectors and node selector terms, in one form. */
#pragma once

#include "scheduler/model/k8s/labels.h"

typedef enum snug_operator {
    SNUG_OP_IN,
    SNUG_OP_NOT_IN,
    SNUG_OP_EXISTS,
    SNUG_OP_DOES_NOT_EXIST,
    SNUG_OP_GREATER,
    SNUG_OP_LESS,
    SNUG_OP_NEVER, /* malformed; kube-scheduler lets it match nothing */
} snug_operator;

typedef struct snug_requirement {
    snug_symbol key;
    snug_operator op;
    bool on_name; /* from matchFields: it reads the node's name, not a label */
    snug_symbol *values;
    size_t value_count;
    int64_t bound; /* of Gt and Lt */
} snug_requirement;

/* All of its requirements must hold, so an empty one matches everything. */
typedef struct snug_selector {
    snug_requirement *requirements;
    size_t count;
    bool matches_nothing;
} snug_selector;

/* Any one of its terms must match. */
typedef struct snug_node_terms {
    snug_selector *terms;
    size_t count;
} snug_node_terms;

/* An absent selector matches nothing. */
snug_result snug_selector_compile(snug_scope *scope, const Snug__K8s__LabelSelector *message,
                                  snug_selector *selector);

/* Adds `key In (value)`. */
snug_result snug_selector_require(snug_scope *scope, snug_selector *selector, const char *key,
                                  const char *value);

snug_result snug_selector_add(snug_scope *scope, snug_selector *selector,
                              const Snug__K8s__Requirement *message);

snug_result snug_node_terms_compile(snug_scope *scope, const Snug__K8s__NodeSelector *message,
                                    snug_node_terms *terms);

/* `value` is the label's, or NULL where the label is absent. */
bool snug_requirement_holds(const snug_requirement *requirement, snug_symbol value);

/* The first requirement that does not hold, or NULL. `name` is only for a node's selector. */
const snug_requirement *snug_selector_unmet(const snug_selector *selector, snug_labels labels,
                                            snug_symbol name);

bool snug_selector_matches(const snug_selector *selector, snug_labels labels);
bool snug_node_terms_match(const snug_node_terms *terms, snug_labels labels, snug_symbol name);

/* In kubectl's syntax: app=web,zone in (a,b),!spot. */
void snug_requirement_format(snug_text *out, const snug_requirement *requirement);
void snug_selector_format(snug_text *out, const snug_selector *selector);
