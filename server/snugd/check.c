#include "server/snugd/check.h"

#include <stdlib.h>

#include "server/kube/client.h"
#include "server/snugd/admission_hook.h"
#include "server/snugd/cluster_files.h"
#include "server/snugd/ports.h"
#include "server/snugd/replica.h"
#include "server/system/clock.h"
#include "server/transport/address.h"

static snug_result check_credentials(const snug_config *config, snug_text *notes, snug_error *error)
{
    if (!snug_config_has_api_server(config))
        return SNUG_OK;
    /* A configuration for a pod is most often checked outside of one. */
    if (config->kubeconfig == NULL && snug_is_empty(getenv("KUBERNETES_SERVICE_HOST"))) {
        snug_text_puts(notes, "note: this is no pod, so in-cluster credentials were not checked\n");
        return SNUG_OK;
    }
    snug_kube *kube;
    SNUG_TRY(
        snug_kube_open(&(snug_kube_options){ config->kubeconfig, config->context }, &kube, error));
    snug_kube_close(kube);
    return SNUG_OK;
}

static snug_result check_files(const snug_config *config, snug_error *error)
{
    SNUG_SCOPED(snug_cluster_release) snug_cluster cluster = { 0 };
    snug_cluster_set_time(&cluster, snug_wall_seconds());
    return snug_cluster_files_load(config, &cluster, error);
}

static snug_result check_tls_and_limits(const snug_config *config, snug_error *error)
{
    snug_call_memory memory = { 0 };
    snug_port port;
    SNUG_TRY(snug_port_configure(config, &memory, &port, error));
    snug_tls_close(port.tls);
    return SNUG_OK;
}

struct listener {
    const char *flag, *text;
    bool is_http, binds;
    snug_address_text resolved;
};

static snug_result resolve(struct listener *listener, snug_error *error)
{
    snug_address address;
    SNUG_TRY(snug_address_resolve(listener->text, &address, error));
    if (listener->is_http && address.any.sa_family == AF_UNIX)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "HTTP needs HOST:PORT");
    snug_address_format(&address, &listener->resolved);
    return SNUG_OK;
}

static snug_result check_addresses(const snug_config *config, snug_text *notes, snug_error *error)
{
    struct listener all[] = { { "--http", config->http, .is_http = true, .binds = true },
                              { "--grpc", config->grpc, .binds = true },
                              { "--admission", config->admission, .is_http = true } };
    for (struct listener *each = all; each < all + SNUG_COUNT(all) && each->text != NULL; each++) {
        SNUG_TRY_AT(resolve(each, error), error, "%s", each->flag);
        const char *resolved = each->resolved.text;
        for (const struct listener *earlier = all; earlier < each; earlier++)
            SNUG_REQUIRE(!snug_equal(earlier->resolved.text, resolved) ||
                             snug_ends_with(resolved, ":0"),
                         error, each->flag, "%s has the same address", earlier->flag);
        if (each->binds && config->tls_client_ca == NULL &&
            !snug_port_lets_anybody_write(config, each->text, snug_config_has_api_server(config)))
            snug_text_printf(notes,
                             "note: bind is off on %s, which is not loopback, and reading needs a "
                             "token; see --tls-client-ca\n",
                             each->flag);
    }
    return SNUG_OK;
}

snug_result snug_config_check(const snug_config *config, snug_text *notes, snug_error *error)
{
    SNUG_TRY(check_credentials(config, notes, error));
    SNUG_TRY(check_files(config, error));
    SNUG_TRY(snug_replica_check(config, error));
    SNUG_TRY(check_tls_and_limits(config, error));
    SNUG_TRY(snug_admission_hook_check(config, error));
    return check_addresses(config, notes, error);
}
