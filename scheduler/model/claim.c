#include "scheduler/model/claim.h"

#include "scheduler/model/names.h"
#include <stdlib.h>

snug_result snug_claims_reserve(snug_claims *claims, snug_arena *arena)
{
    if (claims->count < claims->capacity)
        return SNUG_OK;
    const size_t capacity = 2 * claims->count + 4;
    snug_claim **items;
    if (arena == NULL) {
        SNUG_KEEP(items, realloc(claims->items, capacity * sizeof *items));
    } else {
        SNUG_NEW(arena, items, capacity);
        for (size_t i = 0; i < claims->count; i++)
            items[i] = claims->items[i];
    }
    claims->items = items;
    claims->capacity = capacity;
    return SNUG_OK;
}

size_t snug_claims_find(const snug_claims *claims, const snug_pod *pod)
{
    size_t at = 0;
    while (at < claims->count && claims->items[at]->pod != pod)
        at++;
    return at;
}

void snug_claims_remove(snug_claims *claims, const snug_pod *pod)
{
    const size_t at = snug_claims_find(claims, pod);
    if (at == claims->count)
        return;
    claims->count--;
    memmove(claims->items + at, claims->items + at + 1,
            (claims->count - at) * sizeof *claims->items);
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
