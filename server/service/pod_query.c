#include "server/service/pod_query.h"

#include "scheduler/admission/admit.h"
#include "scheduler/base/text.h"
#include "scheduler/codec/decode.h"
#include "scheduler/model/cluster/catalog_links.h"

static snug_result read_manifest(snug_pod_query *query, const char *manifest, snug_error *error)
{
    SNUG_TRY(snug_doc_parse(snug_bytes_of(manifest), query->arena, &query->manifest, error));
    const char *kind = snug_doc_text(query->manifest, "kind");
    SNUG_REQUIRE(snug_is_empty(kind) || snug_equal(kind, "Pod"), error, "kind",
                 "found %s, expected Pod; Explain takes whole workloads", kind);
    const snug_decode_options options = { .allowance =
                                              snug_allowance_for(strlen(manifest), query->arena) };
    return snug_decode(query->manifest, &snug__k8s__pod__descriptor, &options, query->arena,
                       &query->pod, error);
}

/* Makes an error about the pod point into the request. */
static snug_result blame_pod(const snug_pod_query *query, snug_result result, snug_error *error)
{
    if (result == SNUG_OK)
        return result;
    if (query->manifest == NULL) {
        snug_error_within(error, query->client == SNUG_CLIENT_EXTENDER ? "Pod" : "pod");
        return result;
    }
    snug_doc_locate(query->manifest, error);
    snug_error_in_file(error, "manifest");
    return result;
}

snug_result snug_pod_query_read(snug_pod_query *query, Snug__K8s__Pod *pod, const char *manifest,
                                snug_error *error)
{
    query->pod = pod;
    if (snug_is_empty(manifest)) {
        if (query->client == SNUG_CLIENT_EXTENDER)
            SNUG_REQUIRE(pod != NULL, error, "Pod", "found nothing, expected a pod");
        SNUG_REQUIRE(pod != NULL, error, "pod", "found nothing, expected a pod or a manifest");
        return SNUG_OK;
    }
    SNUG_REQUIRE(pod == NULL, error, "manifest", "give a pod or a manifest, not both");
    const snug_result result = read_manifest(query, manifest, error);
    if (result == SNUG_OK)
        return result;
    if (query->manifest != NULL)
        snug_doc_locate(query->manifest, error);
    snug_error_in_file(error, "manifest");
    return result;
}

/* The caller's copy of a node stands in for one that snugd lacks, or has an older version of. */
static snug_result overlay_if_newer(snug_pod_query *query, const Snug__K8s__Node *message,
                                    snug_error *error)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    const snug_node *known = snug_view_find(&query->view, meta->name);
    /* A Node alone would lack the devices of its ResourceSlices. */
    if (known != NULL &&
        (known->devices != NULL || snug_is_empty(known->machine->resource_version) ||
         !snug_version_is_later(meta->resourceversion, known->machine->resource_version)))
        return SNUG_OK;
    snug_machine *machine;
    SNUG_NEW(query->arena, machine, 1);
    SNUG_TRY(snug_machine_compile(&query->scope, message, machine, error));
    SNUG_TRY(snug_catalog_give_links(query->view.cluster, &query->scope, machine));
    uint32_t id;
    return snug_view_put_machine(&query->view, machine, &id);
}

static snug_result take_all_nodes(snug_pod_query *query)
{
    snug_asked_nodes *asked = &query->asked;
    SNUG_TRY(snug_view_all(&query->view, &query->nodes));
    if (asked->unnamed)
        return SNUG_OK;
    SNUG_NEW(query->arena, asked->names, query->nodes.size);
    SNUG_NEW(query->arena, query->ids, query->nodes.size);
    asked->count = 0;
    SNUG_EACH_BIT (id, &query->nodes) {
        const char *name = query->view.nodes[id]->machine->name->text;
        SNUG_KEEP(asked->names[asked->count], snug_arena_strdup(query->arena, name));
        query->ids[asked->count++] = (uint32_t)id;
    }
    return SNUG_OK;
}

