#include "server/agent/handover.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "scheduler/codec/document.h"
#include "scheduler/codec/encode.h"
#include "scheduler/codec/wire.h"
#include "server/system/file.h"

#define TOOLKIT_KIND "nvidia.com/gpu"
#define OPERATOR_KIND "management.nvidia.com/gpu"
#define OWN_KIND "snug.scheduler/gpu"
#define OPERATOR_STATUS "/run/nvidia/validations"
#define RUNTIME_CONFIGS                                                     \
    "/{etc/containerd/{,conf.d/}*.toml,etc/crio/{crio.conf,crio.conf.d/*}," \
    "etc/cri/conf.d/*,var/lib/rancher/*/agent/etc/containerd/config.toml}"

/* Where the GPU Operator shows its driver's container. */
#define DRIVER_ROOT "/run/nvidia/driver"

/* A file in /dev through which a container reaches a GPU. */
struct device_node {
    char path[32]; /* "" when unknown */
};

/* What every container needs beside its GPUs. A host may lack some. */
static const char *const control_nodes[] = {
    "/dev/nvidiactl",
    "/dev/nvidia-uvm",
    "/dev/nvidia-uvm-tools",
    "/dev/nvidia-modeset",
};

static struct device_node device_node_of(const snug_installed_gpu *gpu)
{
    struct device_node node = { "" };
    if (gpu->minor >= 0)
        snprintf(node.path, sizeof node.path, "/dev/nvidia%d", gpu->minor);
    return node;
}

static bool exists(const char *host, const char *root, const char *path)
{
    char whole[PATH_MAX];
    struct stat about;
    snprintf(whole, sizeof whole, "%s%s%s", host, root, path);
    /* A link's target is the host's to resolve. */
    return lstat(whole, &about) == 0;
}

/* `host` is where the host's / is, or "". */
static bool host_has(const char *host, const char *path)
{
    return exists(host, "", path);
}

/* The folder of the host below which it has this node, such as ""; NULL if it has none. */
static const char *device_node_root(const char *host, const char *path)
{
    if (snug_is_empty(path))
        return NULL;
    return exists(host, "", path) ? "" : exists(host, DRIVER_ROOT, path) ? DRIVER_ROOT : NULL;
}

/*
 * The host's specifications for the Container Device Interface, by which a runtime adds devices:
 * those of /etc/cdi and then of /run/cdi. A later one overrules an earlier.
 */
struct cdi_specs {
    const snug_doc **items;
    size_t count;
};

static snug_result read_spec(const char *path, snug_arena *arena, struct cdi_specs *specs)
{
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    snug_error unused;
    const snug_doc *doc;
    const char *text;
    if (snug_file_read(path, &content, &unused) != SNUG_OK)
        return SNUG_OK;
    SNUG_KEEP(text, snug_text_take(&content, arena));
    if (snug_doc_parse(snug_bytes_of(text), arena, &doc, &unused) == SNUG_OK)
        SNUG_PUSH(arena, specs->items, specs->count, doc);
    return SNUG_OK;
}

/* `host` is where the host's / is, or "". A file that cannot be read is skipped, as runtimes do. */
static snug_result read_specs(const char *host, snug_arena *arena, struct cdi_specs *specs)
{
    *specs = (struct cdi_specs){ 0 };
    const char *pattern;
    SNUG_KEEP(pattern, snug_arena_printf(arena, "%s/{etc,run}/cdi/*.{json,yaml}", host));
    SNUG_SCOPED(globfree) glob_t found = { 0 };
    SNUG_ENSURE(glob(pattern, GLOB_BRACE, NULL, &found) != GLOB_NOSPACE, SNUG_ERR_NO_MEMORY);
    for (size_t i = 0; i < found.gl_pathc; i++)
        SNUG_TRY(read_spec(found.gl_pathv[i], arena, specs));
    return SNUG_OK;
}

static bool is_of_kind(const snug_doc *spec, const char *kind)
{
    return snug_equal(snug_doc_text(spec, "kind"), kind);
}

/* The last of that kind, or NULL. */
static const snug_doc *find_spec(struct cdi_specs specs, const char *kind)
{
    for (size_t i = specs.count; i > 0; i--)
        if (is_of_kind(specs.items[i - 1], kind))
            return specs.items[i - 1];
    return NULL;
}

/* The GPUs that specifications of that kind name by UUID. */
static snug_gpu_mask gpus_named(struct cdi_specs specs, const char *kind,
                                const snug_inventory *inventory)
{
    snug_gpu_mask named = 0;
    for (size_t i = 0; i < specs.count; i++) {
        const snug_doc *devices =
            is_of_kind(specs.items[i], kind) ? snug_doc_find(specs.items[i], "devices") : NULL;
        SNUG_EACH_CHILD (device, devices) {
            char *name = (char *)snug_doc_text(device, "name");
            named |= snug_inventory_find(inventory, &name, 1);
        }
    }
    return named;
}

