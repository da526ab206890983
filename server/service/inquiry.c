#include "server/service/inquiry.h"

#include "scheduler/admission/admit.h"
#include "scheduler/base/printable.h"
#include "scheduler/codec/decode.h"

static snug_result read_manifest(snug_inquiry *inquiry, const char *manifest, snug_error *error)
{
    SNUG_TRY(snug_doc_parse(snug_bytes_of(manifest), inquiry->arena, &inquiry->manifest, error));
    const char *kind = snug_doc_text(inquiry->manifest, "kind");
    SNUG_REQUIRE(snug_is_empty(kind) || snug_equal(kind, "Pod"), error, "kind",
                 "found %s, expected Pod; Explain takes whole workloads", kind);
    const snug_decode_options options = { .allowance = snug_allowance_for(strlen(manifest),
                                                                          inquiry->arena) };
    return snug_decode(inquiry->manifest, &snug__k8s__pod__descriptor, &options, inquiry->arena,
                       &inquiry->pod, error);
}

/* Makes an error about the pod point into the request. */
static snug_result blame_pod(const snug_inquiry *inquiry, snug_result result, snug_error *error)
{
    if (result == SNUG_OK)
        return result;
    if (inquiry->manifest == NULL) {
        snug_error_within(error, inquiry->caller->is_kube_scheduler ? "Pod" : "pod");
        return result;
    }
    snug_doc_locate(inquiry->manifest, error);
    snug_error_in_file(error, "manifest");
    return result;
}

snug_result snug_inquiry_read(snug_inquiry *inquiry, Snug__K8s__Pod *pod, const char *manifest,
                              snug_error *error)
{
    inquiry->pod = pod;
    if (snug_is_empty(manifest)) {
        if (inquiry->caller->is_kube_scheduler)
            SNUG_REQUIRE(pod != NULL, error, "Pod", "found nothing, expected a pod");
        SNUG_REQUIRE(pod != NULL, error, "pod", "found nothing, expected a pod or a manifest");
        return SNUG_OK;
    }
    SNUG_REQUIRE(pod == NULL, error, "manifest", "give a pod or a manifest, not both");
    const snug_result result = read_manifest(inquiry, manifest, error);
    if (result == SNUG_OK)
        return result;
    if (inquiry->manifest != NULL)
        snug_doc_locate(inquiry->manifest, error);
    snug_error_in_file(error, "manifest");
    return result;
}

/* The caller's copy of a node stands in for one that snugd lacks, or has an older version of. */
static snug_result overlay_if_newer(snug_inquiry *inquiry, const Snug__K8s__Node *message,
                                    snug_error *error)
{
    const Snug__K8s__ObjectMeta *meta = snug_meta(&message->base);
    const snug_node *known = snug_view_find(&inquiry->view, meta->name);
    if (known != NULL &&
        (snug_is_empty(known->machine->resource_version) ||
         !snug_version_is_later(meta->resourceversion, known->machine->resource_version)))
        return SNUG_OK;
    snug_machine *machine;
    SNUG_NEW(inquiry->arena, machine, 1);
    SNUG_TRY(snug_machine_compile(&inquiry->scope, message, machine, error));
    uint32_t id;
    return snug_view_put_machine(&inquiry->view, machine, &id);
}

static snug_result offer_all(snug_inquiry *inquiry)
{
    snug_offer *offer = &inquiry->offer;
    SNUG_TRY(snug_view_all(&inquiry->view, &inquiry->nodes));
    if (offer->unnamed)
        return SNUG_OK;
    SNUG_NEW(inquiry->arena, offer->names, inquiry->nodes.size);
    SNUG_NEW(inquiry->arena, inquiry->ids, inquiry->nodes.size);
    offer->count = 0;
    SNUG_EACH_BIT (id, &inquiry->nodes) {
        const char *name = inquiry->view.nodes[id]->machine->name->text;
        SNUG_KEEP(offer->names[offer->count], snug_arena_strdup(inquiry->arena, name));
        inquiry->ids[offer->count++] = (uint32_t)id;
    }
    return SNUG_OK;
}

static snug_result find_offered(snug_inquiry *inquiry, snug_error *error)
{
    const snug_offer *offer = &inquiry->offer;
    for (size_t i = 0; offer->objects != NULL && i < offer->count; i++)
        SNUG_TRY_AT(overlay_if_newer(inquiry, offer->objects[i], error), error, "Nodes.items[%zu]",
                    i);
    SNUG_TRY(snug_bitset_init(&inquiry->nodes, inquiry->arena, inquiry->view.node_count));
    SNUG_NEW(inquiry->arena, inquiry->ids, offer->count);
    snug_view_find_all(&inquiry->view, offer->names, offer->count, inquiry->ids);
    for (size_t i = 0; i < offer->count; i++)
        if (inquiry->ids[i] != SNUG_NO_NODE)
            snug_bitset_add(&inquiry->nodes, inquiry->ids[i]);
    return SNUG_OK;
}

static snug_result compile_pod(snug_inquiry *inquiry, snug_error *error)
{
    SNUG_TRY(snug_admit(inquiry->view.cluster, inquiry->pod, inquiry->arena, error));
    return snug_candidate_compile(&inquiry->scope, inquiry->pod, &inquiry->candidate, error);
}

snug_result snug_inquiry_prepare(snug_inquiry *inquiry, const snug_cluster *cluster,
                                 snug_offer offer, snug_error *error)
{
    inquiry->scope = snug_scope_borrowing(&cluster->symbols, inquiry->arena);
    inquiry->view = snug_view_of(cluster, inquiry->arena);
    inquiry->offer = offer;
    SNUG_TRY(blame_pod(inquiry, compile_pod(inquiry, error), error));
    SNUG_TRY(offer.whole_cluster ? offer_all(inquiry) : find_offered(inquiry, error));
    /* A memo is for judging many nodes; the threads that judge one need not each have one. */
    const snug_fit_options options = { inquiry->caller->gpu_rules_only,
                                       inquiry->offer.count == 1 ? NULL : snug_thread_memo(),
                                       .for_bind = inquiry->for_bind };
    return snug_fit_prepare(&inquiry->view, &inquiry->candidate, &inquiry->scope, options,
                            &inquiry->fit);
}

snug_result snug_inquiry_offer_again(snug_inquiry *inquiry)
{
    if (inquiry->offer.whole_cluster && inquiry->offer.unnamed) {
        inquiry->offer.unnamed = false;
        return offer_all(inquiry);
    }
    for (size_t i = 0; i < inquiry->offer.count; i++)
        if (inquiry->ids[i] != SNUG_NO_NODE)
            snug_bitset_add(&inquiry->nodes, inquiry->ids[i]);
    return SNUG_OK;
}

char *snug_inquiry_describe(snug_inquiry *inquiry, uint32_t id, snug_refusal why,
                            snug_wording wording, snug_text *scratch)
{
    if (id != SNUG_NO_NODE)
        snug_fit_describe(inquiry->fit, inquiry->view.nodes[id], why, wording, scratch);
    else if (wording == SNUG_WORDING_GROUPED)
        snug_text_puts(scratch, "node(s) were not known to snugd yet");
    else
        snug_text_puts(scratch, "is not known to snugd");
    char *words = snug_text_take(scratch, inquiry->arena);
    /* A scheduler copies these into Events and its own log. */
    return words && wording == SNUG_WORDING_GROUPED ? snug_printable(inquiry->arena, words) : words;
}
