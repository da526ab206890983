#include "server/agent/kubelet_config.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "scheduler/codec/document.h"
#include "server/system/file.h"

#define CLOSEST "prefer-closest-numa-nodes"

enum {
    DEEPEST_FOLDER = 8
};

/* Each is empty where a source does not set it. */
struct settings {
    const char *policy, *scope, *closest, *cpu_policy, *memory_policy;
};

static snug_result apply(struct settings settings, snug_kubelet_config *config, snug_error *error)
{
    SNUG_REQUIRE(snug_is_empty(settings.policy) ||
                     snug_numa_policy_parse(settings.policy, &config->policy),
                 error, "topologyManagerPolicy", "snug knows no policy \"%s\"", settings.policy);
    if (!snug_is_empty(settings.scope))
        config->is_pod_scope = snug_equal(settings.scope, "pod");
    if (!snug_is_empty(settings.closest))
        config->prefers_closest = strchr("1tT", settings.closest[0]) != NULL;
    if (!snug_is_empty(settings.cpu_policy))
        config->pins_cpus = snug_equal(settings.cpu_policy, "static");
    if (!snug_is_empty(settings.memory_policy))
        config->pins_memory = snug_equal(settings.memory_policy, "Static");
    return SNUG_OK;
}

static snug_result apply_file(const char *path, snug_kubelet_config *config, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    const snug_doc *doc;
    SNUG_TRY(snug_file_read(path, &content, error));
    snug_result result = snug_doc_parse_optional(snug_text_bytes(&content), &arena, &doc, error);
    if (result == SNUG_OK)
        result =
            apply((struct settings){ snug_doc_text(doc, "topologyManagerPolicy"),
                                     snug_doc_text(doc, "topologyManagerScope"),
                                     snug_doc_text(doc, "topologyManagerPolicyOptions." CLOSEST),
                                     snug_doc_text(doc, "cpuManagerPolicy"),
                                     snug_doc_text(doc, "memoryManagerPolicy") },
                  config, error);
    if (result != SNUG_OK)
        snug_error_in_file(error, path);
    return result;
}

static snug_result apply_path(const char *path, unsigned depth, snug_kubelet_config *config,
                              snug_error *error)
{
    struct stat about;
    if (stat(path, &about) != 0 || !S_ISDIR(about.st_mode))
        return depth == 0 || snug_ends_with(path, ".conf") ? apply_file(path, config, error)
                                                           : SNUG_OK;
    struct dirent **entries;
    const int count = depth < DEEPEST_FOLDER ? scandir(path, &entries, NULL, alphasort) : -1;
    if (count < 0)
        return SNUG_FAIL(error, SNUG_ERR_SYSTEM, "cannot list %s", path);
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_result result = SNUG_OK;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (result == SNUG_OK && !snug_equal(name, ".") && !snug_equal(name, "..")) {
            const char *child = snug_arena_printf(&arena, "%s/%s", path, name);
            result = child ? apply_path(child, depth + 1, config, error) : SNUG_ERR_NO_MEMORY;
        }
        free(entries[i]);
    }
    free(entries);
    return result;
}

snug_result snug_kubelet_config_apply(const char *path, snug_kubelet_config *config,
                                      snug_error *error)
{
    return apply_path(path, 0, config, error);
}

/* Where the name ends in the word, or NULL. The kubelet takes _ for -. */
static const char *after_name(const char *word, const char *name)
{
    for (; *name != '\0'; name++, word++)
        if (*word != *name && (*word != '_' || *name != '-'))
            return NULL;
    return *word == '=' || *word == '\0' ? word : NULL;
}

/* The flag's last value that holds `part`, from there on; else "". Each word ends in a NUL. */
static const char *flag_from(snug_bytes words, const char *name, const char *part)
{
    const char *found = "", *end = words.data + words.length;
    for (const char *word = words.data; word < end; word += strlen(word) + 1) {
        const char *rest = after_name(word, name);
        const char *value = rest != NULL && rest + 1 < end ? strstr(rest + 1, part) : NULL;
        found = value != NULL ? value + strlen(part) : found;
    }
    return found;
}

static const char *flag(snug_bytes words, const char *name)
{
    return flag_from(words, name, "");
}

/* As the kubelet sees the path, which may run in a container of its own. */
static snug_result apply_as_seen_by(const char *process, const char *path,
                                    snug_kubelet_config *config, snug_error *error)
{
    if (snug_is_empty(path))
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text seen = { 0 };
    snug_text_printf(&seen, "%s/%s%s", process, path[0] == '/' ? "root" : "cwd/", path);
    SNUG_TRY(snug_text_result(&seen));
    return snug_kubelet_config_apply(seen.data, config, error);
}

snug_result snug_kubelet_config_of(const char *process, snug_kubelet_config *config,
                                   snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    SNUG_SCOPED(snug_text_release) snug_text line = { 0 };
    snug_text_printf(&path, "%s/cmdline", process);
    SNUG_TRY(snug_text_result(&path));
    SNUG_TRY(snug_file_read(path.data, &line, error));
    const snug_bytes words = snug_text_bytes(&line);
    const char *slash = strrchr(words.data, '/');
    if (!snug_starts_with(slash ? slash + 1 : words.data, "kubelet"))
        return SNUG_FAIL(error, SNUG_ERR_NOT_FOUND,
                         "the kubelet is a part of \"%.80s\"; name its configuration with "
                         "--kubelet-config",
                         words.data);
    SNUG_TRY(apply_as_seen_by(process, flag(words, "--config"), config, error));
    SNUG_TRY(apply_as_seen_by(process, flag(words, "--config-dir"), config, error));
    return apply(
        (struct settings){
            flag(words, "--topology-manager-policy"), flag(words, "--topology-manager-scope"),
            flag_from(words, "--topology-manager-policy-options", CLOSEST "="),
            flag(words, "--cpu-manager-policy"), flag(words, "--memory-manager-policy") },
        config, error);
}
