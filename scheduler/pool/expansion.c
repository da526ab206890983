#include "scheduler/pool/expansion.h"

#include <math.h>

#include "scheduler/model/cluster/gang_index.h"
#include "scheduler/pool/prediction.h"
#include "scheduler/pool/price.h"
#include "scheduler/rules/fit.h"

/* The value of the label on the nodes of the gang's bound members, or NULL. */
static snug_symbol domain_of(const snug_cluster *cluster, const snug_gang_mark *gang)
{
    for (const snug_record *record = snug_gang_index_first(cluster, gang->group); record != NULL;
         record = record->next_in_gang) {
        if (record->assignment == NULL || record->assignment->state != SNUG_ASSIGNMENT_BOUND ||
            record->pod->terminating || record->pod->gpu.resource == NULL ||
            record->pod->gang->name != gang->name)
            continue;
        const snug_machine *machine = cluster->nodes[record->assignment->node]->machine;
        snug_symbol value = machine ? snug_labels_get(machine->labels, gang->rule.within) : NULL;
        if (value != NULL)
            return value;
    }
    return NULL;
}

/* A template may lack a label that its nodes get once they run, so that is only a doubt. */
static snug_result judge_domain(const snug_cluster *cluster, const snug_pod *pod,
                                const snug_machine *machine, snug_arena *arena,
                                snug_expansion *expansion, bool *refused)
{
    if (pod->gang == NULL || (pod->gpu.resource == NULL && !pod->claims_gpus))
        return SNUG_OK;
    const snug_domain_rule *rule = &pod->gang->rule;
    snug_symbol value = rule->within ? snug_labels_get(machine->labels, rule->within) : NULL;
    if ((rule->within && value == NULL) ||
        (rule->segment_within && snug_labels_get(machine->labels, rule->segment_within) == NULL))
        expansion->in_doubt = true;
    snug_symbol required = value ? domain_of(cluster, pod->gang) : NULL;
    *refused = required != NULL && required != value;
    if (*refused && expansion->refused++ == 0)
        SNUG_KEEP(expansion->rejection,
                  snug_arena_printf(arena, "%s/%s: its gang runs within %s=%s",
                                    pod->namespace_name->text, pod->name, rule->within->text,
                                    required->text));
    return SNUG_OK;
}

static snug_result judge_pod(const snug_cluster *cluster, const snug_view *view,
                             const Snug__K8s__Pod *message, snug_scope *scope,
                             snug_expansion *expansion, snug_error *error)
{
    const snug_node *node = snug_view_node(view, 0);
    snug_incoming_pod pod;
    SNUG_TRY(snug_incoming_pod_compile(scope, message, &pod, error));
    bool refused = false;
    SNUG_TRY(judge_domain(cluster, &pod.pod, node->machine, scope->arena, expansion, &refused));
    /* The autoscaler has judged everything else. */
    if (refused || (pod.pod.gpu.demand == 0 && pod.pod.gpu.bad_demand == NULL))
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

static snug_result judge(const snug_cluster *cluster, const snug_pools *pools,
                         const snug_siblings *siblings, snug_scope *scope,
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
        SNUG_TRY_AT(judge_pod(cluster, &view, expansion->pods[i], scope, expansion, error), error,
                    "pod[%zu]", i);
    const size_t helped = expansion->pod_count - expansion->refused;
    const snug_price price = snug_machine_price(type, machine);
    expansion->cost = (price.known ? price.per_hour : INFINITY) *
                      (double)(expansion->node_count > 1 ? expansion->node_count : 1) /
                      (double)(helped > 1 ? helped : 1);
    return SNUG_OK;
}

/* 3 when it suits all its pods, 2 when that is in doubt, 1 when it suits some, 0 when none. */
static int grade(const snug_expansion *expansion)
{
    if (expansion->refused == 0)
        return expansion->in_doubt ? 2 : 3;
    return expansion->refused < expansion->pod_count;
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
            SNUG_TRY_AT(judge(cluster, &pools, &siblings, scope, each, error), error,
                        "options[%zu]", i);
        if (grade(each) > grade(best) || (grade(each) == grade(best) && each->cost < best->cost))
            best = each;
    }
    /* Two small nodes often cost what one large one does, give or take a rounding error. */
    for (snug_expansion *each = expansions; each < expansions + count; each++)
        each->best =
            grade(each) > 0 && grade(each) == grade(best) && each->cost <= best->cost * (1 + 1e-9);
    return SNUG_OK;
}
