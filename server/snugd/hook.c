/* kube-scheduler's extender hook: its JSON, read into the service's requests and written back. */
#include "server/snugd/endpoint.h"

#include <strings.h>

#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/last_list.h"
#include "scheduler/codec/wire.h"
#include "server/service/extender.h"
#include "snug/http/extender.pb-c.h"

enum {
    USUAL_VERDICT = 128 /* bytes, with the node's name */
};

struct arguments {
    Snug__K8s__Pod *pod;
    snug_asked_nodes asked;
    const snug_doc *items; /* the whole nodes, as they were written */
    bool has_plain_names;  /* none needs an escape */
};

/* Go matches these keys in any case. */
static const snug_doc *member(const snug_doc *doc, const char *key)
{
    const snug_doc *found = NULL;
    SNUG_EACH_CHILD (child, doc)
        if (strcasecmp(child->key, key) == 0 && child->type != SNUG_DOC_NULL)
            found = child;
    return found;
}

static snug_result read_json(snug_call *call, snug_bytes body,
                             const ProtobufCMessageDescriptor *descriptor, const snug_doc **doc,
                             void *message, snug_error *error)
{
    SNUG_TRY(snug_doc_parse_json(body, &call->arena, doc, error));
    const snug_allowance allowance = snug_allowance_for(body.length, &call->arena);
    return snug_decode(*doc, descriptor, &(snug_decode_options){ .allowance = allowance },
                       &call->arena, message, error);
}

static snug_result read_arguments(snug_call *call, struct arguments *arguments, snug_error *error)
{
    const snug_doc *doc;
    Snug__Http__ExtenderArgs *message;
    snug_last_list names;
    SNUG_TRY(snug_json_take_last_list(call->body, "NodeNames", &call->arena, &names));
    SNUG_TRY(
        read_json(call, names.rest, &snug__http__extender_args__descriptor, &doc, &message, error));
    if (names.items != NULL) {
        message->nodenames = names.items;
        message->n_nodenames = names.count;
    }
    *arguments = (struct arguments){ message->pod, { message->nodenames, message->n_nodenames } };
    arguments->has_plain_names = names.items != NULL;
    snug_asked_nodes *asked = &arguments->asked;
    if (member(doc, "NodeNames") != NULL)
        return SNUG_OK;
    if (message->nodes == NULL) {
        asked->whole_cluster = true;
        return SNUG_OK;
    }
    arguments->items = member(member(doc, "Nodes"), "items");
    asked->objects = message->nodes->items;
    asked->count = message->nodes->n_items;
    SNUG_NEW(&call->arena, asked->names, asked->count);
    for (size_t i = 0; i < asked->count; i++)
        asked->names[i] = snug_meta(&asked->objects[i]->base)->name;
    return SNUG_OK;
}

/* kube-scheduler scores the objects that come back, so they go back whole, byte for byte. */
static void write_nodes(snug_text *out, const struct arguments *arguments,
                        const Snug__V1__FilterResponse *response)
{
    snug_text_puts(out, "{\"Nodes\":{\"metadata\":{},\"items\":[");
    size_t offered = 0, written = 0;
    SNUG_EACH_CHILD (item, arguments->items) {
        if (written == response->n_node_names)
            break;
        if (arguments->asked.names[offered++] != response->node_names[written])
            continue;
        snug_text_puts(out, written++ ? "," : "");
        snug_text_append(out, item->source.data, item->source.length);
    }
    snug_text_puts(out, "]},\"NodeNames\":null");
}

static void write_name(snug_text *out, const struct arguments *arguments, const char *name)
{
    if (!arguments->has_plain_names) {
        snug_json_string(out, name);
        return;
    }
    snug_text_putc(out, '"');
    snug_text_puts(out, name);
    snug_text_putc(out, '"');
}

static void write_names(snug_text *out, const struct arguments *arguments,
                        const Snug__V1__FilterResponse *response)
{
    snug_text_puts(out, "{\"Nodes\":null,\"NodeNames\":[");
    for (size_t i = 0; i < response->n_node_names; i++) {
        if (i > 0)
            snug_text_putc(out, ',');
        write_name(out, arguments, response->node_names[i]);
    }
    snug_text_puts(out, "]");
}

/* Nodes that are refused alike share one message, so it is escaped once and then copied. */
struct written_messages {
    struct written_message {
        const char *message;
        size_t at, length;
    } slots[64];
};

