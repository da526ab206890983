/* The pod that a controller would make in place of a bound one. */
#pragma once

#include "scheduler/model/pod/incoming_pod.h"

/* It has a key of its own, and lives in the scope's arena for as long as `pod` does. */
snug_result snug_successor_of(snug_scope *scope, const snug_pod *pod,
                              const snug_incoming_pod **successor);

/* The key of the pod that this one would succeed, or NULL if it is no such supposed pod. */
const char *snug_predecessor_key(const snug_pod *pod);
