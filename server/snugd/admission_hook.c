#include "server/snugd/admission_hook.h"

#include "scheduler/admission/ignored.h"
#include "scheduler/admission/routing.h"
#include "scheduler/admission/syntax.h"
#include "scheduler/codec/base64.h"
#include "scheduler/codec/decode.h"
#include "scheduler/codec/encode.h"
#include "server/snugd/endpoint.h"
#include "server/snugd/pod_patch.h"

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

static snug_result find_hints(snug_service *service, const snug_doc *object, snug_arena *arena,
                              snug_hints *hints)
{
    Snug__K8s__Pod *pod;
    snug_error unused = { 0 };
    SNUG_TRY(snug_decode(object, &snug__k8s__pod__descriptor, NULL, arena, &pod, &unused));
    SNUG_READ_LOCK(service, cluster);
    return snug_hints_find(cluster, pod, arena, hints, &unused);
}

static snug_result write_patch(const snug_admission_hook *hook, const snug_doc *object,
                               bool is_routed, snug_arena *arena, snug_text *out)
{
    SNUG_SCOPED(snug_text_release) snug_text operations = { 0 };
    if (is_routed)
        snug_patch_scheduler(&operations, hook->scheduler);
    snug_hints hints;
    /* A pod that snug cannot read in full goes without them. */
    if (find_hints(hook->service, object, arena, &hints) == SNUG_OK)
        snug_patch_hints(&operations, object, &hints);
    SNUG_TRY(snug_text_result(&operations));
    if (operations.length == 0)
        return SNUG_OK;
    const char *patch;
    SNUG_KEEP(patch, snug_arena_printf(arena, "[%s]", operations.data));
    snug_text_puts(out, ",\"patchType\":\"JSONPatch\",\"patch\":\"");
    snug_base64_encode(out, snug_bytes_of(patch));
    snug_text_puts(out, "\"");
    return SNUG_OK;
}

static snug_result find_ignored(const snug_admission_hook *hook, const snug_doc *object,
                                bool is_routed, snug_arena *arena, snug_ignored *ignored)
{
    Snug__K8s__Pod *pod;
    snug_error unused = { 0 };
    SNUG_TRY(snug_decode(object, &snug__k8s__pod__descriptor, NULL, arena, &pod, &unused));
    if (!is_routed)
        SNUG_TRY(snug_find_ignored_demand(pod, hook->scheduler, arena, ignored));
    SNUG_TRY(snug_find_gang_mistakes(pod, is_routed ? NULL : hook->scheduler, arena, ignored));
    return snug_find_ignored_keys(pod, arena, ignored);
}

/* The API server shows a warning once, although both webhooks give it. */
static snug_result write_warnings(snug_text *out, const snug_ignored *ignored, snug_arena *arena)
{
    for (size_t i = 0; i < ignored->count; i++) {
        const char *message;
        SNUG_KEEP(message, snug_ignored_message(ignored, i, arena));
        snug_text_puts(out, i == 0 ? ",\"warnings\":[" : ",");
        snug_json_string(out, message);
    }
    snug_text_puts(out, ignored->count > 0 ? "]" : "");
    return SNUG_OK;
}

static bool claims_gpus(snug_service *service, const snug_doc *pod)
{
    if (snug_doc_find(pod, "spec.resourceClaims[0]") == NULL)
        return false;
    SNUG_READ_LOCK(service, cluster);
    return snug_may_claim_gpus(cluster, pod);
}

static snug_result review_new_pod(const snug_admission_hook *hook, const snug_doc *request,
                                  snug_verb verb, snug_arena *arena, snug_text *out)
{
    const snug_doc *object = snug_doc_find(request, "object");
    bool is_routed = false;
    if (verb == SNUG_VERB_MUTATE) {
        const snug_routing routing = snug_routing_of(
            snug_doc_find(object, "spec"), claims_gpus(hook->service, object), hook->scheduler);
        is_routed = routing == SNUG_ROUTING_ROUTED;
        if (is_routed || routing == SNUG_ROUTING_NAMED)
            SNUG_TRY(write_patch(hook, object, is_routed, arena, out));
        if (!snug_doc_is_true(snug_doc_find(request, "dryRun")))
            snug_metrics_count(&hook->service->metrics, counters[routing]);
    }
    snug_ignored ignored = { 0 };
    /* A pod that snug cannot read in full is routed all the same. */
    if (find_ignored(hook, object, is_routed, arena, &ignored) != SNUG_OK)
        return SNUG_OK;
    return write_warnings(out, &ignored, arena);
}

static snug_result review(const snug_admission_hook *hook, snug_verb verb, snug_call *call,
                          snug_error *error)
{
    const snug_doc *request;
    SNUG_TRY(read_request(call, &request, error));
    SNUG_SCOPED(snug_text_release) snug_text out = { 0 };
    snug_text_puts(&out, "{\"apiVersion\":\"" REVIEW_VERSION "\",\"kind\":\"AdmissionReview\","
                         "\"response\":{\"allowed\":true,\"uid\":");
    snug_json_string(&out, snug_doc_text(request, "uid"));
    if (creates_a_pod(request))
        SNUG_TRY(review_new_pod(hook, request, verb, &call->arena, &out));
    snug_text_puts(&out, "}}");
    return snug_reply_text(call, &out);
}

/* A failure is never a denial: the API server goes by the webhook's failurePolicy. */
static void handle(const snug_admission_hook *hook, snug_verb verb, snug_call *call)
{
    snug_call_time(call, &hook->service->metrics.verbs[verb]);
    snug_error error = { 0 };
    const snug_result result = review(hook, verb, call, &error);
    if (result != SNUG_OK)
        snug_call_fail(call, result, &error);
}

static void mutate(void *context, snug_call *call)
{
    handle(context, SNUG_VERB_MUTATE, call);
}

static void validate(void *context, snug_call *call)
{
    handle(context, SNUG_VERB_VALIDATE, call);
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
                                      const snug_port *like, snug_service *service,
                                      snug_error *error)
{
    SNUG_TRY(snug_admission_hook_check(config, error));
    if (config->admission == NULL)
        return SNUG_OK;
    *hook =
        (snug_admission_hook){ config->scheduler_name,
                               service,
                               { { "POST", "/mutate", .handle = mutate, .context = hook },
                                 { "POST", "/validate", .handle = validate, .context = hook } } };
    /* An API server may hold a client certificate from any authority, so none is asked for. */
    const snug_tls_options tls = { config->tls_cert, config->tls_key };
    SNUG_TRY(snug_tls_open(&tls, &hook->tls, error));
    snug_port port = *like;
    port.address = config->admission;
    port.name = "admission";
    port.routes = hook->routes;
    port.route_count = SNUG_COUNT(hook->routes);
    port.tls = hook->tls;
    return snug_http_start(&port, &hook->server, error);
}

void snug_admission_hook_stop(snug_admission_hook *hook)
{
    snug_http_stop(hook->server);
    snug_tls_close(hook->tls);
}
