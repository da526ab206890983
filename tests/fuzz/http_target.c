/*
 * An HTTP request reads the same however the network cuts it, and its body is paid for. The first
 * byte is the size of the pieces.
 */
#include "server/system/log.h"
#include "server/transport/http_request.h"
#include "tests/fuzz/fuzz.h"

static void read_request(snug_bytes input, size_t piece, snug_text *transcript)
{
    snug_call_memory memory = { .total = 512 };
    snug_account account = snug_account_open(&memory);
    SNUG_SCOPED(snug_http_request_release) snug_http_request request;
    snug_http_request_begin(&request, &account);
    size_t at = 0;
    while (at < input.length && !request.is_complete && request.refusal == 0) {
        const size_t length = input.length - at < piece ? input.length - at : piece;
        const size_t taken =
            snug_http_request_feed(&request, (snug_bytes){ input.data + at, length });
        HOLDS(taken == length || request.is_complete || request.refusal != 0);
        at += taken;
    }
    HOLDS(request.length <= memory.spent && memory.spent <= memory.total);
    HOLDS((request.refusal != 0) == (request.cause[0] != '\0'));
    if (!request.is_complete)
        return;
    snug_text_printf(transcript, "%zu %u %d %s ", at, request.parser.method, request.keeps_alive,
                     snug_http_request_path(&request));
    snug_text_printf(transcript, "%s ", snug_text_bytes(&request.authorization).data);
    snug_text_append(transcript, request.body ? request.body : "", request.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    snug_log_set_level(SNUG_LOG_OFF);
    SNUG_SCOPED(snug_text_release) snug_text whole = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text in_pieces = { 0 };
    const snug_bytes input = { (const char *)data + 1, size - 1 };
    read_request(input, size, &whole);
    read_request(input, 1 + data[0] % 16U, &in_pieces);
    /* Room for a chunked body grows by its pieces, so only one of the two may run out. */
    HOLDS(whole.length == 0 || in_pieces.length == 0 ||
          fuzz_same_bytes(snug_text_bytes(&whole), snug_text_bytes(&in_pieces)));
    return 0;
}
