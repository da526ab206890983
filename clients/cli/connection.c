#include "clients/cli/connection.h"

#include "server/transport/pem.h"

/* gRPC would only say that it cannot make a channel. */
static snug_result check_files(const snug_cli_options *options, const snug_text *ca,
                               const snug_text *certificate, const snug_text *key,
                               snug_error *error)
{
    SNUG_SCOPED(snug_pem_release_context) SSL_CTX *trial = SSL_CTX_new(TLS_client_method());
    SNUG_ENSURE(trial != NULL, SNUG_ERR_NO_MEMORY);
    SNUG_TRY(snug_pem_trust(trial, options->server_ca, ca, error));
    if (options->client_cert == NULL)
        return SNUG_OK;
    SNUG_TRY(snug_pem_use_chain(trial, options->client_cert, certificate, error));
    return snug_pem_use_key(trial, options->client_key, key, error);
}

static snug_result check_flags(const snug_cli_options *options, snug_error *error)
{
    const struct {
        const char *flag, *value, *needed_flag, *needed_value;
    } rows[] = {
        { "--server-ca", options->server_ca, "--server", options->server },
        { "--server-name", options->server_name, "--server-ca", options->server_ca },
        { "--client-cert", options->client_cert, "--server-ca", options->server_ca },
        { "--client-cert", options->client_cert, "--client-key", options->client_key },
        { "--client-key", options->client_key, "--client-cert", options->client_cert },
        { "--token-file", options->token_file, "--server", options->server },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        SNUG_REQUIRE(rows[i].value == NULL || rows[i].needed_value != NULL, error, rows[i].flag,
                     "it goes with %s", rows[i].needed_flag);
    return SNUG_OK;
}

snug_result snug_cli_connect(const snug_cli_options *options, snug_client **client,
                             snug_error *error)
{
    SNUG_TRY(check_flags(options, error));
    if (options->server == NULL)
        return SNUG_OK;
    SNUG_SCOPED(snug_pem_release) snug_text ca = { 0 };
    SNUG_SCOPED(snug_pem_release) snug_text certificate = { 0 };
    SNUG_SCOPED(snug_pem_release) snug_text key = { 0 };
    if (options->client_cert != NULL) {
        SNUG_TRY(snug_pem_read(options->client_cert, &certificate, error));
        SNUG_TRY(snug_pem_read(options->client_key, &key, error));
    }
    if (options->server_ca != NULL) {
        SNUG_TRY(snug_pem_read(options->server_ca, &ca, error));
        SNUG_TRY(check_files(options, &ca, &certificate, &key, error));
    }
    /* Read once and here, so that it may be a pipe, and saved in any encoding. */
    SNUG_SCOPED(snug_pem_release) snug_text token = { 0 };
    if (options->token_file != NULL)
        SNUG_TRY(snug_pem_read(options->token_file, &token, error));
    const snug_client_options given = { .ca_pem = ca.data,
                                        .certificate_pem = certificate.data,
                                        .key_pem = key.data,
                                        .server_name = options->server_name,
                                        .token = token.data };
    snug_client_error refusal;
    SNUG_REQUIRE(snug_client_open(options->server, &given, client, &refusal) == SNUG_CLIENT_OK,
                 error, "--server", "%s", refusal.message);
    return SNUG_OK;
}
