#include "server/kube/list.h"

#include <sched.h>

#include "server/kube/batch.h"
#include "server/kube/client.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    PAGE_SIZE = 500,
    DOCUMENT_PAGE_SIZE = 250,
    BATCH_SIZE = 32,
    SLOW_PAGE_MS = 20,
    PAGE_TIMEOUT_MS = 70 * 1000, /* the API server's own limit is a minute */
    MOST_RESTARTS = 3,
};

void snug_resource_query(snug_text *out, const snug_kube_resource *resource)
{
    snug_text_printf(out, "%s?", resource->path);
    if (snug_is_empty(resource->field_selector))
        return;
    snug_text_puts(out, "fieldSelector=");
    snug_url_escape(out, resource->field_selector);
    snug_text_puts(out, "&");
}

snug_result snug_resource_failure(const snug_kube_resource *resource, const char *verb,
                                  const snug_kube_reply *reply, snug_error *error)
{
    const char *name = strrchr(resource->path, '/') + 1;
    const char *group =
        snug_starts_with(resource->path, "/apis/") ? resource->path + strlen("/apis/") : "";
    if (reply->status == 403)
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "RBAC must allow verb \"%s\" on resource \"%s\" in API group \"%.*s\": %s",
                         verb, name, (int)strcspn(group, "/"), group, reply->problem);
    const snug_result result = reply->status == 401   ? SNUG_ERR_DENIED
                               : reply->status == 404 ? SNUG_ERR_NOT_FOUND
                                                      : SNUG_ERR_UNAVAILABLE;
    return SNUG_FAIL(error, result, "cannot %s %s: %s", verb, name, reply->problem);
}

static snug_result assign(snug_text *text, const char *value)
{
    snug_text_release(text);
    snug_text_puts(text, value);
    return snug_text_result(text);
}

static snug_result apply_from(const snug_listing *listing, const snug_list_page *page, size_t first,
                              snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_watch_batch batch = { .resource = listing->resource, .arena = &arena };
    for (size_t i = first; i < page->count && i < first + BATCH_SIZE; i++)
        SNUG_TRY(snug_batch_add(&batch, page->items[i], false));
    return snug_batch_apply(&batch, listing->sink, error);
}

/*
 * A call whose thread wakes on this core would wait out the list's time slice. So the list gives
 * way between batches, when it holds no lock, unless that has already made the page slow.
 */
static snug_result apply_page(const snug_listing *listing, const snug_list_page *page,
                              snug_error *error)
{
    const int64_t gives_way_until = snug_monotonic_ms() + SLOW_PAGE_MS;
    for (size_t first = 0; first < page->count; first += BATCH_SIZE) {
        SNUG_TRY(apply_from(listing, page, first, error));
        if (snug_monotonic_ms() < gives_way_until)
            sched_yield();
    }
    return SNUG_OK;
}

/* Reads the page that `token` leads to, and replaces the token by the next. */
static snug_result read_page(snug_listing *listing, snug_text *token, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_resource_query(&path, listing->resource);
    snug_text_printf(&path, "limit=%d%s", PAGE_SIZE, token->length > 0 ? "&continue=" : "");
    snug_url_escape(&path, snug_text_bytes(token).data);
    SNUG_TRY(snug_text_result(&path));

    const snug_kube_request request = { "GET", path.data, .timeout_ms = PAGE_TIMEOUT_MS };
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call_on(listing->kube, listing->connection, &request, &arena, &reply));
    listing->status = reply.status;
    if (reply.status != 200)
        return snug_resource_failure(listing->resource, "list", &reply, error);

    snug_list_page page;
    SNUG_TRY(snug_list_page_open(reply.body, &arena, &page, error));
    SNUG_TRY(apply_page(listing, &page, error));
    SNUG_TRY(assign(&listing->version, page.version));
    return assign(token, page.next);
}

static snug_result read_pages(snug_listing *listing, snug_error *error)
{
    const snug_watch_sink *sink = listing->sink;
    SNUG_SCOPED(snug_text_release) snug_text token = { 0 };
    listing->status = 0;
    if (sink->list_begins != NULL)
        sink->list_begins(sink->context);
    do
        SNUG_TRY(read_page(listing, &token, error));
    while (token.length > 0);
    if (sink->list_ends != NULL)
        sink->list_ends(sink->context);
    return SNUG_OK;
}

snug_result snug_listing_run(snug_listing *listing, snug_error *error)
{
    snug_result result = read_pages(listing, error);
    /* The snapshot behind a continue token is compacted away after some minutes. */
    for (int i = 0; i < MOST_RESTARTS && listing->status == 410; i++)
        result = read_pages(listing, error);
    return result;
}

