/* The part of a filter's reply that says why nodes were refused. */
#include "scheduler/model/names.h"
#include "server/service/pod_query.h"

/* Thousands of nodes share a few grouped wordings, and each is put into words once. */
struct phrase {
    snug_refusal why;
    char *words;
};

struct writer {
    const snug_service *service;
    snug_pod_query *query;
    snug_wording wording;
    snug_text *scratch;
    struct phrase phrases[64];
};

static struct phrase *phrase_for(struct writer *writer, snug_refusal why)
{
    if (why.rule != NULL && why.rule->generalise != NULL)
        why = why.rule->generalise(why);
    const uint64_t key = (uintptr_t)why.subject + (uint64_t)why.have + why.reason;
    struct phrase *phrase = &writer->phrases[key * UINT64_C(0x9e3779b97f4a7c15) >> 58];
    if (phrase->why.reason != why.reason || phrase->why.rule != why.rule ||
        phrase->why.subject != why.subject || phrase->why.need != why.need ||
        phrase->why.have != why.have)
        *phrase = (struct phrase){ why };
    return phrase;
}

/* Through its extender hook, kube-scheduler never preempts where it counts enough free GPUs. */
static const char *eviction_advice(const snug_service *service)
{
    return service->evict_rate > 0 ? "snugd evicts pods of lower priority if that helps"
                                   : "eviction would help: see snugd --evict";
}

static snug_result put_into_words(struct writer *writer, uint32_t id, snug_refusal why,
                                  char **words)
{
    snug_pod_query *query = writer->query;
    SNUG_KEEP(*words, snug_pod_query_describe(query, id, why, writer->wording, writer->scratch));
    if (query->client == SNUG_CLIENT_EXTENDER && snug_reason_escapes_counting(why.reason))
        SNUG_KEEP(*words, snug_arena_printf(query->arena, "%s (%s%s)", *words,
                                            eviction_advice(writer->service),
                                            why.reason == SNUG_GPUS_NOT_LINKED
                                                ? "; or relax " SNUG_ANNOTATION_REQUIRE
                                                : ""));
    return SNUG_OK;
}

/* All but the node's name. */
static snug_result describe(struct writer *writer, uint32_t id, snug_refusal why,
                            Snug__V1__Rejection *rejection)
{
    snug__v1__rejection__init(rejection);
    rejection->reason = (char *)snug_reason_name(why.reason);
    rejection->eviction_may_help = snug_reason_yields_to_eviction(why.reason);
    if (writer->wording == SNUG_WORDING_DETAILED)
        return put_into_words(writer, id, why, &rejection->message);
    struct phrase *phrase = phrase_for(writer, why);
    if (phrase->words == NULL)
        SNUG_TRY(put_into_words(writer, id, why, &phrase->words));
    rejection->message = phrase->words;
    return SNUG_OK;
}

snug_result snug_list_rejections(const snug_service *service, snug_pod_query *query,
                                 const snug_refusals *refusals, Snug__V1__FilterResponse *response,
                                 uint64_t *reasons)
{
    const snug_wording wording =
        query->client == SNUG_CLIENT_OTHER ? SNUG_WORDING_DETAILED : SNUG_WORDING_GROUPED;
    SNUG_SCOPED(snug_text_release) snug_text scratch = { 0 };
    struct writer writer = { service, query, wording, &scratch };
    const snug_refusal unknown = snug_pod_query_on_unknown_node(query);
    const uint32_t unknown_number = unknown.reason == SNUG_FITS ? 0 : refusals->count;
    const Snug__V1__Rejection **first_with; /* by the refusal's number */
    SNUG_NEW(query->arena, first_with, refusals->count + 1);
    SNUG_NEW(query->arena, response->rejected, query->asked.count);
    for (size_t i = 0; i < query->asked.count; i++) {
        const uint32_t id = query->ids[i];
        const uint32_t number = id == SNUG_NO_NODE ? unknown_number : refusals->number_of[id];
        if (number == 0)
            continue;
        Snug__V1__Rejection *rejection;
        SNUG_KEEP(rejection, snug_arena_take(query->arena, sizeof *rejection));
        if (first_with[number] != NULL && wording == SNUG_WORDING_GROUPED) {
            *rejection = *first_with[number];
        } else {
            const snug_refusal why = id == SNUG_NO_NODE ? unknown : refusals->items[number];
            *reasons |= UINT64_C(1) << why.reason;
            SNUG_TRY(describe(&writer, id, why, rejection));
            first_with[number] = rejection;
        }
        rejection->node = query->asked.names[i];
        response->rejected[response->n_rejected++] = rejection;
    }
    return SNUG_OK;
}
