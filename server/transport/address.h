/* Listening addresses: HOST:PORT, [IPV6]:PORT, :PORT for every interface, or unix:PATH. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

#include "scheduler/base/result.h"

typedef union snug_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un file;
} snug_address;

typedef struct snug_address_text {
    char text[128];
} snug_address_text;

/* Of a name's several addresses, an IPv4 one is taken, as Go's servers do. */
snug_result snug_address_resolve(const char *text, snug_address *address, snug_error *error);

/* In numbers. Returns `out->text`. */
const char *snug_address_format(const snug_address *address, snug_address_text *out);

/*
 * Opens a non-blocking listening socket, and replaces port 0 with the one given out. It takes over
 * a socket file only if nobody answers there.
 */
snug_result snug_address_listen(snug_address *address, int *listener, snug_error *error);

/* Whether only this machine can reach it: a loopback address or a Unix socket. */
bool snug_address_is_loopback(const snug_address *address);

/* The same for an address as it is written, such as localhost:8888. */
bool snug_address_is_local(const char *address);
