/* Decides whether a call's bearer token may read the cluster, without making its caller wait. */
#pragma once

#include "server/kube/client.h"
#include "server/transport/call.h"

typedef struct snug_token_reviewer snug_token_reviewer;

/* Gets SNUG_OK if the token may read, and else the refusal. It must see the call answered. */
typedef void snug_token_reviewed(const void *context, snug_call *call, snug_result result,
                                 const snug_error *error);

snug_result snug_token_reviewer_start(snug_kube *kube, snug_token_reviewer **reviewer,
                                      snug_error *error);

/* Only once no more calls can come. NULL is fine. */
void snug_token_reviewer_stop(snug_token_reviewer *reviewer);

/*
 * Unless it fails, it calls `then` exactly once: at once for a token that was reviewed lately, and
 * otherwise on a worker.
 */
snug_result snug_token_review(snug_token_reviewer *reviewer, snug_call *call,
                              snug_token_reviewed *then, const void *context, snug_error *error);
