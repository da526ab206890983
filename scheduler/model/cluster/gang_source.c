#include "scheduler/model/cluster/gang_source.h"

#include <stdlib.h>
#include <strings.h>

#include "scheduler/codec/wire.h"
#include "scheduler/model/k8s/names.h"
#include "scheduler/model/pod/gang_kinds.h"
#include "snug/jobs/pod_groups.pb-c.h"
#include "snug/jobs/workloads.pb-c.h"

enum {
    MOST_MINIMUMS = 256
};

typedef snug_result reader(const void *message, snug_arena *arena, snug_gang_source *source);

static int64_t between(int64_t least, int64_t number, int64_t most)
{
    return number < least ? least : number > most ? most : number;
}

static snug_result keep(snug_arena *arena, const char *text, const char **kept)
{
    if (!snug_is_empty(text))
        SNUG_KEEP(*kept, snug_arena_strdup(arena, text));
    return SNUG_OK;
}

static snug_result add_role(snug_arena *arena, snug_gang_source *source, snug_gang_role role)
{
    /* No sum of these overflows, and any that is cut short is still too large. */
    role.jobs = between(0, role.jobs, 1 << 20);
    role.pods_each = between(0, role.pods_each, 1 << 20);
    SNUG_KEEP(role.name, snug_arena_strdup(arena, role.name));
    SNUG_PUSH(arena, source->roles, source->role_count, role);
    return SNUG_OK;
}

snug_gang_role *snug_gang_source_role(const snug_gang_source *source, const char *name)
{
    for (size_t i = 0; i < source->role_count; i++)
        if (snug_equal(source->roles[i].name, name))
            return &source->roles[i];
    return NULL;
}

/* An evicted pod counts as failed, unless the first rule about disruptions says otherwise. */
static int64_t evictions_left(const Snug__Jobs__Job *job)
{
    const Snug__Jobs__PodFailurePolicy *policy = job->spec->podfailurepolicy;
    const char *action = NULL;
    for (size_t i = 0; policy != NULL && i < policy->n_rules && action == NULL; i++)
        for (size_t c = 0; c < policy->rules[i]->n_onpodconditions; c++)
            if (snug_equal(policy->rules[i]->onpodconditions[c]->type, "DisruptionTarget"))
                action = policy->rules[i]->action;
    if (action != NULL && !snug_equal(action, "Count"))
        return snug_equal(action, "Ignore") ? INT32_MAX : 0;
    const int64_t limit = job->spec->has_backofflimitperindex ? job->spec->backofflimitperindex
                                                              : job->spec->backofflimit;
    const int64_t failed = job->status ? job->status->failed : 0;
    return limit > failed ? limit - failed : 0;
}

static snug_result read_job(const void *message, snug_arena *arena, snug_gang_source *source)
{
    const Snug__Jobs__Job *job = message;
    if (job->spec == NULL)
        return SNUG_OK;
    source->evictions_left = evictions_left(job);
    source->size = source->parallelism = job->spec->parallelism;
    if (job->spec->has_completions && job->spec->completions < source->size)
        source->size = job->spec->completions;
    source->has_succeeded = job->status != NULL && (job->status->succeeded > 0 ||
                                                    !snug_is_empty(job->status->failedindexes));
    return keep(arena, snug_meta(message)->uid, &source->uid);
}

/* torchrun takes "LEAST:MOST" for an elastic job. 0 for any other. */
static int64_t fewest_nodes(const Snug__Jobs__PodTemplate *pod)
{
    for (size_t c = 0; pod && pod->spec && c < pod->spec->n_containers; c++)
        for (size_t i = 0; i < pod->spec->containers[c]->n_env; i++) {
            const Snug__Jobs__PodTemplate__Variable *variable = pod->spec->containers[c]->env[i];
            if (snug_equal(variable->name, "PET_NNODES") && strchr(variable->value, ':') != NULL)
                return strtoll(variable->value, NULL, 10);
        }
    return 0;
}

