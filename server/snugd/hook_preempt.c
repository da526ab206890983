#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "server/service/extender.h"
#include "server/snugd/handlers.h"
#include "snug/http/extender.pb-c.h"

static snug_result note_stray(void *has_unknown_fields, const snug_stray_field *stray)
{
    if (stray->within != &snug__k8s__object_meta__descriptor)
        *(bool *)has_unknown_fields = true;
    return SNUG_OK;
}

static snug_result add_candidate(Snug__V1__PreemptRequest *request, char *node, snug_arena *arena,
                                 Snug__V1__PreemptCandidate **candidate)
{
    SNUG_KEEP(*candidate, snug_message_new(&snug__v1__preempt_candidate__descriptor, arena));
    (*candidate)->node = node;
    SNUG_PUSH(arena, request->candidates, request->n_candidates, *candidate);
    return SNUG_OK;
}

static snug_result read_candidates(const Snug__Http__PreemptionArgs *arguments, snug_arena *arena,
                                   Snug__V1__PreemptRequest *request)
{
    Snug__V1__PreemptCandidate *candidate;
    for (size_t n = 0; n < arguments->n_nodenametometavictims; n++) {
        const Snug__Http__MetaVictimsEntry *entry = arguments->nodenametometavictims[n];
        SNUG_TRY(add_candidate(request, entry->key, arena, &candidate));
        for (size_t i = 0; entry->value != NULL && i < entry->value->n_pods; i++)
            SNUG_PUSH(arena, candidate->victim_uids, candidate->n_victim_uids,
                      entry->value->pods[i]->uid);
    }
    for (size_t n = 0; n < arguments->n_nodenametovictims; n++) {
        const Snug__Http__VictimsEntry *entry = arguments->nodenametovictims[n];
        SNUG_TRY(add_candidate(request, entry->key, arena, &candidate));
        for (size_t i = 0; entry->value != NULL && i < entry->value->n_pods; i++)
            SNUG_PUSH(arena, candidate->victim_uids, candidate->n_victim_uids,
                      snug_meta(&entry->value->pods[i]->base)->uid);
    }
    return SNUG_OK;
}

static void write_option(snug_text *out, const Snug__V1__PreemptionOption *option)
{
    snug_json_string(out, option->node);
    snug_text_puts(out, ":{\"Pods\":[");
    for (size_t i = 0; i < option->n_pods; i++) {
        snug_text_puts(out, i ? ",{\"UID\":" : "{\"UID\":");
        snug_json_string(out, option->pods[i]->uid);
        snug_text_puts(out, "}");
    }
    snug_text_printf(out, "],\"NumPDBViolations\":%u}", option->beyond_budget);
}

snug_result snug_hook_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    const snug_doc *doc;
    SNUG_TRY(snug_doc_parse_json(call->body, &call->arena, &doc, error));
    bool has_unknown_fields = false;
    const snug_decode_options options = { .on_stray = note_stray,
                                          .context = &has_unknown_fields,
                                          .allowance =
                                              snug_allowance_for(call->body.length, &call->arena) };
    Snug__Http__PreemptionArgs *arguments;
    SNUG_TRY(snug_decode(doc, &snug__http__preemption_args__descriptor, &options, &call->arena,
                         &arguments, error));

    Snug__V1__PreemptRequest request = SNUG__V1__PREEMPT_REQUEST__INIT;
    Snug__V1__PreemptResponse response = SNUG__V1__PREEMPT_RESPONSE__INIT;
    request.pod = arguments->pod;
    SNUG_TRY(read_candidates(arguments, &call->arena, &request));
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    SNUG_TRY(snug_preempt(endpoint->service, policy, &request, has_unknown_fields, &call->cancelled,
                          &call->arena, &response, error));

    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_puts(&out, "{\"NodeNameToMetaVictims\":{");
    for (size_t i = 0; i < response.n_options; i++) {
        snug_text_puts(&out, i ? "," : "");
        write_option(&out, response.options[i]);
    }
    snug_text_puts(&out, "}}");
    return snug_reply_text(call, &out);
}
