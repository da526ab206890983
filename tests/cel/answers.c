/*
 * Evaluates selectors for the test that compares snug with Kubernetes. Its input is records of
 * three NUL-terminated strings: ("device", driver, shareable) starts a device, (type, name, value)
 * adds a field to it, and ("selector", expression, "") prints a line with the answer.
 */
#include <stdio.h>
#include <stdlib.h>

#include "scheduler/cel/cel.h"

static const char *const kinds[] = { "other", "int", "bool", "string", "version", "quantity" };
static const char *const answers[] = { "false", "true", "error", "unchecked" };

static const char *read_string(snug_arena *arena)
{
    char *line = NULL;
    const bool found = getdelim(&line, &(size_t){ 0 }, '\0', stdin) > 0;
    const char *copy = found ? snug_arena_strdup(arena, line) : NULL;
    free(line);
    return copy;
}

static snug_result answer(const char *expression, const snug_cel_device *device)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_cel_program *program;
    SNUG_TRY(snug_cel_compile(&arena, expression, &program));
    puts(answers[snug_cel_evaluate(program, device, NULL)]);
    return SNUG_OK;
}

static snug_result run(snug_arena *arena)
{
    snug_cel_device device = { "" };
    snug_cel_field *fields = NULL;
    for (const char *type; (type = read_string(arena)) != NULL;) {
        const char *name = read_string(arena), *value = read_string(arena);
        SNUG_ENSURE(name != NULL && value != NULL, SNUG_ERR_INVALID);
        if (snug_equal(type, "selector"))
            SNUG_TRY(answer(name, &device));
        if (snug_equal(type, "device")) {
            fields = NULL;
            device = (snug_cel_device){ name, .allow_multiple_allocations = value[0] == '1' };
        }
        for (size_t kind = 0; kind < SNUG_COUNT(kinds); kind++) {
            if (snug_equal(type, kinds[kind]))
                SNUG_PUSH(arena, fields, device.field_count,
                          (snug_cel_field){ name, kind, strtoll(value, NULL, 10), value });
        }
        device.fields = fields;
    }
    return SNUG_OK;
}

int main(void)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    return run(&arena) == SNUG_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
