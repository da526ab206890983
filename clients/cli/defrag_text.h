/* Moves, as a person reads them. */
#pragma once

#include "clients/cli/command.h"
#include "snug/v1/defrag.pb-c.h"

snug_result snug_print_defrag(snug_cli *cli, const Snug__V1__DefragResponse *answer);

/* A table of up to `most` of them. */
void snug_print_moves(snug_page *page, size_t indent, Snug__V1__Move *const *moves, size_t count,
                      size_t most);