/*
 * A job that waits for another is a stage of its own. If it is a single pod that runs beside the
 * other, as a launcher does, it joins that one's gang late.
 */
static void find_stage(const snug_gang_source *source, const Snug__Jobs__ReplicatedJob *job,
                       bool in_order, snug_gang_role *role)
{
    const snug_gang_role *beside = NULL;
    if (job->n_dependson > 0 && snug_equal(job->dependson[0]->status, "Ready"))
        beside = snug_gang_source_role(source, job->dependson[0]->name);
    else if (in_order && source->role_count > 0)
        beside = &source->roles[source->role_count - 1];
    else if (job->n_dependson == 0)
        return;
    role->is_late = beside != NULL && role->jobs * role->pods_each == 1;
    role->stage = role->is_late ? beside->stage : source->role_count + 1;
}

static snug_result add_replicated_job(const Snug__Jobs__ReplicatedJob *job, bool in_order,
                                      snug_arena *arena, snug_gang_source *source)
{
    const Snug__Jobs__ReplicatedJob__Spec *spec = job->template_ ? job->template_->spec : NULL;
    snug_gang_role role = { job->name, job->replicas, spec ? spec->parallelism : 1 };
    if (spec != NULL && spec->has_completions && spec->completions < role.pods_each)
        role.pods_each = spec->completions;
    const int64_t fewest = spec ? fewest_nodes(spec->template_) : 0;
    if (fewest > 0 && fewest < role.jobs * role.pods_each)
        role.spare = role.jobs * role.pods_each - fewest;
    find_stage(source, job, in_order, &role);
    return add_role(arena, source, role);
}

static snug_result read_job_set(const void *message, snug_arena *arena, snug_gang_source *source)
{
    const Snug__Jobs__JobSet *set = message;
    const Snug__Jobs__JobSet__Spec *spec = set->spec;
    const bool in_order = spec && spec->startuppolicy &&
                          snug_equal(spec->startuppolicy->startuppolicyorder, "InOrder");
    source->aligns_roles = true;
    for (size_t i = 0; spec != NULL && i < spec->n_replicatedjobs; i++)
        SNUG_TRY(add_replicated_job(spec->replicatedjobs[i], in_order, arena, source));
    for (size_t i = 0; set->status != NULL && i < set->status->n_replicatedjobsstatus; i++) {
        const Snug__Jobs__ReplicatedJobStatus *status = set->status->replicatedjobsstatus[i];
        snug_gang_role *role =
            status->succeeded > 0 ? snug_gang_source_role(source, status->name) : NULL;
        if (role != NULL)
            role->has_succeeded = true;
    }
    return SNUG_OK;
}

static snug_result read_leader_worker_set(const void *message, snug_arena *arena,
                                          snug_gang_source *source)
{
    const Snug__Jobs__LeaderWorkerSet__Spec *spec =
        ((const Snug__Jobs__LeaderWorkerSet *)message)->spec;
    const Snug__Jobs__LeaderWorkerSet__Group *group = spec ? spec->leaderworkertemplate : NULL;
    if (group == NULL)
        return SNUG_OK;
    source->size = group->size;
    source->leader_first = snug_equal(spec->startuppolicy, "LeaderReady");
    source->leader_is_like_workers = group->leadertemplate == NULL;
    const bool exclusive = snug_meta_annotation(snug_meta(message), SNUG_LWS "exclusive-topology");
    if (group->workertemplate == NULL || !(source->leader_first || exclusive))
        return SNUG_OK;
    return snug_message_copy(&group->workertemplate->base, arena, &source->worker);
}

/* Kubeflow takes a role's name in any case, and labels its pods in lower case. */
static int64_t replicas_of(Snug__Jobs__ReplicasEntry *const *entries, size_t count,
                           const char *role)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(entries[i]->key, role) == 0 && entries[i]->value != NULL)
            return entries[i]->value->replicas;
    return 0;
}