/* Fails if it mounts a library that the host lacks, as after an upgrade of the driver. */
static snug_result require_current(const char *host, const snug_doc *spec, snug_error *error)
{
    const snug_doc *mounts = snug_doc_find(spec, "containerEdits.mounts");
    SNUG_EACH_CHILD (mount, mounts) {
        const char *source = snug_doc_text(mount, "hostPath");
        if (strstr(source, ".so.") != NULL && !host_has(host, source))
            return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                             "the CDI specification of %s is out of date: the host has no %s",
                             snug_doc_text(spec, "kind"), source);
    }
    return SNUG_OK;
}

/* A specification has no fractions, so what looks like one is a string, such as a version. */
static void put_number(snug_text *out, const snug_doc *doc)
{
    int64_t number;
    if (snug_doc_integer(doc, &number))
        snug_text_printf(out, "%lld", (long long)number);
    else
        snug_json_string(out, doc->text);
}

static const snug_doc *find_node(const snug_doc *management, const char *path)
{
    const snug_doc *nodes = snug_doc_find(management, "devices[0].containerEdits.deviceNodes");
    SNUG_EACH_CHILD (node, nodes)
        if (snug_equal(snug_doc_text(node, "path"), path))
            return node;
    return NULL;
}

/* Only the device nodes that the GPU needs, whatever else the Operator's own containers get. */
static snug_result put_device(snug_text *out, const snug_doc *management,
                              const snug_installed_gpu *gpu, snug_error *error)
{
    const struct device_node own = device_node_of(gpu);
    const snug_doc *node = snug_is_empty(own.path) ? NULL : find_node(management, own.path);
    if (node == NULL)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator's CDI specification has no device node for %s%s",
                         gpu->uuid,
                         snug_is_empty(own.path) ? " that the agent can find without NVML" : "");
    snug_json_member(out, "{\"name\":", gpu->uuid);
    snug_text_puts(out, ",\"containerEdits\":{\"deviceNodes\":[");
    snug_json_doc(out, node, put_number);
    for (size_t i = 0; i < SNUG_COUNT(control_nodes); i++) {
        node = find_node(management, control_nodes[i]);
        if (node == NULL)
            continue;
        snug_text_putc(out, ',');
        snug_json_doc(out, node, put_number);
    }
    snug_text_puts(out, "]}}");
    return SNUG_OK;
}

/* A runtime watches the folder, and must never see half of the file. */
static snug_result replace_file(const char *path, const char *content, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text old = { 0 };
    if (snug_file_read(path, &old, error) == SNUG_OK &&
        snug_equal(snug_text_bytes(&old).data, content))
        return SNUG_OK;
    *error = (snug_error){ 0 };
    char draft[PATH_MAX + sizeof ".new"], cause[128];
    snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "we");
    const bool is_written = file != NULL && fputs(content, file) >= 0;
    if (file == NULL || fclose(file) != 0 || !is_written || rename(draft, path) != 0)
        return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "cannot write the CDI specification %s: %s", path,
                         strerror_r(errno, cause, sizeof cause));
    return SNUG_OK;
}

/*
 * Writes a specification of OWN_KIND, with a device for each of these GPUs. The driver's
 * files and hooks are those of the GPU Operator's own, whose one device is all GPUs together.
 */
static snug_result derive_spec(const char *host, const snug_doc *management,
                               const snug_inventory *inventory, snug_gpu_mask gpus,
                               snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text spec = { 0 };
    snug_json_member(&spec, "{\"cdiVersion\":", snug_doc_text(management, "cdiVersion"));
    snug_text_puts(&spec, ",\"kind\":\"" OWN_KIND "\",\"devices\":[");
    SNUG_EACH_GPU (gpu, gpus) {
        snug_text_puts(&spec, gpu == snug_gpu_lowest(gpus) ? "" : ",");
        SNUG_TRY(put_device(&spec, management, &inventory->devices[gpu], error));
    }
    const snug_doc *edits = snug_doc_find(management, "containerEdits");
    if (edits == NULL)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator's CDI specification names none of the driver's files");
    snug_text_puts(&spec, "],\"containerEdits\":");
    snug_json_doc(&spec, edits, put_number);
    snug_text_puts(&spec, "}\n");
    SNUG_TRY(snug_text_result(&spec));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/run/cdi/snug.scheduler-gpu.json", host);
    return replace_file(path, spec.data, error);
}

static const char *host_of(const snug_agent_config *config)
{
    return config->host_root ? config->host_root : "";
}

static snug_gpu_mask usable_gpus(const snug_inventory *inventory)
{
    return snug_inventory_identified(inventory) & ~inventory->failed;
}

