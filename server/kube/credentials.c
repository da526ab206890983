#include "server/kube/credentials.h"

#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    RETRY_RENEWAL_MS = 2000
};

snug_result snug_credentials_init(snug_credentials *credentials, const snug_access *access,
                                  snug_error *error)
{
    *credentials = (snug_credentials){ .access = access, .lock = PTHREAD_MUTEX_INITIALIZER };
    SNUG_TRY(snug_identity_load(access, NULL, &credentials->current, error));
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
    const snug_result result = snug_identity_load(credentials->access, wait_limit, &fresh, &error);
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
