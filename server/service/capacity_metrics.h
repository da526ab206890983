/* The figures of an audit as series. */
#pragma once

#include "scheduler/base/text.h"
#include "snug/audit/report.pb-c.h"

/* Only the largest models, domains and namespaces keep their names; the rest are "(other)". */
snug_result snug_format_capacity(const Snug__Audit__Report *report, bool with_sensitive,
                                 snug_text *out);
