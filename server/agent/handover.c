#include "server/agent/handover.h"

#include <glob.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "scheduler/codec/wire.h"
#include "server/agent/cdi.h"
#include "server/agent/device_nodes.h"
#include "server/system/file.h"

#define TOOLKIT_KIND "nvidia.com/gpu"
#define OPERATOR_KIND "management.nvidia.com/gpu"
#define OPERATOR_STATUS "/run/nvidia/validations"
#define RUNTIME_CONFIGS                                                     \
    "/{etc/containerd/{,conf.d/}*.toml,etc/crio/{crio.conf,crio.conf.d/*}," \
    "etc/cri/conf.d/*,var/lib/rancher/*/agent/etc/containerd/config.toml}"

static const char *host_of(const snug_agent_config *config)
{
    return config->host_root ? config->host_root : "";
}

static snug_gpu_mask usable_gpus(const snug_inventory *inventory)
{
    return snug_inventory_identified(inventory) & ~inventory->failed;
}

static snug_result require_names(snug_cdi_specs specs, const char *kind,
                                 const snug_inventory *inventory, snug_error *error)
{
    const snug_gpu_mask missing = usable_gpus(inventory) & ~snug_cdi_named(specs, kind, inventory);
    if (missing == 0)
        return SNUG_OK;
    return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                     "no CDI specification in /etc/cdi or /run/cdi names %s=%s", kind,
                     inventory->devices[snug_gpu_lowest(missing)].uuid);
}

static bool any_file_matches(const char *host, const char *files, const char *expression)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s%s", host, files);
    SNUG_SCOPED(globfree) glob_t found = { 0 };
    regex_t regex;
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0 ||
        regcomp(&regex, expression, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        return false;
    bool matches = false;
    for (size_t i = 0; i < found.gl_pathc && !matches; i++) {
        SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
        snug_error unused;
        matches = snug_file_read(found.gl_pathv[i], &content, &unused) == SNUG_OK &&
                  regexec(&regex, snug_text_bytes(&content).data, 0, NULL, 0) == 0;
    }
    regfree(&regex);
    return matches;
}

/* As the GPU Operator arranged before 25.10, and still does with CDI turned off. */
static bool is_nvidias_runtime_the_default(const char *host)
{
    return any_file_matches(host, RUNTIME_CONFIGS,
                            "^[ \t]*default_runtime(_name)?[ \t]*=[ \t]*[\"']nvidia") ||
           any_file_matches(host, "/{run,usr/share}/containers/oci/hooks.d/*.json", "nvidia");
}

static snug_result require_variable_is_read(const snug_agent_config *config, snug_error *error)
{
    const char *host = host_of(config);
    if (config->host_root == NULL && !snug_host_has(host, OPERATOR_STATUS))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator runs this node, and the agent cannot see how; mount "
                         "the host's / and name it with --host-root");
    if (!snug_host_has(host, OPERATOR_STATUS "/toolkit-ready"))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator has not finished setting up the container toolkit");
    if (is_nvidias_runtime_the_default(host))
        return SNUG_OK;
    return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                     "no CDI specification names the GPUs, and the default runtime does not seem "
                     "to be NVIDIA's; run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`, "
                     "or if it is, pass --handover=env");
}

/*
 * The variable stays beside a CDI device that was not asked for, since containerd before 2.0
 * ignores CDI by default. Where CDI works, NVIDIA's specifications set the variable to "void".
 */
static snug_result choose(const snug_agent_config *config, const snug_inventory *inventory,
                          snug_cdi_specs specs, bool has_operator, snug_handover *handover,
                          snug_error *error)
{
    const char *host = host_of(config);
    const snug_doc *toolkits = snug_cdi_find(specs, TOOLKIT_KIND);
    const snug_doc *operators = snug_cdi_find(specs, OPERATOR_KIND);
    snug_error unused;
    *handover = (snug_handover){ .uses_variable = true };
    if (toolkits != NULL && require_names(specs, TOOLKIT_KIND, inventory, &unused) == SNUG_OK &&
        snug_cdi_require_current(host, toolkits, &unused) == SNUG_OK) {
        handover->cdi_kind = TOOLKIT_KIND;
        return SNUG_OK;
    }
    if (operators == NULL)
        return has_operator ? require_variable_is_read(config, error) : SNUG_OK;
    handover->cdi_kind = SNUG_CDI_OWN_KIND;
    SNUG_TRY(snug_cdi_require_current(host, operators, error));
    /* A specification without devices is invalid, and no pod would ask for one. */
    return usable_gpus(inventory) == 0
               ? SNUG_OK
               : snug_cdi_derive(host, operators, inventory, usable_gpus(inventory), error);
}

