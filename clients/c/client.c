/* The client's channel and its one kind of call. It depends on nothing else in snug. */
#include "snug/client.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpc/support/time.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    /* gRPC's own limit is two minutes, during which calls fail though snugd is back. */
    LONGEST_BACKOFF_MS = 2000,
    LONGEST_TOKEN = 48 * 1024,
};

struct snug_client {
    grpc_channel *channel;
    unsigned timeout_ms;
    grpc_slice authorization; /* the header's value; empty without a fixed token */
    char *token_file;         /* or NULL */
};

/* What the server sent. */
struct outcome {
    grpc_metadata_array headers, trailers;
    grpc_byte_buffer *message;
    grpc_status_code status;
    grpc_slice status_text;
};

static snug_client_code fail_with(snug_client_code code, grpc_slice text, snug_client_error *error)
{
    if (error == NULL)
        return code;
    const uint8_t *bytes = GRPC_SLICE_START_PTR(text);
    size_t length = GRPC_SLICE_LENGTH(text);
    if (length >= sizeof error->message) {
        /* Cut between UTF-8 characters. */
        length = sizeof error->message - 1;
        while (length > 0 && (bytes[length] & 0xc0) == 0x80)
            length--;
    }
    snprintf(error->message, sizeof error->message, "%.*s", (int)length, (const char *)bytes);
    return code;
}

static snug_client_code fail(snug_client_code code, const char *text, snug_client_error *error)
{
    return fail_with(code, grpc_slice_from_static_string(text), error);
}

