/* Any text compiles, and an answer stays the same in parentheses and turns around under `!`. */
#include "scheduler/cel/cel.h"
#include "tests/fuzz/fuzz.h"

static snug_cel_answer answer(const char *before, const char *selector, const char *after)
{
    static const snug_cel_field fields[] = {
        { "s", SNUG_CEL_STRING, .text = "NVIDIA H100 80GB" },
        { "v", SNUG_CEL_VERSION, .text = "1.2.3-rc.1" },
        { "i", SNUG_CEL_INT, INT64_MIN },
        { "d/b", SNUG_CEL_BOOL, 1 },
        { "o", SNUG_CEL_OTHER },
        { "q", SNUG_CEL_QUANTITY, .text = "80Gi" },
    };
    const snug_cel_device device = { "d", fields, SNUG_COUNT(fields) };
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const char *text = snug_arena_printf(&arena, "%s%s%s", before, selector, after);
    const snug_cel_program *program = NULL;
    HOLDS(text != NULL && snug_cel_compile(&arena, text, &program) == SNUG_OK);
    snug_error why = { 0 };
    const snug_cel_answer result = snug_cel_evaluate(program, &device, &why);
    const size_t length = strlen(why.message);
    HOLDS((length > 0) == (result == SNUG_CEL_ERROR || result == SNUG_CEL_UNCHECKED));
    HOLDS(snug_utf8_prefix(why.message, length) == length);
    HOLDS(snug_cel_unsupported(program) == NULL || result == SNUG_CEL_UNCHECKED);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_text_append(&text, data, size);
    const char *selector = snug_text_bytes(&text).data;
    const snug_cel_answer plain = answer("", selector, "");
    if (plain == SNUG_CEL_UNCHECKED)
        return 0;
    /* Either may pass a limit that the selector alone does not. */
    const snug_cel_answer same = answer("(", selector, "\n)"),
                          other = answer("!(", selector, "\n)");
    HOLDS(same == SNUG_CEL_UNCHECKED || same == plain);
    HOLDS(other == SNUG_CEL_UNCHECKED || other == (plain == SNUG_CEL_ERROR ? plain : !plain));
    return 0;
}