static snug_result add_pytorch_roles(const Snug__Jobs__KubeflowJob__Spec *spec, snug_arena *arena,
                                     snug_gang_source *source)
{
    static const char *const names[] = { "master", "worker" };
    for (size_t i = 0; i < SNUG_COUNT(names); i++) {
        const int64_t count =
            replicas_of(spec->pytorchreplicaspecs, spec->n_pytorchreplicaspecs, names[i]);
        SNUG_TRY(add_role(arena, source, (snug_gang_role){ names[i], 1, count }));
    }
    return SNUG_OK;
}

/* A launcher that is also a worker has index 0, and the workers' then begin at 1. */
static snug_result add_mpi_roles(const Snug__Jobs__KubeflowJob__Spec *spec, snug_arena *arena,
                                 snug_gang_source *source)
{
    const snug_gang_role workers = {
        "worker", 1, replicas_of(spec->mpireplicaspecs, spec->n_mpireplicaspecs, "worker")
    };
    const snug_gang_role launcher = {
        "launcher",
        1,
        1,
        .is_late = !spec->runlauncherasworker ||
                   snug_equal(spec->launchercreationpolicy, "WaitForWorkersReady"),
    };
    source->indexes_span_roles = spec->runlauncherasworker;
    SNUG_TRY(add_role(arena, source, spec->runlauncherasworker ? launcher : workers));
    return add_role(arena, source, spec->runlauncherasworker ? workers : launcher);
}

static snug_result read_kubeflow_job(const void *message, snug_arena *arena,
                                     snug_gang_source *source)
{
    const Snug__Jobs__KubeflowJob *job = message;
    const Snug__Jobs__KubeflowJob__Spec *spec = job->spec;
    if (spec == NULL)
        return SNUG_OK;
    SNUG_TRY(spec->n_mpireplicaspecs > 0 ? add_mpi_roles(spec, arena, source)
                                         : add_pytorch_roles(spec, arena, source));
    int64_t fewest = spec->elasticpolicy ? spec->elasticpolicy->minreplicas : 0;
    if (fewest <= 0 && spec->runpolicy != NULL && spec->runpolicy->schedulingpolicy != NULL)
        fewest = spec->runpolicy->schedulingpolicy->minavailable;
    snug_gang_role *workers = snug_gang_source_role(source, "worker");
    if (fewest > 0)
        workers->spare =
            between(0, source->roles[0].pods_each + source->roles[1].pods_each - fewest,
                    workers->pods_each);
    for (size_t i = 0; job->status != NULL && i < job->status->n_replicastatuses; i++) {
        const Snug__Jobs__ReplicasEntry__Replicas *status = job->status->replicastatuses[i]->value;
        source->has_succeeded |= status != NULL && status->succeeded > 0;
    }
    return SNUG_OK;
}

static snug_result read_ray_cluster(const void *message, snug_arena *arena,
                                    snug_gang_source *source)
{
    const Snug__Jobs__RayCluster__Spec *spec = ((const Snug__Jobs__RayCluster *)message)->spec;
    for (size_t i = 0; spec != NULL && i < spec->n_workergroupspecs; i++) {
        const Snug__Jobs__RayCluster__WorkerGroup *group = spec->workergroupspecs[i];
        SNUG_TRY(add_role(arena, source,
                          (snug_gang_role){ group->groupname, 1, group->numofhosts, .stage = i }));
    }
    return SNUG_OK;
}

static snug_result add_minimum(snug_arena *arena, snug_gang_source *source, const char *role,
                               int64_t count, int64_t *sum)
{
    snug_role_minimum minimum = { NULL, count };
    if (count <= 0)
        return SNUG_OK;
    SNUG_KEEP(minimum.role, snug_arena_strdup(arena, role));
    SNUG_PUSH(arena, source->minimums, source->minimum_count, minimum);
    *sum += count;
    return SNUG_OK;
}

