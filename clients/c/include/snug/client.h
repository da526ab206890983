/*
 * A blocking client of snugd's gRPC API. Build with `pkg-config --cflags --libs snug-client`.
 *
 * Requests and responses are protobuf-c messages, documented in proto/snug/v1. Every function that
 * can fail returns a snug_client_code, and describes a failure in `error` unless that is NULL.
 */
#ifndef SNUG_CLIENT_H
#define SNUG_CLIENT_H

#include <snug/v1/extender.pb-c.h>
#include <snug/v1/planner.pb-c.h>

#ifdef __cplusplus
extern "C" {
#endif

/* gRPC's status codes, with its numbers. */
#define SNUG_CLIENT_CODES(X)  \
    X(OK, 0)                  \
    X(CANCELLED, 1)           \
    X(UNKNOWN, 2)             \
    X(INVALID_ARGUMENT, 3)    \
    X(DEADLINE_EXCEEDED, 4)   \
    X(NOT_FOUND, 5)           \
    X(ALREADY_EXISTS, 6)      \
    X(PERMISSION_DENIED, 7)   \
    X(RESOURCE_EXHAUSTED, 8)  \
    X(FAILED_PRECONDITION, 9) \
    X(ABORTED, 10)            \
    X(OUT_OF_RANGE, 11)       \
    X(UNIMPLEMENTED, 12)      \
    X(INTERNAL, 13)           \
    X(UNAVAILABLE, 14)        \
    X(DATA_LOSS, 15)          \
    X(UNAUTHENTICATED, 16)

typedef enum snug_client_code {
#define X(name, number) SNUG_CLIENT_##name = (number),
    SNUG_CLIENT_CODES(X)
#undef X
} snug_client_code;

typedef struct snug_client_error {
    char message[1024];
} snug_client_error;

/* Start it as { 0 }: zero always means the default. */
typedef struct snug_client_options {
    unsigned timeout_ms; /* of each call; 30 seconds by default */
    const char *ca_pem;  /* the certificates to trust, for a snugd under TLS; NULL for plain text */
    /* These go with `ca_pem`. The client shows the certificate, as a call that writes requires. */
    const char *certificate_pem, *key_pem;
    const char *server_name; /* in snugd's certificate, where that is not the host of the address */
    /*
     * A Kubernetes bearer token, which lets the client read; or its file, which is read again for
     * each call so that the token may rotate. Beyond loopback, either needs `ca_pem`.
     */
    const char *token, *token_file;
} snug_client_options;

/* Any number of threads may call through one client at once. */
typedef struct snug_client snug_client;

/*
 * The address is HOST:PORT or unix:PATH, and `options` may be NULL. The first call connects, and a
 * later one reconnects if need be. While snugd cannot be reached, calls fail with UNAVAILABLE.
 */
snug_client_code snug_client_open(const char *address, const snug_client_options *options,
                                  snug_client **client, snug_client_error *error);

/* No call may be under way. NULL is fine. */
void snug_client_close(snug_client *client);

/* After a failure the response is NULL. A pod that fits nowhere is no failure. */
snug_client_code snug_client_filter(snug_client *client, const Snug__V1__FilterRequest *request,
                                    Snug__V1__FilterResponse **response, snug_client_error *error);

snug_client_code snug_client_prioritize(snug_client *client,
                                        const Snug__V1__PrioritizeRequest *request,
                                        Snug__V1__PrioritizeResponse **response,
                                        snug_client_error *error);

/*
 * A refusal is no failure either: look at the response's `error`. After DEADLINE_EXCEEDED or
 * UNAVAILABLE the pod may be bound all the same, and repeating the call is safe.
 */
snug_client_code snug_client_bind(snug_client *client, const Snug__V1__BindRequest *request,
                                  Snug__V1__BindResponse **response, snug_client_error *error);

/* Set the request's `brief` unless you need every node's rejection. */
snug_client_code snug_client_explain(snug_client *client, const Snug__V1__ExplainRequest *request,
                                     Snug__V1__ExplainResponse **response,
                                     snug_client_error *error);

snug_client_code snug_client_plan(snug_client *client, const Snug__V1__PlanRequest *request,
                                  Snug__V1__PlanResponse **response, snug_client_error *error);

/* It moves nothing. */
snug_client_code snug_client_defrag(snug_client *client, const Snug__V1__DefragRequest *request,
                                    Snug__V1__DefragResponse **response, snug_client_error *error);

/* It reserves nothing. A gang that cannot start is no failure. */
snug_client_code snug_client_place_gang(snug_client *client,
                                        const Snug__V1__PlaceGangRequest *request,
                                        Snug__V1__PlaceGangResponse **response,
                                        snug_client_error *error);

snug_client_code snug_client_list_nodes(snug_client *client,
                                        const Snug__V1__ListNodesRequest *request,
                                        Snug__V1__ListNodesResponse **response,
                                        snug_client_error *error);

/*
 * Any unary method, such as "/snug.v1.Extender/Filter". `response` points to a pointer to the type
 * that `response_type` describes.
 */
snug_client_code snug_client_call(snug_client *client, const char *method,
                                  const ProtobufCMessage *request,
                                  const ProtobufCMessageDescriptor *response_type, void *response,
                                  snug_client_error *error);

/* Frees any response. NULL is fine. */
void snug_client_free(void *response);

/* Such as "UNAVAILABLE". */
const char *snug_client_code_name(snug_client_code code);

#ifdef __cplusplus
}
#endif

#endif
