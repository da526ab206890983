#include <signal.h>
#include <unistd.h>

#include "clients/cli/help.h"
#include "scheduler/codec/spelling.h"
#include "scheduler/codec/timestamp.h"
#include "server/system/clock.h"
#include "server/system/log.h"

enum {
    EXIT_FITS,
    EXIT_UNMET,
    EXIT_ERROR
};

static const snug_command *const commands[] = {
    &snug_command_explain, &snug_command_plan,    &snug_command_defrag,   &snug_command_what_if,
    &snug_command_nodes,   &snug_command_audit,   &snug_command_simulate, &snug_command_topo,
    &snug_command_wait,    &snug_command_orphans, &snug_command_version,
};

static const snug_command *command_named(const char *name)
{
    for (size_t i = 0; i < SNUG_COUNT(commands); i++)
        if (snug_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

static snug_result unknown_command(const snug_cli *cli, const char *name, snug_error *error)
{
    snug_spelling spelling = { .word = name };
    for (size_t i = 0; i < SNUG_COUNT(commands); i++) {
        snug_spelling_consider(&spelling, commands[i]->name);
        if (snug_starts_with(name, commands[i]->name) ||
            (strlen(name) > 1 && snug_starts_with(commands[i]->name, name)))
            spelling.closest = commands[i]->name;
    }
    snug_spelling_consider(&spelling, "help");
    if (spelling.closest != NULL)
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "unknown command \"%s\"; did you mean %s?", name,
                         spelling.closest);
    return SNUG_FAIL(error, SNUG_ERR_INVALID, "unknown command \"%s\"; `%s help` lists them", name,
                     cli->program);
}

static snug_result help(snug_cli *cli, const char *topic, snug_error *error)
{
    if (topic == NULL)
        snug_help_overview(cli, commands, SNUG_COUNT(commands));
    else if (command_named(topic) != NULL)
        snug_help_command(cli, command_named(topic));
    else
        return unknown_command(cli, topic, error);
    return SNUG_OK;
}

/* argv[0] is the command's name. */
static snug_result run(snug_cli *cli, const snug_command *command, int argc, char **argv,
                       snug_error *error)
{
    snug_cli_options *options;
    SNUG_KEEP(options, snug_arena_alloc(&cli->arena, 1, command->options_size));
    cli->options = options;
    SNUG_TRY(snug_flags_initialize(command->flags, &cli->arena, options, error));
    SNUG_TRY(snug_flags_parse(command->flags, argc, argv, &cli->arena, options,
                              command->operands ? &cli->operands : NULL, error));
    if (options->wants_help)
        return help(cli, command->name, error);
    cli->now = snug_wall_seconds();
    if (options->now != NULL)
        SNUG_TRY_AT(snug_timestamp_parse(options->now, &cli->now, error), error, "--now");
    return command->run(cli, error);
}

/* As with kubectl, flags may come before the command: this moves the command in front of them. */
static void put_command_first(int argc, char **argv)
{
    for (int i = 2; argv[1][0] == '-' && i < argc; i++) {
        char *word = argv[i];
        if (command_named(word) != NULL) {
            memmove(argv + 2, argv + 1, (size_t)(i - 1) * sizeof *argv);
            argv[1] = word;
        }
    }
}

static snug_result dispatch(snug_cli *cli, int argc, char **argv, snug_error *error)
{
    if (argc < 2)
        return help(cli, NULL, error);
    put_command_first(argc, argv);
    const char *name = snug_equal(argv[1], "--version") ? "version" : argv[1];
    if (snug_equal(name, "help") || snug_equal(name, "--help") || snug_equal(name, "-h"))
        return help(cli, argv[2], error);
    if (name[0] == '-')
        return SNUG_FAIL(error, SNUG_ERR_INVALID, "no command was given; `%s help` lists them",
                         cli->program);
    const snug_command *command = command_named(name);
    return command ? run(cli, command, argc - 1, argv + 1, error)
                   : unknown_command(cli, name, error);
}

static void complain(snug_result result, snug_error *error)
{
    SNUG_SCOPED(snug_page_release) snug_page page = snug_page_for(STDERR_FILENO);
    snug_error_text text;
    page.width = 0;
    snug_page_put(&page, SNUG_BAD, "error: ");
    snug_page_put(&page, SNUG_PLAIN, "%s", snug_error_format(result, error, &text));
    /* If this fails too, only the exit status is left to tell. */
    (void)snug_page_flush(&page, STDERR_FILENO, error);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    snug_log_set_level(SNUG_LOG_OFF);
    const bool is_plugin = argc > 0 && snug_ends_with(argv[0], "kubectl-snug");
    snug_cli cli = { is_plugin ? "kubectl snug" : "snug", .page = snug_page_for(STDOUT_FILENO) };
    snug_error error = { 0 };
    snug_result result = dispatch(&cli, argc, argv, &error);
    if (result == SNUG_OK)
        result = snug_page_flush(&cli.page, STDOUT_FILENO, &error);
    if (result != SNUG_OK)
        complain(result, &error);
    snug_page_release(&cli.page);
    snug_arena_release(&cli.arena);
    return result != SNUG_OK ? EXIT_ERROR : cli.unmet ? EXIT_UNMET : EXIT_FITS;
}
