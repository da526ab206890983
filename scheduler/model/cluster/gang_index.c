#include "scheduler/model/cluster/gang_index.h"

#include <utlist.h>

static snug_gang_records *find(const snug_cluster *cluster, snug_symbol group)
{
    return group ? snug_table_find(&cluster->gangs, &group, sizeof(snug_symbol)) : NULL;
}

static snug_symbol group_of(const snug_pod *pod)
{
    return pod && pod->gang ? pod->gang->group : NULL;
}

const snug_record *snug_gang_index_first(const snug_cluster *cluster, snug_symbol group)
{
    const snug_gang_records *records = find(cluster, group);
    return records ? records->first : NULL;
}

snug_result snug_gang_index_reserve(snug_cluster *cluster, const snug_pod *pod)
{
    if (group_of(pod) == NULL || find(cluster, group_of(pod)) != NULL)
        return SNUG_OK;
    snug_gang_records *records;
    SNUG_KEEP(records, calloc(1, sizeof *records));
    records->group = group_of(pod);
    const snug_result result =
        snug_table_add(&cluster->gangs, &records->entry, &records->group, sizeof(snug_symbol));
    if (result != SNUG_OK)
        free(records);
    return result; /* NOLINT(clang-analyzer-unix.Malloc): the table keeps it */
}

void snug_gang_index_unreserve(snug_cluster *cluster, const snug_pod *pod)
{
    snug_gang_records *records = find(cluster, group_of(pod));
    if (records != NULL && records->first == NULL) {
        snug_table_remove(&cluster->gangs, &records->entry);
        free(records);
    }
}

void snug_gang_index_move(snug_cluster *cluster, snug_record *record, const snug_pod *from,
                          const snug_pod *to)
{
    if (group_of(from) == group_of(to))
        return;
    snug_gang_records *left = find(cluster, group_of(from)), *joined = find(cluster, group_of(to));
    if (left != NULL) {
        DL_DELETE2(left->first, record, prev_in_gang, next_in_gang);
        snug_gang_index_unreserve(cluster, from);
    }
    if (joined != NULL)
        DL_APPEND2(joined->first, record, prev_in_gang, next_in_gang);
}
