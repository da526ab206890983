/* Semantic versions, as semver.org 2.0.0 defines them. */
#pragma once

#include "scheduler/base/text.h"

typedef struct snug_semver {
    int64_t numbers[3];    /* major, minor, patch */
    snug_bytes prerelease; /* empty for a release */
} snug_semver;

/* False for text that is no version, or has a number of more than 18 digits. Borrows the text. */
bool snug_semver_parse(snug_bytes text, snug_semver *version);

/* -1, 0 or 1. */
int snug_semver_compare(const snug_semver *a, const snug_semver *b);