/* Of names only localhost counts, since any other may come to mean another machine. */
static bool is_loopback(const char *address)
{
    if (strncmp(address, "unix:", strlen("unix:")) == 0)
        return true;
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", (int)(strrchr(address, ':') - address), address);
    struct in_addr v4;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* Makes the value of an Authorization header, without the space around the token. */
static snug_client_code format_token(const char *token, size_t length, grpc_slice *authorization,
                                     snug_client_error *error)
{
    static const char scheme[] = "Bearer ";
    bool is_word = length <= LONGEST_TOKEN;
    for (; length > 0 && isspace((unsigned char)token[0]); length--)
        token++;
    while (length > 0 && isspace((unsigned char)token[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        is_word &= token[i] > ' ' && token[i] <= '~';
    if (length == 0 || !is_word)
        return fail(SNUG_CLIENT_INVALID_ARGUMENT,
                    length == 0 ? "the token is empty"
                                : "a token is one word of visible ASCII, of at most 48 KiB",
                    error);
    *authorization = grpc_slice_malloc(sizeof scheme - 1 + length);
    memcpy(GRPC_SLICE_START_PTR(*authorization), scheme, sizeof scheme - 1);
    memcpy(GRPC_SLICE_START_PTR(*authorization) + sizeof scheme - 1, token, length);
    return SNUG_CLIENT_OK;
}

static snug_client_code read_token(const char *path, grpc_slice *authorization,
                                   snug_client_error *error)
{
    char *text = malloc(LONGEST_TOKEN + 1);
    FILE *file = text ? fopen(path, "re") : NULL;
    const size_t length = file ? fread(text, 1, LONGEST_TOKEN + 1, file) : 0;
    snug_client_code code = SNUG_CLIENT_INVALID_ARGUMENT;
    if (file != NULL && !ferror(file))
        code = format_token(text, length, authorization, error);
    else if (error != NULL)
        snprintf(error->message, sizeof error->message, "the token cannot be read from %s: %s",
                 path, strerror(errno)); /* NOLINT(concurrency-mt-unsafe): glibc's is safe */
    if (file != NULL)
        fclose(file);
    free(text);
    return code;
}

/* A file is read here too, so that a mistake shows before the first call. */
static snug_client_code keep_token(snug_client *client, const snug_client_options *options,
                                   snug_client_error *error)
{
    if (options->token != NULL)
        return format_token(options->token, strlen(options->token), &client->authorization, error);
    if (options->token_file == NULL)
        return SNUG_CLIENT_OK;
    client->token_file = strdup(options->token_file);
    if (client->token_file == NULL)
        return fail(SNUG_CLIENT_RESOURCE_EXHAUSTED, "out of memory", error);
    grpc_slice unused = grpc_empty_slice();
    const snug_client_code code = read_token(client->token_file, &unused, error);
    grpc_slice_unref(unused);
    return code;
}

static grpc_channel *open_channel(const char *address, const snug_client_options *options)
{
    grpc_arg settings[] = {
        { GRPC_ARG_INTEGER, GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, .value.integer = -1 },
        { GRPC_ARG_INTEGER, GRPC_ARG_MAX_RECONNECT_BACKOFF_MS,
          .value.integer = LONGEST_BACKOFF_MS },
        /* With http_proxy set, gRPC would send even loopback calls to the proxy. */
        { GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_HTTP_PROXY, .value.integer = 0 },
        /* The last, so that it can be left off. */
        { GRPC_ARG_STRING, GRPC_SSL_TARGET_NAME_OVERRIDE_ARG,
          .value.string = (char *)options->server_name },
    };
    const grpc_channel_args arguments = {
        sizeof settings / sizeof *settings - (options->server_name == NULL), settings
    };
    grpc_ssl_pem_key_cert_pair identity = { options->key_pem, options->certificate_pem };
    grpc_channel_credentials *credentials =
        options->ca_pem ? grpc_ssl_credentials_create(
                              options->ca_pem, options->key_pem ? &identity : NULL, NULL, NULL)
                        : grpc_insecure_credentials_create();
    grpc_channel *channel = grpc_channel_create(address, credentials, &arguments);
    grpc_channel_credentials_release(credentials);
    return channel;
}

snug_client_code snug_client_open(const char *address, const snug_client_options *options,
                                  snug_client **client, snug_client_error *error)
{
    *client = NULL;
    /* Without a port gRPC would try 443, and it takes a URL's scheme for a host. */
    const char *colon = strrchr(address, ':');
    if (colon == NULL || colon == address || colon[1] == '\0' ||
        (strncmp(address, "unix:", strlen("unix:")) != 0 && strchr(address, '/') != NULL))
        return fail(SNUG_CLIENT_INVALID_ARGUMENT, "the address must be HOST:PORT or unix:PATH",
                    error);
    const snug_client_options given = options ? *options : (snug_client_options){ 0 };
    if ((given.certificate_pem == NULL) != (given.key_pem == NULL))
        return fail(SNUG_CLIENT_INVALID_ARGUMENT,
                    "give both certificate_pem and key_pem, or neither", error);
    if (given.ca_pem == NULL && (given.key_pem != NULL || given.server_name != NULL))
        return fail(SNUG_CLIENT_INVALID_ARGUMENT,
                    "a certificate or a server_name needs ca_pem, which turns TLS on", error);
    if (given.token != NULL && given.token_file != NULL)
        return fail(SNUG_CLIENT_INVALID_ARGUMENT, "give token or token_file, not both", error);
    if ((given.token || given.token_file) && given.ca_pem == NULL && !is_loopback(address))
        return fail(SNUG_CLIENT_INVALID_ARGUMENT,
                    "beyond loopback a token is sent only under TLS; give snugd's authority",
                    error);
    *client = malloc(sizeof **client);
    if (*client == NULL)
        return fail(SNUG_CLIENT_RESOURCE_EXHAUSTED, "out of memory", error);
    grpc_init();
    **client = (snug_client){ open_channel(address, &given),
                              given.timeout_ms > 0 ? given.timeout_ms : DEFAULT_TIMEOUT_MS,
                              grpc_empty_slice() };
    const snug_client_code code = keep_token(*client, &given, error);
    if (code != SNUG_CLIENT_OK) {
        snug_client_close(*client);
        *client = NULL;
    }
    return code;
}

void snug_client_close(snug_client *client)
{
    if (client == NULL)
        return;
    grpc_channel_destroy(client->channel);
    grpc_slice_unref(client->authorization);
    grpc_shutdown_blocking();
    free(client->token_file);
    free(client);
}

static grpc_byte_buffer *pack(const ProtobufCMessage *message)
{
    grpc_slice bytes = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(bytes));
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&bytes, 1);
    grpc_slice_unref(bytes);
    return buffer;
}

static ProtobufCMessage *unpack(grpc_byte_buffer *buffer, const ProtobufCMessageDescriptor *type)
{
    grpc_byte_buffer_reader reader;
    if (buffer == NULL || !grpc_byte_buffer_reader_init(&reader, buffer))
        return NULL;
    const grpc_slice bytes = grpc_byte_buffer_reader_readall(&reader);
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, GRPC_SLICE_LENGTH(bytes),
                                                          GRPC_SLICE_START_PTR(bytes));
    grpc_slice_unref(bytes);
    grpc_byte_buffer_reader_destroy(&reader);
    return message;
}

/* Sends the request and waits for the outcome, which stays as it was if gRPC cannot start. */
static void exchange(const snug_client *client, const char *method, grpc_slice authorization,
                     grpc_byte_buffer *request, struct outcome *outcome)
{
    grpc_metadata header = { grpc_slice_from_static_string("authorization"), authorization };
    const grpc_op ops[] = {
        { GRPC_OP_SEND_INITIAL_METADATA,
          .data.send_initial_metadata = { !GRPC_SLICE_IS_EMPTY(authorization), &header } },
        { GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = request },
        { GRPC_OP_SEND_CLOSE_FROM_CLIENT },
        { GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = { &outcome->headers } },
        { GRPC_OP_RECV_MESSAGE, .data.recv_message = { &outcome->message } },
        { GRPC_OP_RECV_STATUS_ON_CLIENT,
          .data.recv_status_on_client = { &outcome->trailers, &outcome->status,
                                          &outcome->status_text } },
    };
    const gpr_timespec deadline = gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(client->timeout_ms, GPR_TIMESPAN));
    const grpc_slice path = grpc_slice_from_copied_string(method);
    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    grpc_call *call = grpc_channel_create_call(client->channel, NULL, GRPC_PROPAGATE_DEFAULTS,
                                               queue, path, NULL, deadline, NULL);
    if (grpc_call_start_batch(call, ops, sizeof ops / sizeof *ops, outcome, NULL) == GRPC_CALL_OK)
        grpc_completion_queue_pluck(queue, outcome, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    grpc_call_unref(call);
    grpc_completion_queue_destroy(queue);
    grpc_slice_unref(path);
}

snug_client_code snug_client_call(snug_client *client, const char *method,
                                  const ProtobufCMessage *request,
                                  const ProtobufCMessageDescriptor *response_type, void *response,
                                  snug_client_error *error)
{
    ProtobufCMessage *message = NULL;
    memcpy(response, &message, sizeof message);
    grpc_slice authorization = grpc_empty_slice();
    snug_client_code code = SNUG_CLIENT_OK;
    if (client->token_file == NULL)
        authorization = grpc_slice_ref(client->authorization);
    else if ((code = read_token(client->token_file, &authorization, error)) != SNUG_CLIENT_OK)
        return code;

    struct outcome outcome = {
        .status = GRPC_STATUS_INTERNAL,
        .status_text = grpc_slice_from_static_string("gRPC could not start the call"),
    };
    grpc_byte_buffer *packed = pack(request);
    exchange(client, method, authorization, packed, &outcome);

    if (outcome.status != GRPC_STATUS_OK)
        code = fail_with((snug_client_code)outcome.status, outcome.status_text, error);
    else if ((message = unpack(outcome.message, response_type)) == NULL)
        code = fail(SNUG_CLIENT_INTERNAL, "the response cannot be read", error);
    memcpy(response, &message, sizeof message);

    grpc_slice_unref(authorization);
    grpc_byte_buffer_destroy(packed);
    grpc_byte_buffer_destroy(outcome.message);
    grpc_slice_unref(outcome.status_text);
    grpc_metadata_array_destroy(&outcome.headers);
    grpc_metadata_array_destroy(&outcome.trailers);
    return code;
}

void snug_client_free(void *response)
{
    protobuf_c_message_free_unpacked(response, NULL);
}

const char *snug_client_code_name(snug_client_code code)
{
#define NAME(name, number) [number] = #name,
    static const char *const names[] = { SNUG_CLIENT_CODES(NAME) };
    return names[(size_t)code < sizeof names / sizeof *names ? code : SNUG_CLIENT_UNKNOWN];
}
