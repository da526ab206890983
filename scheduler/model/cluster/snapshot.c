#include "scheduler/model/cluster/snapshot.h"

#include <utlist.h>

#include "scheduler/model/cluster/gang_index.h"
#include "scheduler/model/cluster/ledger.h"
#include "scheduler/model/cluster/node_table.h"
#include "scheduler/model/cluster/objects.h"
#include "scheduler/model/cluster/workload_mix.h"

enum {
    NODE_COST = 4 /* a node takes about as long to copy as so many pods */
};

/*
 * It lies just before each record and object of a snapshot. Readers never look at it, so the
 * original can mark it while they read.
 */
struct snug_copied_entry {
    const snug_entry *original; /* NULL once that has gone */
    struct snug_copied_entry *next_outdated;
    snug_kind kind;
    bool is_outdated;
};

static struct snug_copied_entry *header_of(void *entry)
{
    return (struct snug_copied_entry *)entry - 1;
}

static void mark_outdated(snug_snapshot *snapshot, struct snug_copied_entry *copied)
{
    if (!copied->is_outdated)
        LL_PREPEND2(snapshot->outdated, copied, next_outdated);
    copied->is_outdated = true;
}

static void note(snug_cluster *cluster, snug_kind kind, const snug_entry *entry, bool goes)
{
    for (snug_snapshot *snapshot = cluster->snapshots; snapshot; snapshot = snapshot->next) {
        if (goes && snapshot->last_copied[kind] == entry)
            snapshot->last_copied[kind] = entry->hh.prev;
        void *copy =
            snug_table_find(&snapshot->cluster.tables[kind], entry->hh.key, entry->hh.keylen);
        if (copy == NULL || header_of(copy)->original != entry)
            continue;
        mark_outdated(snapshot, header_of(copy));
        if (goes)
            header_of(copy)->original = NULL;
    }
}

void snug_snapshots_note_change(snug_cluster *cluster, snug_kind kind, const snug_entry *entry)
{
    note(cluster, kind, entry, false);
}

void snug_snapshots_note_removal(snug_cluster *cluster, snug_kind kind, const snug_entry *entry)
{
    note(cluster, kind, entry, true);
}

static void clear_record(snug_cluster *copy, snug_record *record)
{
    if (record->assignment != NULL) {
        snug_pod_index_remove(&copy->pods, record->assignment);
        /* Its node still lists the assignment, so it must be copied again. */
        if (record->assignment->node < copy->node_count)
            copy->node_versions[record->assignment->node] = 0;
    }
    free(record->assignment);
    snug_gang_index_move(copy, record, record->pod, NULL);
    snug_workload_mix_discount(copy, record->class, record->pod);
    if (record->storage != NULL)
        snug_storage_unshare(record->storage, &copy->symbols);
    *record = (snug_record){ .entry = record->entry };
}

static snug_result copy_record(snug_cluster *copy, snug_record *record, const snug_record *original)
{
    SNUG_TRY(snug_gang_index_reserve(copy, original->pod));
    if (snug_storage_share(original->storage, &copy->symbols) != SNUG_OK) {
        snug_gang_index_unreserve(copy, original->pod);
        return SNUG_ERR_NO_MEMORY;
    }
    const snug_entry entry = record->entry;
    *record = *original;
    record->entry = entry;
    record->prev = record->next = NULL;
    record->assignment = NULL;
    record->class = NULL;
    snug_gang_index_move(copy, record, NULL, record->pod);
    SNUG_TRY(snug_workload_mix_snapshot_count(copy, original->class, record->pod, &record->class));
    if (original->assignment == NULL)
        return SNUG_OK;
    SNUG_KEEP(record->assignment, malloc(sizeof *record->assignment));
    *record->assignment = *original->assignment;
    record->assignment->links = NULL;
    return original->assignment->links ? snug_pod_index_add(&copy->pods, record->assignment)
                                       : SNUG_OK;
}

static void clear_object(snug_cluster *copy, snug_object *object)
{
    if (object->storage != NULL)
        snug_storage_unshare(object->storage, &copy->symbols);
    object->storage = NULL;
}

static snug_result copy_object(snug_cluster *copy, snug_object *object, const snug_object *original)
{
    SNUG_TRY(snug_storage_share(original->storage, &copy->symbols));
    const snug_entry entry = object->entry;
    *object = *original;
    object->entry = entry;
    return SNUG_OK;
}

static void clear_entry(snug_cluster *copy, snug_kind kind, void *entry)
{
    if (kind == SNUG_KIND_POD)
        clear_record(copy, entry);
    else
        clear_object(copy, entry);
}

static void remove_entry(snug_cluster *copy, snug_kind kind, void *entry)
{
    clear_entry(copy, kind, entry);
    snug_table_remove(&copy->tables[kind], entry);
    free(header_of(entry));
}

static snug_result update_first_outdated(snug_snapshot *snapshot)
{
    struct snug_copied_entry *copied = snapshot->outdated;
    void *entry = copied + 1;
    const void *original = copied->original;
    if (original != NULL) {
        clear_entry(&snapshot->cluster, copied->kind, entry);
        SNUG_TRY(copied->kind == SNUG_KIND_POD ? copy_record(&snapshot->cluster, entry, original)
                                               : copy_object(&snapshot->cluster, entry, original));
    }
    snapshot->outdated = copied->next_outdated;
    copied->is_outdated = false;
    if (original == NULL)
        remove_entry(&snapshot->cluster, copied->kind, entry);
    return SNUG_OK;
}

