/* A label selector as `kubectl -l` takes it: app=web,zone in (a,b),tier!=spot,!legacy. */
#pragma once

#include "scheduler/model/k8s/selector.h"

/* NULL or empty text matches everything. */
snug_result snug_selector_parse(snug_scope *scope, const char *text, snug_selector *selector,
                                snug_error *error);
