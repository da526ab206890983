#include "scheduler/model/k8s/labels.h"

/* Beyond this many, keys are hashed: a pod's author can write 100,000. */
enum {
    MOST_SEARCHED = 256
};

static snug_result note_key(snug_table *seen, snug_symbol key, bool *is_new)
{
    const size_t length = strlen(key->text);
    *is_new = snug_table_find(seen, key->text, length) == NULL;
    snug_entry *entry;
    SNUG_NEW(seen->arena, entry, 1);
    return *is_new ? snug_table_add(seen, entry, key->text, length) : SNUG_OK;
}

snug_result snug_labels_compile(snug_scope *scope, Snug__K8s__StringEntry *const *entries,
                                size_t count, snug_labels *labels)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_table seen = { .arena = &scratch };
    labels->count = 0;
    SNUG_NEW(scope->arena, labels->items, count);
    for (size_t i = 0; i < count; i++) {
        snug_label *label = &labels->items[labels->count];
        SNUG_TRY(snug_intern(scope, entries[i]->key, &label->key));
        SNUG_TRY(snug_intern(scope, entries[i]->value, &label->value));
        /* Protobuf can repeat a key, which would put the pod into an index twice. */
        bool is_new;
        if (count > MOST_SEARCHED)
            SNUG_TRY(note_key(&seen, label->key, &is_new));
        else
            is_new = snug_labels_get(*labels, label->key) == NULL;
        labels->count += is_new;
    }
    return SNUG_OK;
}
