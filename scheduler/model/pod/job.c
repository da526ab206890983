/* Pods that belong to one job, which dies with any of them. */
#include "scheduler/model/pod/pod.h"

/* The first that applies wins, so a job comes before the PodGroup that was made for it. */
static const struct mark {
    const char *kind;
    const char *key;   /* a label or annotation whose value is the gang's name */
    const char *index; /* a label that tells one gang of that name from the next, or NULL */
} marks[] = {
    { "LeaderWorkerSet", "leaderworkerset.sigs.k8s.io/name",
      "leaderworkerset.sigs.k8s.io/group-index" },
    { "JobSet", "jobset.sigs.k8s.io/jobset-name" },
    { "PyTorchJob", "training.kubeflow.org/job-name" },
    { "PodGroup", "scheduling.x-k8s.io/pod-group" },
    { "PodGroup", "pod-group.scheduling.sigs.k8s.io" },
    { "PodGroup", "pod-group.scheduling.sigs.k8s.io/name" },
    { "PodGroup", "scheduling.k8s.io/group-name" },
    { "PodGroup", "scheduling.volcano.sh/group-name" },
    { "PodGroup", "kueue.x-k8s.io/pod-group-name" },
};

static snug_result name_gang(snug_scope *scope, const Snug__K8s__ObjectMeta *meta,
                             const struct mark *mark, const char *name, snug_symbol *gang)
{
    const char *index = mark->index ? snug_meta_label(meta, mark->index) : NULL;
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_printf(&text, "%s %s/%s", mark->kind, snug_namespace_of(meta), name);
    if (index != NULL)
        snug_text_printf(&text, " group %s", index);
    SNUG_TRY(snug_text_result(&text));
    return snug_intern(scope, text.data, gang);
}

snug_result snug_job_compile(snug_scope *scope, const Snug__K8s__ObjectMeta *meta,
                             snug_symbol *gang)
{
    *gang = NULL;
    for (const struct mark *mark = marks; mark < marks + SNUG_COUNT(marks); mark++) {
        const char *name = snug_meta_label(meta, mark->key);
        if (name == NULL)
            name = snug_meta_annotation(meta, mark->key);
        if (!snug_is_empty(name))
            return name_gang(scope, meta, mark, name, gang);
    }
    static const struct mark owned = { "PyTorchJob" };
    for (size_t i = 0; i < meta->n_ownerreferences; i++)
        if (snug_equal(meta->ownerreferences[i]->kind, owned.kind))
            return name_gang(scope, meta, &owned, meta->ownerreferences[i]->name, gang);
    return SNUG_OK;
}
