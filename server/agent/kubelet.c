#include "server/agent/kubelet.h"

#include <errno.h>
#include <snug/client.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kubelet/device_plugin.pb-c.h"
#include "scheduler/codec/wire.h"

enum {
    LIST_TIMEOUT_MS = 1000,
    REGISTER_TIMEOUT_MS = 12000,
    /* The kubelet allows 100 calls a second, among all its callers. */
    THROTTLED_TRIES = 5,
    THROTTLED_PAUSE_US = 20000,
};

struct method {
    const char *socket, *path;
    const ProtobufCMessageDescriptor *response;
    unsigned timeout_ms;
};

snug_socket snug_socket_at(const char *root, const char *folder, const char *name)
{
    snug_socket address = { AF_UNIX };
    const int length =
        snprintf(address.sun_path, sizeof address.sun_path, "%s%s%s", root, folder, name);
    return (size_t)length < sizeof address.sun_path ? address : (snug_socket){ AF_UNIX };
}

bool snug_socket_is_served(snug_socket address, pid_t *pid)
{
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    const bool served =
        address.sun_path[0] != '\0' &&
        (connect(probe, (const struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (pid != NULL)
        *pid = getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
    close(probe);
    return served;
}

bool snug_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* On a connection of its own, so that no back-off outlasts a restart of the kubelet. */
static snug_result call(const char *root, struct method method, const ProtobufCMessage *request,
                        ProtobufCMessage **response, snug_error *error)
{
    char address[256];
    snprintf(address, sizeof address, "unix:%s%s", root, method.socket);
    snug_client *client;
    snug_client_error failure;
    snug_client_code code =
        snug_client_open(address, &(snug_client_options){ method.timeout_ms }, &client, &failure);
    for (unsigned tries = 1; client != NULL; tries++) {
        code = snug_client_call(client, method.path, request, method.response, response, &failure);
        if (code != SNUG_CLIENT_RESOURCE_EXHAUSTED || tries == THROTTLED_TRIES)
            break;
        usleep(THROTTLED_PAUSE_US);
    }
    snug_client_close(client);
    if (code == SNUG_CLIENT_OK)
        return SNUG_OK;
    return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "%s%s: %s", root, method.socket, failure.message);
}

static snug_result ask_pod_resources(const char *root, const char *path,
                                     const ProtobufCMessageDescriptor *descriptor,
                                     snug_arena *arena, void *answer, snug_error *error)
{
    const struct method method = { SNUG_POD_RESOURCES_SOCKET, path, descriptor, LIST_TIMEOUT_MS };
    const V1__ListRequest request = V1__LIST_REQUEST__INIT;
    ProtobufCMessage *response = NULL;
    SNUG_TRY(call(root, method, &request.base, &response, error));
    const snug_result result = snug_message_copy(response, arena, answer);
    snug_client_free(response);
    return result;
}

snug_result snug_kubelet_list(const char *root, snug_arena *arena, const V1__ListResponse **listing,
                              snug_error *error)
{
    return ask_pod_resources(root, "/v1.PodResourcesLister/List", &v1__list_response__descriptor,
                             arena, listing, error);
}

snug_result snug_kubelet_allocatable(const char *root, snug_arena *arena,
                                     const V1__AllocatableResponse **offer, snug_error *error)
{
    return ask_pod_resources(root, "/v1.PodResourcesLister/GetAllocatableResources",
                             &v1__allocatable_response__descriptor, arena, offer, error);
}

snug_result snug_kubelet_register(const char *root, const char *socket_name, const char *resource,
                                  snug_error *error)
{
    const struct method registration = { SNUG_PLUGIN_FOLDER SNUG_KUBELET_SOCKET,
                                         "/v1beta1.Registration/Register",
                                         &v1beta1__empty__descriptor, REGISTER_TIMEOUT_MS };
    V1beta1__DevicePluginOptions options = V1BETA1__DEVICE_PLUGIN_OPTIONS__INIT;
    options.get_preferred_allocation_available = true;
    V1beta1__RegisterRequest request = V1BETA1__REGISTER_REQUEST__INIT;
    request.version = "v1beta1";
    request.endpoint = (char *)socket_name;
    request.resource_name = (char *)resource;
    request.options = &options;
    ProtobufCMessage *response = NULL;
    SNUG_TRY(call(root, registration, &request.base, &response, error));
    snug_client_free(response);
    return SNUG_OK;
}
