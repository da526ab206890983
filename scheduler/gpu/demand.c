#include "scheduler/gpu/demand.h"

#include <ctype.h>
#include <strings.h>

enum {
    LONGEST_QUOTE = 64
};

static const struct {
    const char *name;
    snug_demand flag;
} demands[] = {
    { "nvlink", SNUG_DEMAND_NVLINK },
    { "pcie-switch", SNUG_DEMAND_PCIE_SWITCH },
    { "numa", SNUG_DEMAND_NUMA },
    { "nic", SNUG_DEMAND_NIC },
};

static snug_bytes trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (snug_bytes){ start, (size_t)(end - start) };
}

static snug_demand flag_named(snug_bytes word)
{
    for (size_t i = 0; i < SNUG_COUNT(demands); i++) {
        if (strlen(demands[i].name) == word.length &&
            strncasecmp(demands[i].name, word.data, word.length) == 0)
            return demands[i].flag;
    }
    return 0;
}

static snug_result refuse(snug_bytes word, snug_error *error)
{
    const size_t length = word.length < LONGEST_QUOTE ? word.length : LONGEST_QUOTE;
    return SNUG_FAIL(error, SNUG_ERR_INVALID,
                     "unknown demand \"%.*s\"; use nvlink, pcie-switch, numa or nic",
                     (int)snug_utf8_prefix(word.data, length), word.data);
}

snug_result snug_demand_parse(const char *text, snug_demand *demand, snug_error *error)
{
    snug_demand all = 0;
    while (*text != '\0') {
        const char *end = text + strcspn(text, ",");
        const snug_bytes word = trimmed(text, end);
        const snug_demand flag = flag_named(word);
        if (flag == 0 && word.length > 0)
            return refuse(word, error);
        all |= flag;
        text = end + (*end == ',');
    }
    *demand = all;
    return SNUG_OK;
}

void snug_demand_format(snug_text *out, snug_demand demand)
{
    const char *separator = "";
    snug_text_puts(out, "");
    for (size_t i = 0; i < SNUG_COUNT(demands); i++) {
        if (demand & demands[i].flag) {
            snug_text_printf(out, "%s%s", separator, demands[i].name);
            separator = ",";
        }
    }
}
