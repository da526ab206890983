/* From --server and the flags that go with it to a client of that snugd. */
#pragma once

#include <snug/client.h>

#include "clients/cli/command.h"

/* Leaves NULL without --server, and then refuses the flags that go with it. */
snug_result snug_cli_connect(const snug_cli_options *options, snug_client **client,
                             snug_error *error);
