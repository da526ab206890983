#include "scheduler/pool/expansion.h"

#include <math.h>

#include "scheduler/pool/prediction.h"
#include "scheduler/pool/price.h"
#include "scheduler/rules/fit.h"

static snug_result judge_pod(const snug_view *view, const Snug__K8s__Pod *message,
                             snug_scope *scope, snug_expansion *expansion, snug_error *error)
{
    const snug_node *node = snug_view_node(view, 0);
    snug_incoming_pod pod;
    SNUG_TRY(snug_incoming_pod_compile(scope, message, &pod, error));
    /* The autoscaler has judged everything else. */
    if (pod.pod.gpu.demand == 0 && pod.pod.gpu.bad_demand == NULL)
        return SNUG_OK;
    snug_fit *fit;
    snug_rejection why;
    SNUG_TRY(
        snug_fit_prepare(view, &pod, scope, (snug_fit_options){ .gpu_rules_only = true }, &fit));
    SNUG_TRY(snug_fit_check(fit, node, &why));
    if (why.reason == SNUG_FITS || expansion->refused++ > 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s/%s: ", pod.pod.namespace_name->text, pod.pod.name);
    snug_fit_describe(fit, node, why, SNUG_WORDING_DETAILED, &text);
    SNUG_KEEP(expansion->rejection, snug_text_take(&text, scope->arena));
    return SNUG_OK;
}

static snug_result judge(const snug_pools *pools, const snug_siblings *siblings, snug_scope *scope,
                         snug_expansion *expansion, snug_error *error)
{
    snug_machine stated;
    const snug_machine *machine = &stated;
    SNUG_TRY_AT(snug_machine_compile(scope, expansion->node, &stated, error), error, "node");
    snug_instance_type unlisted = SNUG__V1__INSTANCE_TYPE__INIT;
    unlisted.name = (char *)snug_machine_type(machine);
    const snug_instance_type *type = snug_catalog_find(&pools->catalog, unlisted.name);
    type = type ? type : &unlisted;
    if (!snug_is_empty(type->name))
        SNUG_TRY(snug_predict_links(siblings, type, scope, &machine, error));

    static const snug_cluster empty;
    snug_view view = snug_view_of(&empty, scope->arena);
    uint32_t id;
    SNUG_TRY(snug_view_put_machine(&view, machine, &id));
    for (size_t i = 0; i < expansion->pod_count; i++)
        SNUG_TRY_AT(judge_pod(&view, expansion->pods[i], scope, expansion, error), error,
                    "pod[%zu]", i);
    const size_t helped = expansion->pod_count - expansion->refused;
    const snug_price price = snug_machine_price(type, machine);
    expansion->cost = (price.known ? price.per_hour : INFINITY) *
                      (double)(expansion->node_count > 1 ? expansion->node_count : 1) /
                      (double)(helped > 1 ? helped : 1);
    return SNUG_OK;
}

/* 2 when it suits all its pods, 1 when some, 0 when none. */
static int grade(const snug_expansion *expansion)
{
    return expansion->refused == 0 ? 2 : expansion->refused < expansion->pod_count;
}

snug_result snug_expansions_choose(const snug_cluster *cluster, snug_expansion *expansions,
                                   size_t count, snug_scope *scope, snug_error *error)
{
    snug_pools pools;
    snug_siblings siblings;
    SNUG_TRY(snug_pools_read(cluster, &(snug_pool_request){ .only_these_pools = true }, scope,
                             &pools, error));
    SNUG_TRY(snug_siblings_find(&pools, scope->arena, &siblings));
    const snug_expansion *best = expansions;
    for (size_t i = 0; i < count; i++) {
        snug_expansion *each = &expansions[i];
        each->cost = INFINITY;
        if (each->node != NULL)
            SNUG_TRY_AT(judge(&pools, &siblings, scope, each, error), error, "options[%zu]", i);
        if (grade(each) > grade(best) || (grade(each) == grade(best) && each->cost < best->cost))
            best = each;
    }
    /* Two small nodes often cost what one large one does, give or take a rounding error. */
    for (snug_expansion *each = expansions; each < expansions + count; each++)
        each->best =
            grade(each) > 0 && grade(each) == grade(best) && each->cost <= best->cost * (1 + 1e-9);
    return SNUG_OK;
}
