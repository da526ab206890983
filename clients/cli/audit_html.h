/* An audit as one HTML page, which has no script and loads nothing. */
#pragma once

#include "clients/cli/command.h"
#include "snug/audit/report.pb-c.h"

snug_result snug_write_audit_html(snug_cli *cli, const Snug__Audit__Report *report);
