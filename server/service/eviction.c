#include "server/service/eviction.h"

#include "server/system/clock.h"

bool snug_may_begin_eviction(snug_service *service)
{
    SNUG_TRACKED_LOCK(service, pods);
    const int64_t now = snug_monotonic_ms();
    const double per_minute = service->evict_rate;
    const double earned = per_minute * (double)(now - pods->allowance_at) / 60000;
    pods->allowance = pods->allowance_at == 0 || pods->allowance + earned > per_minute
                          ? per_minute
                          : pods->allowance + earned;
    pods->allowance_at = now;
    return pods->allowance >= 1;
}

void snug_count_eviction_attempt(snug_service *service)
{
    SNUG_TRACKED_LOCK(service, pods);
    pods->allowance--;
    snug_metrics_count(&service->metrics, SNUG_COUNTER_EVICTION_ATTEMPT);
}

static snug_result prepare(snug_fit *fit, snug_preempt_policy policy, snug_preemptor **preemptor)
{
    policy.by_eviction = true;
    SNUG_NEW(fit->cycle.scope->arena, *preemptor, 1);
    return snug_preemptor_prepare(fit, policy, *preemptor);
}

static bool takes_only_holders(const snug_option *option)
{
    for (size_t i = 0; i < option->victim_count; i++)
        if ((option->victims[i].assignment->gpus & option->choice.gpus) == 0)
            return false;
    return true;
}

snug_result snug_eviction_options(snug_fit *fit, snug_preempt_policy policy,
                                  snug_eviction_request request, snug_options *options)
{
    const snug_view *view = fit->cycle.view;
    snug_bitset requested, searched;
    SNUG_TRY(snug_bitset_init(&requested, view->arena, view->node_count));
    SNUG_TRY(snug_bitset_init(&searched, view->arena, view->node_count));
    for (size_t i = 0; i < request.node_count; i++) {
        const snug_node *node = snug_view_find(view, request.nodes[i]);
        if (node != NULL) {
            snug_bitset_add(&requested, node->id);
            snug_bitset_add(&searched, node->id);
        }
    }
    /* Where kube-scheduler has already preempted for the pod, its victims are worth waiting for. */
    const snug_assignment *own = fit->cycle.own;
    if (own != NULL && snug_view_node(view, own->node) != NULL)
        snug_bitset_add(&searched, own->node);

    snug_preemptor *preemptor;
    SNUG_TRY(prepare(fit, policy, &preemptor));
    SNUG_TRY(snug_options_among(preemptor, &searched, options));
    size_t kept = 0;
    for (size_t i = 0; i < options->count; i++) {
        const snug_option *option = &options->items[i];
        if (option->victim_count == 0 ||
            (snug_bitset_has(&requested, option->node->id) && takes_only_holders(option)))
            options->items[kept++] = *option;
    }
    options->count = kept;
    return SNUG_OK;
}

/* A share needs only some of its GPU's holders gone, so which is worked out afresh. */
static snug_result progress_of_share(snug_preemptor *preemptor, const snug_node *node,
                                     snug_hold_state *state, snug_option *option)
{
    SNUG_TRY(snug_option_on(preemptor, node, (snug_proposal){ 0 }, snug_effort_among(1), option));
    if (!option->possible && option->spared.immunity == SNUG_IMMUNE_STUCK)
        *state = SNUG_HOLD_STUCK;
    if (!option->possible)
        return SNUG_OK;
    if (option->victim_count == 0)
        *state = option->awaited.count > 0 ? SNUG_HOLD_DRAINING : SNUG_HOLD_CLEAR;
    else if (option->choice.gpus == preemptor->fit->cycle.own->gpus && takes_only_holders(option))
        *state = SNUG_HOLD_OCCUPIED;
    return SNUG_OK;
}

snug_result snug_eviction_progress(snug_fit *fit, snug_preempt_policy policy,
                                   snug_hold_state *state, snug_option *option)
{
    const snug_assignment *hold = fit->cycle.own;
    const snug_node *node = snug_view_node(fit->cycle.view, hold->node);
    *state = SNUG_HOLD_BROKEN;
    *option = (snug_option){ node };
    if (node == NULL || hold->gpus != hold->stated)
        return SNUG_OK;

    snug_preemptor *preemptor;
    SNUG_TRY(prepare(fit, policy, &preemptor));
    if (hold->pod->gpu.percent != 0)
        return progress_of_share(preemptor, node, state, option);
    char **staying = NULL;
    size_t count = 0;
    for (size_t i = 0; i < node->assignments.count; i++) {
        const snug_assignment *assignment = node->assignments.items[i];
        if ((assignment->gpus & hold->gpus) == 0 || snug_is_leaving(assignment))
            continue;
        if (assignment->stuck)
            *state = SNUG_HOLD_STUCK;
        if (!snug_is_target(preemptor, assignment))
            return SNUG_OK;
        SNUG_PUSH(fit->cycle.scope->arena, staying, count, (char *)assignment->pod->key);
    }
    if (count == 0) {
        *state = node->taken & hold->gpus ? SNUG_HOLD_DRAINING : SNUG_HOLD_CLEAR;
        return SNUG_OK;
    }
    snug_rejection why;
    SNUG_TRY(snug_fit_check(fit, node, &why));
    if (why.reason == SNUG_FITS) {
        *state = SNUG_HOLD_CLEAR;
        return SNUG_OK;
    }
    /* Judged afresh, because things change, and whoever can edit the pod can write a hold. */
    SNUG_TRY(snug_option_on(preemptor, node, (snug_proposal){ staying, count, true },
                            snug_effort_among(1), option));
    if (option->possible && option->victim_count == count &&
        snug_gpu_meets(node->machine->gpus.topology, hold->gpus, hold->pod->gpu.demand))
        *state = SNUG_HOLD_OCCUPIED;
    return SNUG_OK;
}
