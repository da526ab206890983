/*
 * The common part of RE2's syntax, on short ASCII text. POSIX's regexec will not do: it reads
 * escapes and brackets differently, and has no bound on its time.
 */
#pragma once

#include "scheduler/cel/cel.h"

/*
 * Whether the pattern matches anywhere in the text. Unchecked for other syntax or text, and once
 * `steps`, which it counts down, is negative.
 */
snug_cel_answer snug_regex_search(snug_bytes pattern, snug_bytes text, int64_t *steps);
