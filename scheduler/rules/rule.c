#include "scheduler/rules/rule.h"

struct others {
    const snug_assignment *own;
    snug_pod_visitor visitor;
};

static snug_result visit_if_other(void *context, const snug_assignment *assignment,
                                  const snug_pod_term *term)
{
    const struct others *others = context;
    if (others->own != NULL && others->own->pod == assignment->pod)
        return SNUG_OK;
    return others->visitor.visit(others->visitor.context, assignment, term);
}

snug_result snug_cycle_matching(const snug_cycle *cycle, const snug_selector *selector,
                                snug_symbol namespace_name, snug_pod_visitor visitor)
{
    struct others others = { cycle->own, visitor };
    return snug_view_matching(cycle->view, selector, namespace_name,
                              (snug_pod_visitor){ visit_if_other, &others });
}

snug_result snug_cycle_repelling(const snug_cycle *cycle, snug_pod_visitor visitor)
{
    struct others others = { cycle->own, visitor };
    return snug_view_repelling(cycle->view, cycle->incoming->pod.labels,
                               (snug_pod_visitor){ visit_if_other, &others });
}

snug_result snug_prepare_for_whole_gpus(snug_cycle *cycle, void **state)
{
    if (cycle->incoming->pod.gpu.resource != NULL && cycle->incoming->pod.gpu.percent == 0)
        *state = cycle;
    return SNUG_OK;
}

snug_result snug_prepare_for_any_gpus(snug_cycle *cycle, void **state)
{
    if (cycle->incoming->pod.gpu.resource != NULL)
        *state = cycle;
    return SNUG_OK;
}
