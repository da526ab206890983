/* A pool's node of one instance type, before it has a zone or a capacity type. */
#pragma once

#include "scheduler/pool/sibling.h"

/* Each source overrides the last: the catalog's figures, a running node, what the user states. */
snug_result snug_predict_node(const snug_node_pool *pool, const snug_instance_type *type,
                              const snug_siblings *siblings, snug_scope *scope,
                              snug_node_template *template, snug_error *error);

/* Gives the template the links that a user's catalog states for the type, if any. */
snug_result snug_predict_links(const snug_instance_type *type, snug_scope *scope,
                               snug_node_template *template);
