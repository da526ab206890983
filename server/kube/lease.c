#include "server/kube/lease.h"

#include <inttypes.h>

#include "scheduler/codec/document.h"
#include "scheduler/codec/encode.h"
#include "server/kube/client.h"
#include "server/kube/list.h"
#include "server/system/clock.h"

static const snug_kube_resource leases = { "/apis/coordination.k8s.io/v1/leases" };

static snug_result call(const snug_lease_ref *ref, const char *method, snug_bytes body,
                        snug_arena *arena, snug_kube_reply *reply)
{
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_puts(&path, "/apis/coordination.k8s.io/v1/namespaces/");
    snug_url_escape(&path, ref->namespace_name);
    snug_text_puts(&path, "/leases");
    if (!snug_equal(method, "POST")) {
        snug_text_puts(&path, "/");
        snug_url_escape(&path, ref->name);
    }
    SNUG_TRY(snug_text_result(&path));
    const snug_kube_request request = {
        method, path.data,       body.length ? "application/json" : NULL,
        body,   ref->timeout_ms, .wants_json = true
    };
    return snug_kube_call_on(ref->kube, ref->connection, &request, arena, reply);
}

static int64_t number_at(const snug_doc *doc, const char *path)
{
    int64_t value;
    return snug_doc_integer(snug_doc_find(doc, path), &value) ? value : 0;
}

static snug_result decode(snug_bytes body, snug_arena *arena, snug_lease *lease, snug_error *error)
{
    const snug_doc *doc;
    SNUG_TRY(snug_doc_parse_json(body, arena, &doc, error));
    const char *version = snug_doc_text(doc, "metadata.resourceVersion");
    if (!snug_equal(snug_doc_text(doc, "kind"), "Lease") || snug_is_empty(version))
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "the reply is not a Lease");
    *lease = (snug_lease){ .metadata = snug_doc_find(doc, "metadata")->source,
                           .uid = snug_doc_text(doc, "metadata.uid"),
                           .version = version,
                           .holder = snug_doc_text(doc, "spec.holderIdentity"),
                           .acquired = snug_doc_text(doc, "spec.acquireTime"),
                           .seconds = number_at(doc, "spec.leaseDurationSeconds"),
                           .transitions = number_at(doc, "spec.leaseTransitions") };
    return SNUG_OK;
}

snug_result snug_lease_read(const snug_lease_ref *ref, snug_arena *arena, snug_lease *lease,
                            snug_error *error)
{
    *lease = (snug_lease){ .uid = "", .version = "", .holder = "", .acquired = "" };
    snug_kube_reply reply;
    SNUG_TRY(call(ref, "GET", snug_bytes_of(""), arena, &reply));
    if (reply.status == 404)
        return SNUG_OK;
    return reply.status == 200 ? decode(reply.body, arena, lease, error)
                               : snug_resource_failure(&leases, "get", &reply, error);
}

enum {
    MICRO_TIME_DECIMALS = 6 /* the server takes no other number */
};

/* Whatever others keep in the metadata goes back as it came, with the version as a precondition. */
static void encode(snug_text *out, const char *name, const snug_lease *lease)
{
    snug_text_puts(out,
                   "{\"apiVersion\":\"coordination.k8s.io/v1\",\"kind\":\"Lease\",\"metadata\":");
    if (lease->metadata.length > 0) {
        snug_text_append(out, lease->metadata.data, lease->metadata.length);
    } else {
        snug_json_member(out, "{\"name\":", name);
        snug_text_puts(out, "}");
    }
    snug_json_member(out, ",\"spec\":{\"holderIdentity\":", lease->holder);
    snug_text_printf(out, ",\"leaseDurationSeconds\":%" PRId64 ",\"leaseTransitions\":%" PRId64,
                     lease->seconds, lease->transitions);
    snug_text_puts(out, ",\"acquireTime\":");
    if (snug_is_empty(lease->acquired))
        snug_json_now(out, MICRO_TIME_DECIMALS);
    else
        snug_json_string(out, lease->acquired);
    snug_text_puts(out, ",\"renewTime\":");
    snug_json_now(out, MICRO_TIME_DECIMALS);
    snug_text_puts(out, "}}");
}

snug_result snug_lease_write(const snug_lease_ref *ref, snug_arena *arena, snug_lease *lease,
                             bool *written, snug_error *error)
{
    *written = false;
    SNUG_SCOPED(snug_text_release) snug_text body = { 0 };
    encode(&body, ref->name, lease);
    SNUG_TRY(snug_text_result(&body));
    const bool exists = lease->metadata.length > 0;
    snug_kube_reply reply;
    SNUG_TRY(call(ref, exists ? "PUT" : "POST", snug_text_bytes(&body), arena, &reply));
    if (reply.status == 409)
        return SNUG_OK;
    if (!snug_kube_succeeded(&reply))
        return snug_resource_failure(&leases, exists ? "update" : "create", &reply, error);
    SNUG_TRY(decode(reply.body, arena, lease, error));
    *written = true;
    return SNUG_OK;
}
