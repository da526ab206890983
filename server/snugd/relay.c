#include "server/snugd/relay.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

#include "scheduler/codec/document.h"
#include "server/transport/pem.h"
#include "server/transport/port.h"

enum {
    CONNECT_TIMEOUT_MS = 2000,
    LONGEST_IDLE_SECONDS = 60, /* less than the server's, so that a request never races its close */
    POLL_MS = 50,
};

/* Keeps a connection open between calls. One thread uses it at a time. */
struct link {
    CURLM *multi;
    struct link *next;
};

struct snug_relay {
    snug_relay_tls tls;
    pthread_mutex_t lock;
    struct link *idle;
};

struct transfer {
    CURL *handle;
    struct curl_slist *headers, *connect_to;
    char detail[CURL_ERROR_SIZE];
};

snug_result snug_relay_open(snug_relay_tls tls, snug_relay **relay, snug_error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "libcurl did not start");
    *relay = malloc(sizeof **relay);
    if (*relay == NULL) {
        curl_global_cleanup();
        return SNUG_ERR_NO_MEMORY;
    }
    **relay = (snug_relay){ tls, PTHREAD_MUTEX_INITIALIZER };
    return SNUG_OK;
}

void snug_relay_close(snug_relay *relay)
{
    if (relay == NULL)
        return;
    for (struct link *link = relay->idle, *next; link != NULL; link = next) {
        next = link->next;
        curl_multi_cleanup(link->multi);
        free(link);
    }
    free(relay);
    curl_global_cleanup();
}

/* NULL when memory runs out. */
static struct link *take_link(snug_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    struct link *link = relay->idle;
    if (link != NULL)
        relay->idle = link->next;
    pthread_mutex_unlock(&relay->lock);
    if (link != NULL || (link = malloc(sizeof *link)) == NULL ||
        (link->multi = curl_multi_init()) != NULL)
        return link;
    free(link);
    return NULL;
}

static void return_link(snug_relay *relay, struct link *link)
{
    pthread_mutex_lock(&relay->lock);
    LL_PREPEND(relay->idle, link);
    pthread_mutex_unlock(&relay->lock);
}

static void release(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->handle);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    snug_text *reply = context;
    if (size * count > SNUG_LARGEST_REQUEST - reply->length)
        return 0;
    snug_text_append(reply, bytes, size * count);
    return reply->failed ? 0 : size * count;
}

/* With these options, libcurl fails only for want of memory. */
#define SET(option, value)                                                         \
    SNUG_ENSURE(curl_easy_setopt(transfer->handle, (option), (value)) == CURLE_OK, \
                SNUG_ERR_NO_MEMORY)

static snug_result set_route(struct transfer *transfer, const snug_relay_tls *tls,
                             const snug_relay_call *call)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const char *url, *route;
    SNUG_KEEP(url, snug_arena_printf(&arena, "%s://%s%s", tls->certificate ? "https" : "http",
                                     tls->name ? tls->name : call->address, call->path));
    SNUG_KEEP(route, snug_arena_printf(&arena, "::%s", call->address));
    SNUG_KEEP(transfer->connect_to, curl_slist_append(NULL, route));
    SET(CURLOPT_URL, url);
    SET(CURLOPT_CONNECT_TO, transfer->connect_to);
    SET(CURLOPT_PROXY, "");
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    SET(CURLOPT_MAXAGE_CONN, (long)LONGEST_IDLE_SECONDS);
    return SNUG_OK;
}

