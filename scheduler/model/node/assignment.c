#include "scheduler/model/node/assignment.h"

#include "scheduler/model/k8s/names.h"
#include <stdlib.h>

snug_result snug_assignments_reserve(snug_assignments *assignments, snug_arena *arena)
{
    if (assignments->count < assignments->capacity)
        return SNUG_OK;
    const size_t capacity = 2 * assignments->count + 4;
    snug_assignment **items;
    if (arena == NULL) {
        SNUG_KEEP(items, realloc(assignments->items, capacity * sizeof *items));
    } else {
        SNUG_NEW(arena, items, capacity);
        for (size_t i = 0; i < assignments->count; i++)
            items[i] = assignments->items[i];
    }
    assignments->items = items;
    assignments->capacity = capacity;
    return SNUG_OK;
}

snug_result snug_assignments_add(snug_assignments *assignments, snug_assignment *assignment,
                                 snug_arena *arena)
{
    SNUG_TRY(snug_assignments_reserve(assignments, arena));
    assignments->items[assignments->count++] = assignment;
    return SNUG_OK;
}

size_t snug_assignments_find(const snug_assignments *assignments, const snug_pod *pod)
{
    size_t at = 0;
    while (at < assignments->count && assignments->items[at]->pod != pod)
        at++;
    return at;
}

void snug_assignments_remove(snug_assignments *assignments, const snug_pod *pod)
{
    const size_t at = snug_assignments_find(assignments, pod);
    if (at == assignments->count)
        return;
    assignments->count--;
    memmove(assignments->items + at, assignments->items + at + 1,
            (assignments->count - at) * sizeof *assignments->items);
}

bool snug_hold_read(const Snug__K8s__ObjectMeta *meta, const char **node, snug_gpu_mask *gpus)
{
    const char *text = snug_meta_annotation(meta, SNUG_ANNOTATION_HOLD);
    const char *at = text ? strchr(text, '@') : NULL;
    char indices[3 * SNUG_MAX_GPUS] = "";
    if (at == NULL || (size_t)(at - text) >= sizeof indices)
        return false;
    memcpy(indices, text, (size_t)(at - text));
    *node = at + 1;
    return snug_gpu_mask_parse(indices, gpus) && *gpus != 0 && !snug_is_empty(*node);
}

void snug_hold_format(snug_text *out, const char *node, snug_gpu_mask gpus)
{
    snug_gpu_mask_format(out, gpus);
    snug_text_printf(out, "@%s", node);
}
