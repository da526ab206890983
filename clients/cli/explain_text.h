/* An ExplainResponse for a person. */
#pragma once

#include "clients/cli/command.h"
#include "snug/v1/planner.pb-c.h"

/* Pods that fit nowhere first, alike ones together, and no more than a few screens. */
snug_result snug_print_verdicts(snug_cli *cli, const Snug__V1__ExplainResponse *response);
