#include "server/snugd/permission.h"

#include "server/transport/tls.h"

#define UNLISTED "the client's certificate has none of the names in --tls-client-name"
#define TOKEN "a Kubernetes bearer token that may list pods in all namespaces"

static snug_result refuse_writing(const snug_call *call, snug_error *error)
{
    if (call->peer == SNUG_PEER_UNLISTED)
        return SNUG_FAIL(error, SNUG_ERR_DENIED, UNLISTED);
    return SNUG_FAIL(error, SNUG_ERR_DENIED,
                     "%s, so this call needs a client certificate from --tls-client-ca; without "
                     "that flag, it needs a loopback address or --insecure-bind",
                     call->token ? "a token only lets a client read"
                                 : "whoever can bind can place any pod anywhere");
}

static snug_result refuse_reading(const snug_endpoint *endpoint, const snug_call *call,
                                  snug_error *error)
{
    const bool takes_tokens = endpoint->token_reviewer != NULL;
    if (call->peer == SNUG_PEER_UNLISTED)
        return SNUG_FAIL(error, SNUG_ERR_DENIED, UNLISTED "%s",
                         takes_tokens ? "; to read, it can send " TOKEN : "");
    const char *needs = TOKEN "; kube-scheduler sends none, so for it snugd needs a loopback "
                              "address, --tls-client-ca or --insecure-bind";
    if (!takes_tokens)
        needs = "a client certificate from --tls-client-ca; without an API server, snugd cannot "
                "check a token";
    else if (snug_tls_checks_clients(endpoint->tls))
        needs = "a client certificate from --tls-client-ca, or " TOKEN;
    return SNUG_FAIL(error, SNUG_ERR_UNAUTHENTICATED,
                     "this call reads the whole cluster, so it needs %s", needs);
}

snug_result snug_permission_check(const snug_endpoint *endpoint, const snug_call *call,
                                  bool *needs_review, snug_error *error)
{
    /* Whoever may write is a scheduler, whose own calls already name every pod. */
    *needs_review = !endpoint->caller.may_write && !endpoint->spec->is_public;
    if (!*needs_review)
        return SNUG_OK;
    if (endpoint->spec->writes || endpoint->is_forwarded)
        return refuse_writing(call, error);
    if (call->token == NULL || endpoint->token_reviewer == NULL)
        return refuse_reading(endpoint, call, error);
    if (call->token_was_exposed)
        return SNUG_FAIL(error, SNUG_ERR_UNAUTHENTICATED,
                         "the token came over the network in plain text, so it is not accepted; "
                         "give snugd --tls-cert, and replace the token");
    return SNUG_OK;
}
