/* Both servers with handlers of the test's own, for what snugd's cannot be made to do on cue. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <semaphore.h>
#include <snug/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/system/log.h"

#include "server/transport/address.h"
#include "server/transport/port.h"

static snug_result outcome;
static snug_call *held;
static sem_t arrived, released;

static snug_address http_address;
static snug_address_text grpc_address;
static snug_http_server *http;
static snug_grpc_server *grpc;

static void echo_or_fail(void *unused, snug_call *call)
{
    (void)unused;
    if (outcome == SNUG_OK)
        snug_call_reply(call, call->body);
    else
        snug_call_fail(call, outcome, &(snug_error){ .path = "spec", .message = "é \"100%\"" });
}

static void hold(void *unused, snug_call *call)
{
    (void)unused;
    held = call;
    sem_post(&arrived);
}

static void block(void *unused, snug_call *call)
{
    sem_post(&arrived);
    sem_wait(&released);
    echo_or_fail(unused, call);
}

static void tell_token(void *unused, snug_call *call)
{
    (void)unused;
    snug_error error;
    snug_error_set(&error, "%s", call->token ? call->token : "no token");
    snug_call_fail(call, SNUG_ERR_DENIED, &error);
}

static const snug_route routes[] = {
    { "POST", "/test.Calls/Token", "text/plain", tell_token },
    { "POST", "/test.Calls/Blocking", "text/plain", block },
    { "POST", "/test.Calls/Now", "text/plain", echo_or_fail },
    { "POST", "/test.Calls/Later", "text/plain", hold },
};

static const char *free_port(snug_address *address, snug_address_text *text)
{
    snug_error error;
    int listener;
    cr_assert_eq(snug_address_resolve("127.0.0.1:0", address, &error), SNUG_OK);
    cr_assert_eq(snug_address_listen(address, &listener, &error), SNUG_OK);
    close(listener);
    return snug_address_format(address, text);
}

static void start_servers(void)
{
    snug_log_set_level(SNUG_LOG_ERROR);
    sem_init(&arrived, 0, 0);
    sem_init(&released, 0, 0);
    snug_error error = { 0 };
    const char *address = free_port(&http_address, &(snug_address_text){ 0 });
    cr_assert_eq(snug_http_start(&(snug_port){ address, .routes = routes, SNUG_COUNT(routes) },
                                 &http, &error),
                 SNUG_OK);
    address = free_port(&(snug_address){ 0 }, &grpc_address);
    cr_assert_eq(snug_grpc_start(&(snug_port){ address, .routes = routes, SNUG_COUNT(routes) },
                                 &grpc, &error),
                 SNUG_OK);
}

static void *stop_servers(void *unused)
{
    snug_http_stop(http);
    snug_grpc_stop(grpc);
    return unused;
}

/* The connection, or -1. */
static int connect_to(const snug_address *address)
{
    const int connection = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_geq(connection, 0);
    if (connect(connection, &address->any, sizeof address->v4) == 0)
        return connection;
    close(connection);
    return -1;
}

static void await_closing(const snug_address *address)
{
    for (int connection; (connection = connect_to(address)) >= 0; usleep(1000))
        close(connection);
}

static int post(const char *method)
{
    const int connection = connect_to(&http_address);
    cr_assert_geq(connection, 0);
    dprintf(connection, "POST /test.Calls/%s HTTP/1.0\r\nContent-Length: 4\r\n\r\nping", method);
    return connection;
}

static void expect_reply(int connection, int status, const char *body)
{
    char reply[1024] = "", start[32];
    cr_assert_gt(recv(connection, reply, sizeof reply - 1, MSG_WAITALL), 0);
    close(connection);
    snprintf(start, sizeof start, "HTTP/1.0 %d ", status);
    cr_expect(snug_starts_with(reply, start) && snug_ends_with(reply, body), "%s", reply);
}

/* Checks that a call which succeeds comes back with its request. */
static snug_client_code ask(const char *method, char *text, unsigned timeout_ms,
                            snug_client_error *error)
{
    snug_client *client;
    cr_assert_eq(
        snug_client_open(grpc_address.text, &(snug_client_options){ timeout_ms }, &client, error),
        SNUG_CLIENT_OK);
    Snug__V1__FilterRequest request = SNUG__V1__FILTER_REQUEST__INIT, *echo;
    request.manifest = text;
    const snug_client_code code =
        snug_client_call(client, method, &request.base, request.base.descriptor, &echo, error);
    cr_expect(code == SNUG_CLIENT_OK ? snug_equal(echo->manifest, text) : echo == NULL);
    snug_client_free(echo);
    snug_client_close(client);
    return code;
}

