#include "server/agent/cdi.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "scheduler/codec/encode.h"
#include "server/agent/device_nodes.h"
#include "server/system/file.h"

static snug_result read_spec(const char *path, snug_arena *arena, snug_cdi_specs *specs)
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

snug_result snug_cdi_read(const char *host, snug_arena *arena, snug_cdi_specs *specs)
{
    *specs = (snug_cdi_specs){ 0 };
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

const snug_doc *snug_cdi_find(snug_cdi_specs specs, const char *kind)
{
    for (size_t i = specs.count; i > 0; i--)
        if (is_of_kind(specs.items[i - 1], kind))
            return specs.items[i - 1];
    return NULL;
}

snug_gpu_mask snug_cdi_named(snug_cdi_specs specs, const char *kind,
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

snug_result snug_cdi_require_current(const char *host, const snug_doc *spec, snug_error *error)
{
    const snug_doc *mounts = snug_doc_find(spec, "containerEdits.mounts");
    SNUG_EACH_CHILD (mount, mounts) {
        const char *source = snug_doc_text(mount, "hostPath");
        if (strstr(source, ".so.") != NULL && !snug_host_has(host, source))
            return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                             "the CDI specification of %s is out of date: the host has no %s",
                             snug_doc_text(spec, "kind"), source);
    }
    return SNUG_OK;
}

static void put_value(snug_text *out, const snug_doc *doc)
{
    int64_t number;
    if (doc->type == SNUG_DOC_MAP || doc->type == SNUG_DOC_LIST) {
        snug_text_putc(out, doc->type == SNUG_DOC_MAP ? '{' : '[');
        SNUG_EACH_CHILD (child, doc) {
            snug_text_puts(out, child == doc->first ? "" : ",");
            if (doc->type == SNUG_DOC_MAP) {
                snug_json_string(out, child->key);
                snug_text_putc(out, ':');
            }
            put_value(out, child);
        }
        snug_text_putc(out, doc->type == SNUG_DOC_MAP ? '}' : ']');
    } else if (doc->type == SNUG_DOC_NULL) {
        snug_text_puts(out, "null");
    } else if (doc->type == SNUG_DOC_BOOLEAN) {
        snug_text_puts(out, snug_doc_is_true(doc) ? "true" : "false");
    } else if (snug_doc_integer(doc, &number)) {
        snug_text_printf(out, "%lld", (long long)number);
    } else {
        snug_json_string(out, doc->text);
    }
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
static snug_result put_device(snug_text *out, const snug_doc *management, const snug_device *gpu,
                              snug_error *error)
{
    const snug_device_node own = snug_device_node_of(gpu);
    const snug_doc *node = snug_is_empty(own.path) ? NULL : find_node(management, own.path);
    if (node == NULL)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator's CDI specification has no device node for %s%s",
                         gpu->uuid,
                         snug_is_empty(own.path) ? " that the agent can find without NVML" : "");
    snug_text_puts(out, "{\"name\":");
    snug_json_string(out, gpu->uuid);
    snug_text_puts(out, ",\"containerEdits\":{\"deviceNodes\":[");
    put_value(out, node);
    for (size_t i = 0; i < SNUG_CONTROL_NODES; i++) {
        node = find_node(management, snug_control_nodes[i]);
        if (node == NULL)
            continue;
        snug_text_putc(out, ',');
        put_value(out, node);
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

snug_result snug_cdi_derive(const char *host, const snug_doc *management,
                            const snug_inventory *inventory, snug_gpu_mask gpus, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text spec = { 0 };
    snug_text_puts(&spec, "{\"cdiVersion\":");
    snug_json_string(&spec, snug_doc_text(management, "cdiVersion"));
    snug_text_puts(&spec, ",\"kind\":\"" SNUG_CDI_OWN_KIND "\",\"devices\":[");
    SNUG_EACH_GPU (gpu, gpus) {
        snug_text_puts(&spec, gpu == snug_gpu_lowest(gpus) ? "" : ",");
        SNUG_TRY(put_device(&spec, management, &inventory->devices[gpu], error));
    }
    const snug_doc *edits = snug_doc_find(management, "containerEdits");
    if (edits == NULL)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "the GPU Operator's CDI specification names none of the driver's files");
    snug_text_puts(&spec, "],\"containerEdits\":");
    put_value(&spec, edits);
    snug_text_puts(&spec, "}\n");
    SNUG_TRY(snug_text_result(&spec));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/run/cdi/snug.scheduler-gpu.json", host);
    return replace_file(path, spec.data, error);
}
