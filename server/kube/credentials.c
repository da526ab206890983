#include "server/kube/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

#include "server/kube/client.h"
#include "server/kube/plugin.h"
#include "server/system/clock.h"
#include "server/system/file.h"
#include "server/system/log.h"

enum {
    REREAD_FILES_MS = 60 * 1000,
    /* So that a token does not expire between here and the server. */
    EXPIRY_MARGIN_MS = 10 * 1000,
    LONGEST_LIKELY_PATH = 160,
    RETRY_RENEWAL_MS = 2000,
};

/* A token or a key is easily pasted where the name of its file belongs. */
static bool could_be_the_secret(const char *file)
{
    return strlen(file) > LONGEST_LIKELY_PATH;
}

/* The text, less the byte order mark and the blank space that editors put around it. */
static snug_result read_secret(const snug_secret *secret, snug_arena *arena, const char **text,
                               snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text content = { 0 };
    const snug_result result =
        secret->file ? snug_file_read(secret->file, &content, error) : SNUG_OK;
    if (result != SNUG_OK)
        return SNUG_FAIL(error, result, "%s: cannot read %s: %s", secret->origin,
                         could_be_the_secret(secret->file) ? "the file of that very long name"
                                                           : secret->file,
                         error->message);
    const char *start = secret->text ? secret->text : snug_text_bytes(&content).data;
    if (snug_starts_with(start, "\xef\xbb\xbf"))
        start += 3;
    start += strspn(start, " \t\r\n");
    size_t length = strlen(start);
    while (length > 0 && strchr(" \t\r\n", start[length - 1]) != NULL)
        length--;
    if (length == 0 && secret->origin != NULL)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "%s: %s is empty", secret->origin,
                         secret->file ? secret->file : "the value");
    SNUG_KEEP(*text, snug_arena_copy(arena, start, length));
    return SNUG_OK;
}

static X509 *parse_certificate(const char *pem)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    X509 *certificate = input ? PEM_read_bio_X509(input, NULL, NULL, "") : NULL;
    BIO_free(input);
    return certificate;
}

/* The empty passphrase keeps OpenSSL from asking for one at the terminal. */
static EVP_PKEY *parse_key(const char *pem)
{
    BIO *input = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = input ? PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    BIO_free(input);
    return key;
}

/* Checks a certificate, and its key unless that is "". */
static snug_result check_pem(const char *certificate_pem, const char *certificate_origin,
                             const char *key_pem, const char *key_origin, snug_error *error)
{
    if (snug_is_empty(certificate_pem))
        return SNUG_OK;
    X509 *certificate = parse_certificate(certificate_pem);
    EVP_PKEY *key = parse_key(key_pem);
    snug_result result = SNUG_OK;
    if (certificate == NULL)
        result =
            SNUG_FAIL(error, SNUG_ERR_INVALID, "%s: not a PEM certificate", certificate_origin);
    else if (key == NULL && !snug_is_empty(key_pem))
        result = SNUG_FAIL(error, SNUG_ERR_INVALID, "%s: not an unencrypted PEM private key",
                           key_origin);
    else if (key != NULL && X509_check_private_key(certificate, key) != 1)
        result = SNUG_FAIL(error, SNUG_ERR_INVALID,
                           "%s: the key does not belong to the client certificate", key_origin);
    X509_free(certificate);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return result;
}

static snug_result set_token(snug_identity *identity, const char *token, const char *origin,
                             snug_error *error)
{
    if (!snug_fits_header(token))
        return SNUG_FAIL(error, SNUG_ERR_INVALID,
                         "%s: the token holds a line break or a control character", origin);
    identity->authorization = "";
    identity->token = token;
    if (!snug_is_empty(token))
        SNUG_KEEP(identity->authorization,
                  snug_arena_printf(&identity->arena, "Authorization: Bearer %s", token));
    return SNUG_OK;
}

static snug_result ask_plugin(const snug_access *access, const snug_wait_limit *wait_limit,
                              snug_identity *identity, snug_error *error)
{
    const char *origin = access->plugin->origin;
    snug_plugin_answer answer;
    const snug_result result =
        snug_plugin_run(access, identity->authority, wait_limit, &identity->arena, &answer, error);
    if (result != SNUG_OK)
        return SNUG_FAIL(error, result, "%s: %s", origin, error->message);
    identity->certificate = answer.certificate;
    identity->key = answer.key;
    identity->renew_at = INT64_MAX;
    if (answer.expiry != 0) {
        /* Plugins cache, so asking again at once would only bring the same token back. */
        const int64_t life = (answer.expiry - snug_wall_seconds()) * 1000 - EXPIRY_MARGIN_MS;
        identity->renew_at = snug_monotonic_ms() + (life > 1000 ? life : 1000);
    }
    SNUG_TRY(check_pem(answer.certificate, origin, answer.key, origin, error));
    return set_token(identity, answer.token, origin, error);
}

