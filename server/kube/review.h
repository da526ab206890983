/* Asks the API server whose a bearer token is, and whether its user may list every pod. */
#pragma once

#include "server/kube/client.h"

/*
 * SNUG_OK if the user may; SNUG_ERR_UNAUTHENTICATED for a token that is nobody's, SNUG_ERR_DENIED
 * for a user who may not, and SNUG_ERR_UNAVAILABLE if the API server has not said by the deadline,
 * which is in monotonic milliseconds. No error holds the token.
 */
snug_result snug_kube_review_token(snug_kube *kube, const char *token, int64_t deadline,
                                   snug_error *error);
