/* Who may make a call. docs/security.md has the rules. */
#pragma once

#include "server/snugd/endpoint.h"

/* Unless it fails, the call may go on: as it is, or once its token has passed a review. */
snug_result snug_permission_check(const snug_endpoint *endpoint, const snug_call *call,
                                  bool *needs_review, snug_error *error);
