#include "server/service/refused_pods.h"

#include <stdlib.h>
#include <string.h>

#include "server/system/clock.h"

/* Past this, the oldest falls back on kube-scheduler's own retry. */
enum {
    MOST_PODS = 50000
};

static snug_refused_pod *detach(snug_refused_pods *refused, snug_refused_pod *pod)
{
    if (pod != NULL)
        snug_table_remove(&refused->by_uid, &pod->entry);
    return pod;
}

static snug_refused_pod *find(const snug_refused_pods *refused, const char *uid)
{
    return snug_table_find(&refused->by_uid, uid, strlen(uid));
}

static snug_result attach(snug_refused_pods *refused, snug_refused_pod *pod)
{
    if (snug_table_count(&refused->by_uid) >= MOST_PODS)
        free(detach(refused, (snug_refused_pod *)refused->by_uid.first));
    return snug_table_add(&refused->by_uid, &pod->entry, pod->uid, strlen(pod->uid));
}

snug_result snug_refused_pods_put(snug_refused_pods *refused, const snug_refused_pod *pod)
{
    const size_t words_size = (pod->offered.size / 64 + 1) * sizeof *pod->offered.words;
    const size_t uid_size = strlen(pod->uid) + 1;
    snug_refused_pod *copy;
    SNUG_KEEP(copy, malloc(sizeof *copy + words_size + uid_size));
    *copy = *pod;
    copy->offered.words = memcpy(copy + 1, pod->offered.words, words_size);
    copy->uid = memcpy((char *)(copy + 1) + words_size, pod->uid, uid_size);

    pthread_mutex_lock(&refused->lock);
    snug_refused_pod *older = detach(refused, find(refused, pod->uid));
    if (older != NULL && copy->wake_at == 0)
        copy->wake_at = older->wake_at;
    free(older);
    const snug_result result = attach(refused, copy);
    pthread_mutex_unlock(&refused->lock);
    if (result != SNUG_OK)
        free(copy);
    return result;
}

snug_result snug_refused_pods_wake_at(snug_refused_pods *refused, const char *uid, int64_t when)
{
    pthread_mutex_lock(&refused->lock);
    snug_refused_pod *known = find(refused, uid);
    if (known != NULL)
        known->wake_at = when;
    pthread_mutex_unlock(&refused->lock);
    if (known != NULL)
        return SNUG_OK;
    return snug_refused_pods_put(refused, &(snug_refused_pod){ .uid = uid,
                                                               .offered.words = &(uint64_t){ 0 },
                                                               .offered_at = SNUG_NOTHING_OFFERED,
                                                               .refused_at = snug_monotonic_ms(),
                                                               .wake_at = when });
}

void snug_refused_pods_forget(snug_refused_pods *refused, const char *uid)
{
    pthread_mutex_lock(&refused->lock);
    free(detach(refused, find(refused, uid)));
    pthread_mutex_unlock(&refused->lock);
}

size_t snug_refused_pods_count(snug_refused_pods *refused)
{
    pthread_mutex_lock(&refused->lock);
    const size_t count = snug_table_count(&refused->by_uid);
    pthread_mutex_unlock(&refused->lock);
    return count;
}

snug_refused_pod *snug_refused_pods_take(snug_refused_pods *refused)
{
    pthread_mutex_lock(&refused->lock);
    snug_refused_pod *oldest = detach(refused, (snug_refused_pod *)refused->by_uid.first);
    pthread_mutex_unlock(&refused->lock);
    return oldest;
}

void snug_refused_pods_put_back(snug_refused_pods *refused, snug_refused_pod *pod)
{
    pthread_mutex_lock(&refused->lock);
    snug_refused_pod *newer = find(refused, pod->uid);
    if (newer != NULL && newer->offered_at == SNUG_NOTHING_OFFERED) {
        pod->wake_at = newer->wake_at;
        free(detach(refused, newer));
        newer = NULL;
    }
    if (newer != NULL || attach(refused, pod) != SNUG_OK)
        free(pod);
    pthread_mutex_unlock(&refused->lock);
}

void snug_refused_pods_release(snug_refused_pods *refused)
{
    SNUG_EACH_ENTRY (snug_refused_pod, pod, &refused->by_uid)
        free(detach(refused, pod));
    pthread_mutex_destroy(&refused->lock);
}
