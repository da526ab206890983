/* Many nodes in a few lines. */
#pragma once

#include "clients/cli/page.h"
#include "snug/v1/planner.pb-c.h"

/* A row for each GPU model, and one for each kind of trouble that some node has. */
snug_result snug_print_nodes_summary(snug_page *page, const Snug__V1__ListNodesResponse *response);
