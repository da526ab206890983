#include "server/snugd/forwarder.h"

#include <strings.h>
#include <unistd.h>

#include "scheduler/codec/document.h"
#include "scheduler/codec/last_list.h"
#include "scheduler/codec/wire.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    /* Binds wait on the API server, so they have workers of their own and hold up no filter. */
    BIND_WORKERS = 32,
    OTHER_WORKERS = 8,
    QUEUE = 16384,
    LONGEST_CALL_MS = 30 * 1000, /* more than the leader itself spends on a bind */
    TAKEOVER_MS = 5000,          /* allowed for, after a Lease has run out */
    OUTAGE_GAP_MS = 60 * 1000,   /* failures this far apart are of different outages */
    DRAIN_MS = 5000,
    RETRY_US = 50000,
};

struct snug_forwarder {
    snug_service *service;
    snug_relay *relay;
    snug_pool *binds, *others;
    int64_t patience_ms;
    atomic_int_least64_t failing_since; /* 0 if the last attempt reached a leader */
    atomic_int_least64_t failed_at;
    atomic_int_least64_t drained_at; /* 0 until snugd stops */
};

struct errand {
    snug_forwarder *forwarder;
    const snug_endpoint *endpoint;
    snug_call *call;
    const char *path;
    int64_t deadline;
    snug_leader leader;
};

/* A pod that the API server has not stored is only a question. */
static bool asks_about_stored_pod(snug_bytes body, snug_arena *arena)
{
    const snug_doc *doc;
    snug_error unused;
    snug_last_list names;
    if (snug_json_take_last_list(body, "NodeNames", arena, &names) != SNUG_OK ||
        snug_doc_parse_json(names.rest, arena, &doc, &unused) != SNUG_OK ||
        doc->type != SNUG_DOC_MAP)
        return false;
    SNUG_EACH_CHILD (child, doc)
        if (strcasecmp(child->key, "Pod") == 0 &&
            !snug_is_empty(snug_doc_text(child, "metadata.resourceVersion")))
            return true;
    return false;
}

static bool says_for_scheduler(snug_bytes body, const ProtobufCMessageDescriptor *descriptor,
                               snug_arena *arena)
{
    const char *request;
    snug_error unused;
    if (snug_unpack_request(body, descriptor, arena, &request, &unused) != SNUG_OK)
        return false;
    const size_t offset =
        protobuf_c_message_descriptor_get_field_by_name(descriptor, "for_scheduler")->offset;
    return *(const protobuf_c_boolean *)(const void *)(request + offset);
}

bool snug_may_be_for_leader(const snug_endpoint_spec *spec)
{
    return spec->writes || spec->for_kube_scheduler || spec->request != NULL;
}

bool snug_is_for_leader(const snug_endpoint_spec *spec, snug_call *call)
{
    if (spec->writes)
        return true;
    if (spec->for_kube_scheduler)
        return asks_about_stored_pod(call->body, &call->arena);
    return spec->request != NULL && says_for_scheduler(call->body, spec->request, &call->arena);
}

/* A frozen leader never answers, and its connection never breaks. It does lose the Lease. */
static bool is_wanted(void *context)
{
    const struct errand *errand = context;
    snug_forwarder *forwarder = errand->forwarder;
    const int64_t now = snug_monotonic_ms(), drained_at = atomic_load(&forwarder->drained_at);
    const snug_leader leader = snug_election_leader(forwarder->service->election);
    return now < errand->deadline && (drained_at == 0 || now < drained_at + DRAIN_MS) &&
           leader.changes == errand->leader.changes;
}

static snug_result ask_leader(struct errand *errand, snug_text *reply, snug_error *error)
{
    snug_forwarder *forwarder = errand->forwarder;
    errand->leader = snug_election_leader(forwarder->service->election);
    if (snug_is_empty(errand->leader.address))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s",
                         snug_held_term(forwarder->service) ? "this replica is still taking over"
                                                            : "no replica holds the Lease");
    if (!is_wanted(errand))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "the call waited too long for its turn");
    const snug_relay_call call = { errand->leader.address, errand->path, errand->call->body,
                                   is_wanted, errand };
    return snug_relay_post(forwarder->relay, &call, reply, error);
}

/*
 * Calls wait out a change of leader, which spares their pods kube-scheduler's backoff. Its one loop
 * waits too, though, so once there has been time for that change they fail at once.
 */
