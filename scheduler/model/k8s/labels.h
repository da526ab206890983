/* An object's labels. */
#pragma once

#include "scheduler/base/symbol.h"
#include "scheduler/model/k8s/message.h"

typedef struct snug_label {
    snug_symbol key, value;
} snug_label;

typedef struct snug_labels {
    snug_label *items;
    size_t count;
} snug_labels;

snug_result snug_labels_compile(snug_scope *scope, Snug__K8s__StringEntry *const *entries,
                                size_t count, snug_labels *labels);

/* NULL when there is no such label. */
static inline snug_symbol snug_labels_get(snug_labels labels, snug_symbol key)
{
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i].key == key)
            return labels.items[i].value;
    return NULL;
}
