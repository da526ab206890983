#include "server/agent/roll.h"

#include "server/kube/envelope.h"
#include "server/kube/escape.h"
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
    snug_tenant tenant;
    uint32_t listing;
};

static snug_kube_resource pods_of(const snug_roll *roll)
{
    return (snug_kube_resource){ "/api/v1/pods", roll->selector.data, &snug__k8s__pod__descriptor };
}

static void drop(snug_roll *roll, struct entry *entry)
{
    snug_table_remove(&roll->tenants, &entry->entry);
    free(entry);
    roll->changes++;
}

/* Needs the lock. */
static snug_result put(snug_roll *roll, const snug_tenant *tenant)
{
    const size_t length = strlen(tenant->uid);
    struct entry *entry = snug_table_find(&roll->tenants, tenant->uid, length);
    if (entry != NULL)
        drop(roll, entry);
    if (tenant->count == 0)
        return SNUG_OK;
    SNUG_KEEP(entry, malloc(sizeof *entry));
    *entry = (struct entry){ .tenant = *tenant, .listing = roll->listing };
    roll->changes++;
    if (snug_table_add(&roll->tenants, &entry->entry, entry->tenant.uid, length) == SNUG_OK)
        return SNUG_OK; /* NOLINT(clang-analyzer-unix.Malloc): the table has it */
    free(entry);
    return SNUG_ERR_NO_MEMORY;
}

static snug_result apply(void *context, const snug_watch_event *events, size_t count)
{
    snug_roll *roll = context;
    for (size_t i = 0; i < count; i++) {
        snug_tenant tenant;
        SNUG_TRY(snug_tenant_of((const Snug__K8s__Pod *)events[i].object, &tenant));
        tenant.count = events[i].deleted ? 0 : tenant.count;
        pthread_mutex_lock(&roll->lock);
        const snug_result result = put(roll, &tenant);
        pthread_mutex_unlock(&roll->lock);
        SNUG_TRY(result);
    }
    return SNUG_OK;
}

static void list_begins(void *context)
{
    ((snug_roll *)context)->listing++;
}

static void sweep(snug_roll *roll)
{
    pthread_mutex_lock(&roll->lock);
    SNUG_EACH_ENTRY (struct entry, entry, &roll->tenants)
        if (entry->listing != roll->listing)
            drop(roll, entry);
    pthread_mutex_unlock(&roll->lock);
}

static void list_ends(void *context)
{
    snug_roll *roll = context;
    sweep(roll);
    roll->is_synced = true;
    roll->changes++;
}

snug_result snug_roll_start(snug_roll *roll, snug_kube *kube, const char *node, snug_error *error)
{
    roll->kube = kube;
    snug_text_printf(&roll->selector, "spec.nodeName=%s", node);
    SNUG_TRY(snug_text_result(&roll->selector));
    const snug_kube_resource pods = pods_of(roll);
    const snug_watch_sink sink = { list_begins, apply, list_ends, roll };
    return snug_watch_start(kube, &pods, &sink, &roll->watch, error);
}

void snug_roll_stop(snug_roll *roll)
{
    if (roll->watch != NULL)
        snug_watch_stop(roll->watch);
    roll->listing++;
    sweep(roll);
    snug_text_release(&roll->selector);
}

snug_result snug_roll_copy(snug_roll *roll, snug_arena *arena, snug_tenants *tenants)
{
    pthread_mutex_lock(&roll->lock);
    const size_t count = snug_table_count(&roll->tenants);
    *tenants = (snug_tenants){ snug_arena_alloc(arena, count, sizeof *tenants->items) };
    SNUG_EACH_ENTRY (struct entry, entry, &roll->tenants)
        if (tenants->items != NULL)
            tenants->items[tenants->count++] = entry->tenant;
    pthread_mutex_unlock(&roll->lock);
    return tenants->items ? SNUG_OK : SNUG_ERR_NO_MEMORY;
}

static bool has_any(snug_roll *roll, bool (*matches)(const snug_tenant *tenant))
{
    bool found = false;
    pthread_mutex_lock(&roll->lock);
    SNUG_EACH_ENTRY (struct entry, entry, &roll->tenants)
        found = found || matches(&entry->tenant);
    pthread_mutex_unlock(&roll->lock);
    return found;
}

static bool has_not_started(const snug_tenant *tenant)
{
    return !tenant->started;
}

static bool is_share(const snug_tenant *tenant)
{
    return tenant->percent != 0;
}

bool snug_roll_awaits_admission(snug_roll *roll)
{
    return has_any(roll, has_not_started);
}

bool snug_roll_has_shares(snug_roll *roll)
{
    return has_any(roll, is_share);
}

static snug_result list_now(snug_roll *roll, snug_arena *arena, snug_tenants *tenants,
                            snug_error *error)
{
    const snug_kube_resource pods = pods_of(roll);
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_printf(&path, "%s?fieldSelector=", pods.path);
    snug_url_escape(&path, pods.field_selector);
    SNUG_TRY(snug_text_result(&path));
    const snug_kube_request request = { "GET", path.data, .timeout_ms = CALL_TIMEOUT_MS };
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(roll->kube, &request, arena, &reply));
    if (!snug_kube_succeeded(&reply))
        return snug_resource_failure(&pods, "list", &reply, error);
    snug_list_page page;
    SNUG_TRY(snug_list_page_open(reply.body, arena, &page, error));
    *tenants = (snug_tenants){ 0 };
    SNUG_NEW(arena, tenants->items, page.count);
    for (size_t i = 0; i < page.count; i++) {
        const Snug__K8s__Pod *pod;
        SNUG_TRY(snug_payload_decode(page.items[i], pods.descriptor, arena, &pod, error));
        SNUG_TRY(snug_tenant_of(pod, &tenants->items[tenants->count]));
        tenants->count += tenants->items[tenants->count].count > 0;
    }
    return SNUG_OK;
}

snug_result snug_roll_call(snug_roll *roll, snug_arena *arena, snug_tenants *tenants)
{
    const int64_t began = snug_monotonic_ms();
    if (began < roll->silent_until)
        return snug_roll_copy(roll, arena, tenants);
    snug_error error = { 0 };
    const snug_result result = list_now(roll, arena, tenants, &error);
    if (result == SNUG_OK)
        return SNUG_OK;
    snug_error_text text;
    SNUG_LOG(WARNING, "going by the pods last heard of",
             { "error", snug_error_format(result, &error, &text) });
    if (snug_monotonic_ms() - began > CALL_TIMEOUT_MS / 2)
        roll->silent_until = snug_monotonic_ms() + SILENCE_MS;
    return snug_roll_copy(roll, arena, tenants);
}
