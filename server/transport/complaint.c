#include "server/transport/complaint.h"

#include <stdatomic.h>

#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    QUIET_MS = 1000
};

static const char *const messages[SNUG_COMPLAINT_COUNT] = {
    [SNUG_COMPLAINT_REQUEST] = "request refused",
    [SNUG_COMPLAINT_HANDSHAKE] = "TLS failed",
    [SNUG_COMPLAINT_CONNECTIONS] = "too many connections",
    [SNUG_COMPLAINT_CALLS] = "too many calls",
    [SNUG_COMPLAINT_SLOW] = "slow client cut off",
    [SNUG_COMPLAINT_MEMORY] = "call refused for memory",
    [SNUG_COMPLAINT_CREDENTIALS] = "client refused",
};

static struct {
    _Atomic int64_t quiet_until, times;
} tallies[SNUG_COMPLAINT_COUNT];

void snug_complain(snug_complaint kind, const char *cause)
{
    tallies[kind].times++;
    const int64_t now = snug_monotonic_ms();
    int64_t until = tallies[kind].quiet_until;
    if (now >= until &&
        atomic_compare_exchange_strong(&tallies[kind].quiet_until, &until, now + QUIET_MS))
        SNUG_LOG(WARNING, messages[kind], { "error", cause },
                 { "times", .number = atomic_exchange(&tallies[kind].times, 0) });
}