bool snug_listing_is_absent(const snug_listing *listing)
{
    return listing->resource->optional && (listing->status == 404 || listing->status == 403);
}

void snug_listing_empty(const snug_listing *listing)
{
    const snug_watch_sink *sink = listing->sink;
    if (sink->list_begins != NULL)
        sink->list_begins(sink->context);
    if (sink->list_ends != NULL)
        sink->list_ends(sink->context);
}

snug_result snug_kube_current_version(snug_kube *kube, const char *path, int64_t *version,
                                      snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_kube_request request = { "GET" };
    SNUG_KEEP(request.path, snug_arena_printf(&arena, "%s?limit=1", path));
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(kube, &request, &arena, &reply));
    if (reply.status != 200)
        return snug_resource_failure(&(snug_kube_resource){ path }, "list", &reply, error);
    snug_list_page page;
    SNUG_TRY(snug_list_page_open(reply.body, &arena, &page, error));
    SNUG_REQUIRE(snug_parse_integer(page.version, version), error, "metadata.resourceVersion",
                 "found %s, expected a number", page.version);
    return SNUG_OK;
}

snug_result snug_kube_list(snug_kube *kube, const snug_kube_resource *resource,
                           const snug_watch_sink *sink, snug_error *error)
{
    snug_listing listing = { .kube = kube, .resource = resource, .sink = sink };
    const snug_result result = snug_listing_run(&listing, error);
    snug_text_release(&listing.version);
    if (result == SNUG_OK || !snug_listing_is_absent(&listing))
        return result;
    if (listing.status == 403)
        SNUG_LOG(WARNING, "going without a resource", { "resource", resource->path },
                 { "error", error->message });
    snug_listing_empty(&listing);
    return SNUG_OK;
}

struct walk {
    snug_kube *kube;
    snug_doc_visitor visit;
    void *context;
};

static snug_result get_document(snug_kube *kube, const snug_kube_resource *resource,
                                const char *path, snug_arena *arena, const snug_doc **doc,
                                snug_error *error)
{
    const snug_kube_request request = { "GET", path, .timeout_ms = PAGE_TIMEOUT_MS,
                                        .wants_json = true };
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(kube, &request, arena, &reply));
    if (reply.status != 200)
        return snug_resource_failure(resource, "list", &reply, error);
    return snug_doc_parse_stored(reply.body, arena, doc, error);
}

/* Reads the page that `token` leads to, and replaces the token by the next. */
static snug_result visit_page(const struct walk *walk, const snug_kube_resource *resource,
                              snug_text *token, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_resource_query(&path, resource);
    snug_text_printf(&path, "limit=%d&continue=", DOCUMENT_PAGE_SIZE);
    snug_url_escape(&path, snug_text_bytes(token).data);
    SNUG_TRY(snug_text_result(&path));
    const snug_doc *page = NULL;
    SNUG_TRY(get_document(walk->kube, resource, path.data, &arena, &page, error));
    SNUG_EACH_CHILD (item, snug_doc_find(page, "items"))
        SNUG_TRY(walk->visit(walk->context, item, error));
    return assign(token, snug_doc_text(page, "metadata.continue"));
}

static snug_result visit_pages(const struct walk *walk, const char *root, const char *version,
                               snug_document_query query, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text token = { 0 };
    snug_text_printf(&path, "%s/", root);
    snug_url_escape(&path, version);
    snug_text_printf(&path, "/%s", query.resource);
    SNUG_TRY(snug_text_result(&path));
    do
        SNUG_TRY(visit_page(walk, &(snug_kube_resource){ path.data, query.field_selector }, &token,
                            error));
    while (token.length > 0);
    return SNUG_OK;
}

snug_result snug_kube_each_document(snug_kube *kube, snug_document_query query,
                                    snug_doc_visitor visit, void *context, snug_error *error)
{
    const struct walk walk = { kube, visit, context };
    if (snug_is_empty(query.group))
        return visit_pages(&walk, "/api", "v1", query, error);
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const char *root;
    SNUG_KEEP(root, snug_arena_printf(&arena, "/apis/%s", query.group));
    const snug_doc *group = NULL;
    snug_result result =
        get_document(kube, &(snug_kube_resource){ root }, root, &arena, &group, error);
    /* Operators that share a group, as Kubeflow's do, each bring their own versions. */
    SNUG_EACH_CHILD (version, snug_doc_find(group, "versions")) {
        result = visit_pages(&walk, root, snug_doc_text(version, "version"), query, error);
        if (result != SNUG_ERR_NOT_FOUND)
            break;
    }
    return result == SNUG_ERR_NOT_FOUND ? SNUG_OK : result;
}