/* Tables keep their entries oldest first, so all that are new follow the last one copied. */
static const snug_entry *first_uncopied(const snug_snapshot *snapshot, const snug_cluster *cluster,
                                        snug_kind *kind)
{
    for (*kind = 0; *kind < SNUG_KIND_COUNT; ++*kind) {
        const snug_entry *last = snapshot->last_copied[*kind];
        const snug_entry *next = last ? last->hh.next : cluster->tables[*kind].first;
        if (next != NULL)
            return next;
    }
    return NULL;
}

/* Adds an entry that has only its key, and is outdated. */
static snug_result add_entry(snug_snapshot *snapshot, snug_kind kind, const snug_entry *original)
{
    const size_t size = kind == SNUG_KIND_POD ? sizeof(snug_record) : sizeof(snug_object);
    const size_t length = original->hh.keylen;
    struct snug_copied_entry *copied;
    SNUG_KEEP(copied, calloc(1, sizeof *copied + size + length + 1));
    void *entry = copied + 1;
    char *key = kind == SNUG_KIND_POD ? ((snug_record *)entry)->key : (char *)entry + size;
    memcpy(key, original->hh.key, length);
    if (snug_table_add(&snapshot->cluster.tables[kind], entry, key, length) != SNUG_OK) {
        free(copied);
        return SNUG_ERR_NO_MEMORY;
    }
    *copied = (struct snug_copied_entry){ .original = original, .kind = kind };
    mark_outdated(snapshot, copied);
    snapshot->last_copied[kind] = original;
    return SNUG_OK;
}

/* An assignment's GPUs can change while its pod does not, so its node brings them. */
static snug_result copy_assignments(snug_cluster *copy, snug_assignments *assignments,
                                    const snug_assignments *original)
{
    assignments->count = 0;
    for (size_t i = 0; i < original->count; i++) {
        const char *key = original->items[i]->pod->key;
        const snug_record *record = snug_table_find(&copy->tables[SNUG_KIND_POD], key, strlen(key));
        struct snug_pod_links *links = record->assignment->links;
        *record->assignment = *original->items[i];
        record->assignment->links = links;
        SNUG_TRY(snug_assignments_add(assignments, record->assignment, NULL));
    }
    return SNUG_OK;
}

static snug_result update_nodes(snug_cluster *copy, const snug_cluster *cluster, size_t *budget)
{
    for (uint32_t id = 0; id < cluster->node_count; id++) {
        if (id < copy->node_count && copy->node_versions[id] == cluster->node_versions[id])
            continue;
        if (*budget == 0)
            return SNUG_OK;
        SNUG_TRY(snug_node_table_copy(copy, cluster, id, copy_assignments));
        *budget -= *budget < NODE_COST ? *budget : NODE_COST;
    }
    return SNUG_OK;
}

snug_result snug_snapshot_update(snug_snapshot *snapshot, snug_cluster *cluster, size_t pods)
{
    snug_cluster *copy = &snapshot->cluster;
    snapshot->is_whole = false;
    copy->topology_levels = cluster->topology_levels;
    /* Nodes come last, since they refer to the copies of their pods' assignments. */
    for (; pods > 0; pods--) {
        if (snapshot->outdated == NULL) {
            snug_kind kind;
            const snug_entry *original = first_uncopied(snapshot, cluster, &kind);
            if (original == NULL)
                break;
            SNUG_TRY(add_entry(snapshot, kind, original));
        }
        SNUG_TRY(update_first_outdated(snapshot));
    }
    SNUG_TRY(update_nodes(copy, cluster, &pods));
    if (pods == 0)
        return SNUG_OK;
    SNUG_TRY(snug_workload_mix_snapshot_unwatched_pods(copy, cluster));
    memcpy(copy->listing, cluster->listing, sizeof copy->listing);
    copy->columns.strongest_link = cluster->columns.strongest_link;
    copy->definitions.items = cluster->definitions.items;
    copy->definitions.count = cluster->definitions.count;
    copy->attached_slices = cluster->attached_slices;
    copy->keeps_pods = cluster->keeps_pods;
    copy->now = cluster->now;
    copy->changes = cluster->changes;
    snapshot->is_whole = true;
    return SNUG_OK;
}

bool snug_snapshot_is_current(const snug_snapshot *snapshot, const snug_cluster *cluster)
{
    return snapshot->is_whole && snapshot->cluster.changes == cluster->changes;
}

void snug_snapshot_open(snug_snapshot *snapshot, snug_cluster *cluster)
{
    *snapshot = (snug_snapshot){ 0 };
    LL_PREPEND(cluster->snapshots, snapshot);
}

void snug_snapshot_close(snug_snapshot *snapshot, snug_cluster *cluster)
{
    snug_cluster *copy = &snapshot->cluster;
    LL_DELETE(cluster->snapshots, snapshot);
    snug_node_table_clear_copy(copy);
    for (snug_kind kind = 0; kind < SNUG_KIND_COUNT; kind++)
        SNUG_EACH_ENTRY (snug_entry, entry, &copy->tables[kind])
            remove_entry(copy, kind, entry);
    snug_workload_mix_release(copy);
    snug_node_table_release(copy);
}
