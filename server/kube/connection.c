#include "server/kube/connection.h"

#include "server/system/clock.h"

enum {
    INTERRUPT_POLL_MS = 100
};

/* False if the reader has had enough. */
static bool pass_on(snug_kube_connection *connection, snug_exchange *exchange)
{
    const bool wants_more = connection->reader(
        connection->context, snug_exchange_is_protobuf(exchange), snug_text_bytes(&exchange->body));
    snug_text_release(&exchange->body);
    return wants_more;
}

static CURLcode drive(snug_kube_connection *connection, snug_exchange *exchange,
                      const snug_wait_limit *wait_limit)
{
    int64_t heard_at = snug_monotonic_ms();
    const atomic_bool *interrupted = connection->reader ? connection->interrupted : NULL;
    while (!snug_is_stopped(wait_limit) && !(interrupted != NULL && atomic_load(interrupted))) {
        int count;
        if (curl_multi_perform(connection->multi, &count) != CURLM_OK || exchange->body.failed)
            return CURLE_OUT_OF_MEMORY;
        if (connection->reader && exchange->body.length > 0 &&
            snug_exchange_status(exchange) == 200) {
            if (!pass_on(connection, exchange))
                return CURLE_ABORTED_BY_CALLBACK;
            heard_at = snug_monotonic_ms();
        }
        const CURLMsg *message = curl_multi_info_read(connection->multi, &count);
        if (message != NULL && message->msg == CURLMSG_DONE)
            return message->data.result;

        const int64_t silent_at =
            connection->reader ? heard_at + connection->longest_silence_ms : INT64_MAX;
        int wait =
            snug_time_left(silent_at < wait_limit->deadline ? silent_at : wait_limit->deadline);
        if (wait == 0)
            return CURLE_OPERATION_TIMEDOUT;
        if (interrupted != NULL && wait > INTERRUPT_POLL_MS)
            wait = INTERRUPT_POLL_MS;
        struct curl_waitfd latches[] = { { wait_limit->latches[0], CURL_WAIT_POLLIN },
                                         { wait_limit->latches[1], CURL_WAIT_POLLIN } };
        curl_multi_poll(connection->multi, latches, SNUG_COUNT(latches), wait, NULL);
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

void snug_kube_connection_run(snug_kube_connection *connection, snug_exchange *exchange,
                              const snug_wait_limit *wait_limit)
{
    if (connection->multi == NULL)
        connection->multi = curl_multi_init();
    exchange->outcome = CURLE_OUT_OF_MEMORY;
    if (connection->multi != NULL &&
        curl_multi_add_handle(connection->multi, exchange->handle) == CURLM_OK) {
        exchange->outcome = drive(connection, exchange, wait_limit);
        curl_multi_remove_handle(connection->multi, exchange->handle);
    }
    connection->stalled =
        exchange->outcome == CURLE_OPERATION_TIMEDOUT && snug_exchange_status(exchange) == 200;
    if (exchange->outcome != CURLE_OK)
        snug_kube_connection_close(connection);
}

void snug_kube_connection_close(snug_kube_connection *connection)
{
    curl_multi_cleanup(connection->multi);
    connection->multi = NULL;
}
