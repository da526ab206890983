#include "server/kube/claims.h"

#include <inttypes.h>

#include "scheduler/codec/encode.h"

static snug_result call_claim(snug_kube *kube, snug_stored_claim *claim, const char *subresource,
                              snug_kube_request request, snug_arena *arena, snug_kube_reply *reply)
{
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_puts(&path, "/apis/resource.k8s.io/v1/namespaces/");
    snug_url_escape(&path, claim->namespace_name);
    snug_text_puts(&path, "/resourceclaims/");
    snug_url_escape(&path, claim->name);
    snug_text_puts(&path, subresource);
    SNUG_TRY(snug_text_result(&path));
    request.path = path.data;
    request.wants_json = true;
    SNUG_TRY(snug_kube_call(kube, &request, arena, reply));
    if (!snug_kube_succeeded(reply))
        return SNUG_OK;

    const snug_doc *doc;
    int64_t version;
    snug_error unused = { 0 };
    const snug_result parsed = snug_doc_parse_stored(reply->body, arena, &doc, &unused);
    SNUG_ENSURE(parsed != SNUG_ERR_NO_MEMORY, parsed);
    if (parsed == SNUG_OK &&
        snug_parse_integer(snug_doc_text(doc, "metadata.resourceVersion"), &version))
        *claim = (snug_stored_claim){ claim->namespace_name, claim->name, version, doc };
    else
        *reply = (snug_kube_reply){ 0, true, reply->body, "the reply is not a claim" };
    return SNUG_OK;
}

snug_result snug_kube_get_claim(snug_kube *kube, snug_stored_claim *claim, snug_arena *arena,
                                snug_kube_reply *reply)
{
    *reply = (snug_kube_reply){ 0 };
    return call_claim(kube, claim, "", (snug_kube_request){ .method = "GET" }, arena, reply);
}

static snug_result patch_status(snug_kube *kube, snug_stored_claim *claim, const char *status,
                                snug_arena *arena, snug_kube_reply *reply)
{
    SNUG_SCOPED(snug_text_release) snug_text patch = { 0 };
    snug_text_printf(&patch, "{\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"},\"status\":{%s}}",
                     claim->version, status);
    SNUG_TRY(snug_text_result(&patch));
    return call_claim(kube, claim, "/status", snug_merge_patch(&patch), arena, reply);
}

snug_result snug_kube_clear_claim(snug_kube *kube, snug_stored_claim *claim, snug_arena *arena,
                                  snug_kube_reply *reply)
{
    *reply = (snug_kube_reply){ 0 };
    return patch_status(kube, claim, "\"allocation\":null,\"reservedFor\":null,\"devices\":null",
                        arena, reply);
}

static void write_number(snug_text *out, const snug_doc *number)
{
    snug_text_puts(out, number->text);
}

/* Each with a comma before it. `skipped` ends with NULL. */
static void write_other_members(snug_text *out, const snug_doc *map, const char *const *skipped)
{
    SNUG_EACH_CHILD (member, map) {
        const char *const *key = skipped;
        while (*key != NULL && !snug_equal(*key, member->key))
            key++;
        if (*key != NULL)
            continue;
        snug_json_member(out, ",", member->key);
        snug_text_putc(out, ':');
        snug_json_doc(out, member, write_number);
    }
}

static void write_allocation(snug_text *out, const snug_doc *allocation, const char *node,
                             const snug_device_name *devices)
{
    snug_json_member(out,
                     "{\"nodeSelector\":{\"nodeSelectorTerms\":[{\"matchFields\":[{\"key\":"
                     "\"metadata.name\",\"operator\":\"In\",\"values\":[",
                     node);
    snug_text_puts(out, "]}]}]},\"devices\":{\"results\":[");
    SNUG_EACH_CHILD (result, snug_doc_find(allocation, "devices.results")) {
        snug_json_member(out, "{\"driver\":", devices->driver);
        snug_json_member(out, ",\"pool\":", devices->pool);
        snug_json_member(out, ",\"device\":", devices->device);
        write_other_members(out, result, (const char *[]){ "driver", "pool", "device", NULL });
        snug_text_puts(out, result->next ? "}," : "}");
        devices++;
    }
    snug_text_puts(out, "]");
    write_other_members(out, snug_doc_find(allocation, "devices"),
                        (const char *[]){ "results", NULL });
    snug_text_puts(out, "}");
    write_other_members(out, allocation, (const char *[]){ "nodeSelector", "devices", NULL });
    snug_text_puts(out, "}");
}

snug_result snug_kube_reallocate_claim(snug_kube *kube, snug_stored_claim *claim,
                                       const snug_doc *earlier, const char *node,
                                       const snug_device_name *devices, snug_arena *arena,
                                       snug_kube_reply *reply)
{
    *reply = (snug_kube_reply){ 0 };
    SNUG_SCOPED(snug_text_release) snug_text status = { 0 };
    snug_text_puts(&status, "\"allocation\":");
    write_allocation(&status, snug_doc_find(earlier, "status.allocation"), node, devices);
    /* A driver's reports were of the old devices. */
    write_other_members(&status, snug_doc_find(earlier, "status"),
                        (const char *[]){ "allocation", "devices", NULL });
    SNUG_TRY(snug_text_result(&status));
    return patch_status(kube, claim, status.data, arena, reply);
}
