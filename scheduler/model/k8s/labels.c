#include "scheduler/model/k8s/labels.h"

#include "scheduler/base/dictionary.h"

/* Beyond this many, keys are hashed: a pod's author can write 100,000. */
enum {
    MOST_SEARCHED = 256
};

snug_result snug_labels_compile(snug_scope *scope, Snug__K8s__StringEntry *const *entries,
                                size_t count, snug_labels *labels)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_dictionary seen = { .by_key.arena = &scratch };
    labels->count = 0;
    SNUG_NEW(scope->arena, labels->items, count);
    for (size_t i = 0; i < count; i++) {
        snug_label *label = &labels->items[labels->count];
        SNUG_TRY(snug_intern(scope, entries[i]->key, &label->key));
        SNUG_TRY(snug_intern(scope, entries[i]->value, &label->value));
        /* Protobuf can repeat a key, which would put the pod into an index twice. */
        if (count <= MOST_SEARCHED) {
            labels->count += snug_labels_get(*labels, label->key) == NULL;
            continue;
        }
        SNUG_ENSURE(snug_dictionary_hold(&seen, &label->key, sizeof(snug_symbol)) != 0,
                    SNUG_ERR_NO_MEMORY);
        labels->count = snug_table_count(&seen.by_key);
    }
    return SNUG_OK;
}
