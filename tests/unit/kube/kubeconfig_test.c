#include <criterion/criterion.h>

#include "server/kube/access.h"
#include "tests/unit/kube/support.h"

TestSuite(kube_config, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define LOCAL "server: 'https://127.0.0.1:1'"
#define EXEC "exec: {apiVersion: client.authentication.k8s.io/v1, "

static void write_config(const char *cluster, const char *user)
{
    write_file("config",
               "current-context: c\n"
               "contexts: [{name: c, context: {cluster: k, user: u}}]\n"
               "clusters: [{name: k, cluster: {%s}}]\n"
               "users: [{name: u, user: {%s}}]\n",
               cluster, user);
}

static snug_access read_access(const char *paths, const char *context, snug_arena *arena)
{
    snug_access access;
    snug_error error = { 0 };
    const snug_kube_options options = { paths, context };
    cr_assert(snug_access_from_kubeconfig(&options, arena, &access, &error) == SNUG_OK, "%s: %s",
              error.path, error.message);
    return access;
}

static const char *failure(const char *paths, const char *context, snug_error_text *text)
{
    snug_kube *kube = NULL;
    snug_error error = { 0 };
    const snug_result result =
        snug_kube_open(&(snug_kube_options){ paths, context }, &kube, &error);
    snug_kube_close(kube);
    return result == SNUG_OK ? "no error" : snug_error_format(result, &error, text);
}

Test(kube_config, the_first_file_to_define_a_name_wins)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    write_file("empty", "# nothing yet\n");
    write_file("first",
               "\xef\xbb\xbf"
               "contexts:\r\n- {name: a, context: {cluster: k, user: u, namespace: ns}}\r\n"
               "clusters: [{name: k, cluster: {server: 'https://first'}}]\r\nusers: null\r\n");
    write_file(
        "sub/second",
        "{\"current-context\": \"a\",\n"
        " \"contexts\": [{\"name\": \"b\", \"context\": {\"cluster\": \"k\"}}],\n"
        " \"clusters\": [{\"name\": \"k\", \"cluster\": {\"server\": \"https://second\",\n"
        "                 \"certificate-authority\": \"ca\"}}],\n"
        " \"users\": [{\"name\": \"u\", \"user\": {\"token\": \"t\", \"tokenFile\": \"f\"}}]}");
    const char *paths = "missing::empty:first:sub/second";
    snug_access access = read_access(paths, NULL, &arena);
    cr_expect_str_eq(access.server, "https://first");
    cr_expect(access.authority.origin == NULL, "an entry is never merged with another");
    cr_expect_str_eq(access.namespace_name, "ns");
    cr_expect_str_eq(access.token.file, "sub/f");

    access = read_access(paths, "b", &arena);
    cr_expect(access.token.origin == NULL && snug_is_empty(access.namespace_name));
}

Test(kube_config, works_out_the_address)
{
    const struct {
        const char *cluster, *base_url, *connect_to;
    } rows[] = {
        { "server: api.test", "https://api.test:443", "" },
        { "server: 'https://api.test:6443/k8s/c-1//'", "https://api.test:6443/k8s/c-1", "" },
        { "server: 'http://localhost:8001'", "http://localhost:8001", "" },
        { "server: 'https://[::1]:1', tls-server-name: x", "https://x:1", "::[::1]:1" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
        write_config(rows[i].cluster, "");
        const snug_access access = read_access("config", NULL, &arena);
        cr_expect_str_eq(access.base_url, rows[i].base_url);
        cr_expect_str_eq(access.connect_to, rows[i].connect_to);
    }
}

Test(kube_config, errors_name_the_field_and_no_secret)
{
    write_file("blank", " \n");
    const struct {
        const char *cluster, *user, *error;
    } rows[] = {
        { "", "", "config:3: clusters[0].cluster.server: the API server's URL is missing" },
        { "server: 'https://me:hush@api.test'", "", "cluster.server: not a usable URL" },
        { "server: 'ftp://api.test'", "", "cluster.server: the URL must begin with https://" },
        { LOCAL ", proxy-url: 'ftp://me:hush@p'", "", "cluster.proxy-url: the URL must begin" },
        { LOCAL ", insecure-skip-tls-verify: 'no'", "", "verify: expected true or false" },
        { LOCAL ", insecure-skip-tls-verify: yes, certificate-authority: a", "", "contradicts" },
        { LOCAL ", certificate-authority: gone", "", "authority: cannot read gone: No such file" },
        { LOCAL ", certificate-authority-data: '*hush'", "", "authority-data: not valid base64" },
        { LOCAL ", certificate-authority-data: aHVzaA==", "", "-data: not a PEM certificate" },
        { LOCAL, "token: [hush]",
          "config:4: users[0].user.token: expected a string, found a list" },
        { LOCAL, "token: \"hush\\nX: y\"", "user.token: the token holds a line break" },
        { LOCAL, "tokenFile: blank", "config:4: users[0].user.tokenFile: blank is empty" },
        { LOCAL, "client-certificate: c", "user.client-key: needed by the client certificate" },
        { LOCAL, "auth-provider: {name: oidc}", "user.auth-provider: not supported" },
        { LOCAL, "username: me, password: hush", "user.username: not supported" },
        { LOCAL, "as-groups: [admins]", "user.as: needed by" },
        { LOCAL, "as: \"me\\r\\nX: y\"", "user.as: expected one line of text" },
        { LOCAL, "exec: {command: c}", "users[0].user.exec.apiVersion: expected client." },
        { LOCAL, EXEC "args: []}", "exec.command: the plugin's command is missing" },
        { LOCAL, EXEC "command: c, interactiveMode: Always}", "exec.interactiveMode: " },
        { LOCAL, "token: \"hush", "invalid YAML" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        write_config(rows[i].cluster, rows[i].user);
        snug_error_text text;
        const char *error = failure("config", NULL, &text);
        cr_expect(snug_starts_with(error, "config:") && strstr(error, rows[i].error), "%s", error);
        cr_expect(strstr(error, "hush") == NULL, "%s", error);
    }
}

Test(kube_config, says_what_is_missing)
{
    snug_error_text text;
    write_file("config", "contexts: [{name: c, context: {cluster: k}}]\n");
    cr_expect_str_eq(failure("gone", NULL, &text), "gone: No such file or directory");
    cr_expect_str_eq(failure("config", NULL, &text),
                     "config:1: current-context: not set, and no context was asked for");
    cr_expect_str_eq(failure("config", "d", &text),
                     "config:1: contexts: there is no context named \"d\"");
    cr_expect_str_eq(failure("config", "c", &text),
                     "config:1: contexts[0].context.cluster: there is no cluster named \"k\"");
}

Test(kube_config, in_a_pod_there_is_none)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_error_text text;
    setenv("SNUG_SERVICE_ACCOUNT_DIR", "sub", 1);
    setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
    unsetenv("KUBERNETES_SERVICE_PORT");
    cr_expect(snug_starts_with(failure(NULL, NULL, &text), "not running in a cluster"));
    setenv("KUBERNETES_SERVICE_PORT", "1", 1);
    cr_expect_str_eq(failure(NULL, NULL, &text),
                     "the pod's service account: cannot read sub/token: No such file or directory");

    write_file("sub/namespace", "snug\n");
    snug_access access;
    cr_assert(snug_access_in_cluster(&arena, &access, &(snug_error){ 0 }) == SNUG_OK);
    cr_expect_str_eq(access.base_url, "https://[::1]:1");
    cr_expect_str_eq(access.namespace_name, "snug");
}
