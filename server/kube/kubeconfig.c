/*
 * Reads kubeconfig files, merged as kubectl merges them: the first file to define a name wins.
 * Errors give the file, line and field, and never a value, which may be a secret.
 */
#include <stdio.h>

#include "scheduler/codec/base64.h"
#include "server/kube/access.h"
#include "server/kube/client.h"
#include "server/system/file.h"

/* A map within one of the files. */
typedef struct snug_section {
    const char *file, *folder;
    const char *path; /* such as users[0].user */
    const snug_doc *doc;
    snug_arena *arena;
    snug_error *error;
} snug_section;

typedef struct snug_kubeconfig {
    snug_section *files;
    size_t count;
} snug_kubeconfig;

#define SECTION_FAIL(section, key, ...) \
    section_blame(section, key, SNUG_FAIL((section)->error, SNUG_ERR_INVALID, __VA_ARGS__))

static const snug_doc *child(const snug_section *section, const char *key)
{
    return section->doc ? snug_doc_find(section->doc, key) : NULL;
}

static uint32_t line_of(const snug_section *section, const char *key)
{
    const snug_doc *value = child(section, key);
    return value ? value->line : section->doc ? section->doc->line : 0;
}

/* Gives the error that was just set the place of `key`, and returns `result`. */
static snug_result section_blame(const snug_section *section, const char *key, snug_result result)
{
    if (result == SNUG_OK || section->error->file[0] != '\0')
        return result;
    snug_error_within(section->error, "%s", key);
    snug_error_within(section->error, "%s", section->path);
    snug_error_in_file(section->error, section->file);
    section->error->line = line_of(section, key);
    return result;
}

/* "file:line: path.key", for errors that come after the files are read. */
static snug_result section_origin(const snug_section *section, const char *key, const char **origin)
{
    SNUG_KEEP(*origin, snug_arena_printf(section->arena, "%s:%u: %s.%s", section->file,
                                         line_of(section, key), section->path, key));
    return SNUG_OK;
}

/* Each of these reads an absent key as NULL, "" or false. */
static snug_result section_value(const snug_section *section, const char *key, snug_doc_type type,
                                 const snug_doc **value)
{
    static const char *const names[] = {
        [SNUG_DOC_NULL] = "null",       [SNUG_DOC_BOOLEAN] = "true or false",
        [SNUG_DOC_NUMBER] = "a number", [SNUG_DOC_STRING] = "a string",
        [SNUG_DOC_LIST] = "a list",     [SNUG_DOC_MAP] = "a map",
    };
    *value = child(section, key);
    if (*value == NULL || (*value)->type == type)
        return SNUG_OK;
    /* An unquoted name or token of digits can only have been meant as text. */
    if (type == SNUG_DOC_STRING && (*value)->type == SNUG_DOC_NUMBER)
        return SNUG_OK;
    return SECTION_FAIL(section, key, "expected %s, found %s", names[type], names[(*value)->type]);
}

static snug_result section_text(const snug_section *section, const char *key, const char **text)
{
    const snug_doc *value;
    SNUG_TRY(section_value(section, key, SNUG_DOC_STRING, &value));
    *text = value ? value->text : "";
    return SNUG_OK;
}

static snug_result section_flag(const snug_section *section, const char *key, bool *flag)
{
    const snug_doc *value;
    SNUG_TRY(section_value(section, key, SNUG_DOC_BOOLEAN, &value));
    *flag = snug_doc_is_true(value);
    return SNUG_OK;
}

/* A path as the file means it: relative to the file's own folder. NULL when memory runs out. */
static const char *section_resolve(const snug_section *section, const char *path)
{
    return path[0] == '/' ? path : snug_arena_printf(section->arena, "%s%s", section->folder, path);
}

static bool is_scalar(const snug_doc *doc)
{
    return doc->type == SNUG_DOC_STRING || doc->type == SNUG_DOC_NUMBER;
}

/* Reads `key`, a file, or `key`-data, which wins. */
static snug_result read_pem(const snug_section *section, const char *key, snug_secret *secret)
{
    char data_key[40];
    snprintf(data_key, sizeof data_key, "%s-data", key);
    const char *file, *data;
    SNUG_TRY(section_text(section, key, &file));
    SNUG_TRY(section_text(section, data_key, &data));
    if (!snug_is_empty(data)) {
        snug_bytes pem;
        const snug_result result = snug_base64_decode(data, section->arena, &pem, section->error);
        SNUG_ENSURE(result != SNUG_ERR_NO_MEMORY, result);
        if (result != SNUG_OK)
            return SECTION_FAIL(section, data_key, "not valid base64");
        secret->text = pem.data;
        return section_origin(section, data_key, &secret->origin);
    }
    if (snug_is_empty(file))
        return SNUG_OK;
    SNUG_KEEP(secret->file, section_resolve(section, file));
    return section_origin(section, key, &secret->origin);
}

