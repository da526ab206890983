#include "server/transport/call.h"

#include <ctype.h>
#include <strings.h>

#include "server/system/clock.h"

void snug_call_open(snug_call *call, snug_call_memory *memory)
{
    call->account = snug_account_open(memory);
    call->arena.meter = &call->account.meter;
}

bool snug_call_take_token(snug_call *call, snug_bytes authorization)
{
    const snug_bytes scheme = snug_bytes_of("Bearer ");
    call->token = NULL;
    if (authorization.length < scheme.length ||
        strncasecmp(authorization.data, scheme.data, scheme.length) != 0)
        return true;
    const char *start = authorization.data + scheme.length;
    const char *end = authorization.data + authorization.length;
    while (start < end && isblank((unsigned char)start[0]))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    if (start < end)
        call->token = snug_arena_copy(&call->arena, start, (size_t)(end - start));
    return start == end || call->token != NULL;
}

void snug_call_time(snug_call *call, snug_timing *timing)
{
    call->timing = timing;
    call->began_ns = snug_monotonic_ns();
}

static void finish(snug_call *call, snug_result result, snug_bytes reply)
{
    snug_timing *timing = call->timing;
    call->timing = NULL;
    if (timing != NULL)
        snug_histogram_observe(&timing->durations, snug_monotonic_ns() - call->began_ns);
    if (timing != NULL && result != SNUG_OK)
        atomic_fetch_add_explicit(&timing->errors, 1, memory_order_relaxed);
    call->finish(call, result, reply);
}

void snug_call_reply(snug_call *call, snug_bytes reply)
{
    finish(call, SNUG_OK, reply);
}

void snug_call_fail(snug_call *call, snug_result result, const snug_error *error)
{
    snug_error shortage;
    if (result == SNUG_ERR_NO_MEMORY && call->account.refusal != SNUG_OK) {
        result = snug_account_explain(&call->account, &shortage);
        error = &shortage;
    }
    snug_error_text text;
    finish(call, result, snug_bytes_of(snug_error_format(result, error, &text)));
}
