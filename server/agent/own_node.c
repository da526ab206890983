#include "server/agent/own_node.h"

#include "scheduler/codec/encode.h"
#include "scheduler/model/k8s/names.h"
#include "server/kube/escape.h"
#include "server/kube/list.h"

enum {
    TIMEOUT_MS = 3000
};

static snug_result call(snug_kube *kube, const char *name, const char *verb,
                        snug_kube_request request, snug_arena *arena, const Snug__K8s__Node **node,
                        snug_error *error)
{
    const snug_kube_resource nodes = { "/api/v1/nodes", NULL, &snug__k8s__node__descriptor };
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_text_printf(&path, "%s/", nodes.path);
    snug_url_escape(&path, name);
    SNUG_TRY(snug_text_result(&path));
    request.path = path.data;
    request.timeout_ms = TIMEOUT_MS;
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(kube, &request, arena, &reply));
    if (!snug_kube_succeeded(&reply))
        return snug_resource_failure(&nodes, verb, &reply, error);
    return snug_kube_decode(&reply, nodes.descriptor, arena, node, error);
}

snug_result snug_own_node_get(snug_kube *kube, const char *name, snug_arena *arena,
                              const Snug__K8s__Node **node, snug_error *error)
{
    return call(kube, name, "get", (snug_kube_request){ "GET" }, arena, node, error);
}

snug_result snug_own_node_annotate(snug_kube *kube, const char *name, const char *printout,
                                   const char *report, snug_arena *arena,
                                   const Snug__K8s__Node **node, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text patch = { 0 };
    snug_text_puts(&patch, "{\"metadata\":{\"annotations\":{\"" SNUG_ANNOTATION_TOPOLOGY "\":");
    snug_json_string(&patch, printout);
    snug_text_puts(&patch, ",\"" SNUG_ANNOTATION_AGENT "\":");
    snug_json_string(&patch, report);
    snug_text_puts(&patch, "}}}");
    SNUG_TRY(snug_text_result(&patch));
    const snug_kube_request request = { .method = "PATCH",
                                        .content_type = "application/merge-patch+json",
                                        .body = snug_text_bytes(&patch) };
    return call(kube, name, "patch", request, arena, node, error);
}
