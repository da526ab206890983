/* An audit, for a terminal. */
#pragma once

#include "clients/cli/command.h"
#include "snug/audit/report.pb-c.h"

snug_result snug_print_audit(snug_cli *cli, const Snug__Audit__Report *report);