/* libcurl reuses a connection only if these are what it was made with: rotation needs no more. */
static snug_result set_pem(struct transfer *transfer, CURLoption option, const char *file,
                           snug_error *error)
{
    SNUG_SCOPED(snug_pem_release) snug_text pem = { 0 };
    if (snug_pem_read(file, &pem, error) != SNUG_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s cannot be read", file);
    struct curl_blob blob = { pem.data, pem.length, CURL_BLOB_COPY };
    SET(option, &blob);
    return SNUG_OK;
}

static snug_result set_tls(struct transfer *transfer, const snug_relay_tls *tls, snug_error *error)
{
    SET(CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(CURLOPT_SSL_SESSIONID_CACHE, 0L);
    SET(CURLOPT_CAINFO, NULL);
    SET(CURLOPT_CAPATH, NULL);
    if (tls->authority != NULL) {
        SNUG_TRY(set_pem(transfer, CURLOPT_CAINFO_BLOB, tls->authority, error));
    } else {
        SET(CURLOPT_SSL_VERIFYPEER, 0L);
        SET(CURLOPT_SSL_VERIFYHOST, 0L);
    }
    SNUG_TRY(set_pem(transfer, CURLOPT_SSLCERT_BLOB, tls->certificate, error));
    return set_pem(transfer, CURLOPT_SSLKEY_BLOB, tls->key, error);
}

static snug_result prepare(struct transfer *transfer, const snug_relay_tls *tls,
                           const snug_relay_call *call, snug_text *reply, snug_error *error)
{
    SNUG_KEEP(transfer->handle, curl_easy_init());
    SNUG_KEEP(transfer->headers, curl_slist_append(NULL, "Expect:"));
    SET(CURLOPT_HTTPHEADER, transfer->headers);
    SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.length);
    SET(CURLOPT_POSTFIELDS, call->body.length > 0 ? call->body.data : "");
    SET(CURLOPT_WRITEFUNCTION, on_body);
    SET(CURLOPT_WRITEDATA, reply);
    SET(CURLOPT_ERRORBUFFER, transfer->detail);
    SNUG_TRY(set_route(transfer, tls, call));
    return tls->certificate ? set_tls(transfer, tls, error) : SNUG_OK;
}

static CURLcode drive(CURLM *multi, const snug_relay_call *call)
{
    for (int count; curl_multi_perform(multi, &count) == CURLM_OK;
         curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        const CURLMsg *message = curl_multi_info_read(multi, &count);
        if (message != NULL && message->msg == CURLMSG_DONE)
            return message->data.result;
        if (!call->is_wanted(call->context))
            return CURLE_ABORTED_BY_CALLBACK;
    }
    return CURLE_OUT_OF_MEMORY;
}

static snug_result result_of(long status)
{
    switch (status) {
    case 400:
        return SNUG_ERR_INVALID;
    case 403:
        return SNUG_ERR_DENIED;
    case 404:
        return SNUG_ERR_NOT_FOUND;
    case 413:
        return SNUG_ERR_LIMIT;
    case 503:
        return SNUG_ERR_UNAVAILABLE;
    default:
        return SNUG_ERR_SYSTEM;
    }
}

static snug_result read_failure(const char *address, long status, snug_bytes body,
                                snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_doc *doc;
    const bool is_json = snug_doc_parse_json(body, &arena, &doc, error) == SNUG_OK;
    const char *message = is_json ? snug_doc_text(doc, "error") : "";
    if (snug_is_empty(message))
        return SNUG_FAIL(error, result_of(status), "%s answered %ld", address, status);
    /* It is this replica that was refused, and the caller must not take that for its own fault. */
    if (status == 403)
        return SNUG_FAIL(error, SNUG_ERR_DENIED, "%s refuses this replica: %s", address, message);
    return SNUG_FAIL(error, result_of(status), "%s", message);
}

snug_result snug_relay_post(snug_relay *relay, const snug_relay_call *call, snug_text *reply,
                            snug_error *error)
{
    SNUG_SCOPED(release) struct transfer transfer = { 0 };
    SNUG_TRY(prepare(&transfer, &relay->tls, call, reply, error));
    struct link *link;
    SNUG_KEEP(link, take_link(relay));
    CURLcode outcome = CURLE_OUT_OF_MEMORY;
    if (curl_multi_add_handle(link->multi, transfer.handle) == CURLM_OK) {
        outcome = drive(link->multi, call);
        curl_multi_remove_handle(link->multi, transfer.handle);
    }
    return_link(relay, link);

    SNUG_ENSURE(outcome != CURLE_OUT_OF_MEMORY && !reply->failed, SNUG_ERR_NO_MEMORY);
    if (outcome == CURLE_ABORTED_BY_CALLBACK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s does not answer", call->address);
    if (outcome != CURLE_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s: %s", call->address,
                         transfer.detail[0] ? transfer.detail : curl_easy_strerror(outcome));
    long status = 0;
    curl_easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &status);
    return status == 200 ? SNUG_OK
                         : read_failure(call->address, status, snug_text_bytes(reply), error);
}
