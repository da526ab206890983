#include "scheduler/rules/rejection.h"

#define REASON_ROW(code, ...) [code] = { __VA_ARGS__ },
const snug_reason_row snug_reasons[SNUG_REASON_COUNT] = {
    [SNUG_FITS] = { "Fits", .traits = SNUG_HAS_ROOM }, SNUG_RULE_TABLE(SNUG_SKIP_ROW, REASON_ROW)
};
