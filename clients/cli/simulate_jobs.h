/* snug simulate --jobs */
#pragma once

#include "clients/cli/command.h"

snug_result snug_simulate_jobs(snug_cli *cli, snug_error *error);
