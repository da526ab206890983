/* Calls to the kubelet, over the sockets below its root folder. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>
#include <sys/un.h>

#include "kubelet/pod_resources.pb-c.h"
#include "scheduler/base/text.h"

#define SNUG_PLUGIN_FOLDER "/device-plugins/"
#define SNUG_KUBELET_SOCKET "kubelet.sock"
#define SNUG_POD_RESOURCES_SOCKET "/pod-resources/" SNUG_KUBELET_SOCKET

typedef struct sockaddr_un snug_socket;

/* Its path is empty if it would be too long. */
snug_socket snug_socket_at(const char *root, const char *folder, const char *name);

/*
 * A server that was killed leaves its socket behind. `pid`, which may be NULL, gets the server's,
 * or 0 if that is in another PID namespace.
 */
bool snug_socket_is_served(snug_socket address, pid_t *pid);

/* A new file can have the inode of one that was removed. */
bool snug_is_same_file(const struct stat *a, const struct stat *b);

/* Which devices each pod holds. The listing lives in the arena. */
snug_result snug_kubelet_list(const char *root, snug_arena *arena, const V1__ListResponse **listing,
                              snug_error *error);

snug_result snug_kubelet_allocatable(const char *root, snug_arena *arena,
                                     const V1__AllocatableResponse **offer, snug_error *error);

/* The plugin must be serving already: the kubelet calls it before it answers. */
snug_result snug_kubelet_register(const char *root, const char *socket_name, const char *resource,
                                  snug_error *error);
