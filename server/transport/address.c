#include "server/transport/address.h"

#include <ctype.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scheduler/base/text.h"

static snug_result bad_address(const char *text, const char *cause, snug_error *error)
{
    return SNUG_FAIL(error, SNUG_ERR_INVALID, "cannot listen on \"%s\": %s", text, cause);
}

static socklen_t size_of(const snug_address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return sizeof address->file;
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static snug_result resolve_file(const char *text, snug_address *address, snug_error *error)
{
    const char *path = text + strlen(snug_starts_with(text, "unix:///") ? "unix://" : "unix:");
    if (path[0] == '\0')
        return bad_address(text, "the socket's path is missing", error);
    if (strlen(path) >= sizeof address->file.sun_path)
        return bad_address(text, "the path is too long for a Unix socket", error);
    address->file.sun_family = AF_UNIX;
    memcpy(address->file.sun_path, path, strlen(path) + 1);
    return SNUG_OK;
}

static const char *every_interface(void)
{
    const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return "0.0.0.0";
    close(probe);
    return "::";
}

/* Returns 0, or a code for gai_strerror. */
static int look_up(const char *host, const char *port, snug_address *address)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *found;
    const int failure = getaddrinfo(host[0] ? host : every_interface(), port, &hints, &found);
    if (failure != 0)
        return failure;
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *other = found->ai_next; other != NULL; other = other->ai_next)
        if (other->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = other;
    memcpy(address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

static bool is_port(const char *text)
{
    int64_t port;
    return isdigit((unsigned char)text[0]) && snug_parse_integer(text, &port) && port <= UINT16_MAX;
}

snug_result snug_address_resolve(const char *text, snug_address *address, snug_error *error)
{
    memset(address, 0, sizeof *address);
    if (snug_starts_with(text, "unix:"))
        return resolve_file(text, address, error);
    const char *colon = strrchr(text, ':');
    if (colon == NULL || strchr(text, '/') != NULL || snug_ends_with(text, "]"))
        return bad_address(text, "expected HOST:PORT, such as 127.0.0.1:8888", error);
    if (!is_port(colon + 1))
        return bad_address(text, "the port must be a number from 0 to 65535", error);

    const int brackets = text[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
    if (!brackets && strchr(host, ':') != NULL)
        return bad_address(text, "an IPv6 address goes in brackets, such as [::1]:8888", error);
    const int failure = look_up(host, colon + 1, address);
    return failure == 0 ? SNUG_OK : bad_address(text, gai_strerror(failure), error);
}

const char *snug_address_format(const snug_address *address, snug_address_text *out)
{
    if (address->any.sa_family == AF_UNIX) {
        snprintf(out->text, sizeof out->text, "unix:%s", address->file.sun_path);
        return out->text;
    }
    char host[96] = "", port[8] = "";
    getnameinfo(&address->any, size_of(address), host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    const bool v6 = address->any.sa_family == AF_INET6;
    snprintf(out->text, sizeof out->text, "%s%s%s:%s", v6 ? "[" : "", host, v6 ? "]" : "", port);
    return out->text;
}

/* A process that was killed leaves its socket file behind. */
static void remove_if_abandoned(const snug_address *address)
{
    struct stat status;
    if (lstat(address->file.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, size_of(address)) != 0 && errno == ECONNREFUSED)
        unlink(address->file.sun_path);
    close(probe);
}

static bool set_option(int listener, int level, int name, int value)
{
    return setsockopt(listener, level, name, &value, sizeof value) == 0;
}

static bool set_up(int listener, const snug_address *address)
{
    if (address->any.sa_family == AF_UNIX) {
        remove_if_abandoned(address);
        return true;
    }
    /* Connections inherit TCP_NODELAY; without it a reply in two writes stalls for 40 ms. */
    return set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1) &&
           set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1) &&
           (address->any.sa_family == AF_INET ||
            set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0));
}

snug_result snug_address_listen(snug_address *address, int *listener, snug_error *error)
{
    socklen_t size = size_of(address);
    *listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*listener >= 0 && set_up(*listener, address) && bind(*listener, &address->any, size) == 0 &&
        listen(*listener, SOMAXCONN) == 0 && getsockname(*listener, &address->any, &size) == 0)
        return SNUG_OK;

    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    if (*listener >= 0)
        close(*listener);
    snug_address_text text;
    return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "cannot listen on %s: %s",
                     snug_address_format(address, &text), cause);
}

bool snug_address_is_loopback(const snug_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    if (address->any.sa_family != AF_INET6)
        return address->any.sa_family == AF_UNIX;
    /* A socket for both families sees an IPv4 client as ::ffff:127.0.0.1. */
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool snug_address_is_local(const char *address)
{
    snug_address resolved;
    snug_error unused;
    return snug_address_resolve(address, &resolved, &unused) == SNUG_OK &&
           snug_address_is_loopback(&resolved);
}
