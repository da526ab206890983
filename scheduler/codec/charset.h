/* Turns a text file into plain UTF-8. */
#pragma once

#include "scheduler/base/text.h"

/*
 * Reads UTF-8, or the UTF-16 or UTF-32 that a byte order mark announces, and refuses all else.
 * Drops the marks, and ends every line with LF. `clean` points into the input where it can, else
 * into `storage`, which starts empty and which the caller releases.
 */
snug_result snug_charset_clean(snug_bytes input, snug_text *storage, snug_bytes *clean,
                               snug_error *error);

/* Fails, naming the line, unless all of the input is UTF-8. */
snug_result snug_charset_require_utf8(snug_bytes input, snug_error *error);

/* The line, from 1, of the byte at an offset. */
uint32_t snug_line_at(snug_bytes input, size_t offset);