static snug_result find_asked_nodes(snug_pod_query *query, snug_error *error)
{
    const snug_asked_nodes *asked = &query->asked;
    for (size_t i = 0; asked->objects != NULL && i < asked->count; i++)
        SNUG_TRY_AT(overlay_if_newer(query, asked->objects[i], error), error, "Nodes.items[%zu]",
                    i);
    SNUG_TRY(snug_bitset_init(&query->nodes, query->arena, query->view.node_count));
    SNUG_NEW(query->arena, query->ids, asked->count);
    snug_view_find_all(&query->view, asked->names, asked->count, query->ids);
    for (size_t i = 0; i < asked->count; i++)
        if (query->ids[i] != SNUG_NO_NODE)
            snug_bitset_add(&query->nodes, query->ids[i]);
    return SNUG_OK;
}

static snug_result compile_pod(snug_pod_query *query, snug_error *error)
{
    SNUG_TRY(snug_admit(query->view.cluster, query->pod, query->arena, error));
    return snug_view_compile_pod(&query->view, &query->scope, query->pod, &query->incoming, error);
}

snug_result snug_pod_query_prepare(snug_pod_query *query, const snug_cluster *cluster,
                                   snug_asked_nodes asked, snug_error *error)
{
    query->scope = snug_scope_borrowing(&cluster->symbols, query->arena);
    query->view = snug_view_of(cluster, query->arena);
    query->asked = asked;
    SNUG_TRY(blame_pod(query, compile_pod(query, error), error));
    SNUG_TRY(asked.whole_cluster ? take_all_nodes(query) : find_asked_nodes(query, error));
    /* A memo is for judging many nodes; the threads that judge one need not each have one. */
    const snug_fit_options options = { query->gpu_rules_only,
                                       query->asked.count == 1 ? NULL : snug_thread_memo(),
                                       .for_bind = query->for_bind,
                                       .keeps_allocations = query->keeps_allocations };
    return snug_fit_prepare(&query->view, &query->incoming, &query->scope, options, &query->fit);
}

snug_result snug_pod_query_prepare_stored(snug_pod_query *query, const snug_cluster *cluster,
                                          const Snug__K8s__Pod *pod)
{
    query->pod = (Snug__K8s__Pod *)pod; /* admission does not write to a stored pod */
    snug_error unused = { 0 };
    return snug_pod_query_prepare(query, cluster, (snug_asked_nodes){ 0 }, &unused);
}

snug_result snug_pod_query_gpu_rules(snug_pod_query *query, snug_fit **fit)
{
    const snug_fit_options options = { true, query->fit->cycle.memo };
    return snug_fit_prepare(&query->view, &query->incoming, &query->scope, options, fit);
}

snug_result snug_pod_query_reset_nodes(snug_pod_query *query)
{
    if (query->asked.whole_cluster && query->asked.unnamed) {
        query->asked.unnamed = false;
        return take_all_nodes(query);
    }
    for (size_t i = 0; i < query->asked.count; i++)
        if (query->ids[i] != SNUG_NO_NODE)
            snug_bitset_add(&query->nodes, query->ids[i]);
    return SNUG_OK;
}

char *snug_pod_query_describe(snug_pod_query *query, uint32_t id, snug_rejection why,
                              snug_wording wording, snug_text *scratch)
{
    if (id != SNUG_NO_NODE)
        snug_fit_describe(query->fit, query->view.nodes[id], why, wording, scratch);
    else if (wording == SNUG_WORDING_GROUPED)
        snug_text_puts(scratch, "node(s) were not known to snugd yet");
    else
        snug_text_puts(scratch, "is not known to snugd");
    char *words = snug_text_take(scratch, query->arena);
    /* A scheduler copies these into Events and its own log. */
    return words && wording == SNUG_WORDING_GROUPED ? snug_printable(query->arena, words) : words;
}
