#include "scheduler/model/cluster/supposed_member.h"

#include "scheduler/codec/wire.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/k8s/names.h"

/* A template has not been through admission, so it takes what that gave the leader. */
static snug_result admit_as_leader(snug_arena *arena, const snug_member *leader,
                                   Snug__K8s__PodSpec *spec)
{
    spec->has_priority = true;
    spec->priority = leader->pod->priority;
    spec->schedulername = (char *)leader->pod->scheduler->text;
    if (leader->message == NULL)
        return SNUG_OK;
    const Snug__K8s__PodSpec *admitted = snug_pod_spec(leader->message);
    Snug__K8s__Toleration **all;
    SNUG_NEW(arena, all, spec->n_tolerations + admitted->n_tolerations);
    for (size_t i = 0; i < spec->n_tolerations + admitted->n_tolerations; i++)
        all[i] = i < spec->n_tolerations ? spec->tolerations[i]
                                         : admitted->tolerations[i - spec->n_tolerations];
    spec->tolerations = all;
    spec->n_tolerations += admitted->n_tolerations;
    return SNUG_OK;
}

/* What to model the workers on, or NULL. */
static const Snug__K8s__Pod *find_model(const snug_gang *gang, const snug_gang_source *source)
{
    for (size_t i = 1; i < gang->count; i++)
        if (gang->members[i].message != NULL)
            return gang->members[i].message;
    const Snug__K8s__Pod *leader = gang->members[0].message;
    if (source == NULL || source->worker == NULL)
        return leader;
    return source->leader_is_like_workers && leader ? leader : source->worker;
}

/* A pending pod with the model's spec and labels, and of its annotations only the demand. */
static snug_result make_worker(snug_arena *arena, const snug_gang *gang,
                               const Snug__K8s__Pod *model, Snug__K8s__Pod **result)
{
    const snug_member *leader = &gang->members[0];
    const Snug__K8s__ObjectMeta *original = snug_meta(&model->base);
    Snug__K8s__Pod *pod;
    SNUG_KEEP(pod, snug_message_new(&snug__k8s__pod__descriptor, arena));
    SNUG_KEEP(pod->metadata, snug_message_new(&snug__k8s__object_meta__descriptor, arena));
    SNUG_NEW(arena, pod->spec, 1);
    *pod->spec = *snug_pod_spec(model);
    pod->spec->nodename = "";
    pod->spec->n_schedulinggates = 0;
    pod->metadata->namespace_ = (char *)leader->pod->namespace_name->text;
    pod->metadata->uid = SNUG_SUPPOSED_KEY;
    pod->metadata->labels = original->labels;
    pod->metadata->n_labels = original->n_labels;
    for (size_t i = 0; i < original->n_annotations; i++)
        if (snug_equal(original->annotations[i]->key, SNUG_ANNOTATION_REQUIRE)) {
            pod->metadata->annotations = &original->annotations[i];
            pod->metadata->n_annotations = 1;
        }
    *result = pod;
    return pod->spec->has_priority ? SNUG_OK : admit_as_leader(arena, leader, pod->spec);
}

struct worker {
    Snug__K8s__Pod *message; /* NULL when nothing shows what it is like */
    snug_pod pod;
};

static snug_result compile_worker(snug_scope *scope, const snug_gang *gang,
                                  const snug_gang_source *source, struct worker *worker)
{
    const Snug__K8s__Pod *model = find_model(gang, source);
    if (model == NULL)
        return SNUG_OK;
    SNUG_TRY(make_worker(scope->arena, gang, model, &worker->message));
    snug_error unused = { 0 };
    const snug_result result = snug_pod_compile(scope, worker->message, &worker->pod, &unused);
    SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
    if (result != SNUG_OK)
        worker->message = NULL;
    worker->pod.job = gang->members[0].pod->job;
    worker->pod.replica_set = NULL;
    return SNUG_OK;
}

/* Leaves `member` without a pod if it cannot be supposed. */
static snug_result suppose(const snug_cluster *cluster, snug_arena *arena, const snug_gang *gang,
                           const struct worker *worker, snug_member *member)
{
    char *key;
    SNUG_KEEP(key, snug_arena_printf(arena, SNUG_SUPPOSED_KEY "%s/%u", gang->key, member->rank));
    const snug_record *booked = snug_ledger_find(cluster, key);
    if (booked != NULL && booked->message != NULL) {
        *member = (snug_member){ booked->pod, booked->message, booked->assignment,
                                 SNUG_MEMBER_SUPPOSED, member->rank };
        return SNUG_OK;
    }
    if (worker->message == NULL)
        return SNUG_OK;
    struct {
        snug_pod pod;
        Snug__K8s__Pod message;
        Snug__K8s__ObjectMeta meta;
    } * made;
    SNUG_NEW(arena, made, 1);
    made->pod = worker->pod;
    made->message = *worker->message;
    made->meta = *worker->message->metadata;
    made->message.metadata = &made->meta;
    made->pod.key = made->meta.uid = key;
    SNUG_KEEP(made->meta.name,
              snug_arena_printf(arena, "%s-%u", gang->members[0].pod->name, member->rank));
    made->pod.name = made->meta.name;
    *member = (snug_member){ &made->pod, &made->message, NULL, SNUG_MEMBER_SUPPOSED, member->rank };
    return SNUG_OK;
}

snug_result snug_suppose_workers(const snug_cluster *cluster, snug_scope *scope,
                                 const snug_gang_source *source, snug_gang *gang)
{
    struct worker worker = { 0 };
    SNUG_TRY(compile_worker(scope, gang, source, &worker));
    snug_member *members;
    SNUG_NEW(scope->arena, members, gang->count + gang->size);
    size_t count = 0, next = 0;
    for (uint32_t rank = 0; rank < gang->size; rank++) {
        members[count].rank = rank;
        if (next < gang->count && gang->members[next].rank == rank)
            members[count] = gang->members[next++];
        else
            SNUG_TRY(suppose(cluster, scope->arena, gang, &worker, &members[count]));
        count += members[count].pod != NULL;
    }
    while (next < gang->count)
        members[count++] = gang->members[next++];
    gang->members = members;
    gang->count = count;
    return SNUG_OK;
}