static snug_result fill(const snug_access *access, const snug_wait_limit *wait_limit,
                        snug_identity *identity, snug_error *error)
{
    snug_arena *arena = &identity->arena;
    const char *token;
    SNUG_TRY(read_secret(&access->token, arena, &token, error));
    SNUG_TRY(read_secret(&access->authority, arena, &identity->authority, error));
    SNUG_TRY(read_secret(&access->certificate, arena, &identity->certificate, error));
    SNUG_TRY(read_secret(&access->key, arena, &identity->key, error));
    SNUG_TRY(check_pem(identity->authority, access->authority.origin, "", "", error));
    SNUG_TRY(check_pem(identity->certificate, access->certificate.origin, identity->key,
                       access->key.origin, error));
    identity->renew_at = snug_monotonic_ms() + REREAD_FILES_MS;
    if (access->plugin != NULL && wait_limit != NULL)
        return ask_plugin(access, wait_limit, identity, error);
    return set_token(identity, token, access->token.origin, error);
}

/* Reads the files and, unless `wait_limit` is NULL, runs the plugin. The caller holds it. */
static snug_result load_identity(const snug_access *access, const snug_wait_limit *wait_limit,
                                 snug_identity **identity, snug_error *error)
{
    SNUG_KEEP(*identity, calloc(1, sizeof **identity));
    atomic_init(&(*identity)->holders, 1);
    const snug_result result = fill(access, wait_limit, *identity, error);
    if (result != SNUG_OK)
        snug_identity_release(identity);
    return result;
}

snug_identity *snug_identity_hold(snug_identity *identity)
{
    atomic_fetch_add(&identity->holders, 1);
    return identity;
}

void snug_identity_release(snug_identity **identity)
{
    if (*identity != NULL && atomic_fetch_sub(&(*identity)->holders, 1) == 1) {
        snug_arena_release(&(*identity)->arena);
        free(*identity);
    }
    *identity = NULL;
}

snug_result snug_credentials_init(snug_credentials *credentials, const snug_access *access,
                                  snug_error *error)
{
    *credentials = (snug_credentials){ .access = access, .lock = PTHREAD_MUTEX_INITIALIZER };
    SNUG_TRY(load_identity(access, NULL, &credentials->current, error));
    if (access->plugin != NULL)
        snug_identity_release(&credentials->current);
    return SNUG_OK;
}

void snug_credentials_release(snug_credentials *credentials)
{
    snug_identity_release(&credentials->current);
}

static bool is_usable(const snug_credentials *credentials)
{
    return credentials->current != NULL && !credentials->rejected;
}

static bool is_due(const snug_credentials *credentials)
{
    const int64_t now = snug_monotonic_ms();
    return !credentials->renewing && now >= credentials->retry_at &&
           (!is_usable(credentials) || now >= credentials->current->renew_at);
}

/* Lets go of the lock meanwhile, since a plugin may take seconds. */
static void renew(snug_credentials *credentials, const snug_wait_limit *wait_limit)
{
    credentials->renewing = true;
    pthread_mutex_unlock(&credentials->lock);
    snug_identity *fresh = NULL;
    snug_error error = { 0 };
    const snug_result result = load_identity(credentials->access, wait_limit, &fresh, &error);
    pthread_mutex_lock(&credentials->lock);
    credentials->renewing = false;

    if (result == SNUG_OK) {
        snug_identity_release(&credentials->current);
        credentials->current = fresh;
        credentials->rejected = false;
        return;
    }
    snug_error_text text;
    snug_error_set(&credentials->failure, "%s", snug_error_format(result, &error, &text));
    credentials->retry_at = snug_monotonic_ms() + RETRY_RENEWAL_MS;
    /* A file may be caught halfway through its rotation; the server will say when it matters. */
    if (is_usable(credentials))
        SNUG_LOG(WARNING, "cannot renew the credentials; keeping the old ones",
                 { "error", text.text });
}

snug_result snug_credentials_get(snug_credentials *credentials, const snug_wait_limit *wait_limit,
                                 snug_identity **identity, snug_error *error)
{
    for (;;) {
        pthread_mutex_lock(&credentials->lock);
        if (is_due(credentials))
            renew(credentials, wait_limit);
        const bool usable = is_usable(credentials), renewing = credentials->renewing;
        if (usable)
            *identity = snug_identity_hold(credentials->current);
        else
            *error = credentials->failure;
        pthread_mutex_unlock(&credentials->lock);

        if (usable)
            return SNUG_OK;
        if (!renewing)
            return SNUG_ERR_DENIED;
        if (!snug_pause(wait_limit, 5))
            return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "the credentials did not come in time");
    }
}

void snug_credentials_reject(snug_credentials *credentials, const snug_identity *identity)
{
    pthread_mutex_lock(&credentials->lock);
    if (credentials->current == identity)
        credentials->rejected = true;
    pthread_mutex_unlock(&credentials->lock);
}
