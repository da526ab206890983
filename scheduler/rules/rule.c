#include "scheduler/rules/rule.h"

struct others {
    const snug_claim *own;
    snug_pod_visitor visitor;
};

static snug_result visit_if_other(void *context, const snug_claim *claim, const snug_pod_term *term)
{
    const struct others *others = context;
    if (others->own != NULL && others->own->pod == claim->pod)
        return SNUG_OK;
    return others->visitor.visit(others->visitor.context, claim, term);
}

snug_result snug_question_matching(const snug_question *question, const snug_selector *selector,
                                   snug_symbol namespace_name, snug_pod_visitor visitor)
{
    struct others others = { question->own, visitor };
    return snug_view_matching(question->view, selector, namespace_name,
                              (snug_pod_visitor){ visit_if_other, &others });
}

snug_result snug_question_repelling(const snug_question *question, snug_pod_visitor visitor)
{
    struct others others = { question->own, visitor };
    return snug_view_repelling(question->view, question->candidate->pod.labels,
                               (snug_pod_visitor){ visit_if_other, &others });
}

snug_result snug_prepare_for_whole_gpus(snug_question *question, void **state)
{
    if (question->candidate->pod.gpu.resource != NULL && question->candidate->pod.gpu.percent == 0)
        *state = question;
    return SNUG_OK;
}

snug_result snug_prepare_for_any_gpus(snug_question *question, void **state)
{
    if (question->candidate->pod.gpu.resource != NULL)
        *state = question;
    return SNUG_OK;
}
