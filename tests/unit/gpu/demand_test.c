#include "scheduler/gpu/demand.h"

#include <criterion/criterion.h>

Test(gpu_demand, reads_lists_however_spaced)
{
    const struct {
        const char *name, *text, *want;
    } rows[] = {
        { "nothing", "", "" },
        { "only separators", " , ,", "" },
        { "one", "pcie-switch", "pcie-switch" },
        { "all, out of order", "numa,pcie-switch,nvlink", "nvlink,pcie-switch,numa" },
        { "spaces and a block scalar's line break", " nvlink ,\tnuma\n", "nvlink,numa" },
        { "upper case", "NVLink,NUMA", "nvlink,numa" },
        { "repeats and empty items", "numa,,numa,", "numa" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
        snug_demand demand = SNUG_DEMAND_NUMA;
        snug_error error = { 0 };
        cr_expect_eq(snug_demand_parse(rows[i].text, &demand, &error), SNUG_OK, "%s", rows[i].name);
        snug_demand_format(&text, demand);
        cr_expect_str_eq(text.data, rows[i].want, "%s", rows[i].name);
    }
}

Test(gpu_demand, names_a_misspelt_word_and_the_valid_ones)
{
    const struct {
        const char *text, *quoted;
    } rows[] = {
        { "nvlnk", "\"nvlnk\"" },
        { "numa, pcie ", "\"pcie\"" },
        { "nvlinks", "\"nvlinks\"" },
        { "nvlink numa", "\"nvlink numa\"" },
    };
    for (size_t i = 0; i < SNUG_COUNT(rows); i++) {
        snug_demand demand;
        snug_error error = { 0 };
        cr_expect_eq(snug_demand_parse(rows[i].text, &demand, &error), SNUG_ERR_INVALID);
        cr_expect(strstr(error.message, rows[i].quoted), "%s", error.message);
        cr_expect(strstr(error.message, "nvlink, pcie-switch, numa or nic"), "%s", error.message);
    }
}

Test(gpu_demand, shortens_a_long_word_between_characters)
{
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    for (int i = 0; i < 400; i++)
        snug_text_puts(&text, "\xe2\x82\xac");
    snug_demand demand;
    snug_error error = { 0 };
    cr_assert_eq(snug_demand_parse(text.data, &demand, &error), SNUG_ERR_INVALID);
    cr_expect(snug_ends_with(error.message, "or nic"));
    cr_expect_eq(snug_utf8_prefix(error.message, strlen(error.message)), strlen(error.message));
}
