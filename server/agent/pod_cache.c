#include "server/agent/pod_cache.h"

#include "server/kube/client.h"
#include "server/kube/envelope.h"
#include "server/kube/list.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    CALL_TIMEOUT_MS = 2000,
    /* After a timeout, so that a batch of pods waits for a silent server once. */
    SILENCE_MS = 10000,
};

struct entry {
    snug_entry entry;
    snug_gpu_pod pod;
    uint32_t listing;
};

static snug_kube_resource resource_of(const snug_pod_cache *cache)
{
    return (snug_kube_resource){ "/api/v1/pods", cache->selector.data,
                                 &snug__k8s__pod__descriptor };
}

static void drop(snug_pod_cache *cache, struct entry *entry)
{
    snug_table_remove(&cache->pods, &entry->entry);
    free(entry);
    cache->changes++;
}

/* Needs the lock. */
static snug_result put(snug_pod_cache *cache, const snug_gpu_pod *pod)
{
    const size_t length = strlen(pod->uid);
    struct entry *entry = snug_table_find(&cache->pods, pod->uid, length);
    if (entry != NULL)
        drop(cache, entry);
    if (pod->count == 0)
        return SNUG_OK;
    SNUG_KEEP(entry, malloc(sizeof *entry));
    *entry = (struct entry){ .pod = *pod, .listing = cache->listing };
    cache->changes++;
    if (snug_table_add(&cache->pods, &entry->entry, entry->pod.uid, length) == SNUG_OK)
        return SNUG_OK; /* NOLINT(clang-analyzer-unix.Malloc): the table has it */
    free(entry);
    return SNUG_ERR_NO_MEMORY;
}

static snug_result apply(void *context, const snug_watch_event *events, size_t count)
{
    snug_pod_cache *cache = context;
    for (size_t i = 0; i < count; i++) {
        snug_gpu_pod pod;
        SNUG_TRY(snug_gpu_pod_of((const Snug__K8s__Pod *)events[i].object, &pod));
        pod.count = events[i].deleted ? 0 : pod.count;
        pthread_mutex_lock(&cache->lock);
        const snug_result result = put(cache, &pod);
        pthread_mutex_unlock(&cache->lock);
        SNUG_TRY(result);
    }
    return SNUG_OK;
}

static void list_begins(void *context)
{
    ((snug_pod_cache *)context)->listing++;
}

static void sweep(snug_pod_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    SNUG_EACH_ENTRY (struct entry, entry, &cache->pods)
        if (entry->listing != cache->listing)
            drop(cache, entry);
    pthread_mutex_unlock(&cache->lock);
}

static void list_ends(void *context)
{
    snug_pod_cache *cache = context;
    sweep(cache);
    cache->is_synced = true;
    cache->changes++;
}

snug_result snug_pod_cache_start(snug_pod_cache *cache, snug_kube *kube, const char *node,
                                 snug_error *error)
{
    cache->kube = kube;
    snug_text_printf(&cache->selector, "spec.nodeName=%s", node);
    SNUG_TRY(snug_text_result(&cache->selector));
    const snug_kube_resource resource = resource_of(cache);
    const snug_watch_sink sink = { list_begins, apply, list_ends, cache };
    return snug_watch_start(kube, &resource, &sink, &cache->watch, error);
}

void snug_pod_cache_stop(snug_pod_cache *cache)
{
    if (cache->watch != NULL)
        snug_watch_stop(cache->watch);
    cache->listing++;
    sweep(cache);
    snug_text_release(&cache->selector);
}

snug_result snug_pod_cache_copy(snug_pod_cache *cache, snug_arena *arena, snug_gpu_pods *pods)
{
    pthread_mutex_lock(&cache->lock);
    const size_t count = snug_table_count(&cache->pods);
    *pods = (snug_gpu_pods){ snug_arena_alloc(arena, count, sizeof *pods->items) };
    SNUG_EACH_ENTRY (struct entry, entry, &cache->pods)
        if (pods->items != NULL)
            pods->items[pods->count++] = entry->pod;
    pthread_mutex_unlock(&cache->lock);
    return pods->items ? SNUG_OK : SNUG_ERR_NO_MEMORY;
}

static bool has_any(snug_pod_cache *cache, bool (*matches)(const snug_gpu_pod *pod))
{
    bool found = false;
    pthread_mutex_lock(&cache->lock);
    SNUG_EACH_ENTRY (struct entry, entry, &cache->pods)
        found = found || matches(&entry->pod);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static bool has_not_started(const snug_gpu_pod *pod)
{
    return !pod->started;
}

static bool is_share(const snug_gpu_pod *pod)
{
    return pod->percent != 0;
}

bool snug_pod_cache_awaits_admission(snug_pod_cache *cache)
{
    return has_any(cache, has_not_started);
}

bool snug_pod_cache_has_shares(snug_pod_cache *cache)
{
    return has_any(cache, is_share);
}

static snug_result list_now(snug_pod_cache *cache, snug_arena *arena, snug_gpu_pods *pods,
                            snug_error *error)
{
    const snug_kube_resource resource = resource_of(cache);
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_printf(&path, "%s?fieldSelector=", resource.path);
    snug_url_escape(&path, resource.field_selector);
    SNUG_TRY(snug_text_result(&path));
    const snug_kube_request request = { "GET", path.data, .timeout_ms = CALL_TIMEOUT_MS };
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(cache->kube, &request, arena, &reply));
    if (!snug_kube_succeeded(&reply))
        return snug_resource_failure(&resource, "list", &reply, error);
    snug_list_page page;
    SNUG_TRY(snug_list_page_open(reply.body, arena, &page, error));
    *pods = (snug_gpu_pods){ 0 };
    SNUG_NEW(arena, pods->items, page.count);
    for (size_t i = 0; i < page.count; i++) {
        const Snug__K8s__Pod *message;
        SNUG_TRY(snug_payload_decode(page.items[i], resource.descriptor, arena, &message, error));
        SNUG_TRY(snug_gpu_pod_of(message, &pods->items[pods->count]));
        pods->count += pods->items[pods->count].count > 0;
    }
    return SNUG_OK;
}

snug_result snug_pod_cache_list_live(snug_pod_cache *cache, snug_arena *arena, snug_gpu_pods *pods)
{
    const int64_t began = snug_monotonic_ms();
    if (began < cache->silent_until)
        return snug_pod_cache_copy(cache, arena, pods);
    snug_error error = { 0 };
    const snug_result result = list_now(cache, arena, pods, &error);
    if (result == SNUG_OK)
        return SNUG_OK;
    snug_error_text text;
    SNUG_LOG(WARNING, "going by the pods last heard of",
             { "error", snug_error_format(result, &error, &text) });
    if (snug_monotonic_ms() - began > CALL_TIMEOUT_MS / 2)
        cache->silent_until = snug_monotonic_ms() + SILENCE_MS;
    return snug_pod_cache_copy(cache, arena, pods);
}
