/* What snugd's settings mean for its two ports: TLS, limits, and who may write. */
#pragma once

#include "server/snugd/config.h"
#include "server/transport/port.h"

/* All of a port but its address and routes. The caller closes `tls`, and keeps the memory. */
snug_result snug_port_configure(const snug_config *config, snug_call_memory *memory,
                                snug_port *port, snug_error *error);

/* Whether a client that shows no certificate may write, and so read, on this address. */
bool snug_port_lets_anybody_write(const snug_config *config, const char *address,
                                  bool has_api_server);
