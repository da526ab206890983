/* matchLabelKeys and mismatchLabelKeys become part of their selector, with the pod's own values. */
#include "scheduler/admission/edit.h"
#include "scheduler/admission/steps.h"

struct merger {
    snug_arena *arena;
    const Snug__K8s__ObjectMeta *meta;
};

static snug_result merge_keys(struct merger merger, Snug__K8s__LabelSelector *selector,
                              char *const *keys, size_t key_count, char *operator_name)
{
    Snug__K8s__Requirement **added = NULL;
    size_t count = 0;
    for (size_t i = 0; selector != NULL && i < key_count; i++) {
        const char *label = snug_meta_label(merger.meta, keys[i]);
        if (label == NULL)
            continue;
        Snug__K8s__Requirement *requirement;
        char *value;
        SNUG_KEEP(requirement, snug_message_new(&snug__k8s__requirement__descriptor, merger.arena));
        SNUG_KEEP(value, snug_arena_strdup(merger.arena, label));
        requirement->key = keys[i];
        requirement->operator_ = operator_name;
        SNUG_PUSH(merger.arena, requirement->values, requirement->n_values, value);
        SNUG_PUSH(merger.arena, added, count, requirement);
    }
    if (count > 0)
        SNUG_EXTEND(merger.arena, selector->matchexpressions, selector->n_matchexpressions, added,
                    count);
    return SNUG_OK;
}

static snug_result merge_term(struct merger merger, Snug__K8s__PodAffinityTerm *term)
{
    if (term == NULL)
        return SNUG_OK;
    SNUG_TRY(merge_keys(merger, term->labelselector, term->matchlabelkeys, term->n_matchlabelkeys,
                        "In"));
    return merge_keys(merger, term->labelselector, term->mismatchlabelkeys,
                      term->n_mismatchlabelkeys, "NotIn");
}

static snug_result merge_affinity(struct merger merger, Snug__K8s__PodAffinity *affinity)
{
    if (affinity == NULL)
        return SNUG_OK;
    for (size_t i = 0; i < affinity->n_requiredduringschedulingignoredduringexecution; i++)
        SNUG_TRY(merge_term(merger, affinity->requiredduringschedulingignoredduringexecution[i]));
    for (size_t i = 0; i < affinity->n_preferredduringschedulingignoredduringexecution; i++)
        SNUG_TRY(merge_term(
            merger, affinity->preferredduringschedulingignoredduringexecution[i]->podaffinityterm));
    return SNUG_OK;
}

snug_result snug_admit_label_keys(const snug_admission *admission, Snug__K8s__Pod *pod,
                                  snug_error *error SNUG_UNUSED)
{
    const struct merger merger = { admission->arena, pod->metadata };
    for (size_t i = 0; i < pod->spec->n_topologyspreadconstraints; i++) {
        Snug__K8s__TopologySpreadConstraint *spread = pod->spec->topologyspreadconstraints[i];
        SNUG_TRY(merge_keys(merger, spread->labelselector, spread->matchlabelkeys,
                            spread->n_matchlabelkeys, "In"));
    }
    if (pod->spec->affinity == NULL)
        return SNUG_OK;
    SNUG_TRY(merge_affinity(merger, pod->spec->affinity->podaffinity));
    return merge_affinity(merger, pod->spec->affinity->podantiaffinity);
}
