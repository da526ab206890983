#include "tests/unit/dra/support.h"

const char *dra_outcome(fixture *world, snug_fit *fit, const char *node)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    const snug_node *found = snug_view_find(fit->cycle.view, node);
    snug_rejection why;
    fixture_ok(snug_fit_check(fit, found, &why), NULL);
    if (why.reason != SNUG_FITS) {
        snug_text_printf(&text, "%s: ", snug_reason_name(why.reason));
        snug_fit_describe(fit, found, why, SNUG_WORDING_DETAILED, &text);
        return snug_text_take(&text, &world->arena);
    }
    snug_placement placement;
    fixture_ok(snug_place(fit, found, &placement), NULL);
    const snug_grants *grants = placement.grants;
    if (fit->cycle.unchecked.count > 0 && (grants == NULL || grants->is_unchecked))
        return snug_arena_printf(&world->arena, "unchecked: %s", fit->cycle.unchecked.items[0]);
    snug_gpu_mask_format(&text, placement.choice.gpus);
    for (size_t i = 0; grants != NULL && i < grants->count; i++)
        snug_text_printf(&text, "%s%s=%s", text.length ? " " : "", grants->items[i].request,
                         grants->items[i].name.device);
    return snug_text_take(&text, &world->arena);
}
