#include "server/snugd/token_reviewer.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/kube/review.h"
#include "server/snugd/token_cache.h"
#include "server/system/clock.h"
#include "server/system/pool.h"

enum {
    WORKERS = 4,
    QUEUE = 256,
    LONGEST_REVIEW_MS = 5000, /* with its time in the queue */
    /* So bad tokens cost the API server, which snugd needs for binds, 80 reviews a second. */
    PAUSE_AFTER_REFUSAL_US = 50000,
    LONGEST_TOKEN = 48 * 1024,
};

struct snug_token_reviewer {
    snug_kube *kube;
    /* Anybody can fill the queue of unknown tokens, which must not lock a known client out. */
    snug_pool *unknown, *known;
    snug_token_cache cache;
};

struct pending_review {
    snug_token_reviewer *reviewer;
    snug_call *call;
    snug_token_reviewed *then;
    const void *context;
    int64_t deadline;
    snug_token_digest digest;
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
    snug_token_cache *cache = &review.reviewer->cache;
    snug_error error = { 0 };
    snug_result result;
    /* An earlier call in the queue may have brought the same token. */
    const bool asks =
        snug_token_cache_get(cache, &review.digest, &result, &error) != SNUG_TOKEN_CACHED;
    /* Then the review fails without a call, and no pause is due. */
    const bool is_late = snug_monotonic_ms() >= review.deadline;
    if (asks) {
        result = snug_kube_review_token(review.reviewer->kube, review.call->token, review.deadline,
                                        &error);
        if (result == SNUG_OK || result == SNUG_ERR_UNAUTHENTICATED || result == SNUG_ERR_DENIED)
            snug_token_cache_put(cache, &review.digest, result, &error);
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
    snug_token_digest digest;
    SNUG_TRY(snug_token_digest_of(call->token, &digest));
    snug_result result;
    const snug_token_state state = snug_token_cache_get(&reviewer->cache, &digest, &result, error);
    if (state == SNUG_TOKEN_CACHED) {
        then(context, call, result, error);
        return SNUG_OK;
    }
    struct pending_review *review;
    SNUG_NEW(&call->arena, review, 1);
    *review = (struct pending_review){
        reviewer, call, then, context, snug_monotonic_ms() + LONGEST_REVIEW_MS, digest
    };
    snug_pool *pool = state == SNUG_TOKEN_WAS_ALLOWED ? reviewer->known : reviewer->unknown;
    if (snug_pool_submit(pool, run_review, review) != SNUG_OK)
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
    snug_result result = snug_pool_start("review-new", WORKERS, QUEUE, &made->unknown, error);
    if (result == SNUG_OK)
        result = snug_pool_start("review-known", WORKERS, QUEUE, &made->known, error);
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
    snug_pool_stop(reviewer->unknown);
    snug_pool_stop(reviewer->known);
    pthread_mutex_destroy(&reviewer->cache.lock);
    free(reviewer);
}
