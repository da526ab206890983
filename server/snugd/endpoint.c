#include "server/snugd/endpoint.h"

#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "server/snugd/forwarder.h"
#include "server/snugd/permission.h"
#include "server/snugd/token_reviewer.h"
#include "server/system/log.h"
#include "server/transport/complaint.h"

struct slow_call {
    const snug_endpoint *endpoint;
    snug_call *call;
};

void snug_endpoint_refuse(const snug_endpoint *endpoint, snug_call *call, snug_result result,
                          const snug_error *error)
{
    /* kube-scheduler reports only the status, so the cause has to be found here. */
    snug_error_text text;
    if (endpoint->caller.is_kube_scheduler && result != SNUG_ERR_UNAVAILABLE)
        SNUG_LOG(WARNING, "call refused", { "path", endpoint->spec->path },
                 { "error", snug_error_format(result, error, &text) });
    snug_call_fail(call, result, error);
}

static bool is_cancelled(const void *argument)
{
    const struct slow_call *slow = argument;
    return atomic_load(&slow->call->cancelled);
}

void snug_endpoint_answer(const snug_endpoint *endpoint, snug_call *call)
{
    snug_error error = { 0 };
    const snug_result result = endpoint->spec->slow && atomic_load(&call->cancelled)
                                   ? SNUG_ERR_UNAVAILABLE
                                   : endpoint->spec->handle(endpoint, call, &error);
    if (result == SNUG_OK)
        return;
    if (result == SNUG_ERR_UNAVAILABLE && endpoint->spec->slow && atomic_load(&call->cancelled))
        error = (snug_error){ .message = "the caller has closed its connection or cancelled" };
    snug_endpoint_refuse(endpoint, call, result, &error);
}

static void run_slow_call(void *argument)
{
    const struct slow_call *slow = argument;
    snug_endpoint_answer(slow->endpoint, slow->call);
}

void snug_drop_cancelled_calls(snug_pool *threads)
{
    for (void *slow; (slow = snug_pool_withdraw(threads, is_cancelled)) != NULL;)
        run_slow_call(slow);
}

static snug_result dispatch(const snug_endpoint *endpoint, snug_call *call, snug_error *error)
{
    const snug_endpoint_spec *spec = endpoint->spec;
    if (!spec->before_ready && !atomic_load(&endpoint->service->ready))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "snugd is still reading the cluster");
    /* Whoever may not write changes nothing, and must not come to borrow this replica's rights. */
    if (endpoint->forwarder != NULL && endpoint->caller.may_write &&
        snug_leading_term(endpoint->service) == 0) {
        if (endpoint->is_forwarded)
            return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                             "the replica is not the leader, or not yet");
        if (snug_is_for_leader(spec, call))
            return snug_forward(endpoint->forwarder, endpoint, call, error);
    }
    if (!spec->slow)
        return spec->handle(endpoint, call, error);

    struct slow_call *slow;
    SNUG_NEW(&call->arena, slow, 1);
    *slow = (struct slow_call){ endpoint, call };
    const bool is_for_scheduler =
        endpoint->caller.may_write && (spec->for_kube_scheduler || snug_is_for_leader(spec, call));
    snug_pool *threads =
        is_for_scheduler ? endpoint->slow_calls.for_schedulers : endpoint->slow_calls.for_others;
    if (call->watch_caller != NULL)
        call->watch_caller(call);
    if (snug_pool_submit(threads, run_slow_call, slow) != SNUG_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "too many calls are waiting; try again");
    return SNUG_OK;
}

/* Anybody can be refused, at any rate, so not every refusal is logged. */
static void refuse_client(const snug_endpoint *endpoint, snug_call *call, snug_result result,
                          const snug_error *error)
{
    snug_error located = *error;
    snug_error_text text;
    snug_error_within(&located, "%s", endpoint->spec->path);
    snug_complain(SNUG_COMPLAINT_CREDENTIALS, snug_error_format(result, &located, &text));
    snug_call_fail(call, result, error);
}

static void serve_if_allowed(const void *context, snug_call *call, snug_result permission,
                             const snug_error *refusal)
{
    const snug_endpoint *endpoint = context;
    if (permission != SNUG_OK) {
        refuse_client(endpoint, call, permission, refusal);
        return;
    }
    snug_error error = { 0 };
    const snug_result result = dispatch(endpoint, call, &error);
    if (result != SNUG_OK)
        snug_endpoint_refuse(endpoint, call, result, &error);
}

void snug_endpoint_handle(void *context, snug_call *call)
{
    const snug_endpoint *endpoint = context;
    if (call->peer == SNUG_PEER_TRUSTED)
        endpoint = endpoint->for_trusted;
    /* A forwarded call is timed by the replica that its client called. */
    if (endpoint->spec->verb != SNUG_VERB_NONE && !endpoint->is_forwarded)
        snug_call_time(call, &endpoint->service->metrics.verbs[endpoint->spec->verb]);
    snug_error error = { 0 };
    bool needs_review;
    snug_result result = snug_permission_check(endpoint, call, &needs_review, &error);
    if (result == SNUG_OK && needs_review) {
        result =
            snug_token_review(endpoint->token_reviewer, call, serve_if_allowed, endpoint, &error);
        if (result == SNUG_OK)
            return;
    }
    serve_if_allowed(endpoint, call, result, &error);
}

snug_result snug_endpoint_read(const snug_endpoint *endpoint, snug_call *call,
                               const ProtobufCMessageDescriptor *descriptor, void *message,
                               snug_error *error)
{
    if (endpoint->spec->method == NULL)
        return snug_unpack_request(call->body, descriptor, &call->arena, message, error);
    const snug_doc *doc;
    SNUG_TRY(snug_doc_parse_json(call->body, &call->arena, &doc, error));
    const snug_decode_options strict = { .reject_unknown = true,
                                         .allowance =
                                             snug_allowance_for(call->body.length, &call->arena) };
    return snug_decode(doc, descriptor, &strict, &call->arena, message, error);
}

snug_result snug_endpoint_reply(const snug_endpoint *endpoint, snug_call *call,
                                const ProtobufCMessage *message)
{
    if (endpoint->spec->method != NULL) {
        SNUG_SCOPED(snug_text_release) snug_text json = { 0 };
        snug_json_message(&json, message, SNUG_JSON_COMPACT);
        return snug_reply_text(call, &json);
    }
    snug_bytes bytes;
    SNUG_TRY(snug_pack(message, &call->arena, &bytes));
    snug_call_reply(call, bytes);
    return SNUG_OK;
}

snug_result snug_reply_text(snug_call *call, const snug_text *text)
{
    SNUG_TRY(snug_text_result(text));
    snug_call_reply(call, snug_text_bytes(text));
    return SNUG_OK;
}
