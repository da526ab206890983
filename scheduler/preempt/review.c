#include "scheduler/preempt/options.h"

/* The proposed pods that snug may evict, or that are leaving anyway. */
struct proposed {
    snug_assignment **assignments;
    char **uids;
    size_t count;
};

static snug_result find_proposed(const snug_preemptor *preemptor, const snug_node *node,
                                 char *const *uids, size_t count, struct proposed *proposed)
{
    snug_arena *arena = preemptor->fit->cycle.scope->arena;
    SNUG_NEW(arena, proposed->assignments, node->assignments.count);
    SNUG_NEW(arena, proposed->uids, node->assignments.count);
    for (size_t c = 0; c < node->assignments.count; c++) {
        snug_assignment *assignment = node->assignments.items[c];
        size_t at = 0;
        while (at < count && !snug_equal(uids[at], assignment->pod->key))
            at++;
        if (at == count || !(assignment->pod->terminating || snug_is_target(preemptor, assignment)))
            continue;
        proposed->assignments[proposed->count] = assignment;
        proposed->uids[proposed->count++] = uids[at];
    }
    return SNUG_OK;
}

/* A node can attach only so many volumes, and snug does not know how many. */
static bool attaches_volumes(const snug_incoming_pod *incoming)
{
    const Snug__K8s__PodSpec *spec = snug_pod_spec(incoming->message);
    for (size_t i = 0; i < spec->n_volumes; i++)
        if (spec->volumes[i]->volumesource && spec->volumes[i]->volumesource->persistentvolumeclaim)
            return true;
    return false;
}

/* Keeps in `proposed` the pods that kube-scheduler can have had no reason for that snug knows. */
static snug_result keep_unexplained(snug_fit *fit, const snug_node *node, struct proposed *proposed)
{
    snug_trial trial;
    SNUG_TRY(snug_trial_begin(fit, node, &trial));
    for (size_t i = 0; i < proposed->count; i++)
        SNUG_TRY(snug_trial_remove(&trial, proposed->assignments[i]));
    size_t kept = 0;
    for (size_t i = 0; i < proposed->count; i++) {
        SNUG_TRY(snug_trial_restore(&trial, proposed->assignments[i]));
        if (snug_trial_passes_kube_scheduler(&trial))
            proposed->uids[kept++] = proposed->uids[i];
        SNUG_TRY(snug_trial_remove(&trial, proposed->assignments[i]));
    }
    for (size_t i = 0; i < proposed->count; i++)
        SNUG_TRY(snug_trial_restore(&trial, proposed->assignments[i]));
    proposed->count = kept;
    return snug_trial_end(&trial);
}

snug_result snug_review(const snug_reviewer *reviewer, const snug_node *node, char *const *uids,
                        size_t count, snug_option *option)
{
    snug_preemptor *preemptor = reviewer->whole;
    snug_fit *fit = preemptor->fit;
    struct proposed proposed = { 0 };
    SNUG_TRY(find_proposed(preemptor, node, uids, count, &proposed));
    snug_rejection why;
    SNUG_TRY(snug_fit_check(fit, node, &why));
    if (why.reason == SNUG_ADMISSION_PENDING)
        why = SNUG_NO_REJECTION;

    /* kube-scheduler, which may be newer, offers a node that snug would reject even empty. */
    const bool overruled = reviewer->gpus_only != NULL && why.reason != SNUG_FITS &&
                           !snug_reason_yields_to_eviction(why.reason);
    /* Or it wants victims where snug sees no need. Had any been gone, that would explain it. */
    const bool sees_no_need =
        why.reason == SNUG_FITS && proposed.count == count && !reviewer->may_be_stale;
    bool binding =
        overruled || sees_no_need || reviewer->has_unknown_fields || fit->cycle.unchecked.count > 0;
    if (!binding && !reviewer->may_be_stale && attaches_volumes(fit->cycle.incoming)) {
        SNUG_TRY(keep_unexplained(fit, node, &proposed));
        binding = true;
    }
    return snug_option_on(overruled ? reviewer->gpus_only : preemptor, node,
                          (snug_proposal){ proposed.uids, proposed.count, binding },
                          reviewer->effort, option);
}
