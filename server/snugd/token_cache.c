#include "server/snugd/token_cache.h"

#include "server/system/clock.h"

static size_t slot_of(const snug_token_digest *digest)
{
    size_t start;
    memcpy(&start, digest->bytes, sizeof start);
    return start % SNUG_TOKEN_CACHE_SLOTS;
}

static bool holds(const snug_token_entry *entry, const snug_token_digest *digest)
{
    return entry->expires != 0 && memcmp(&entry->digest, digest, sizeof *digest) == 0;
}

snug_result snug_token_digest_of(const char *token, snug_token_digest *digest)
{
    SNUG_ENSURE(SHA256((const unsigned char *)token, strlen(token), digest->bytes) != NULL,
                SNUG_ERR_NO_MEMORY);
    return SNUG_OK;
}

snug_token_state snug_token_cache_get(snug_token_cache *cache, const snug_token_digest *digest,
                                      snug_result *result, snug_error *error)
{
    const size_t slot = slot_of(digest);
    pthread_mutex_lock(&cache->lock);
    const bool was_allowed = holds(&cache->allowed[slot], digest);
    const snug_token_entry *entry = was_allowed ? &cache->allowed[slot] : &cache->refused[slot];
    const bool is_fresh = holds(entry, digest) && snug_monotonic_ms() < entry->expires;
    if (is_fresh) {
        *result = entry->result;
        snug_error_set(error, "%s", entry->cause);
    }
    pthread_mutex_unlock(&cache->lock);
    if (is_fresh)
        return SNUG_TOKEN_CACHED;
    return was_allowed ? SNUG_TOKEN_WAS_ALLOWED : SNUG_TOKEN_UNKNOWN;
}

void snug_token_cache_put(snug_token_cache *cache, const snug_token_digest *digest,
                          snug_result result, const snug_error *error)
{
    const size_t slot = slot_of(digest);
    snug_token_entry entry = { *digest, snug_monotonic_ms() + SNUG_TOKEN_CACHE_MS, result };
    if (result != SNUG_OK)
        memcpy(entry.cause, error->message, sizeof entry.cause);
    pthread_mutex_lock(&cache->lock);
    if (holds(&cache->allowed[slot], digest))
        cache->allowed[slot].expires = 0;
    (result == SNUG_OK ? cache->allowed : cache->refused)[slot] = entry;
    pthread_mutex_unlock(&cache->lock);
}
