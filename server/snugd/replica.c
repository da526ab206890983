#include "server/snugd/replica.h"

#include "server/service/election.h"
#include "server/snugd/cluster_files.h"
#include "server/snugd/ports.h"
#include "server/transport/pem.h"

enum {
    SHORTEST_LEASE_SECONDS = 2,
    LONGEST_LEASE_SECONDS = 3600,
};

static bool is_object_name(const char *name)
{
    return !snug_is_empty(name) && name[0] != '.' &&
           name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] == '\0';
}

static snug_result read_lease(const snug_config *config, const char *own_namespace,
                              snug_arena *arena, snug_election_options *options, snug_error *error)
{
    const char *slash = strchr(config->lease, '/');
    options->name = slash ? slash + 1 : config->lease;
    options->namespace_name = own_namespace;
    if (slash != NULL)
        SNUG_KEEP(options->namespace_name,
                  snug_arena_copy(arena, config->lease, (size_t)(slash - config->lease)));
    SNUG_REQUIRE(is_object_name(options->namespace_name) && is_object_name(options->name), error,
                 "--lease", "found \"%s\", expected NAME or NAMESPACE/NAME in lower case",
                 config->lease);
    options->seconds = config->lease_duration;
    SNUG_REQUIRE(options->seconds >= SHORTEST_LEASE_SECONDS &&
                     options->seconds <= LONGEST_LEASE_SECONDS,
                 error, "--lease-duration", "found %us, expected from 2s to 1h", options->seconds);
    return SNUG_OK;
}

static snug_result read_address(const snug_config *config, const char **address, snug_error *error)
{
    *address = config->advertise ? config->advertise : config->http;
    const bool is_wildcard =
        snug_starts_with(*address, "0.0.0.0:") || snug_starts_with(*address, "[::]:");
    SNUG_REQUIRE(snug_is_replica_address(*address) && !is_wildcard, error, "--advertise",
                 "expected the HOST:PORT at which other replicas reach this one's HTTP port, "
                 "which \"%s\" cannot be",
                 *address);
    if (config->tls_client_ca == NULL && !snug_port_lets_anybody_write(config, config->http, true))
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "replicas forward binds to one another's HTTP port, so beyond loopback "
                         "--leader-elect needs --tls-client-ca or --insecure-bind");
    return SNUG_OK;
}

/* A replica shows the leader its own serving certificate. */
static snug_result read_tls(const snug_config *config, snug_relay_tls *tls, snug_error *error)
{
    const char *authority = config->tls_leader_ca ? config->tls_leader_ca : config->tls_client_ca;
    if (config->tls_cert == NULL && authority == NULL && config->tls_leader_name == NULL)
        return SNUG_OK;
    if (config->tls_cert == NULL)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "forwarding under TLS needs --tls-cert");
    SNUG_REQUIRE(authority != NULL || config->tls_leader_name == NULL, error, "--tls-leader-name",
                 "it needs --tls-leader-ca or --tls-client-ca");
    *tls =
        (snug_relay_tls){ config->tls_cert, config->tls_key, authority, config->tls_leader_name };
    /* Then anybody who reaches the port may bind, and gains nothing by posing as the leader. */
    if (authority == NULL)
        return SNUG_OK;
    /* Or a mistake would show only at the first forwarded call. */
    SNUG_SCOPED(snug_pem_release) snug_text unused = { 0 };
    return snug_pem_read(authority, &unused, error);
}

static snug_result read_settings(const snug_config *config, const snug_kube *kube,
                                 snug_arena *arena, snug_election_options *options,
                                 snug_relay_tls *tls, snug_error *error)
{
    if (!snug_config_has_api_server(config))
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "--leader-elect needs an API server; give --kubeconfig");
    SNUG_TRY(
        read_lease(config, kube ? snug_kube_namespace(kube) : "default", arena, options, error));
    SNUG_TRY(read_address(config, &options->address, error));
    return read_tls(config, tls, error);
}

snug_result snug_replica_check(const snug_config *config, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_election_options options = { 0 };
    snug_relay_tls tls = { 0 };
    return config->leader_elect ? read_settings(config, NULL, &arena, &options, &tls, error)
                                : SNUG_OK;
}

snug_result snug_replica_open(const snug_config *config, snug_service *service, snug_arena *arena,
                              snug_forwarder **forwarder, snug_error *error)
{
    if (!config->leader_elect)
        return SNUG_OK;
    snug_election_options options = { 0 };
    snug_relay_tls tls = { 0 };
    SNUG_TRY(read_settings(config, service->kube, arena, &options, &tls, error));
    SNUG_TRY(snug_election_open(service->kube, &options, &service->election, error));
    return snug_forwarder_start(service, options.seconds, tls, forwarder, error);
}
