#include <criterion/criterion.h>
#include <signal.h>

#include "server/kube/credentials.h"
#include "server/system/clock.h"
#include "server/system/log.h"
#include "tests/unit/kube/support.h"

TestSuite(kube_credentials, .init = enter_scratch_folder, .fini = leave_scratch_folder,
          .timeout = 60);

#define VERSION "client.authentication.k8s.io/v1"
#define ANSWER(status)                                                                             \
    "printf '{\"kind\":\"ExecCredential\",\"apiVersion\":\"" VERSION "\",\"status\":{" status "}}" \
    "'"
#define ANSWER_WITH(word) ANSWER("\"token\":\"%s\"") " \"" word "\""

struct fixture {
    snug_exec_plugin plugin;
    char *arguments[4];
    snug_access access;
    snug_credentials credentials;
};

static void set_up(struct fixture *f, char *script)
{
    *f = (struct fixture){ .plugin = { VERSION, "Try apt.", "here", f->arguments },
                           .arguments = { "sh", "-c", script },
                           .access = { .plugin = &f->plugin } };
    cr_assert(snug_credentials_init(&f->credentials, &f->access, &(snug_error){ 0 }) == SNUG_OK);
}

/* The Authorization header, or the error. */
static snug_error ask(struct fixture *f, int timeout_ms)
{
    const snug_wait_limit wait_limit = { snug_monotonic_ms() + timeout_ms, { -1, -1 } };
    SNUG_SCOPED(snug_identity_release) snug_identity *identity = NULL;
    snug_error outcome = { 0 };
    if (snug_credentials_get(&f->credentials, &wait_limit, &identity, &outcome) == SNUG_OK)
        snug_error_set(&outcome, "%s", identity->authorization);
    return outcome;
}

Test(kube_credentials, a_failure_says_why_and_repeats_no_output)
{
    const struct {
        char *script;
        const char *error;
        int timeout_ms;
    } rows[] = {
        { "echo hush; exit 3", "here: sh exited with status 3" },
        { "kill -9 $$", "here: sh was killed by signal 9" },
        { "echo hush", "here: sh did not print an ExecCredential of " VERSION },
        { "true", "here: sh did not print an ExecCredential of " VERSION },
        { ANSWER(""), "here: sh gave neither a token nor a certificate" },
        { ANSWER("\"clientKeyData\":\"hush\""),
          "here: sh gave only one of clientCertificateData and clientKeyData" },
        { ANSWER("\"token\":\"t\",\"expirationTimestamp\":\"hush\""),
          "here: sh gave an expirationTimestamp that is not an RFC 3339 time" },
        { "yes hush", "here: sh printed more than 1 MiB" },
        { "sleep 100", "here: sh did not finish in time", 100 },
        { "exec >&-; sleep 100", "here: sh did not finish in time", 100 },
        { NULL, "here: cannot run ./absent: No such file or directory. Try apt." },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        struct fixture f;
        set_up(&f, rows[i].script);
        if (rows[i].script == NULL)
            f.arguments[0] = "./absent";
        const snug_error got = ask(&f, rows[i].timeout_ms ? rows[i].timeout_ms : 30000);
        cr_expect_str_eq(got.message, rows[i].error, "%s", got.message);
        snug_credentials_release(&f.credentials);
    }
}

Test(kube_credentials, starts_with_no_signal_blocked)
{
    struct fixture f;
    set_up(&f, "kill -TERM $$");
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    signal(SIGTERM, SIG_IGN);
    const snug_error got = ask(&f, 30000);
    cr_expect_str_eq(got.message, "here: sh was killed by signal 15");
    snug_credentials_release(&f.credentials);
}

static void *ask_for_the_first_token(void *fixture)
{
    const snug_error got = ask(fixture, 30000);
    return snug_equal(got.message, "Authorization: Bearer 1") ? fixture : NULL;
}

Test(kube_credentials, runs_once_for_all_callers_until_its_token_is_rejected)
{
    struct fixture f;
    set_up(&f, "echo >>runs; sleep 0.1; " ANSWER_WITH("$(wc -l <runs)"));
    pthread_t threads[8];
    for (size_t i = 0; i < SNUG_COUNT(threads); i++)
        cr_assert(pthread_create(&threads[i], NULL, ask_for_the_first_token, &f) == 0);
    for (size_t i = 0; i < SNUG_COUNT(threads); i++) {
        void *got;
        pthread_join(threads[i], &got);
        cr_expect(got != NULL);
    }
    SNUG_SCOPED(snug_identity_release)
    snug_identity *first = snug_identity_hold(f.credentials.current);
    for (int late_rejections = 0; late_rejections < 2; late_rejections++) {
        snug_credentials_reject(&f.credentials, first);
        const snug_error got = ask(&f, 30000);
        cr_expect_str_eq(got.message, "Authorization: Bearer 2");
    }
    snug_credentials_release(&f.credentials);
}

Test(kube_credentials, a_token_file_is_read_again_after_a_minute)
{
    snug_log_set_level(SNUG_LOG_OFF);
    write_file("token", "\xef\xbb\xbfold\r\n");
    struct fixture f = { .access.token = { .file = "token", .origin = "here" } };
    cr_assert(snug_credentials_init(&f.credentials, &f.access, &(snug_error){ 0 }) == SNUG_OK);
    const struct {
        const char *name, *content, *header;
        bool due;
    } steps[] = {
        { "not yet", "new", "Authorization: Bearer old" },
        { "rotated", "new", "Authorization: Bearer new", true },
        { "caught halfway", "", "Authorization: Bearer new", true },
    };
    for (size_t i = 0; i < SNUG_COUNT(steps); i++) {
        write_file("token", "%s", steps[i].content);
        if (steps[i].due && f.credentials.current != NULL)
            f.credentials.current->renew_at -= 60 * INT64_C(1000);
        const snug_error got = ask(&f, 30000);
        cr_expect_str_eq(got.message, steps[i].header, "%s", steps[i].name);
    }
    snug_credentials_release(&f.credentials);
}