snug_result snug_handover_find(const snug_agent_config *config, const snug_inventory *inventory,
                               bool has_operator_label, snug_handover *handover, snug_error *error)
{
    *handover = (snug_handover){ config->cdi_kind, config->cdi_kind == NULL };
    if (config->handover == SNUG_HANDOVER_ENV)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_cdi_specs specs;
    SNUG_TRY(snug_cdi_read(host_of(config), &arena, &specs));
    if (config->cdi_kind == NULL)
        return choose(config, inventory, specs,
                      has_operator_label || snug_host_has(host_of(config), OPERATOR_STATUS),
                      handover, error);
    const bool sees_host = config->host_root != NULL || specs.count > 0;
    return sees_host ? require_names(specs, config->cdi_kind, inventory, error) : SNUG_OK;
}

snug_result snug_grant_variable(V1beta1__ContainerGrant *grant, char *key, char *value,
                                snug_arena *arena)
{
    V1beta1__Variable *variable;
    SNUG_KEEP(variable, snug_message_new(&v1beta1__variable__descriptor, arena));
    variable->key = key;
    SNUG_KEEP(variable->value, value);
    SNUG_PUSH(arena, grant->envs, grant->n_envs, variable);
    return SNUG_OK;
}

static snug_result grant_cdi_device(const char *kind, const char *uuid, snug_arena *arena,
                                    V1beta1__ContainerGrant *grant)
{
    V1beta1__CdiDevice *device;
    SNUG_KEEP(device, snug_message_new(&v1beta1__cdi_device__descriptor, arena));
    SNUG_KEEP(device->name, snug_arena_printf(arena, "%s=%s", kind, uuid));
    SNUG_PUSH(arena, grant->cdi_devices, grant->n_cdi_devices, device);
    return SNUG_OK;
}

/* The runtime would fail a container that is given a node which the host lacks. */
static snug_result grant_node(const char *host, const char *path, snug_arena *arena,
                              V1beta1__ContainerGrant *grant)
{
    const char *root = snug_device_node_root(host, path);
    if (root == NULL)
        return SNUG_OK;
    V1beta1__DeviceSpec *node;
    SNUG_KEEP(node, snug_message_new(&v1beta1__device_spec__descriptor, arena));
    SNUG_KEEP(node->container_path, snug_arena_strdup(arena, path));
    SNUG_KEEP(node->host_path, snug_arena_printf(arena, "%s%s", root, path));
    node->permissions = "rw";
    SNUG_PUSH(arena, grant->devices, grant->n_devices, node);
    return SNUG_OK;
}

/* NVIDIA's hook adds them behind the runtime's back, so a reload of systemd takes them away. */
static snug_result grant_nodes(const char *host, const snug_inventory *inventory,
                               const V1beta1__DeviceIds *gpus, snug_arena *arena,
                               V1beta1__ContainerGrant *grant)
{
    SNUG_EACH_GPU (gpu, snug_inventory_find(inventory, gpus->ids, gpus->n_ids)) {
        const snug_device_node node = snug_device_node_of(&inventory->devices[gpu]);
        SNUG_TRY(grant_node(host, node.path, arena, grant));
    }
    for (size_t i = 0; i < SNUG_CONTROL_NODES; i++)
        SNUG_TRY(grant_node(host, snug_control_nodes[i], arena, grant));
    return SNUG_OK;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

snug_result snug_handover_grant(snug_handover handover, const snug_agent_config *config,
                                const snug_inventory *inventory, V1beta1__DeviceIds *gpus,
                                snug_arena *arena, V1beta1__ContainerGrant *grant)
{
    if (gpus->n_ids > 1)
        qsort(gpus->ids, gpus->n_ids, sizeof *gpus->ids, by_text);
    /* CUDA images say "all", which beside CDI would make NVIDIA's runtime add every GPU. */
    SNUG_SCOPED(snug_text_release) snug_text visible = { 0 };
    snug_text_puts(&visible, handover.uses_variable ? "" : "void");
    for (size_t i = 0; i < gpus->n_ids; i++) {
        if (handover.uses_variable)
            snug_text_printf(&visible, "%s%s", i > 0 ? "," : "", gpus->ids[i]);
        if (handover.cdi_kind != NULL)
            SNUG_TRY(grant_cdi_device(handover.cdi_kind, gpus->ids[i], arena, grant));
    }
    SNUG_TRY(snug_grant_variable(grant, "NVIDIA_VISIBLE_DEVICES", snug_text_take(&visible, arena),
                                 arena));
    return handover.uses_variable ? grant_nodes(host_of(config), inventory, gpus, arena, grant)
                                  : SNUG_OK;
}