static void write_message(snug_text *out, const char *message, struct written_messages *written)
{
    struct written_message *slot =
        &written->slots[(uintptr_t)message * UINT64_C(0x9e3779b97f4a7c15) >> 58];
    if (slot->message != message) {
        *slot = (struct written_message){ message, out->length };
        snug_json_string(out, message);
        slot->length = out->length - slot->at;
    } else if (snug_text_reserve(out, slot->length)) {
        snug_text_append(out, out->data + slot->at, slot->length);
    }
}

static void write_failed(snug_text *out, const char *key, const struct arguments *arguments,
                         const Snug__V1__FilterResponse *response, bool eviction_may_help)
{
    struct written_messages written = { 0 };
    size_t count = 0;
    snug_text_printf(out, ",\"%s\":{", key);
    for (size_t i = 0; i < response->n_rejected; i++) {
        const Snug__V1__Rejection *rejection = response->rejected[i];
        if (rejection->eviction_may_help != eviction_may_help)
            continue;
        if (count++ > 0)
            snug_text_putc(out, ',');
        write_name(out, arguments, rejection->node);
        snug_text_putc(out, ':');
        write_message(out, rejection->message, &written);
    }
    snug_text_puts(out, "}");
}

snug_result snug_hook_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    struct arguments arguments;
    SNUG_TRY(read_arguments(call, &arguments, error));
    Snug__V1__FilterRequest request = SNUG__V1__FILTER_REQUEST__INIT;
    Snug__V1__FilterResponse response = SNUG__V1__FILTER_RESPONSE__INIT;
    request.pod = arguments.pod;
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    SNUG_TRY(snug_filter(endpoint->service, policy, &request, arguments.asked, &call->arena,
                         &response, error));

    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_reserve(&out, USUAL_VERDICT * (response.n_node_names + response.n_rejected));
    if (arguments.items != NULL)
        write_nodes(&out, &arguments, &response);
    else
        write_names(&out, &arguments, &response);
    write_failed(&out, "FailedNodes", &arguments, &response, true);
    write_failed(&out, "FailedAndUnresolvableNodes", &arguments, &response, false);
    snug_text_puts(&out, ",\"Error\":\"\"}");
    return snug_reply_text(call, &out);
}

snug_result snug_hook_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    struct arguments arguments;
    SNUG_TRY(read_arguments(call, &arguments, error));
    Snug__V1__PrioritizeRequest request = SNUG__V1__PRIORITIZE_REQUEST__INIT;
    Snug__V1__PrioritizeResponse response = SNUG__V1__PRIORITIZE_RESPONSE__INIT;
    request.pod = arguments.pod;
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    SNUG_TRY(snug_prioritize(endpoint->service, policy, &request, arguments.asked, &call->arena,
                             &response, error));

    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_puts(&out, "[");
    for (size_t i = 0; i < response.n_scores; i++) {
        snug_text_puts(&out, i ? ",{\"Host\":" : "{\"Host\":");
        write_name(&out, &arguments, response.scores[i]->node);
        snug_text_printf(&out, ",\"Score\":%d}", response.scores[i]->score);
    }
    snug_text_puts(&out, "]");
    return snug_reply_text(call, &out);
}

static void answer_bind(void *call, const Snug__V1__BindResponse *response)
{
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_puts(&out, "{\"Error\":");
    snug_json_string(&out, response->error);
    snug_text_puts(&out, ",\"GPUs\":[");
    for (size_t i = 0; i < response->n_gpus; i++)
        snug_text_printf(&out, "%s%u", i ? "," : "", response->gpus[i]);
    snug_text_puts(&out, "]}");
    if (snug_reply_text(call, &out) != SNUG_OK)
        snug_call_fail(call, SNUG_ERR_NO_MEMORY, &(snug_error){ 0 });
}

snug_result snug_hook_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    const snug_doc *doc;
    Snug__Http__BindingArgs *arguments;
    SNUG_TRY(read_json(call, call->body, &snug__http__binding_args__descriptor, &doc, &arguments,
                       error));
    Snug__V1__BindRequest *request;
    SNUG_KEEP(request, snug_message_new(&snug__v1__bind_request__descriptor, &call->arena));
    request->pod_name = arguments->podname;
    request->pod_namespace = arguments->podnamespace;
    request->pod_uid = arguments->poduid;
    request->node = arguments->node;
    const snug_call_policy policy = snug_endpoint_policy(endpoint, (snug_request_options){ 0 });
    return snug_bind(endpoint->service, policy, request, &call->arena, answer_bind, call, error);
}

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
