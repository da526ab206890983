#include "scheduler/model/cluster/workload_mix.h"

/* A pod that was asked about, and is not in the ledger. */
struct unwatched_pod {
    snug_entry entry;
    snug_counted_pod counted;
    uint64_t arrival;
    char key[];
};

snug_result snug_workload_mix_reserve(snug_cluster *cluster, size_t capacity)
{
    if (cluster->workload_mix == NULL)
        SNUG_KEEP(cluster->workload_mix, calloc(1, sizeof *cluster->workload_mix));
    return snug_usable_table_reserve(&cluster->workload_mix->usable_table, capacity);
}

/* Where the class is, or belongs. Fingerprints settle ties, so that history does not. */
static size_t place_of(const snug_workload_mix *workload_mix, const snug_pod_class *class)
{
    size_t low = 0, high = workload_mix->class_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const snug_pod_class *other = workload_mix->classes[middle];
        if (other->pods != class->pods ? other->pods > class->pods
                                       : other->fingerprint < class->fingerprint)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void enlist(snug_workload_mix *workload_mix, snug_pod_class *class)
{
    const size_t at = place_of(workload_mix, class);
    memmove(workload_mix->classes + at + 1, workload_mix->classes + at,
            (workload_mix->class_count++ - at) * sizeof(void *));
    workload_mix->classes[at] = class;
}

static void unlist(snug_workload_mix *workload_mix, const snug_pod_class *class)
{
    const size_t at = place_of(workload_mix, class);
    memmove(workload_mix->classes + at, workload_mix->classes + at + 1,
            (--workload_mix->class_count - at) * sizeof(void *));
}

static void drop_class(snug_workload_mix *workload_mix, snug_pod_class *class)
{
    unlist(workload_mix, class);
    snug_table_remove(&workload_mix->by_fingerprint, &class->entry);
    snug_pod_class_free(class);
}

/* Giving a lane visits every node, so a class keeps its lane, even without pods, until that is
 * needed. */
static void drop_if_unused(snug_workload_mix *workload_mix, snug_pod_class *class)
{
    if (class != NULL && class->pods == 0 && class->lane == SNUG_NO_LANE)
        drop_class(workload_mix, class);
}

/* A vacant one, else that of the rarest class that has one. */
static unsigned spare_lane(const snug_workload_mix *workload_mix)
{
    if (workload_mix->usable_table.taken != UINT64_MAX)
        return snug_gpu_lowest(~workload_mix->usable_table.taken);
    size_t at = workload_mix->class_count - 1;
    while (workload_mix->classes[at]->lane == SNUG_NO_LANE)
        at--;
    return (unsigned)workload_mix->classes[at]->lane;
}

static void give_lanes_among(snug_workload_mix *workload_mix, snug_node *const *nodes,
                             size_t node_count)
{
    size_t count = 0;
    for (; count < SNUG_MOST_USUAL && count < workload_mix->class_count; count++) {
        snug_pod_class *class = workload_mix->classes[count];
        if (class->pods == 0 || class->pods * SNUG_RAREST_USUAL < workload_mix->pods)
            break;
        if (class->lane != SNUG_NO_LANE)
            continue;
        const unsigned lane = spare_lane(workload_mix);
        snug_pod_class *ousted = workload_mix->usable_table.lanes[lane];
        snug_usable_table_give_lane(&workload_mix->usable_table, class, lane, nodes, node_count);
        drop_if_unused(workload_mix, ousted);
    }
    workload_mix->usual_count = count;
}

static void give_lanes_to_usual(snug_cluster *cluster)
{
    give_lanes_among(cluster->workload_mix, cluster->nodes, cluster->node_count);
}

snug_counted_pod snug_counted_pod_of(snug_pod_class *class, const snug_pod *pod)
{
    return (snug_counted_pod){ class, pod->request.items[SNUG_SLOT_CPU].value,
                               pod->request.items[SNUG_SLOT_MEMORY].value };
}

static void apply(snug_workload_mix *workload_mix, snug_counted_pod counted, int sign)
{
    snug_pod_class *class = counted.class;
    if (class == NULL)
        return;
    unlist(workload_mix, class);
    class->pods += sign;
    class->cpu += (snug_sum)sign * counted.cpu;
    class->memory += (snug_sum)sign * counted.memory;
    workload_mix->pods += sign;
    enlist(workload_mix, class);
    drop_if_unused(workload_mix, class);
}

/* A DaemonSet's pod has one node to go to, and one that is malformed has none. */
bool snug_workload_mix_counts(const snug_pod *pod)
{
    return pod->gpu.resource != NULL && pod->gpu.count > 0 && pod->gpu.count <= SNUG_MAX_GPUS &&
           pod->daemon_set == NULL && pod->gpu.bad_demand == NULL && pod->gpu.bad_share == NULL;
}

static snug_pod_class *find_class(const snug_workload_mix *workload_mix, uint64_t fingerprint)
{
    return snug_table_find(&workload_mix->by_fingerprint, &fingerprint, sizeof fingerprint);
}

/* Takes a new class over. NULL if it is NULL, or when memory runs out. */
static snug_pod_class *add_class(snug_workload_mix *workload_mix, snug_pod_class *class)
{
    if (class == NULL)
        return NULL;
    if (snug_table_add(&workload_mix->by_fingerprint, &class->entry, &class->fingerprint,
                       sizeof class->fingerprint) != SNUG_OK) {
        snug_pod_class_free(class);
        return NULL;
    }
    enlist(workload_mix, class);
    return class;
}

static snug_pod_class *open_class(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                  const snug_pod *pod)
{
    if (!snug_workload_mix_counts(pod) || snug_workload_mix_reserve(cluster, 0) != SNUG_OK)
        return NULL;
    snug_workload_mix *workload_mix = cluster->workload_mix;
    const Snug__K8s__PodSpec *spec = snug_pod_spec(message);
    snug_pod_class *class = find_class(workload_mix, snug_pod_class_fingerprint(spec, &pod->gpu));
    if (class != NULL || workload_mix->class_count == SNUG_MOST_CLASSES)
        return class;
    return add_class(workload_mix, snug_pod_class_new(&cluster->symbols, spec, &pod->gpu));
}

static struct unwatched_pod *find_unwatched_pod(const snug_workload_mix *workload_mix,
                                                const char *key)
{
    return snug_table_find(&workload_mix->unwatched_pods, key, strlen(key));
}

static void drop_unwatched_pod(snug_workload_mix *workload_mix, struct unwatched_pod *unwatched_pod)
{
    apply(workload_mix, unwatched_pod->counted, -1);
    snug_table_remove(&workload_mix->unwatched_pods, &unwatched_pod->entry);
    free(unwatched_pod);
}

static void note_arrival(snug_workload_mix *workload_mix, const char *key)
{
    struct unwatched_pod *same = find_unwatched_pod(workload_mix, key);
    if (same != NULL) {
        drop_unwatched_pod(workload_mix, same);
        return;
    }
    workload_mix->arrivals++;
    struct unwatched_pod *oldest = (struct unwatched_pod *)workload_mix->unwatched_pods.first;
    if (oldest != NULL && workload_mix->arrivals - oldest->arrival >= SNUG_UNWATCHED_PODS_STAY)
        drop_unwatched_pod(workload_mix, oldest);
}

snug_pod_class *snug_workload_mix_count(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                        const snug_pod *pod, snug_pod_class *old_class,
                                        const snug_pod *old)
{
    snug_pod_class *class = open_class(cluster, message, pod);
    if (class == NULL && old_class == NULL)
        return NULL;
    apply(cluster->workload_mix, snug_counted_pod_of(class, pod), +1);
    if (old != NULL)
        apply(cluster->workload_mix, snug_counted_pod_of(old_class, old), -1);
    else
        note_arrival(cluster->workload_mix, pod->key);
    give_lanes_to_usual(cluster);
    return class;
}

void snug_workload_mix_discount(snug_cluster *cluster, snug_pod_class *class, const snug_pod *pod)
{
    if (class == NULL)
        return;
    apply(cluster->workload_mix, snug_counted_pod_of(class, pod), -1);
    give_lanes_to_usual(cluster);
}

/* The pod has been counted already. A failure takes it back. */
static snug_result add_unwatched_pod(snug_cluster *cluster, const char *key,
                                     snug_counted_pod counted)
{
    if (counted.class == NULL)
        return SNUG_OK;
    const size_t length = strlen(key);
    struct unwatched_pod *unwatched_pod = malloc(sizeof *unwatched_pod + length + 1);
    if (unwatched_pod != NULL) {
        *unwatched_pod = (struct unwatched_pod){ .counted = counted,
                                                 .arrival = cluster->workload_mix->arrivals };
        memcpy(unwatched_pod->key, key, length + 1);
        if (snug_table_add(&cluster->workload_mix->unwatched_pods, &unwatched_pod->entry,
                           unwatched_pod->key, length) == SNUG_OK)
            return SNUG_OK; /* NOLINT(clang-analyzer-unix.Malloc): the table keeps it */
    }
    free(unwatched_pod);
    apply(cluster->workload_mix, counted, -1);
    give_lanes_to_usual(cluster);
    return SNUG_ERR_NO_MEMORY;
}

snug_counted_pod snug_workload_mix_find_unwatched_pod(const snug_cluster *cluster, const char *key)
{
    const struct unwatched_pod *unwatched_pod =
        cluster->workload_mix ? find_unwatched_pod(cluster->workload_mix, key) : NULL;
    return unwatched_pod ? unwatched_pod->counted : (snug_counted_pod){ 0 };
}

snug_result snug_workload_mix_count_unwatched_pod(snug_cluster *cluster,
                                                  const Snug__K8s__Pod *message,
                                                  const snug_pod *pod)
{
    if (snug_workload_mix_find_unwatched_pod(cluster, pod->key).class != NULL)
        return SNUG_OK;
    cluster->changes++;
    return add_unwatched_pod(
        cluster, pod->key,
        snug_counted_pod_of(snug_workload_mix_count(cluster, message, pod, NULL, NULL), pod));
}

void snug_workload_mix_forget_unwatched_pods(snug_cluster *cluster)
{
    if (cluster->workload_mix == NULL)
        return;
    SNUG_EACH_ENTRY (struct unwatched_pod, unwatched_pod, &cluster->workload_mix->unwatched_pods)
        drop_unwatched_pod(cluster->workload_mix, unwatched_pod);
    give_lanes_to_usual(cluster);
    cluster->changes++;
}

/* Counts a pod of the original in a snapshot, and makes it name the snapshot's class. */
static snug_result count_in_snapshot(snug_cluster *copy, snug_counted_pod *counted)
{
    SNUG_TRY(snug_workload_mix_reserve(copy, 0));
    snug_workload_mix *workload_mix = copy->workload_mix;
    const snug_pod_class *original = counted->class;
    counted->class = find_class(workload_mix, original->fingerprint);
    if (counted->class == NULL && workload_mix->class_count < SNUG_MOST_CLASSES)
        SNUG_KEEP(counted->class,
                  add_class(workload_mix, snug_pod_class_share(&copy->symbols, original)));
    apply(workload_mix, *counted, +1);
    return SNUG_OK;
}

snug_result snug_workload_mix_snapshot_count(snug_cluster *copy, snug_pod_class *original,
                                             const snug_pod *pod, snug_pod_class **class)
{
    if (original == NULL)
        return SNUG_OK;
    snug_counted_pod counted = snug_counted_pod_of(original, pod);
    SNUG_TRY(count_in_snapshot(copy, &counted));
    *class = counted.class;
    give_lanes_to_usual(copy);
    return SNUG_OK;
}

snug_result snug_workload_mix_snapshot_unwatched_pods(snug_cluster *copy,
                                                      const snug_cluster *cluster)
{
    if (cluster->workload_mix == NULL)
        return SNUG_OK;
    SNUG_TRY(snug_workload_mix_reserve(copy, 0));
    SNUG_EACH_ENTRY (struct unwatched_pod, unwatched_pod, &copy->workload_mix->unwatched_pods)
        drop_unwatched_pod(copy->workload_mix, unwatched_pod);
    SNUG_EACH_ENTRY (const struct unwatched_pod, unwatched_pod,
                     &cluster->workload_mix->unwatched_pods) {
        snug_counted_pod counted = unwatched_pod->counted;
        SNUG_TRY(count_in_snapshot(copy, &counted));
        SNUG_TRY(add_unwatched_pod(copy, unwatched_pod->key, counted));
    }
    give_lanes_to_usual(copy);
    return SNUG_OK;
}

static snug_result add_to_copy(snug_workload_mix *copy, snug_pod_class model,
                               snug_pod_class **class)
{
    SNUG_NEW(copy->by_fingerprint.arena, *class, 1);
    **class = model;
    (*class)->storage = NULL;
    SNUG_ENSURE(add_class(copy, *class) != NULL, SNUG_ERR_NO_MEMORY);
    if (model.lane != SNUG_NO_LANE)
        copy->usable_table.lanes[model.lane] = *class;
    return SNUG_OK;
}

snug_result snug_workload_mix_copy(const snug_workload_mix *workload_mix, snug_arena *arena,
                                   snug_workload_mix **result)
{
    snug_workload_mix *copy;
    SNUG_NEW(arena, copy, 1);
    copy->by_fingerprint.arena = arena;
    copy->usual_count = workload_mix->usual_count;
    copy->pods = workload_mix->pods;
    SNUG_TRY(snug_usable_table_copy(&workload_mix->usable_table, arena, &copy->usable_table));
    snug_pod_class *class;
    for (size_t i = 0; i < workload_mix->class_count; i++)
        SNUG_TRY(add_to_copy(copy, *workload_mix->classes[i], &class));
    *result = copy;
    return SNUG_OK;
}

snug_result snug_workload_mix_copy_class(snug_workload_mix *copy, const snug_incoming_pod *incoming,
                                         snug_pod_class **class)
{
    const snug_pod_class model = snug_pod_class_of(incoming);
    *class = find_class(copy, model.fingerprint);
    return *class || copy->class_count == SNUG_MOST_CLASSES ? SNUG_OK
                                                            : add_to_copy(copy, model, class);
}

void snug_workload_mix_copy_count(snug_workload_mix *copy, snug_pod_class *class,
                                  const snug_pod *pod, int sign, snug_node *const *nodes,
                                  size_t node_count)
{
    apply(copy, snug_counted_pod_of(class, pod), sign);
    give_lanes_among(copy, nodes, node_count);
}

void snug_workload_mix_release(snug_cluster *cluster)
{
    snug_workload_mix *workload_mix = cluster->workload_mix;
    if (workload_mix == NULL)
        return;
    snug_workload_mix_forget_unwatched_pods(cluster);
    while (workload_mix->class_count > 0)
        drop_class(workload_mix, workload_mix->classes[workload_mix->class_count - 1]);
    snug_usable_table_release(&workload_mix->usable_table);
    free(workload_mix);
    cluster->workload_mix = NULL;
}