static snug_result read_cluster(const snug_section *cluster, snug_access *access)
{
    SNUG_TRY(section_text(cluster, "server", &access->server));
    SNUG_TRY(section_text(cluster, "tls-server-name", &access->server_name));
    SNUG_TRY(section_text(cluster, "proxy-url", &access->proxy));
    SNUG_TRY(section_flag(cluster, "insecure-skip-tls-verify", &access->skips_verification));
    SNUG_TRY(read_pem(cluster, "certificate-authority", &access->authority));

    if (snug_is_empty(access->server))
        return SECTION_FAIL(cluster, "server", "the API server's URL is missing");
    if (strpbrk(access->server_name, " /?#@") || !snug_fits_header(access->server_name))
        return SECTION_FAIL(cluster, "tls-server-name", "not a host name");
    if (!snug_is_empty(access->proxy) && !snug_starts_with(access->proxy, "http://") &&
        !snug_starts_with(access->proxy, "https://") &&
        !snug_starts_with(access->proxy, "socks5://"))
        return SECTION_FAIL(cluster, "proxy-url",
                            "the URL must begin with http://, https:// or socks5://");
    if (access->skips_verification && access->authority.origin != NULL)
        return SECTION_FAIL(cluster, "insecure-skip-tls-verify",
                            "contradicts certificate-authority: remove one of them");
    return section_blame(cluster, "server",
                         snug_access_locate(access, cluster->arena, cluster->error));
}

static snug_result add_header(const snug_section *user, const char *key, const char *name,
                              const snug_doc *value, snug_access *access)
{
    if (!is_scalar(value) || !snug_fits_header(value->text))
        return SECTION_FAIL(user, key, "expected one line of text");
    const char *header;
    SNUG_KEEP(header, snug_arena_printf(user->arena, "Impersonate-%s: %s", name, value->text));
    SNUG_PUSH(user->arena, access->headers, access->header_count, header);
    return SNUG_OK;
}

static snug_result add_extra(const snug_section *user, const snug_doc *extra, snug_access *access)
{
    if (extra->type != SNUG_DOC_LIST)
        return SECTION_FAIL(user, "as-user-extra", "each key must hold a list");
    SNUG_SCOPED(snug_text_release) snug_text name = { 0 };
    snug_text_puts(&name, "Extra-");
    snug_url_escape(&name, extra->key);
    SNUG_TRY(snug_text_result(&name));
    SNUG_EACH_CHILD (value, extra)
        SNUG_TRY(add_header(user, "as-user-extra", name.data, value, access));
    return SNUG_OK;
}

static snug_result read_impersonation(const snug_section *user, snug_access *access)
{
    const snug_doc *name, *uid, *groups, *extras;
    SNUG_TRY(section_value(user, "as", SNUG_DOC_STRING, &name));
    SNUG_TRY(section_value(user, "as-uid", SNUG_DOC_STRING, &uid));
    SNUG_TRY(section_value(user, "as-groups", SNUG_DOC_LIST, &groups));
    SNUG_TRY(section_value(user, "as-user-extra", SNUG_DOC_MAP, &extras));

    const size_t before = access->header_count;
    if (uid != NULL && !snug_is_empty(uid->text))
        SNUG_TRY(add_header(user, "as-uid", "Uid", uid, access));
    SNUG_EACH_CHILD (group, groups)
        SNUG_TRY(add_header(user, "as-groups", "Group", group, access));
    SNUG_EACH_CHILD (extra, extras)
        SNUG_TRY(add_extra(user, extra, access));
    if (name != NULL && !snug_is_empty(name->text))
        return add_header(user, "as", "User", name, access);
    if (access->header_count > before)
        return SECTION_FAIL(user, "as", "needed by as-uid, as-groups and as-user-extra");
    return SNUG_OK;
}

static snug_result read_command(const snug_section *exec, snug_exec_plugin *plugin)
{
    const char *command;
    const snug_doc *arguments;
    SNUG_TRY(section_text(exec, "command", &command));
    SNUG_TRY(section_value(exec, "args", SNUG_DOC_LIST, &arguments));
    if (snug_is_empty(command))
        return SECTION_FAIL(exec, "command", "the plugin's command is missing");
    if (strchr(command, '/') != NULL)
        SNUG_KEEP(command, section_resolve(exec, command));

    SNUG_NEW(exec->arena, plugin->arguments, (arguments ? arguments->count : 0) + 2);
    char **next = plugin->arguments;
    SNUG_KEEP(*next++, snug_arena_strdup(exec->arena, command));
    SNUG_EACH_CHILD (argument, arguments) {
        if (!is_scalar(argument))
            return SECTION_FAIL(exec, "args", "expected a list of strings");
        SNUG_KEEP(*next++, snug_arena_strdup(exec->arena, argument->text));
    }
    return SNUG_OK;
}

