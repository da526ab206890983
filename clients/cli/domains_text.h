/* The network domains that `snug nodes` draws. */
#pragma once

#include "clients/cli/page.h"
#include "snug/v1/planner.pb-c.h"

/* At most so many rows, the widest domains first. Nothing where no node has a topology label. */
snug_result snug_print_domains(snug_page *page, const Snug__V1__ListNodesResponse *response,
                               size_t most);
