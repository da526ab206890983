#include "scheduler/rules/groups.h"

snug_result snug_group_as_one(const void *state SNUG_UNUSED, snug_groups *groups SNUG_UNUSED)
{
    return SNUG_OK;
}

snug_result snug_group_by_machine_type(const void *state SNUG_UNUSED, snug_groups *groups)
{
    groups->of = groups->columns->machine_type;
    groups->range = groups->columns->machine_types.count;
    return SNUG_OK;
}

snug_result snug_group_by_gpu_kind(const void *state SNUG_UNUSED, snug_groups *groups)
{
    groups->of = groups->columns->gpu_kind;
    groups->range = groups->columns->gpu_kinds.count + 1;
    return SNUG_OK;
}

snug_result snug_group_by_gpu_state(const void *state SNUG_UNUSED, snug_groups *groups)
{
    groups->of = groups->columns->gpu_state;
    groups->range = groups->columns->gpu_states.count + 1;
    return SNUG_OK;
}

static bool is_split_by(const snug_groups *groups, snug_symbol key)
{
    for (size_t i = 0; i < groups->key_count; i++)
        if (groups->keys[i] == key)
            return true;
    return false;
}

snug_result snug_groups_split(snug_groups *groups, snug_symbol key)
{
    const snug_label_column *column = snug_label_column_find(&groups->columns->labels, key);
    if (column == NULL || groups->all_alone || is_split_by(groups, key))
        return SNUG_OK;
    SNUG_PUSH(groups->arena, groups->keys, groups->key_count, key);
    const uint32_t values = snug_label_column_range(column);
    const uint64_t range = 1 + (uint64_t)(groups->of ? groups->range - 1 : 1) * values;
    /* With about as many groups as nodes, as for a host name, there is nothing to gain. */
    groups->all_alone = range > 64 + groups->nodes->size / 2;
    if (groups->all_alone)
        return SNUG_OK;
    uint32_t *of;
    SNUG_NEW(groups->arena, of, groups->nodes->size);
    /* For every node, since that is vector code and picking some out is not. */
    snug_label_column_copy(column, of, groups->nodes->size);
    for (size_t id = 0, size = groups->nodes->size; id < size; id++)
        of[id] += 1 + (groups->of ? groups->of[id] - 1 : 0) * values;
    groups->of = of;
    groups->range = (uint32_t)range;
    return SNUG_OK;
}

snug_result snug_groups_split_for(snug_groups *groups, const snug_selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        groups->all_alone |= selector->requirements[i].on_name;
        SNUG_TRY(snug_groups_split(groups, selector->requirements[i].key));
    }
    return SNUG_OK;
}