static snug_result read_environment(const snug_section *exec, snug_exec_plugin *plugin)
{
    const snug_doc *variables;
    SNUG_TRY(section_value(exec, "env", SNUG_DOC_LIST, &variables));
    SNUG_EACH_CHILD (variable, variables) {
        const char *name = snug_doc_text(variable, "name");
        if (snug_is_empty(name))
            return SECTION_FAIL(exec, "env", "each variable needs a name");
        char *setting;
        SNUG_KEEP(setting,
                  snug_arena_printf(exec->arena, "%s=%s", name, snug_doc_text(variable, "value")));
        SNUG_PUSH(exec->arena, plugin->environment, plugin->environment_count, setting);
    }
    return SNUG_OK;
}

static snug_result read_plugin(const snug_section *user, const snug_section *cluster,
                               snug_access *access)
{
    snug_section exec = *user;
    SNUG_TRY(section_value(user, "exec", SNUG_DOC_MAP, &exec.doc));
    if (exec.doc == NULL)
        return SNUG_OK;
    SNUG_KEEP(exec.path, snug_arena_printf(user->arena, "%s.exec", user->path));
    snug_exec_plugin *plugin;
    SNUG_NEW(user->arena, plugin, 1);
    access->plugin = plugin;

    const char *mode;
    SNUG_TRY(section_origin(user, "exec", &plugin->origin));
    SNUG_TRY(section_text(&exec, "apiVersion", &plugin->api_version));
    SNUG_TRY(section_text(&exec, "installHint", &plugin->install_hint));
    SNUG_TRY(section_text(&exec, "interactiveMode", &mode));
    SNUG_TRY(section_flag(&exec, "provideClusterInfo", &plugin->wants_cluster));
    if (!snug_equal(plugin->api_version, "client.authentication.k8s.io/v1") &&
        !snug_equal(plugin->api_version, "client.authentication.k8s.io/v1beta1"))
        return SECTION_FAIL(&exec, "apiVersion",
                            "expected client.authentication.k8s.io/v1 or /v1beta1");
    if (snug_equal(mode, "Always"))
        return SECTION_FAIL(&exec, "interactiveMode", "snug gives plugins no terminal");

    const snug_doc *extensions;
    SNUG_TRY(section_value(cluster, "extensions", SNUG_DOC_LIST, &extensions));
    SNUG_EACH_CHILD (extension, extensions)
        if (snug_equal(snug_doc_text(extension, "name"), "client.authentication.k8s.io/exec"))
            plugin->cluster_config = snug_doc_find(extension, "extension");
    SNUG_TRY(read_command(&exec, plugin));
    return read_environment(&exec, plugin);
}

static snug_result read_token(const snug_section *user, snug_secret *secret)
{
    const char *file, *token;
    SNUG_TRY(section_text(user, "tokenFile", &file));
    SNUG_TRY(section_text(user, "token", &token));
    if (!snug_is_empty(file)) {
        SNUG_KEEP(secret->file, section_resolve(user, file));
        return section_origin(user, "tokenFile", &secret->origin);
    }
    if (snug_is_empty(token))
        return SNUG_OK;
    secret->text = token;
    return section_origin(user, "token", &secret->origin);
}

static snug_result refuse_unsupported(const snug_section *user)
{
    const snug_doc *provider;
    const char *username;
    SNUG_TRY(section_value(user, "auth-provider", SNUG_DOC_MAP, &provider));
    SNUG_TRY(section_text(user, "username", &username));
    if (provider != NULL)
        return SECTION_FAIL(user, "auth-provider", "not supported: use an exec plugin");
    if (!snug_is_empty(username))
        return SECTION_FAIL(user, "username", "not supported: use a token or a client certificate");
    return SNUG_OK;
}

static snug_result read_user(const snug_section *user, const snug_section *cluster,
                             snug_access *access)
{
    SNUG_TRY(refuse_unsupported(user));
    SNUG_TRY(read_impersonation(user, access));
    /* As with kubectl, no credential travels in the clear. */
    if (!access->uses_tls)
        return SNUG_OK;
    SNUG_TRY(read_token(user, &access->token));
    SNUG_TRY(read_pem(user, "client-certificate", &access->certificate));
    SNUG_TRY(read_pem(user, "client-key", &access->key));
    if (access->certificate.origin != NULL && access->key.origin == NULL)
        return SECTION_FAIL(user, "client-key", "needed by the client certificate");
    if (access->certificate.origin == NULL && access->key.origin != NULL)
        return SECTION_FAIL(user, "client-certificate", "needed by the client key");
    if (access->token.origin != NULL || access->certificate.origin != NULL)
        return SNUG_OK;
    return read_plugin(user, cluster, access);
}

