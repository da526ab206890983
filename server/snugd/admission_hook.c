#include "server/snugd/admission_hook.h"

#include "scheduler/admission/routing.h"
#include "scheduler/admission/syntax.h"
#include "scheduler/codec/base64.h"
#include "scheduler/codec/encode.h"
#include "server/snugd/endpoint.h"

#define REVIEW_VERSION "admission.k8s.io/v1"

static const snug_counter counters[SNUG_ROUTING_COUNT] = {
    [SNUG_ROUTING_ROUTED] = SNUG_COUNTER_ADMISSION_ROUTED,
    [SNUG_ROUTING_NO_GPUS] = SNUG_COUNTER_ADMISSION_NO_GPUS,
    [SNUG_ROUTING_BOUND] = SNUG_COUNTER_ADMISSION_BOUND,
    [SNUG_ROUTING_NAMED] = SNUG_COUNTER_ADMISSION_NAMED,
    [SNUG_ROUTING_OTHER_SCHEDULER] = SNUG_COUNTER_ADMISSION_OTHER_SCHEDULER,
};

static snug_result read_request(snug_call *call, const snug_doc **request, snug_error *error)
{
    const snug_doc *review;
    SNUG_TRY(snug_doc_parse_json(call->body, &call->arena, &review, error));
    const char *version = snug_doc_text(review, "apiVersion");
    SNUG_REQUIRE(snug_equal(version, REVIEW_VERSION), error, "apiVersion",
                 "found \"%s\", expected an AdmissionReview of " REVIEW_VERSION, version);
    *request = snug_doc_find(review, "request");
    SNUG_REQUIRE(!snug_is_empty(snug_doc_text(*request, "uid")), error, "request.uid",
                 "it is missing");
    return SNUG_OK;
}

/* The field cannot change later, so patching an update would have it refused. */
static bool creates_a_pod(const snug_doc *request)
{
    return snug_equal(snug_doc_text(request, "operation"), "CREATE") &&
           snug_is_empty(snug_doc_text(request, "kind.group")) &&
           snug_equal(snug_doc_text(request, "kind.kind"), "Pod") &&
           snug_is_empty(snug_doc_text(request, "subResource"));
}

/* On a member that exists, JSON Patch's "add" replaces. */
static snug_result write_patch(snug_text *out, const char *scheduler)
{
    SNUG_SCOPED(snug_text_release) snug_text patch = { 0 };
    snug_text_puts(&patch, "[{\"op\":\"add\",\"path\":\"/spec/schedulerName\",\"value\":");
    snug_json_string(&patch, scheduler);
    snug_text_puts(&patch, "}]");
    snug_text_puts(out, ",\"patchType\":\"JSONPatch\",\"patch\":\"");
    snug_base64_encode(out, snug_text_bytes(&patch));
    snug_text_puts(out, "\"");
    return snug_text_result(&patch);
}

static snug_result review(const snug_admission_hook *hook, snug_call *call, snug_error *error)
{
    const snug_doc *request;
    SNUG_TRY(read_request(call, &request, error));
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_puts(&out, "{\"apiVersion\":\"" REVIEW_VERSION "\",\"kind\":\"AdmissionReview\","
                         "\"response\":{\"allowed\":true,\"uid\":");
    snug_json_string(&out, snug_doc_text(request, "uid"));
    if (creates_a_pod(request)) {
        const snug_routing routing =
            snug_routing_of(snug_doc_find(request, "object.spec"), hook->scheduler);
        if (routing == SNUG_ROUTING_ROUTED)
            SNUG_TRY(write_patch(&out, hook->scheduler));
        if (!snug_doc_is_true(snug_doc_find(request, "dryRun")))
            snug_metrics_count(hook->metrics, counters[routing]);
    }
    snug_text_puts(&out, "}}");
    return snug_reply_text(call, &out);
}

/* A failure is never a denial: the API server goes by the webhook's failurePolicy. */
static void handle(void *context, snug_call *call)
{
    const snug_admission_hook *hook = context;
    snug_call_time(call, &hook->metrics->verbs[SNUG_VERB_MUTATE]);
    snug_error error = { 0 };
    const snug_result result = review(hook, call, &error);
    if (result != SNUG_OK)
        snug_call_fail(call, result, &error);
}

snug_result snug_admission_hook_check(const snug_config *config, snug_error *error)
{
    SNUG_TRY_AT(snug_check_syntax(SNUG_DNS_SUBDOMAIN, config->scheduler_name, error), error,
                "--scheduler-name");
    SNUG_REQUIRE(config->admission == NULL || config->tls_cert != NULL, error, "--admission",
                 "the API server calls a webhook only under TLS; give --tls-cert and --tls-key");
    return SNUG_OK;
}

snug_result snug_admission_hook_start(snug_admission_hook *hook, const snug_config *config,
                                      const snug_port *like, snug_metrics *metrics,
                                      snug_error *error)
{
    SNUG_TRY(snug_admission_hook_check(config, error));
    if (config->admission == NULL)
        return SNUG_OK;
    *hook = (snug_admission_hook){ config->scheduler_name,
                                   metrics,
                                   { "POST", "/mutate", .handle = handle, .context = hook } };
    /* An API server may hold a client certificate from any authority, so none is asked for. */
    const snug_tls_options tls = { config->tls_cert, config->tls_key };
    SNUG_TRY(snug_tls_open(&tls, &hook->tls, error));
    snug_port port = *like;
    port.address = config->admission;
    port.name = "admission";
    port.routes = &hook->route;
    port.route_count = 1;
    port.tls = hook->tls;
    return snug_http_start(&port, &hook->server, error);
}

void snug_admission_hook_stop(snug_admission_hook *hook)
{
    snug_http_stop(hook->server);
    snug_tls_close(hook->tls);
}
