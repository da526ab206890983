#include "scheduler/reply/chief_rejection.h"

/* Nodes without GPUs are no news, and one that only pods keep it off says the most. */
static int weight_of(snug_rejection why)
{
    if ((why.reason == SNUG_GPUS_ABSENT || why.reason == SNUG_DEVICES_ABSENT) && why.have == 0)
        return 0;
    return snug_reason_yields_to_eviction(why.reason) ? 2 : 1;
}

snug_result snug_reply_chief_rejection(const snug_fit *fit, const snug_rejections *rejections,
                                       snug_arena *arena, char **reason, char **message)
{
    const snug_view *view = fit->cycle.view;
    size_t counts[SNUG_REASON_COUNT] = { 0 }, best = 0;
    for (size_t id = 0; id < view->node_count; id++)
        counts[snug_rejection_of(rejections, id).reason]++;
    snug_rejection chief = { SNUG_FITS };
    for (size_t id = 0; id < view->node_count; id++) {
        const snug_rejection why = snug_rejection_of(rejections, id);
        if (why.reason == SNUG_FITS)
            continue;
        const int order = chief.reason == SNUG_FITS ? 1 : weight_of(why) - weight_of(chief);
        if (order > 0 || (order == 0 && counts[why.reason] > counts[chief.reason])) {
            chief = why;
            best = id;
        }
    }
    if (chief.reason == SNUG_FITS) {
        *reason = "";
        *message = "the cluster has no nodes";
        return SNUG_OK;
    }
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_fit_describe(fit, view->nodes[best], chief, SNUG_WORDING_GROUPED, &text);
    *reason = (char *)snug_reason_name(chief.reason);
    SNUG_KEEP(*message, snug_text_take(&text, arena));
    return SNUG_OK;
}
