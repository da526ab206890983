/* The handlers of kube-scheduler's extender hook, which speaks JSON of its own. */
#pragma once

#include "server/snugd/endpoint.h"

snug_result snug_hook_filter(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_prioritize(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_bind(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
snug_result snug_hook_preempt(const snug_endpoint *endpoint, snug_call *call, snug_error *error);