/* Volcano itself passes over minimums that add up to more than minMember. */
static snug_result read_tasks(const Snug__Jobs__PodGroup__Spec *spec, snug_arena *arena,
                              snug_gang_source *source)
{
    int64_t sum = 0;
    for (size_t i = 0; i < spec->n_mintaskmember; i++)
        SNUG_TRY(add_minimum(arena, source, spec->mintaskmember[i]->key,
                             spec->mintaskmember[i]->value, &sum));
    if (sum > source->size)
        source->minimum_count = 0;
    if (spec->networktopology != NULL && !snug_equal(spec->networktopology->mode, "soft"))
        source->unheeded = "networkTopology";
    return SNUG_OK;
}

static bool is_parent(const Snug__Jobs__PodGroup__Spec *spec, const char *name)
{
    for (size_t i = 0; i < spec->n_subgroups; i++)
        if (snug_equal(spec->subgroups[i]->parent, name))
            return true;
    return false;
}

/* KAI needs all its subgroups, unless minSubGroup lets it choose. Only the leaves have pods. */
static snug_result read_subgroups(const Snug__Jobs__PodGroup__Spec *spec, snug_arena *arena,
                                  snug_gang_source *source)
{
    bool chooses = spec->has_minsubgroup;
    for (size_t i = 0; i < spec->n_subgroups; i++) {
        const Snug__Jobs__PodGroup__Topology *topology = spec->subgroups[i]->topologyconstraint;
        chooses |= spec->subgroups[i]->has_minsubgroup;
        if (topology != NULL && !snug_is_empty(topology->requiredtopologylevel))
            source->unheeded = "subgroups' topologyConstraint";
    }
    if (chooses) {
        source->unheeded = "minSubGroup";
        return SNUG_OK;
    }
    int64_t sum = 0;
    for (size_t i = 0; i < spec->n_subgroups; i++)
        if (!is_parent(spec, spec->subgroups[i]->name))
            SNUG_TRY(add_minimum(arena, source, spec->subgroups[i]->name,
                                 spec->subgroups[i]->minmember, &sum));
    source->size = sum > source->size ? sum : source->size;
    return SNUG_OK;
}

static snug_result read_minimums(const Snug__Jobs__PodGroup__Spec *spec, snug_arena *arena,
                                 snug_gang_source *source)
{
    if (spec->n_mintaskmember + spec->n_subgroups > MOST_MINIMUMS) {
        source->unheeded = "more than 256 minimums";
        return SNUG_OK;
    }
    return spec->n_subgroups > 0 ? read_subgroups(spec, arena, source)
                                 : read_tasks(spec, arena, source);
}

static snug_result read_pod_group(const void *message, snug_arena *arena, snug_gang_source *source)
{
    const Snug__Jobs__PodGroup *group = message;
    source->size = group->spec ? group->spec->minmember : 0;
    source->has_succeeded = group->status != NULL && group->status->succeeded > 0;
    if (group->spec != NULL)
        SNUG_TRY(read_minimums(group->spec, arena, source));
    if (group->spec == NULL || group->spec->topologyconstraint == NULL)
        return SNUG_OK;
    SNUG_TRY(keep(arena, group->spec->topologyconstraint->requiredtopologylevel, &source->within));
    return keep(arena, group->spec->topologyconstraint->preferredtopologylevel, &source->preferred);
}

static snug_result read_policy(const Snug__Jobs__SchedulingPolicy *policy,
                               const Snug__Jobs__SchedulingConstraints *constraints,
                               snug_arena *arena, snug_gang_source *source)
{
    source->size = policy && policy->gang ? policy->gang->mincount : 0;
    if (constraints == NULL || constraints->n_topology == 0)
        return SNUG_OK;
    return keep(arena, constraints->topology[0]->key, &source->within);
}

