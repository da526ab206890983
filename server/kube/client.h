/* Calls to the Kubernetes API server. A call blocks; any number of threads may call at once. */
#pragma once

#include "scheduler/base/text.h"

typedef struct snug_kube snug_kube;

typedef struct snug_kube_options {
    const char *kubeconfig; /* a file, or several joined by ':'; NULL for in-cluster credentials */
    const char *context;    /* NULL for the current one */
} snug_kube_options;

/* Reads the configuration, without contacting the server. */
snug_result snug_kube_open(const snug_kube_options *options, snug_kube **kube, snug_error *error);

/* Ends the calls in flight, and fails later ones at once. */
void snug_kube_cancel(snug_kube *kube);

/* Only once no thread uses it. */
void snug_kube_close(snug_kube *kube);

/* The namespace of the context or of the service account, else "default". */
const char *snug_kube_namespace(const snug_kube *kube);

typedef struct snug_kube_request {
    const char *method;
    const char *path; /* with its query, already escaped */
    const char *content_type;
    snug_bytes body;
    int timeout_ms;  /* for the whole call, retries included; 0 for 10 seconds */
    bool final_429;  /* a 429 is the answer, as for an eviction, rather than a reason to wait */
    bool wants_json; /* rather than protobuf */
} snug_kube_request;

static inline snug_kube_request snug_merge_patch(const snug_text *patch)
{
    return (snug_kube_request){ "PATCH", NULL, "application/merge-patch+json",
                                snug_text_bytes(patch) };
}

typedef struct snug_kube_reply {
    int status; /* HTTP's, or 0 when no whole reply came */
    /* False only when it is certain that the server did not, and will not, act on the request. */
    bool may_have_acted;
    snug_bytes body;
    const char *problem; /* for a person, unless the status is 2xx; never holds a credential */
} snug_kube_reply;

static inline bool snug_kube_succeeded(const snug_kube_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/*
 * Fails only for want of memory: whatever the server or the network did is in the reply, whose
 * `may_have_acted` is right even then. Tries again after a 429, and once after a 401.
 */
snug_result snug_kube_call(snug_kube *kube, const snug_kube_request *request, snug_arena *arena,
                           snug_kube_reply *reply);

typedef snug_result (*snug_kube_handler)(const snug_kube_request *request, snug_arena *arena,
                                         snug_kube_reply *reply);

/* For tests: a client whose calls go to the handler, with no network and no retries. */
snug_result snug_kube_open_handler(snug_kube_handler handler, snug_kube **kube, snug_error *error);

/* Decodes the object of a 2xx reply, protobuf or JSON. `message` points to a pointer. */
snug_result snug_kube_decode(const snug_kube_reply *reply,
                             const ProtobufCMessageDescriptor *descriptor, snug_arena *arena,
                             void *message, snug_error *error);

/* Percent-encodes all but letters, digits and -._~ for a path segment or a query value. */
void snug_url_escape(snug_text *out, const char *text);

/* Whether the text can be an HTTP header's value as it stands. */
bool snug_fits_header(const char *text);
