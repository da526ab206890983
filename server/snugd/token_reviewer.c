#include "server/snugd/token_reviewer.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/kube/review.h"
#include "server/system/clock.h"
#include "server/system/workers.h"

enum {
    CACHE_MS = 10 * 1000, /* as in Kubernetes' own delegating servers */
    CACHE_SLOTS = 1024,
    WORKERS = 4,
    QUEUE = 256,
    LONGEST_REVIEW_MS = 5000, /* with its time in the queue */
    /* So bad tokens cost the API server, which snugd needs for binds, 80 reviews a second. */
    PAUSE_AFTER_REFUSAL_US = 50000,
    LONGEST_TOKEN = 48 * 1024,
};

struct token_digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

struct token_entry {
    struct token_digest digest;
    int64_t expires; /* in monotonic milliseconds; 0 in an empty slot */
    snug_result result;
    char cause[sizeof((snug_error *)0)->message];
};

/* What the API server last said of each bearer token. It keeps their digests, never the tokens. */
struct token_cache {
    pthread_mutex_t lock;
    /* Apart, so that no number of bad tokens pushes a good one out. */
    struct token_entry allowed[CACHE_SLOTS], refused[CACHE_SLOTS];
};

enum token_state {
    TOKEN_UNKNOWN,
    TOKEN_WAS_ALLOWED, /* too long ago to go by */
    TOKEN_CACHED,
};

static size_t slot_of(const struct token_digest *digest)
{
    size_t start;
    memcpy(&start, digest->bytes, sizeof start);
    return start % CACHE_SLOTS;
}

static bool holds(const struct token_entry *entry, const struct token_digest *digest)
{
    return entry->expires != 0 && memcmp(&entry->digest, digest, sizeof *digest) == 0;
}

static snug_result digest_of(const char *token, struct token_digest *digest)
{
    SNUG_ENSURE(SHA256((const unsigned char *)token, strlen(token), digest->bytes) != NULL,
                SNUG_ERR_NO_MEMORY);
    return SNUG_OK;
}

/* Sets `result` and `error` only for TOKEN_CACHED. */
static enum token_state cache_get(struct token_cache *cache, const struct token_digest *digest,
                                  snug_result *result, snug_error *error)
{
    const size_t slot = slot_of(digest);
    pthread_mutex_lock(&cache->lock);
    const bool was_allowed = holds(&cache->allowed[slot], digest);
    const struct token_entry *entry = was_allowed ? &cache->allowed[slot] : &cache->refused[slot];
    const bool is_fresh = holds(entry, digest) && snug_monotonic_ms() < entry->expires;
    if (is_fresh) {
        *result = entry->result;
        snug_error_set(error, "%s", entry->cause);
    }
    pthread_mutex_unlock(&cache->lock);
    if (is_fresh)
        return TOKEN_CACHED;
    return was_allowed ? TOKEN_WAS_ALLOWED : TOKEN_UNKNOWN;
}

/* It takes the place of any other token that has the same slot. */
static void cache_put(struct token_cache *cache, const struct token_digest *digest,
                      snug_result result, const snug_error *error)
{
    const size_t slot = slot_of(digest);
    struct token_entry entry = { *digest, snug_monotonic_ms() + CACHE_MS, result };
    if (result != SNUG_OK)
        memcpy(entry.cause, error->message, sizeof entry.cause);
    pthread_mutex_lock(&cache->lock);
    if (holds(&cache->allowed[slot], digest))
        cache->allowed[slot].expires = 0;
    (result == SNUG_OK ? cache->allowed : cache->refused)[slot] = entry;
    pthread_mutex_unlock(&cache->lock);
}

struct snug_token_reviewer {
    snug_kube *kube;
    /* Anybody can fill the queue of unknown tokens, which must not lock a known client out. */
    snug_workers *unknown, *known;
    struct token_cache cache;
};

struct pending_review {
    snug_token_reviewer *reviewer;
    snug_call *call;
    snug_token_reviewed *then;
    const void *context;
    int64_t deadline;
    struct token_digest digest;
};

static bool is_well_formed(const char *token)
{
    size_t length = 0;
    while (isgraph((unsigned char)token[length]))
        length++;
    return token[length] == '\0' && length <= LONGEST_TOKEN;
}

static void run_review(void *argument)
{
    /* A copy, since the original goes with the call. */
    const struct pending_review review = *(struct pending_review *)argument;
    struct token_cache *cache = &review.reviewer->cache;
    snug_error error = { 0 };
    snug_result result;
    /* An earlier call in the queue may have brought the same token. */
    const bool asks = cache_get(cache, &review.digest, &result, &error) != TOKEN_CACHED;
    /* Then the review fails without a call, and no pause is due. */
    const bool is_late = snug_monotonic_ms() >= review.deadline;
    if (asks) {
        result = snug_kube_review_token(review.reviewer->kube, review.call->token, review.deadline,
                                        &error);
        if (result == SNUG_OK || result == SNUG_ERR_UNAUTHENTICATED || result == SNUG_ERR_DENIED)
            cache_put(cache, &review.digest, result, &error);
    }
    review.then(review.context, review.call, result, &error);
    if (asks && !is_late && result != SNUG_OK)
        usleep(PAUSE_AFTER_REFUSAL_US);
}

snug_result snug_token_review(snug_token_reviewer *reviewer, snug_call *call,
                              snug_token_reviewed *then, const void *context, snug_error *error)
{
    if (!is_well_formed(call->token))
        return SNUG_FAIL(error, SNUG_ERR_UNAUTHENTICATED,
                         "a bearer token is one word of visible ASCII, of at most %d KiB",
                         LONGEST_TOKEN / 1024);
    struct token_digest digest;
    SNUG_TRY(digest_of(call->token, &digest));
    snug_result result;
    const enum token_state state = cache_get(&reviewer->cache, &digest, &result, error);
    if (state == TOKEN_CACHED) {
        then(context, call, result, error);
        return SNUG_OK;
    }
    struct pending_review *review;
    SNUG_NEW(&call->arena, review, 1);
    *review = (struct pending_review){
        reviewer, call, then, context, snug_monotonic_ms() + LONGEST_REVIEW_MS, digest
    };
    snug_workers *pool = state == TOKEN_WAS_ALLOWED ? reviewer->known : reviewer->unknown;
    if (snug_workers_submit(pool, run_review, review) != SNUG_OK)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "%d calls are waiting for their tokens to be checked; try again", QUEUE);
    return SNUG_OK;
}

snug_result snug_token_reviewer_start(snug_kube *kube, snug_token_reviewer **reviewer,
                                      snug_error *error)
{
    snug_token_reviewer *made;
    SNUG_KEEP(made, calloc(1, sizeof *made));
    made->kube = kube;
    pthread_mutex_init(&made->cache.lock, NULL);
    snug_result result = snug_workers_start("review-new", WORKERS, QUEUE, &made->unknown, error);
    if (result == SNUG_OK)
        result = snug_workers_start("review-known", WORKERS, QUEUE, &made->known, error);
    if (result == SNUG_OK)
        *reviewer = made;
    else
        snug_token_reviewer_stop(made);
    return result;
}

void snug_token_reviewer_stop(snug_token_reviewer *reviewer)
{
    if (reviewer == NULL)
        return;
    snug_workers_stop(reviewer->unknown);
    snug_workers_stop(reviewer->known);
    pthread_mutex_destroy(&reviewer->cache.lock);
    free(reviewer);
}