static snug_result require_names(struct cdi_specs specs, const char *kind,
                                 const snug_inventory *inventory, snug_error *error)
{
    const snug_gpu_mask missing = usable_gpus(inventory) & ~gpus_named(specs, kind, inventory);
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
    if (config->host_root == NULL && !host_has(host, OPERATOR_STATUS))
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator runs this node, and the agent cannot see how; mount "
                         "the host's / and name it with --host-root");
    if (!host_has(host, OPERATOR_STATUS "/toolkit-ready"))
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
                          struct cdi_specs specs, bool has_operator, snug_handover *handover,
                          snug_error *error)
{
    const char *host = host_of(config);
    const snug_doc *toolkits = find_spec(specs, TOOLKIT_KIND);
    const snug_doc *operators = find_spec(specs, OPERATOR_KIND);
    snug_error unused;
    *handover = (snug_handover){ .uses_variable = true };
    if (toolkits != NULL && require_names(specs, TOOLKIT_KIND, inventory, &unused) == SNUG_OK &&
        require_current(host, toolkits, &unused) == SNUG_OK) {
        handover->cdi_kind = TOOLKIT_KIND;
        return SNUG_OK;
    }
    if (operators == NULL)
        return has_operator ? require_variable_is_read(config, error) : SNUG_OK;
    handover->cdi_kind = OWN_KIND;
    SNUG_TRY(require_current(host, operators, error));
    /* A specification without devices is invalid, and no pod would ask for one. */
    return usable_gpus(inventory) == 0
               ? SNUG_OK
               : derive_spec(host, operators, inventory, usable_gpus(inventory), error);
}

snug_result snug_handover_find(const snug_agent_config *config, const snug_inventory *inventory,
                               bool has_operator_label, snug_handover *handover, snug_error *error)
{
    *handover = (snug_handover){ config->cdi_kind, config->cdi_kind == NULL };
    if (config->handover == SNUG_HANDOVER_ENV)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    struct cdi_specs specs;
    SNUG_TRY(read_specs(host_of(config), &arena, &specs));
    if (config->cdi_kind == NULL)
        return choose(config, inventory, specs,
                      has_operator_label || host_has(host_of(config), OPERATOR_STATUS), handover,
                      error);
    const bool sees_host = config->host_root != NULL || specs.count > 0;
    return sees_host ? require_names(specs, config->cdi_kind, inventory, error) : SNUG_OK;
}

snug_result snug_allocation_add_env(V1beta1__ContainerGrant *allocation, char *key, char *value,
                                    snug_arena *arena)
{
    V1beta1__Variable *variable;
    SNUG_KEEP(variable, snug_message_new(&v1beta1__variable__descriptor, arena));
    variable->key = key;
    SNUG_KEEP(variable->value, value);
    SNUG_PUSH(arena, allocation->envs, allocation->n_envs, variable);
    return SNUG_OK;
}

static snug_result add_cdi_device(const char *kind, const char *uuid, snug_arena *arena,
                                  V1beta1__ContainerGrant *allocation)
{
    V1beta1__CdiDevice *device;
    SNUG_KEEP(device, snug_message_new(&v1beta1__cdi_device__descriptor, arena));
    SNUG_KEEP(device->name, snug_arena_printf(arena, "%s=%s", kind, uuid));
    SNUG_PUSH(arena, allocation->cdi_devices, allocation->n_cdi_devices, device);
    return SNUG_OK;
}

/* The runtime would fail a container that is given a node which the host lacks. */
static snug_result add_node(const char *host, const char *path, snug_arena *arena,
                            V1beta1__ContainerGrant *allocation)
{
    const char *root = device_node_root(host, path);
    if (root == NULL)
        return SNUG_OK;
    V1beta1__DeviceSpec *node;
    SNUG_KEEP(node, snug_message_new(&v1beta1__device_spec__descriptor, arena));
    SNUG_KEEP(node->container_path, snug_arena_strdup(arena, path));
    SNUG_KEEP(node->host_path, snug_arena_printf(arena, "%s%s", root, path));
    node->permissions = "rw";
    SNUG_PUSH(arena, allocation->devices, allocation->n_devices, node);
    return SNUG_OK;
}

/* NVIDIA's hook adds them behind the runtime's back, so a reload of systemd takes them away. */
static snug_result add_nodes(const char *host, const snug_inventory *inventory,
                             const V1beta1__DeviceIds *gpus, snug_arena *arena,
                             V1beta1__ContainerGrant *allocation)
{
    SNUG_EACH_GPU (gpu, snug_inventory_find(inventory, gpus->ids, gpus->n_ids)) {
        const struct device_node node = device_node_of(&inventory->devices[gpu]);
        SNUG_TRY(add_node(host, node.path, arena, allocation));
    }
    for (size_t i = 0; i < SNUG_COUNT(control_nodes); i++)
        SNUG_TRY(add_node(host, control_nodes[i], arena, allocation));
    return SNUG_OK;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

snug_result snug_handover_add(snug_handover handover, const snug_agent_config *config,
                              const snug_inventory *inventory, V1beta1__DeviceIds *gpus,
                              snug_arena *arena, V1beta1__ContainerGrant *allocation)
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
            SNUG_TRY(add_cdi_device(handover.cdi_kind, gpus->ids[i], arena, allocation));
    }
    SNUG_TRY(snug_allocation_add_env(allocation, "NVIDIA_VISIBLE_DEVICES",
                                     snug_text_take(&visible, arena), arena));
    return handover.uses_variable ? add_nodes(host_of(config), inventory, gpus, arena, allocation)
                                  : SNUG_OK;
}
