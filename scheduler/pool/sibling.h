/* What a running node shows of the next one of its instance type. */
#pragma once

#include "scheduler/pool/node_template.h"
#include "scheduler/pool/pool.h"

/* One node that is fully up, for each pool and type. */
typedef struct snug_siblings {
    struct snug_sibling {
        const snug_node_pool *pool;
        const char *type;
        const snug_machine *machine;
    } * items;
    size_t count;
} snug_siblings;

snug_result snug_siblings_find(const snug_pools *pools, snug_arena *arena, snug_siblings *siblings);

/* The pool's own node of the type, or NULL. */
const snug_machine *snug_sibling_in(const snug_siblings *siblings, const snug_node_pool *pool,
                                    const char *type);

/* From the pool's own: how its GPUs are offered, and what is really left for pods. */
snug_result snug_sibling_copy_amounts(const snug_machine *sibling, const snug_node_pool *pool,
                                      const snug_instance_type *type, snug_scope *scope,
                                      snug_node_template *template);

/* Links and hardware labels, from any pool's node of the type. */
snug_result snug_siblings_copy_hardware(const snug_siblings *siblings,
                                        const snug_instance_type *type, snug_scope *scope,
                                        snug_node_template *template);

/* Those, and from the pool's own node what else is added after boot. */
snug_result snug_siblings_copy_labels_and_taints(const snug_siblings *siblings,
                                                 const snug_node_pool *pool,
                                                 const snug_instance_type *type, snug_scope *scope,
                                                 snug_node_template *template);