TestSuite(call, .init = start_servers, .timeout = 120);

Test(call, each_result_has_a_status_in_both_protocols)
{
    const struct {
        snug_result result;
        int http;
        const char *grpc;
    } rows[] = {
        { SNUG_ERR_INVALID, 400, "INVALID_ARGUMENT" },
        { SNUG_ERR_UNAUTHENTICATED, 401, "UNAUTHENTICATED" },
        { SNUG_ERR_DENIED, 403, "PERMISSION_DENIED" },
        { SNUG_ERR_NOT_FOUND, 404, "NOT_FOUND" },
        { SNUG_ERR_LIMIT, 413, "RESOURCE_EXHAUSTED" },
        { SNUG_ERR_SYSTEM, 500, "INTERNAL" },
        { SNUG_ERR_UNAVAILABLE, 503, "UNAVAILABLE" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        outcome = rows[i].result;
        expect_reply(post("Now"), rows[i].http, "{\"error\":\"spec: é \\\"100%\\\"\"}\n");
        snug_client_error error;
        const char *code = snug_client_code_name(ask("/test.Calls/Now", "ping", 0, &error));
        cr_expect_str_eq(code, rows[i].grpc);
        cr_expect_str_eq(error.message, "spec: é \"100%\"");
    }
    cr_expect_eq(ask("/test.Calls/Never", "ping", 0, NULL), SNUG_CLIENT_UNIMPLEMENTED);
    stop_servers(NULL);
}

static void expect_token(snug_client *client, snug_client_code code, const char *text)
{
    Snug__V1__FilterRequest request = SNUG__V1__FILTER_REQUEST__INIT, *reply = &request;
    snug_client_error error;
    cr_expect_eq(snug_client_call(client, "/test.Calls/Token", &request.base,
                                  request.base.descriptor, &reply, &error),
                 code);
    cr_expect_null(reply);
    cr_expect(snug_ends_with(error.message, text), "%s", error.message);
}

static snug_client *open_with(snug_client_options options)
{
    snug_client *client;
    cr_assert_eq(snug_client_open(grpc_address.text, &options, &client, NULL), SNUG_CLIENT_OK);
    return client;
}

Test(call, each_call_carries_the_current_token)
{
    char path[] = "/tmp/snug-token-XXXXXX";
    const int file = mkstemp(path);
    dprintf(file, "first");
    snug_client *without = open_with((snug_client_options){ 0 });
    snug_client *fixed = open_with((snug_client_options){ .token = "fixed\n" });
    snug_client *rotating = open_with((snug_client_options){ .token_file = path });
    expect_token(without, SNUG_CLIENT_PERMISSION_DENIED, "no token");
    expect_token(fixed, SNUG_CLIENT_PERMISSION_DENIED, "fixed");
    expect_token(rotating, SNUG_CLIENT_PERMISSION_DENIED, "first");
    dprintf(file, "-and-second\r\n");
    close(file);
    expect_token(rotating, SNUG_CLIENT_PERMISSION_DENIED, "first-and-second");
    unlink(path);
    expect_token(rotating, SNUG_CLIENT_INVALID_ARGUMENT, "No such file or directory");
    snug_client_close(without);
    snug_client_close(fixed);
    snug_client_close(rotating);
    stop_servers(NULL);
}

/* Opening connects to nothing, so these addresses are never dialled. */
Test(call, a_client_refuses_a_token_that_is_bad_or_would_be_exposed)
{
    const struct {
        const char *address;
        snug_client_options options;
        const char *rejection;
    } rows[] = {
        { "127.9.9.9:1", { .token = "t" }, NULL },
        { "[::1]:1", { .token = "t" }, NULL },
        { "localhost:1", { .token = "t" }, NULL },
        { "unix:grpc", { .token = "t" }, NULL },
        { "192.0.2.1:1", { .token = "t" }, "only under TLS" },
        { "0.0.0.0:1", { .token_file = "token" }, "only under TLS" },
        { "127.0.0.1.invalid:1", { .token = "t" }, "only under TLS" },
        { "localhost:1", { .token = "t", .token_file = "token" }, "not both" },
        { "localhost:1", { .token = "a\r\nb" }, "one word" },
        { "localhost:1", { .token_file = "/dev/null" }, "empty" },
        { "localhost:1", { .token_file = "/dev/zero" }, "at most" },
        { "localhost:1", { .token_file = "/" }, "Is a directory" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_client *client;
        snug_client_error error = { 0 };
        const snug_client_code code =
            snug_client_open(rows[i].address, &rows[i].options, &client, &error);
        cr_expect_eq(code, rows[i].rejection ? SNUG_CLIENT_INVALID_ARGUMENT : SNUG_CLIENT_OK);
        cr_expect(rows[i].rejection ? strstr(error.message, rows[i].rejection) && !client
                                    : !!client,
                  "row %zu: %s", i, error.message);
        snug_client_close(client);
    }
    stop_servers(NULL);
}

Test(call, grpc_messages_may_be_empty_or_beyond_the_usual_cap)
{
    enum {
        LENGTH = 5 * 1024 * 1024
    };
    static char text[LENGTH + 1];
    cr_expect_eq(ask("/test.Calls/Now", text, 0, NULL), SNUG_CLIENT_OK);
    memset(text, 'a', LENGTH);
    cr_expect_eq(ask("/test.Calls/Now", text, 0, NULL), SNUG_CLIENT_OK);
    stop_servers(NULL);
}

static void *ask_meanwhile(void *code)
{
    sem_wait(&arrived);
    *(snug_client_code *)code = ask("/test.Calls/Now", "ping", 0, NULL);
    sem_post(&released);
    return NULL;
}

Test(call, a_grpc_call_that_blocks_its_thread_holds_no_other_up)
{
    pthread_t other;
    snug_client_code code;
    cr_assert_eq(pthread_create(&other, NULL, ask_meanwhile, &code), 0);
    cr_expect_eq(ask("/test.Calls/Blocking", "ping", 0, NULL), SNUG_CLIENT_OK);
    pthread_join(other, NULL);
    cr_expect_eq(code, SNUG_CLIENT_OK);
    stop_servers(NULL);
}

Test(call, may_be_answered_after_the_client_left)
{
    const int connection = post("Later");
    sem_wait(&arrived);
    close(connection);
    expect_reply(post("Now"), 200, "ping");
    snug_call_reply(held, held->body);

    /* A deadline may pass before the call has arrived. */
    for (unsigned timeout_ms = 100; sem_trywait(&arrived) != 0; timeout_ms *= 2)
        cr_assert_eq(ask("/test.Calls/Later", "ping", timeout_ms, NULL),
                     SNUG_CLIENT_DEADLINE_EXCEEDED);
    snug_call_reply(held, held->body);
    cr_expect_eq(ask("/test.Calls/Now", "ping", 0, NULL), SNUG_CLIENT_OK);
    stop_servers(NULL);
}

Test(call, a_stopping_http_server_sends_the_answers_it_owes)
{
    const int idle = connect_to(&http_address), waiting = post("Later");
    sem_wait(&arrived);
    pthread_t stopper;
    cr_assert_eq(pthread_create(&stopper, NULL, stop_servers, NULL), 0);
    await_closing(&http_address);
    dprintf(idle, "POST /test.Calls/Now HTTP/1.0\r\nContent-Length: 0\r\n\r\n");
    expect_reply(idle, 503, "stopping\"}\n");
    snug_call_reply(held, held->body);
    expect_reply(waiting, 200, "ping");
    pthread_join(stopper, NULL);
}

static void *answer_once_stopping(void *unused)
{
    sem_wait(&arrived);
    pthread_t stopper;
    pthread_create(&stopper, NULL, stop_servers, NULL);
    snug_address address;
    if (snug_address_resolve(grpc_address.text, &address, &(snug_error){ 0 }) == SNUG_OK)
        await_closing(&address);
    snug_call_reply(held, held->body);
    pthread_join(stopper, NULL);
    return unused;
}

Test(call, a_stopping_grpc_server_sends_the_answers_it_owes)
{
    pthread_t answerer;
    cr_assert_eq(pthread_create(&answerer, NULL, answer_once_stopping, NULL), 0);
    cr_expect_eq(ask("/test.Calls/Later", "ping", 0, NULL), SNUG_CLIENT_OK);
    pthread_join(answerer, NULL);
}
