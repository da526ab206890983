/* Which proxy the environment names for a server, by Go's rules. libcurl's own differ. */
#pragma once

#include <stdbool.h>

/* "" for none. An IPv6 `host` is in brackets, as in a URL. */
const char *snug_proxy_from_environment(bool uses_tls, const char *host, const char *port);
