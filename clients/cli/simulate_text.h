/* A simulation, for a person. */
#pragma once

#include "clients/cli/command.h"
#include "snug/cli/simulate.pb-c.h"

snug_result snug_print_simulation(snug_cli *cli, const Snug__Cli__Simulation *simulation);
snug_result snug_print_job_simulation(snug_cli *cli, const Snug__Cli__JobSimulation *simulation);
