#include <ctype.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

#include "server/snugd/daemon.h"
#include "server/snugd/setup.h"

enum {
    EXIT_STOPPED,
    EXIT_FAILED,
    EXIT_BAD_INPUT
};

static int exit_status(snug_result result)
{
    const bool bad_input =
        result == SNUG_ERR_INVALID || result == SNUG_ERR_LIMIT || result == SNUG_ERR_NOT_FOUND;
    return bad_input ? EXIT_BAD_INPUT : EXIT_FAILED;
}

static int report(snug_result result, const snug_error *error)
{
    snug_error_text text;
    SNUG_LOG(ERROR, "cannot start", { "error", snug_error_format(result, error, &text) });
    return exit_status(result);
}

/* A person reads this, most likely at a terminal, and the log has not been set up yet. */
static int report_usage(snug_result result, const snug_error *error)
{
    snug_error_text text;
    snug_error_format(result, error, &text);
    for (char *at = text.text; *at != '\0'; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    fprintf(stderr, "error: %s\n`snugd --help` lists the flags and their keys.\n", text.text);
    return exit_status(result);
}

static int print_about(const snug_config *config)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    if (config->wants_help)
        snug_config_usage(&text);
    else
        snug_text_puts(&text, "snugd " SNUG_VERSION "\n");
    return text.failed || fputs(text.data, stdout) < 0 ? EXIT_FAILED : EXIT_STOPPED;
}

static int check(const snug_config *config)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_error error = { 0 };
    const snug_result result = snug_config_check(config, &text, &error);
    if (result != SNUG_OK)
        return report_usage(result, &error);
    snug_text_puts(&text, "The configuration is valid.\n");
    return text.failed || fputs(text.data, stdout) < 0 ? EXIT_FAILED : EXIT_STOPPED;
}

/* By default glibc hands a large filter's memory back to the kernel, and faults it in again. */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 16 * SNUG_MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * SNUG_MIB);
#endif
}

static int serve(const snug_config *config)
{
    keep_freed_memory();
    /* Blocked before any thread starts, so that only sigwait below receives them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    SNUG_SCOPED(snug_daemon_stop) snug_daemon daemon = { 0 };
    snug_error error = { 0 };
    const snug_result result = snug_daemon_start(&daemon, config, &error);
    if (result != SNUG_OK)
        return report(result, &error);
    int received;
    sigwait(&stop_signals, &received);
    SNUG_LOG(INFO, "stopping", { "signal", received == SIGINT ? "SIGINT" : "SIGTERM" });
    return EXIT_STOPPED;
}

int main(int argc, char **argv)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_config config;
    snug_error error = { 0 };
    const snug_result result = snug_config_read(argc, argv, &arena, &config, &error);
    if (result != SNUG_OK)
        return report_usage(result, &error);
    if (config.wants_help || config.wants_version)
        return print_about(&config);
    snug_log_set_level(config.log_level);
    return config.wants_check ? check(&config) : serve(&config);
}