static snug_result read_file(const char *path, snug_arena *arena, snug_kubeconfig *config,
                             snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    SNUG_TRY(snug_file_read(path, &content, error));
    snug_bytes text = { .length = content.length };
    SNUG_KEEP(text.data, snug_text_take(&content, arena));

    snug_section file = { .file = path, .path = "", .arena = arena, .error = error };
    const char *slash = strrchr(path, '/');
    SNUG_KEEP(file.folder, snug_arena_copy(arena, path, slash ? (size_t)(slash - path) + 1 : 0));
    snug_result result = snug_doc_parse_optional(text, arena, &file.doc, error);
    if (result == SNUG_OK && file.doc != NULL && file.doc->type != SNUG_DOC_MAP)
        result = SNUG_FAIL(error, SNUG_ERR_INVALID, "not a kubeconfig: expected a map");
    if (result != SNUG_OK) {
        snug_error_in_file(error, path);
        return result;
    }
    SNUG_PUSH(arena, config->files, config->count, file);
    return SNUG_OK;
}

/* Reads paths joined by ':'. One that does not exist is passed over, unless none does. */
static snug_result read_files(const char *paths, snug_arena *arena, snug_kubeconfig *config,
                              snug_error *error)
{
    *config = (snug_kubeconfig){ 0 };
    snug_error_set(error, "the kubeconfig's path is empty");
    char *list, *rest;
    SNUG_KEEP(list, snug_arena_strdup(arena, paths));
    for (char *path = strtok_r(list, ":", &rest); path; path = strtok_r(NULL, ":", &rest)) {
        const snug_result result = read_file(path, arena, config, error);
        SNUG_ENSURE(result == SNUG_OK || result == SNUG_ERR_NOT_FOUND, result);
    }
    return config->count > 0 ? SNUG_OK : SNUG_ERR_NOT_FOUND;
}

/* The "context", "cluster" or "user" of that name; its `doc` may be NULL, for an empty one. */
static snug_result find_named(const snug_kubeconfig *config, const char *kind, const char *name,
                              snug_section *found)
{
    char plural[16];
    snprintf(plural, sizeof plural, "%ss", kind);
    for (size_t i = 0; i < config->count; i++) {
        const snug_doc *list;
        SNUG_TRY(section_value(&config->files[i], plural, SNUG_DOC_LIST, &list));
        size_t index = 0;
        const snug_doc *item = list ? list->first : NULL;
        for (; item != NULL && !snug_equal(snug_doc_text(item, "name"), name); item = item->next)
            index++;
        if (item == NULL)
            continue;
        snug_section entry = config->files[i];
        entry.doc = item;
        SNUG_KEEP(entry.path, snug_arena_printf(entry.arena, "%s[%zu]", plural, index));
        *found = entry;
        SNUG_KEEP(found->path, snug_arena_printf(entry.arena, "%s.%s", entry.path, kind));
        return section_value(&entry, kind, SNUG_DOC_MAP, &found->doc);
    }
    return SNUG_FAIL(config->files[0].error, SNUG_ERR_NOT_FOUND, "there is no %s named \"%s\"",
                     kind, name);
}

static snug_result find_context(const snug_kubeconfig *config, const char *name,
                                snug_section *context)
{
    if (!snug_is_empty(name)) {
        const snug_result result = find_named(config, "context", name, context);
        return section_blame(&config->files[0], "contexts", result);
    }
    for (size_t i = 0; i < config->count; i++) {
        SNUG_TRY(section_text(&config->files[i], "current-context", &name));
        if (!snug_is_empty(name))
            return section_blame(&config->files[i], "current-context",
                                 find_named(config, "context", name, context));
    }
    return SECTION_FAIL(&config->files[0], "current-context",
                        "not set, and no context was asked for");
}

snug_result snug_access_from_kubeconfig(const snug_kube_options *options, snug_arena *arena,
                                        snug_access *access, snug_error *error)
{
    *access = (snug_access){ 0 };
    snug_kubeconfig config;
    snug_section context = { 0 }, cluster = { 0 }, user = { 0 };
    const char *cluster_name, *user_name;
    SNUG_TRY(read_files(options->kubeconfig, arena, &config, error));
    SNUG_TRY(find_context(&config, options->context, &context));
    SNUG_TRY(section_text(&context, "namespace", &access->namespace_name));
    SNUG_TRY(section_text(&context, "cluster", &cluster_name));
    SNUG_TRY(section_text(&context, "user", &user_name));

    SNUG_TRY(
        section_blame(&context, "cluster", find_named(&config, "cluster", cluster_name, &cluster)));
    SNUG_TRY(read_cluster(&cluster, access));
    if (snug_is_empty(user_name))
        return SNUG_OK;
    SNUG_TRY(section_blame(&context, "user", find_named(&config, "user", user_name, &user)));
    return read_user(&user, &cluster, access);
}
