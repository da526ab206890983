#include "server/service/snapshots.h"

#include "server/service/service.h"

enum {
    /* More than the watches change in one hold of the lock, so that an update catches up. */
    PODS_PER_LOCK = 128
};

void snug_snapshots_init(snug_snapshots *snapshots)
{
    pthread_mutex_init(&snapshots->lock, NULL);
    pthread_cond_init(&snapshots->given_back, NULL);
}

void snug_snapshots_release(snug_snapshots *snapshots, snug_cluster *cluster)
{
    while (snapshots->count > 0)
        snug_snapshot_close(&snapshots->items[--snapshots->count], cluster);
    pthread_cond_destroy(&snapshots->given_back);
    pthread_mutex_destroy(&snapshots->lock);
}

static bool is_current(snug_service *service, const snug_snapshot *snapshot)
{
    SNUG_READ_LOCK(service, cluster);
    return snug_snapshot_is_current(snapshot, cluster);
}

/* It lets go of the cluster's lock after every few pods, so that a filter never waits long. */
static snug_result update(snug_service *service, snug_snapshot *snapshot,
                          const atomic_bool *cancelled)
{
    while (!atomic_load(cancelled)) {
        SNUG_WRITE_LOCK(service, cluster);
        SNUG_TRY(snug_snapshot_update(snapshot, cluster, PODS_PER_LOCK));
        if (snug_snapshot_is_current(snapshot, cluster))
            return SNUG_OK;
    }
    return SNUG_ERR_UNAVAILABLE;
}

void snug_snapshots_refresh(snug_service *service, snug_snapshots *snapshots,
                            const atomic_bool *cancelled)
{
    pthread_mutex_lock(&snapshots->lock);
    for (size_t i = 0; i < snapshots->count; i++)
        if (snapshots->readers[i] == 0 && !is_current(service, &snapshots->items[i]) &&
            update(service, &snapshots->items[i], cancelled) != SNUG_OK)
            break;
    pthread_mutex_unlock(&snapshots->lock);
}

/* One that is current, else one that nobody reads and so can be made current. */
static snug_result find_or_update(snug_service *service, snug_snapshots *snapshots,
                                  const atomic_bool *cancelled, size_t *index)
{
    for (; !atomic_load(cancelled); pthread_cond_wait(&snapshots->given_back, &snapshots->lock)) {
        for (*index = 0; *index < snapshots->count; ++*index)
            if (is_current(service, &snapshots->items[*index]))
                return SNUG_OK;
        for (*index = 0; *index < SNUG_SNAPSHOTS; ++*index) {
            if (*index == snapshots->count) {
                SNUG_WRITE_LOCK(service, cluster);
                snug_snapshot_open(&snapshots->items[snapshots->count++], cluster);
            }
            if (snapshots->readers[*index] == 0)
                return update(service, &snapshots->items[*index], cancelled);
        }
    }
    return SNUG_ERR_UNAVAILABLE;
}

snug_result snug_snapshot_take(snug_service *service, snug_snapshots *snapshots,
                               const atomic_bool *cancelled, snug_taken_snapshot *taken)
{
    size_t index;
    pthread_mutex_lock(&snapshots->lock);
    const snug_result result = find_or_update(service, snapshots, cancelled, &index);
    if (result == SNUG_OK) {
        snapshots->readers[index]++;
        *taken = (snug_taken_snapshot){ snapshots->items[index].cluster, snapshots, index };
        taken->cluster.cancelled = cancelled;
        /* Time alone does not outdate a snapshot, so its own may be hours old. */
        SNUG_READ_LOCK(service, cluster);
        taken->cluster.now = cluster->now;
    }
    pthread_mutex_unlock(&snapshots->lock);
    return result;
}

void snug_snapshot_give_back(snug_taken_snapshot *taken)
{
    snug_snapshots *snapshots = taken->snapshots;
    if (snapshots == NULL)
        return;
    pthread_mutex_lock(&snapshots->lock);
    snapshots->readers[taken->index]--;
    pthread_cond_broadcast(&snapshots->given_back);
    pthread_mutex_unlock(&snapshots->lock);
}
