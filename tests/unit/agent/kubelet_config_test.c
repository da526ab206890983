#include "server/agent/kubelet_config.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Stands for a process's folder in /proc. */
static char process[] = "/tmp/snug-process-XXXXXX";

static void put(const char *name, const char *content, size_t length)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", process, name);
    FILE *file = fopen(path, "w");
    cr_assert(file != NULL && fwrite(content, 1, length, file) == length && fclose(file) == 0);
}

#define PUT(name, content) put(name, content, sizeof(content) - 1)

static void make_process(void)
{
    cr_assert_not_null(mkdtemp(process));
    const char *const folders[] = { "root", "cwd", "root/d", "root/d/30" };
    for (size_t i = 0; i < SNUG_COUNT(folders); i++) {
        char path[256];
        snprintf(path, sizeof path, "%s/%s", process, folders[i]);
        cr_assert_eq(mkdir(path, 0700), 0);
    }
    PUT("root/k.yaml", "topologyManagerPolicy: restricted\ncpuManagerPolicy: static\n"
                       "topologyManagerPolicyOptions: {prefer-closest-numa-nodes: 'true'}");
    PUT("cwd/k.json", "{\"topologyManagerScope\": \"pod\", \"memoryManagerPolicy\": \"Static\"}");
    PUT("root/d/10.conf", "topologyManagerPolicy: none\ntopologyManagerScope: pod");
    PUT("root/d/20.conf", "# nothing");
    PUT("root/d/30/a.conf", "topologyManagerPolicy: best-effort");
    PUT("root/d/40.conf.old", "topologyManagerPolicy: single-numa-node");
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about;
    (void)type;
    (void)walk;
    return remove(path);
}

static void remove_process(void)
{
    nftw(process, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

Test(kubelet_config, is_read_as_the_kubelet_reads_it, .init = make_process, .fini = remove_process)
{
    const struct {
        const char *command, *want;
    } rows[] = {
        { "/usr/bin/kubelet --v=2", "none" },
        { "kubelet --config=/k.yaml", "restricted closest cpus" },
        { "kubelet --config k.json", "none pod memory" },
        { "kubelet --config-dir /d --config /k.yaml", "best-effort pod closest cpus" },
        { "kubelet --topology_manager_policy=single-numa-node --cpu-manager-policy none "
          "--topology-manager-policy-options=a=1,prefer-closest-numa-nodes=false --config=/k.yaml",
          "single-numa-node" },
        { "kubelet --topology-manager-policy=restricted --topology-manager-policy=none", "none" },
        { "kubelet --config", "none" },
        { "kubelet --config=/gone", "No such file" },
        { "kubelet --topology-manager-policy=new", "no policy \"new\"" },
        { "/usr/local/bin/k3s agent", "--kubelet-config" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        char words[256], got[128];
        const size_t length = (size_t)snprintf(words, sizeof words, "%s ", rows[i].command);
        for (char *space = words; (space = strchr(space, ' ')) != NULL;)
            *space++ = '\0';
        put("cmdline", words, length);
        snug_kubelet_config config = { 0 };
        snug_error error = { 0 };
        if (snug_kubelet_config_of(process, &config, &error) != SNUG_OK) {
            cr_expect(strstr(error.message, rows[i].want), "%s: %s", rows[i].command,
                      error.message);
            continue;
        }
        snprintf(got, sizeof got, "%s%s%s%s%s", snug_numa_policy_name(config.policy),
                 config.is_pod_scope ? " pod" : "", config.prefers_closest ? " closest" : "",
                 config.pins_cpus ? " cpus" : "", config.pins_memory ? " memory" : "");
        cr_expect_str_eq(got, rows[i].want, "%s: %s", rows[i].command, got);
    }
}