static snug_result read_beta_pod_group(const void *message, snug_arena *arena,
                                       snug_gang_source *source)
{
    const Snug__Jobs__BetaPodGroup__Spec *spec = ((const Snug__Jobs__BetaPodGroup *)message)->spec;
    return spec ? read_policy(spec->schedulingpolicy, spec->schedulingconstraints, arena, source)
                : SNUG_OK;
}

static snug_result read_alpha_pod_group(const void *message, snug_arena *arena,
                                        snug_gang_source *source)
{
    const Snug__Jobs__AlphaPodGroup__Spec *spec =
        ((const Snug__Jobs__AlphaPodGroup *)message)->spec;
    return spec ? read_policy(spec->schedulingpolicy, spec->schedulingconstraints, arena, source)
                : SNUG_OK;
}

static snug_result read_workload(const void *message, snug_arena *arena, snug_gang_source *source)
{
    const Snug__Jobs__Workload__Spec *spec = ((const Snug__Jobs__Workload *)message)->spec;
    for (size_t i = 0; spec != NULL && i < spec->n_podgroups; i++) {
        const Snug__Jobs__Workload__Group *group = spec->podgroups[i];
        const int64_t size =
            group->policy && group->policy->gang ? group->policy->gang->mincount : 0;
        SNUG_TRY(add_role(arena, source, (snug_gang_role){ group->name, 1, size, .stage = i + 1 }));
    }
    return SNUG_OK;
}

static reader *const readers[SNUG_KIND_COUNT] = {
    [SNUG_KIND_JOB] = read_job,
    [SNUG_KIND_JOB_SET] = read_job_set,
    [SNUG_KIND_LEADER_WORKER_SET] = read_leader_worker_set,
    [SNUG_KIND_PYTORCH_JOB] = read_kubeflow_job,
    [SNUG_KIND_MPI_JOB] = read_kubeflow_job,
    [SNUG_KIND_MPI_JOB_V1] = read_kubeflow_job,
    [SNUG_KIND_RAY_CLUSTER] = read_ray_cluster,
    [SNUG_KIND_COSCHEDULING_GROUP] = read_pod_group,
    [SNUG_KIND_VOLCANO_GROUP] = read_pod_group,
    [SNUG_KIND_KAI_GROUP] = read_pod_group,
    [SNUG_KIND_POD_GROUP] = read_beta_pod_group,
    [SNUG_KIND_POD_GROUP_ALPHA] = read_alpha_pod_group,
    [SNUG_KIND_WORKLOAD] = read_workload,
};

bool snug_kind_is_gang_source(snug_kind kind)
{
    return kind < SNUG_KIND_COUNT && readers[kind] != NULL;
}

bool snug_gang_source_is_idle(snug_kind kind, const ProtobufCMessage *object)
{
    if (kind != SNUG_KIND_JOB)
        return false;
    const Snug__Jobs__Job *job = (const Snug__Jobs__Job *)object;
    if (job->status == NULL || job->status->completiontime == NULL)
        return false;
    const Snug__K8s__Pod *pod = job->spec ? job->spec->template_ : NULL;
    return pod == NULL || (snug_gang_kind_of(pod, NULL) == NULL &&
                           snug_gang_value(pod, SNUG_ANNOTATION_GANG) == NULL &&
                           snug_gang_value(pod, SNUG_ANNOTATION_GANG_SIZE) == NULL);
}

snug_result snug_gang_source_compile(snug_kind kind, const ProtobufCMessage *object,
                                     snug_arena *arena, const snug_gang_source **result)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(object);
    snug_gang_source *source;
    SNUG_NEW(arena, source, 1);
    *result = source;
    SNUG_TRY(keep(arena, snug_meta_annotation(meta, SNUG_KAI "topology-required-placement"),
                  &source->within));
    SNUG_TRY(keep(arena, snug_meta_annotation(meta, SNUG_KAI "topology-preferred-placement"),
                  &source->preferred));
    return readers[kind](object, arena, source);
}
