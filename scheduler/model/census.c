#include "scheduler/model/census.h"

/* A pod that was asked about, and is not in the ledger. */
struct passer {
    snug_entry entry;
    snug_tally tally;
    uint64_t arrival;
    char key[];
};

snug_result snug_census_reserve(snug_cluster *cluster, size_t capacity)
{
    if (cluster->census == NULL)
        SNUG_KEEP(cluster->census, calloc(1, sizeof *cluster->census));
    return snug_stocks_reserve(&cluster->census->stocks, capacity);
}

/* Where the class is, or belongs. Fingerprints settle ties, so that history does not. */
static size_t place_of(const snug_census *census, const snug_pod_class *class)
{
    size_t low = 0, high = census->class_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const snug_pod_class *other = census->classes[middle];
        if (other->pods != class->pods ? other->pods > class->pods
                                       : other->fingerprint < class->fingerprint)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void enlist(snug_census *census, snug_pod_class *class)
{
    const size_t at = place_of(census, class);
    memmove(census->classes + at + 1, census->classes + at,
            (census->class_count++ - at) * sizeof(void *));
    census->classes[at] = class;
}

static void unlist(snug_census *census, const snug_pod_class *class)
{
    const size_t at = place_of(census, class);
    memmove(census->classes + at, census->classes + at + 1,
            (--census->class_count - at) * sizeof(void *));
}

static void drop_class(snug_census *census, snug_pod_class *class)
{
    unlist(census, class);
    snug_table_remove(&census->by_fingerprint, &class->entry);
    snug_pod_class_free(class);
}

/* Seating visits every node, so a class keeps its seat, even without pods, until that is needed. */
static void drop_if_unused(snug_census *census, snug_pod_class *class)
{
    if (class != NULL && class->pods == 0 && class->seat == SNUG_NO_SEAT)
        drop_class(census, class);
}

/* A vacant one, else that of the rarest class that has one. */
static unsigned spare_seat(const snug_census *census)
{
    if (census->stocks.taken != UINT64_MAX)
        return snug_gpu_lowest(~census->stocks.taken);
    size_t at = census->class_count - 1;
    while (census->classes[at]->seat == SNUG_NO_SEAT)
        at--;
    return (unsigned)census->classes[at]->seat;
}

static void seat_among(snug_census *census, snug_node *const *nodes, size_t node_count)
{
    size_t count = 0;
    for (; count < SNUG_MOST_USUAL && count < census->class_count; count++) {
        snug_pod_class *class = census->classes[count];
        if (class->pods == 0 || class->pods * SNUG_RAREST_USUAL < census->pods)
            break;
        if (class->seat != SNUG_NO_SEAT)
            continue;
        const unsigned seat = spare_seat(census);
        snug_pod_class *ousted = census->stocks.seats[seat];
        snug_stocks_seat(&census->stocks, class, seat, nodes, node_count);
        drop_if_unused(census, ousted);
    }
    census->usual_count = count;
}

static void seat_usual(snug_cluster *cluster)
{
    seat_among(cluster->census, cluster->nodes, cluster->node_count);
}

snug_tally snug_tally_of(snug_pod_class *class, const snug_pod *pod)
{
    return (snug_tally){ class, pod->request.items[SNUG_SLOT_CPU].value,
                         pod->request.items[SNUG_SLOT_MEMORY].value };
}

static void apply(snug_census *census, snug_tally tally, int sign)
{
    snug_pod_class *class = tally.class;
    if (class == NULL)
        return;
    unlist(census, class);
    class->pods += sign;
    class->cpu += (snug_sum)sign * tally.cpu;
    class->memory += (snug_sum)sign * tally.memory;
    census->pods += sign;
    enlist(census, class);
    drop_if_unused(census, class);
}

/* A DaemonSet's pod has one node to go to, and one that is malformed has none. */
bool snug_census_counts(const snug_pod *pod)
{
    return pod->gpu.resource != NULL && pod->gpu.count > 0 && pod->gpu.count <= SNUG_MAX_GPUS &&
           pod->daemon_set == NULL && pod->gpu.bad_demand == NULL && pod->gpu.bad_share == NULL;
}

static snug_pod_class *find_class(const snug_census *census, uint64_t fingerprint)
{
    return snug_table_find(&census->by_fingerprint, &fingerprint, sizeof fingerprint);
}

/* Takes a new class over. NULL if it is NULL, or when memory runs out. */
static snug_pod_class *add_class(snug_census *census, snug_pod_class *class)
{
    if (class == NULL)
        return NULL;
    if (snug_table_add(&census->by_fingerprint, &class->entry, &class->fingerprint,
                       sizeof class->fingerprint) != SNUG_OK) {
        snug_pod_class_free(class);
        return NULL;
    }
    enlist(census, class);
    return class;
}

static snug_pod_class *open_class(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                  const snug_pod *pod)
{
    if (!snug_census_counts(pod) || snug_census_reserve(cluster, 0) != SNUG_OK)
        return NULL;
    snug_census *census = cluster->census;
    const Snug__K8s__PodSpec *spec = snug_pod_spec(message);
    snug_pod_class *class = find_class(census, snug_pod_class_fingerprint(spec, &pod->gpu));
    if (class != NULL || census->class_count == SNUG_MOST_CLASSES)
        return class;
    return add_class(census, snug_pod_class_new(&cluster->symbols, spec, &pod->gpu));
}

static struct passer *find_passer(const snug_census *census, const char *key)
{
    return snug_table_find(&census->passers, key, strlen(key));
}

static void drop_passer(snug_census *census, struct passer *passer)
{
    apply(census, passer->tally, -1);
    snug_table_remove(&census->passers, &passer->entry);
    free(passer);
}

static void note_arrival(snug_census *census, const char *key)
{
    struct passer *same = find_passer(census, key);
    if (same != NULL) {
        drop_passer(census, same);
        return;
    }
    census->arrivals++;
    struct passer *oldest = (struct passer *)census->passers.first;
    if (oldest != NULL && census->arrivals - oldest->arrival >= SNUG_PASSERS_STAY)
        drop_passer(census, oldest);
}

snug_pod_class *snug_census_count(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                  const snug_pod *pod, snug_pod_class *old_class,
                                  const snug_pod *old)
{
    snug_pod_class *class = open_class(cluster, message, pod);
    if (class == NULL && old_class == NULL)
        return NULL;
    apply(cluster->census, snug_tally_of(class, pod), +1);
    if (old != NULL)
        apply(cluster->census, snug_tally_of(old_class, old), -1);
    else
        note_arrival(cluster->census, pod->key);
    seat_usual(cluster);
    return class;
}

void snug_census_discount(snug_cluster *cluster, snug_pod_class *class, const snug_pod *pod)
{
    if (class == NULL)
        return;
    apply(cluster->census, snug_tally_of(class, pod), -1);
    seat_usual(cluster);
}

/* The tally has been counted already. A failure takes it back. */
static snug_result add_passer(snug_cluster *cluster, const char *key, snug_tally tally)
{
    if (tally.class == NULL)
        return SNUG_OK;
    const size_t length = strlen(key);
    struct passer *passer = malloc(sizeof *passer + length + 1);
    if (passer != NULL) {
        *passer = (struct passer){ .tally = tally, .arrival = cluster->census->arrivals };
        memcpy(passer->key, key, length + 1);
        if (snug_table_add(&cluster->census->passers, &passer->entry, passer->key, length) ==
            SNUG_OK)
            return SNUG_OK; /* NOLINT(clang-analyzer-unix.Malloc): the table keeps it */
    }
    free(passer);
    apply(cluster->census, tally, -1);
    seat_usual(cluster);
    return SNUG_ERR_NO_MEMORY;
}

snug_tally snug_census_find_passer(const snug_cluster *cluster, const char *key)
{
    const struct passer *passer = cluster->census ? find_passer(cluster->census, key) : NULL;
    return passer ? passer->tally : (snug_tally){ 0 };
}

snug_result snug_census_count_passer(snug_cluster *cluster, const Snug__K8s__Pod *message,
                                     const snug_pod *pod)
{
    if (snug_census_find_passer(cluster, pod->key).class != NULL)
        return SNUG_OK;
    cluster->changes++;
    return add_passer(cluster, pod->key,
                      snug_tally_of(snug_census_count(cluster, message, pod, NULL, NULL), pod));
}

void snug_census_forget_passers(snug_cluster *cluster)
{
    if (cluster->census == NULL)
        return;
    SNUG_EACH_ENTRY (struct passer, passer, &cluster->census->passers)
        drop_passer(cluster->census, passer);
    seat_usual(cluster);
    cluster->changes++;
}

/* Counts a tally of the original in a snapshot, and makes it name the snapshot's class. */
static snug_result count_in_snapshot(snug_cluster *copy, snug_tally *tally)
{
    SNUG_TRY(snug_census_reserve(copy, 0));
    snug_census *census = copy->census;
    const snug_pod_class *original = tally->class;
    tally->class = find_class(census, original->fingerprint);
    if (tally->class == NULL && census->class_count < SNUG_MOST_CLASSES)
        SNUG_KEEP(tally->class, add_class(census, snug_pod_class_share(&copy->symbols, original)));
    apply(census, *tally, +1);
    return SNUG_OK;
}

snug_result snug_census_snapshot_count(snug_cluster *copy, snug_pod_class *original,
                                       const snug_pod *pod, snug_pod_class **class)
{
    if (original == NULL)
        return SNUG_OK;
    snug_tally tally = snug_tally_of(original, pod);
    SNUG_TRY(count_in_snapshot(copy, &tally));
    *class = tally.class;
    seat_usual(copy);
    return SNUG_OK;
}

snug_result snug_census_snapshot_passers(snug_cluster *copy, const snug_cluster *cluster)
{
    if (cluster->census == NULL)
        return SNUG_OK;
    SNUG_TRY(snug_census_reserve(copy, 0));
    SNUG_EACH_ENTRY (struct passer, passer, &copy->census->passers)
        drop_passer(copy->census, passer);
    SNUG_EACH_ENTRY (const struct passer, passer, &cluster->census->passers) {
        snug_tally tally = passer->tally;
        SNUG_TRY(count_in_snapshot(copy, &tally));
        SNUG_TRY(add_passer(copy, passer->key, tally));
    }
    seat_usual(copy);
    return SNUG_OK;
}

static snug_result add_to_copy(snug_census *copy, snug_pod_class model, snug_pod_class **class)
{
    SNUG_NEW(copy->by_fingerprint.arena, *class, 1);
    **class = model;
    (*class)->storage = NULL;
    SNUG_TRY(snug_table_add(&copy->by_fingerprint, &(*class)->entry, &(*class)->fingerprint,
                            sizeof model.fingerprint));
    enlist(copy, *class);
    if (model.seat != SNUG_NO_SEAT)
        copy->stocks.seats[model.seat] = *class;
    return SNUG_OK;
}

snug_result snug_census_copy(const snug_census *census, snug_arena *arena, snug_census **result)
{
    snug_census *copy;
    SNUG_NEW(arena, copy, 1);
    copy->by_fingerprint.arena = arena;
    copy->usual_count = census->usual_count;
    copy->pods = census->pods;
    SNUG_TRY(snug_stocks_copy(&census->stocks, arena, &copy->stocks));
    snug_pod_class *class;
    for (size_t i = 0; i < census->class_count; i++)
        SNUG_TRY(add_to_copy(copy, *census->classes[i], &class));
    *result = copy;
    return SNUG_OK;
}

snug_result snug_census_copy_class(snug_census *copy, const snug_candidate *candidate,
                                   snug_pod_class **class)
{
    const snug_pod_class model = snug_pod_class_of(candidate);
    *class = snug_table_find(&copy->by_fingerprint, &model.fingerprint, sizeof model.fingerprint);
    return *class || copy->class_count == SNUG_MOST_CLASSES ? SNUG_OK
                                                            : add_to_copy(copy, model, class);
}

void snug_census_copy_count(snug_census *copy, snug_pod_class *class, const snug_pod *pod, int sign,
                            snug_node *const *nodes, size_t node_count)
{
    apply(copy, snug_tally_of(class, pod), sign);
    seat_among(copy, nodes, node_count);
}

void snug_census_release(snug_cluster *cluster)
{
    snug_census *census = cluster->census;
    if (census == NULL)
        return;
    snug_census_forget_passers(cluster);
    while (census->class_count > 0)
        drop_class(census, census->classes[census->class_count - 1]);
    snug_stocks_release(&census->stocks);
    free(census);
    cluster->census = NULL;
}
