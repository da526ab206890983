/* The certificate of both ports and the authorities for their clients, which follow their files. */
#pragma once

#include <openssl/ssl.h>

#include "server/transport/call.h"

typedef struct snug_tls snug_tls;

/* The strings must last. */
typedef struct snug_tls_options {
    const char *certificate_file, *key_file;
    const char *client_ca_file; /* NULL to ask clients for nothing */
    const char **client_names;  /* none to trust whomever those authorities vouch for */
    size_t client_name_count;
} snug_tls_options;

/* An error names the file at fault. */
snug_result snug_tls_open(const snug_tls_options *options, snug_tls **tls, snug_error *error);

/* NULL is fine. */
void snug_tls_close(snug_tls *tls);

/* When the certificate being served expires, in seconds since 1970; 0 for NULL. */
int64_t snug_tls_expiry(snug_tls *tls);

/* False for NULL. */
bool snug_tls_checks_clients(const snug_tls *tls);

/* The rest is what the two servers ask of it, from any thread. */

/* A client is judged only when it shakes hands, so it has to do that again this often. */
enum {
    SNUG_TLS_TRUST_MS = 5 * 60 * 1000
};

/* A handshake's place in the history of the files. */
typedef struct snug_tls_stamp {
    unsigned edition; /* from 1 */
    int64_t ms;
} snug_tls_stamp;

/* Whether the files have changed since, or SNUG_TLS_TRUST_MS has passed. */
bool snug_tls_is_stale(snug_tls *tls, snug_tls_stamp stamp);

/* For one new connection, by the files as they are now. NULL when memory runs out. */
SSL *snug_tls_accept(snug_tls *tls, snug_tls_stamp *stamp);

/* For one gRPC server, which it must outlast. */
struct grpc_server_credentials *snug_tls_credentials(snug_tls *tls);

/* Who showed this certificate, which has been verified. NULL stands for none. */
snug_peer snug_tls_judge(const snug_tls *tls, const X509 *certificate);

/* The same for the client of a gRPC call. */
struct grpc_call;
snug_peer snug_tls_judge_call(const snug_tls *tls, struct grpc_call *call);
