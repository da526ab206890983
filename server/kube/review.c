#include "server/kube/review.h"

#include "scheduler/codec/document.h"
#include "scheduler/codec/encode.h"
#include "server/kube/waiting.h"

struct review {
    const char *kind, *group, *resource;
};

static const struct review token_review = { "TokenReview", "authentication.k8s.io",
                                            "tokenreviews" };
static const struct review access_review = { "SubjectAccessReview", "authorization.k8s.io",
                                             "subjectaccessreviews" };

/* A refusal's own words are left out, since they may quote the request and so the token. */
static snug_result explain_failure(const struct review *review, const snug_kube_reply *reply,
                                   snug_error *error)
{
    if (reply->status == 0)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE, "snugd cannot check the token: %s",
                         reply->problem);
    if (reply->status == 403)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "snugd cannot check the token: its own account needs the right to "
                         "create %s.%s",
                         review->resource, review->group);
    return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                     "snugd cannot check the token: the API server answered %d without a %s",
                     reply->status, review->kind);
}

static snug_result create(snug_kube *kube, const struct review *review, const snug_text *spec,
                          int64_t deadline, snug_arena *arena, const snug_doc **status,
                          snug_error *error)
{
    const int timeout_ms = snug_time_left(deadline);
    if (timeout_ms == 0)
        return SNUG_FAIL(error, SNUG_ERR_UNAVAILABLE,
                         "snugd could not check the token in time; try again");
    SNUG_TRY(snug_text_result(spec));
    const char *path, *body;
    SNUG_KEEP(path, snug_arena_printf(arena, "/apis/%s/v1/%s", review->group, review->resource));
    SNUG_KEEP(body,
              snug_arena_printf(arena, "{\"apiVersion\":\"%s/v1\",\"kind\":\"%s\",\"spec\":{%s}}",
                                review->group, review->kind, spec->data));
    const snug_kube_request request = {
        "POST", path, "application/json", snug_bytes_of(body), timeout_ms, .wants_json = true
    };
    snug_kube_reply reply;
    SNUG_TRY(snug_kube_call(kube, &request, arena, &reply));
    const snug_doc *doc;
    if (!snug_kube_succeeded(&reply) ||
        snug_doc_parse_json(reply.body, arena, &doc, error) != SNUG_OK ||
        (*status = snug_doc_find(doc, "status")) == NULL || (*status)->type != SNUG_DOC_MAP)
        return explain_failure(review, &reply, error);
    return SNUG_OK;
}

static snug_result authenticate(snug_kube *kube, const char *token, int64_t deadline,
                                snug_arena *arena, const snug_doc **user, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text spec = { 0 };
    snug_json_member(&spec, "\"token\":", token);
    const snug_doc *status;
    SNUG_TRY(create(kube, &token_review, &spec, deadline, arena, &status, error));
    *user = snug_doc_find(status, "user");
    if (!snug_doc_is_true(snug_doc_find(status, "authenticated")) || *user == NULL)
        return SNUG_FAIL(error, SNUG_ERR_UNAUTHENTICATED,
                         "the API server does not accept the token; it may have expired, or be "
                         "for another cluster or audience. `kubectl create token` makes a new one");
    return SNUG_OK;
}

static void write_strings(snug_text *out, const snug_doc *list)
{
    snug_text_putc(out, '[');
    SNUG_EACH_CHILD (item, list) {
        snug_json_string(out, item->text ? item->text : "");
        snug_text_puts(out, item->next ? "," : "");
    }
    snug_text_putc(out, ']');
}

/* All of the user, since `extra` can hold scopes that narrow what the token may do. */
static void write_user(snug_text *out, const snug_doc *user)
{
    snug_json_member(out, "\"user\":", snug_doc_text(user, "username"));
    snug_json_member(out, ",\"uid\":", snug_doc_text(user, "uid"));
    snug_text_puts(out, ",\"groups\":");
    write_strings(out, snug_doc_find(user, "groups"));
    snug_text_puts(out, ",\"extra\":{");
    const snug_doc *extra = snug_doc_find(user, "extra");
    SNUG_EACH_CHILD (values, extra) {
        snug_json_string(out, values->key ? values->key : "");
        snug_text_putc(out, ':');
        write_strings(out, values);
        snug_text_puts(out, values->next ? "," : "");
    }
    snug_text_putc(out, '}');
}

static snug_result authorize(snug_kube *kube, const snug_doc *user, int64_t deadline,
                             snug_arena *arena, snug_error *error)
{
    SNUG_SCOPED(snug_text_release) snug_text spec = { 0 };
    snug_text_puts(&spec, "\"resourceAttributes\":"
                          "{\"verb\":\"list\",\"version\":\"v1\",\"resource\":\"pods\"},");
    write_user(&spec, user);
    const snug_doc *status;
    SNUG_TRY(create(kube, &access_review, &spec, deadline, arena, &status, error));
    if (!snug_doc_is_true(snug_doc_find(status, "allowed")))
        return SNUG_FAIL(error, SNUG_ERR_DENIED,
                         "%s may not list pods in all namespaces, which snugd's answers name; "
                         "grant that with a ClusterRoleBinding",
                         snug_doc_text(user, "username"));
    return SNUG_OK;
}

snug_result snug_kube_review_token(snug_kube *kube, const char *token, int64_t deadline,
                                   snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_doc *user;
    SNUG_TRY(authenticate(kube, token, deadline, &arena, &user, error));
    return authorize(kube, user, deadline, &arena, error);
}
