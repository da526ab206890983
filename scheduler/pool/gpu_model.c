#include "scheduler/pool/gpu_model.h"

#include <ctype.h>

#include "scheduler/pool/node_template.h"

static const char *stated_model(const snug_machine *machine, const snug_instance_type *type)
{
    static const char *const labels[] = { "nvidia.com/gpu.product", "amd.com/gpu.product-name",
                                          "cloud.google.com/gke-accelerator" };
    for (size_t i = 0; i < SNUG_COUNT(labels); i++) {
        const char *value = snug_machine_label(machine, labels[i]);
        if (!snug_is_empty(value))
            return value;
    }
    for (size_t i = 0; machine->devices != NULL && i < machine->devices->count; i++) {
        const snug_device *device = &machine->devices->items[i];
        const snug_cel_field *name = snug_device_attribute(device, "productName");
        if (device->is_of_gpu && name != NULL && !snug_is_empty(name->text))
            return name->text;
    }
    if (type != NULL && !snug_is_empty(type->gpu_product))
        return type->gpu_product;
    return type != NULL && !snug_is_empty(type->gpu_model) ? type->gpu_model : SNUG_UNKNOWN_MODEL;
}

char *snug_gpu_model_of(const snug_machine *machine, const snug_instance_type *type,
                        snug_arena *arena)
{
    static const char *const suffixes[] = { "-MIG-", "-SHARED" };
    char *model = snug_arena_strdup(arena, stated_model(machine, type));
    for (size_t i = 0; model != NULL && i < SNUG_COUNT(suffixes); i++) {
        char *suffix = strstr(model, suffixes[i]);
        if (suffix != NULL && suffix != model)
            *suffix = '\0';
    }
    /* As GPU Feature Discovery writes it, so that nodes with and without DRA add up. */
    for (char *at = model; at != NULL && *at != '\0'; at++)
        if (*at == ' ')
            *at = '-';
    return model;
}

static int fold(char letter)
{
    return letter == ' ' || letter == '_' ? '-' : tolower((unsigned char)letter);
}

bool snug_gpu_model_matches(const char *model, const char *words)
{
    for (const char *start = model; *start != '\0'; start++) {
        if (start != model && fold(start[-1]) != '-')
            continue;
        size_t length = 0;
        while (words[length] != '\0' && fold(start[length]) == fold(words[length]))
            length++;
        if (words[length] == '\0' && (start[length] == '\0' || fold(start[length]) == '-'))
            return true;
    }
    return false;
}
