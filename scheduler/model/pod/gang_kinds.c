#include "scheduler/model/pod/gang_kinds.h"

/* The first that applies wins, so a job comes before the PodGroup that was made for it. */
/* clang-format off */
static const snug_gang_kind kinds[] = {
    { "LeaderWorkerSet", SNUG_LWS "name",
      .group = SNUG_LWS "group-index",
      .generations = { SNUG_LWS "template-revision-hash" },
      .index = SNUG_LWS "worker-index",
      .size = SNUG_LWS "size",
      .exclusive = SNUG_LWS "exclusive-topology",
      .controllers = { "StatefulSet {name}", "StatefulSet {name}-{group}" },
      .sources = { SNUG_KIND_LEADER_WORKER_SET } },
    /* A TrainJob makes one of these. */
    { "JobSet", SNUG_JOBSET "jobset-name",
      .generations = { SNUG_JOBSET "jobset-uid", SNUG_JOBSET "restart-attempt" },
      .roles = { SNUG_JOBSET "replicatedjob-name" },
      .job_index = SNUG_JOBSET "job-index",
      .index = SNUG_COMPLETION_INDEX,
      .exclusive = "alpha." SNUG_JOBSET "exclusive-topology",
      .controllers = { "Job {name}-{role}-{job_index}" },
      .sources = { SNUG_KIND_JOB_SET } },
    { "MPIJob", SNUG_KUBEFLOW "job-name",
      .operator_name = "mpi",
      .roles = { SNUG_KUBEFLOW "replica-type", SNUG_KUBEFLOW "job-role" },
      .index = SNUG_KUBEFLOW "replica-index",
      .controllers = { "MPIJob {name}", "Job {name}-launcher" },
      .sources = { SNUG_KIND_MPI_JOB, SNUG_KIND_MPI_JOB_V1 } },
    { "PyTorchJob", SNUG_KUBEFLOW "job-name",
      .roles = { SNUG_KUBEFLOW "replica-type" },
      .index = SNUG_KUBEFLOW "replica-index",
      .controllers = { "PyTorchJob {name}" },
      .sources = { SNUG_KIND_PYTORCH_JOB } },
    { "RayCluster", "ray.io/cluster",
      .group = "ray.io/worker-group-replica-name", .needs_group = true,
      .roles = { "ray.io/group" },
      .index = "ray.io/replica-host-index",
      .controllers = { "RayCluster {name}" },
      .sources = { SNUG_KIND_RAY_CLUSTER } },
    { "PodGroup", ".podGroupName",
      .sources = { SNUG_KIND_POD_GROUP, SNUG_KIND_POD_GROUP_ALPHA } },
    { "Workload", ".workload",
      .group = ".podGroupReplicaKey",
      .roles = { ".podGroup" },
      .sources = { SNUG_KIND_WORKLOAD } },
    { "PodGroup", "scheduling.x-k8s.io/pod-group",
      .sources = { SNUG_KIND_COSCHEDULING_GROUP } },
    { "PodGroup", "scheduling.k8s.io/group-name",
      .roles = { "volcano.sh/task-spec" },
      .index = "volcano.sh/task-index",
      .sources = { SNUG_KIND_VOLCANO_GROUP } },
    { "PodGroup", "scheduling.volcano.sh/group-name",
      .sources = { SNUG_KIND_VOLCANO_GROUP } },
    { "PodGroup", "pod-group-name",
      .roles = { SNUG_KAI "subgroup-name" },
      .sources = { SNUG_KIND_KAI_GROUP } },
    { "PodGroup", SNUG_KUEUE "pod-group-name",
      .index = SNUG_KUEUE "pod-group-pod-index",
      .size = SNUG_KUEUE "pod-group-total-count",
      .unless = SNUG_KUEUE "pod-group-fast-admission" },
    /* Earlier releases of coscheduling. */
    { "PodGroup", "pod-group.scheduling.sigs.k8s.io" },
    { "PodGroup", "pod-group.scheduling.sigs.k8s.io/name",
      .size = "pod-group.scheduling.sigs.k8s.io/min-available" },
};
/* clang-format on */

static const char *field_of(const Snug__K8s__PodSpec *spec, const char *key)
{
    if (snug_equal(key, ".podGroupName"))
        return spec->schedulinggroup ? spec->schedulinggroup->podgroupname : NULL;
    const Snug__K8s__WorkloadReference *reference = spec->workloadref;
    if (reference == NULL)
        return NULL;
    return snug_equal(key, ".workload")   ? reference->name
           : snug_equal(key, ".podGroup") ? reference->podgroup
                                          : reference->podgroupreplicakey;
}

const char *snug_gang_value(const Snug__K8s__Pod *pod, const char *key)
{
    if (key == NULL)
        return NULL;
    const Snug__K8s__ObjectMeta *meta = snug_meta(&pod->base);
    const char *value =
        *key == '.' ? field_of(snug_pod_spec(pod), key) : snug_meta_label(meta, key);
    if (value == NULL && *key != '.')
        value = snug_meta_annotation(meta, key);
    return snug_is_empty(value) ? NULL : value;
}

static bool applies(const snug_gang_kind *kind, const Snug__K8s__Pod *pod)
{
    if (snug_gang_value(pod, kind->name) == NULL ||
        (kind->needs_group && snug_gang_value(pod, kind->group) == NULL))
        return false;
    const char *operator_name = snug_gang_value(pod, SNUG_KUBEFLOW "operator-name");
    return kind->operator_name == NULL ||
           (operator_name != NULL && snug_starts_with(operator_name, kind->operator_name));
}

const snug_gang_kind *snug_gang_kind_of(const Snug__K8s__Pod *pod, const snug_gang_kind *previous)
{
    for (const snug_gang_kind *kind = previous ? previous + 1 : kinds;
         kind < kinds + SNUG_COUNT(kinds); kind++)
        if (applies(kind, pod))
            return kind;
    return NULL;
}