static bool should_wait(const struct errand *errand)
{
    snug_forwarder *forwarder = errand->forwarder;
    const int64_t now = snug_monotonic_ms();
    int_least64_t since = 0;
    if (now - atomic_exchange(&forwarder->failed_at, now) > OUTAGE_GAP_MS)
        atomic_store(&forwarder->failing_since, 0);
    if (atomic_compare_exchange_strong(&forwarder->failing_since, &since, now))
        since = now;
    return now - since < forwarder->patience_ms && now < errand->deadline &&
           atomic_load(&forwarder->drained_at) == 0;
}

static void give_up(const struct errand *errand, const snug_error *cause)
{
    snug_error error;
    snug_error_set(&error, "no leader answers: %s", cause->message);
    snug_metrics_count(&errand->forwarder->service->metrics, SNUG_COUNTER_FORWARD_FAILED);
    SNUG_LOG(WARNING, "call not forwarded", { "path", errand->endpoint->spec->path },
             { "error", cause->message });
    snug_call_fail(errand->call, SNUG_ERR_UNAVAILABLE, &error);
}

/* Every call that comes here is safe to repeat. */
static void run_errand(void *argument)
{
    struct errand *errand = argument;
    snug_forwarder *forwarder = errand->forwarder;
    for (; snug_leading_term(forwarder->service) == 0; usleep(RETRY_US)) {
        SNUG_SCOPED(snug_text_release) snug_text reply = { 0 };
        snug_error error = { 0 };
        const snug_result result = ask_leader(errand, &reply, &error);
        if (result == SNUG_ERR_UNAVAILABLE && should_wait(errand))
            continue;
        if (result == SNUG_ERR_UNAVAILABLE) {
            give_up(errand, &error);
            return;
        }
        atomic_store(&forwarder->failing_since, 0);
        snug_metrics_count(&forwarder->service->metrics, SNUG_COUNTER_FORWARD_ANSWERED);
        if (result == SNUG_OK)
            snug_call_reply(errand->call, snug_text_bytes(&reply));
        else
            snug_endpoint_refuse(errand->endpoint, errand->call, result, &error);
        return;
    }
    atomic_store(&forwarder->failing_since, 0);
    snug_endpoint_answer(errand->endpoint, errand->call);
}

snug_result snug_forward(snug_forwarder *forwarder, const snug_endpoint *endpoint, snug_call *call,
                         snug_error *error)
{
    struct errand *errand;
    SNUG_NEW(&call->arena, errand, 1);
    *errand = (struct errand){ forwarder, endpoint, call,
                               .deadline = snug_monotonic_ms() + LONGEST_CALL_MS };
    SNUG_KEEP(errand->path,
              snug_arena_printf(&call->arena, SNUG_FORWARDED_PREFIX "%s", endpoint->spec->path));
    if (snug_pool_submit(endpoint->spec->binds ? forwarder->binds : forwarder->others, run_errand,
                         errand) != SNUG_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "too many calls are waiting for the leader");
    return SNUG_OK;
}

snug_result snug_forwarder_start(snug_service *service, unsigned lease_seconds, snug_relay_tls tls,
                                 snug_forwarder **forwarder, snug_error *error)
{
    snug_forwarder *made;
    SNUG_KEEP(made, malloc(sizeof *made));
    *made = (snug_forwarder){ service, .patience_ms = 1000 * (int64_t)lease_seconds + TAKEOVER_MS };
    snug_result result = snug_relay_open(tls, &made->relay, error);
    if (result == SNUG_OK)
        result = snug_pool_start("forward-bind", BIND_WORKERS, QUEUE, &made->binds, error);
    if (result == SNUG_OK)
        result = snug_pool_start("forward", OTHER_WORKERS, QUEUE, &made->others, error);
    if (result == SNUG_OK)
        *forwarder = made;
    else
        snug_forwarder_stop(made);
    return result;
}

void snug_forwarder_drain(snug_forwarder *forwarder)
{
    if (forwarder != NULL)
        atomic_store(&forwarder->drained_at, snug_monotonic_ms());
}

void snug_forwarder_stop(snug_forwarder *forwarder)
{
    if (forwarder == NULL)
        return;
    snug_pool_stop(forwarder->binds);
    snug_pool_stop(forwarder->others);
    snug_relay_close(forwarder->relay);
    free(forwarder);
}
