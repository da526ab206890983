/* clients/go/scheduler/conformance compares random selectors with Kubernetes' own evaluator. */
#include "scheduler/cel/cel.h"

#include <criterion/criterion.h>

#define GPU "device.attributes['gpu.nvidia.com']"
#define MEMORY "device.capacity['gpu.nvidia.com'].memory"

static const snug_cel_field fields[] = {
    { "type", SNUG_CEL_STRING, .text = "gpu" },
    { "productName", SNUG_CEL_STRING, .text = "NVIDIA H100 80GB HBM3" },
    { "driverVersion", SNUG_CEL_VERSION, .text = "570.86.15" },
    { "index", SNUG_CEL_INT, 3 },
    { "links", SNUG_CEL_OTHER },
    { "dra.net/rdma", SNUG_CEL_BOOL, 1 },
    { "memory", SNUG_CEL_QUANTITY, .text = "80Gi" },
};
static const snug_cel_device device = { "gpu.nvidia.com", fields, SNUG_COUNT(fields) };

static void expect(const char *selector, snug_cel_answer want, const char *cause)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    const snug_cel_program *program;
    snug_error why = { 0 };
    cr_assert_eq(snug_cel_compile(&arena, selector, &program), SNUG_OK);
    cr_expect_eq(snug_cel_evaluate(program, &device, &why), want, "%.80s: %s", selector,
                 why.message);
    cr_expect_str_eq(why.message, cause);
}

Test(cel, answers_the_selectors_that_people_write)
{
    const char *const selectors[] = {
        "device.driver == 'gpu.nvidia.com' && " GPU ".type == \"gpu\"",
        "device.attributes[\"dra.net\"].rdma",
        "has(" GPU ".index) && !has(" GPU ".profile)",
        "'dra.net' in device.attributes && !('other' in device.attributes)",
        GPU "['index'] in [1, 3] && " GPU ".index <= 3",
        MEMORY ".compareTo(quantity('40Gi')) >= 0 && " MEMORY " == quantity('81920Mi')",
        GPU ".driverVersion.isGreaterThan(semver('570.9.0'))",
        GPU ".productName.lowerAscii().matches('^.*h100.*$')",
        GPU ".productName.matches(r'(?i)[ah]\\d{3} (40|80)gb')",
        "int(" GPU ".productName.substring(12, 14)) > 40",
        "cel.bind(gpu, " GPU ", gpu.type.startsWith('g') && gpu.index % 2 == 1)",
        "['A100', 'H100'].exists(model, " GPU ".productName.contains(model))",
        GPU ".?profile.orValue('none') == 'none'",
    };
    for (size_t i = 0; i < SNUG_COUNT(selectors); i++)
        expect(selectors[i], SNUG_CEL_TRUE, "");
    expect(GPU ".index == '3'", SNUG_CEL_FALSE, "");
}

Test(cel, an_error_counts_unless_another_operand_decides)
{
    expect(GPU ".model == 'a'", SNUG_CEL_ERROR, "no such key: model");
    expect(GPU ".model == 'a' && true", SNUG_CEL_ERROR, "no such key: model");
    expect(GPU ".model == 'a' && false", SNUG_CEL_FALSE, "");
    expect(GPU ".model == 'a' || true", SNUG_CEL_TRUE, "");
    expect("cel.bind(unused, " GPU ".model, true)", SNUG_CEL_TRUE, "");
    expect(GPU ".type < 2", SNUG_CEL_ERROR, "no such overload: <");
}

Test(cel, names_what_it_leaves_unchecked)
{
    const char *const rows[][2] = {
        { GPU ".type.split('p').size() == 2", "the function \"split\"" },
        { GPU ".index > 1.5", "the syntax at \"1.5\"" },
        { GPU ".type.matches(r'\\pL')", "the regular expression \"\\pL\"" },
        { GPU ".links == 1 || true", "the type of links" },
        { "true || device.driver == 1", "these operands of \"==\"" },
        { "device.driver ==", "an unfinished expression" },
        { "device.driver", "a result that is no bool" },
        { "device.name == 'a'", "the field \"name\"" },
        { "'\xff' == ''", "text that is not UTF-8" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++)
        expect(rows[i][0], SNUG_CEL_UNCHECKED, rows[i][1]);
}

static void expect_nested(const char *before, const char *middle, const char *after, unsigned times,
                          snug_cel_answer want, const char *cause)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (unsigned i = 0; i < 2 * times + 1; i++)
        snug_text_puts(&text, i < times ? before : i == times ? middle : after);
    expect(text.data, want, cause);
}

Test(cel, limits_size_depth_and_work)
{
    const snug_cel_answer unchecked = SNUG_CEL_UNCHECKED;
    expect_nested("false || ", "true", "", 1000, SNUG_CEL_TRUE, "");
    expect_nested("false || ", "true", "", 2000, unchecked, "an expression longer than 10 KiB");
    expect_nested("(", "true", ")", 4000, unchecked, "nesting deeper than 32 levels");
    expect_nested("", GPU ".index", " + 1", 2000, unchecked, "nesting deeper than 32 levels");
    expect_nested("[1, 2, 3, 4].all(x, ", "true", ")", 25, unchecked,
                  "a selector that takes too many steps");
    expect_nested("cel.bind(s, device.driver, ", "s == s", ")", 20, SNUG_CEL_TRUE, "");
    expect("cel.bind(s, string(" GPU ".productName), cel.bind(t, s + s + s + s + s + s, "
           "(t + t + t + t + t + t).size() > 0))",
           unchecked, "strings that are too long");
    expect(GPU ".productName.matches('((.*)*)*x')", SNUG_CEL_FALSE, "");
}
