/* The ledger's records, pending ones too, by the `group` of their pods' gang marks. */
#pragma once

#include "scheduler/model/cluster/ledger.h"

/* An entry of cluster->gangs. */
typedef struct snug_gang_records {
    snug_entry entry;
    snug_symbol group;
    snug_record *first; /* of a list through `next_in_gang` */
} snug_gang_records;

/* The first record of the group, or NULL. */
const snug_record *snug_gang_index_first(const snug_cluster *cluster, snug_symbol group);

/* Makes room for a move to this pod. Follow it with that move, or else undo it. */
snug_result snug_gang_index_reserve(snug_cluster *cluster, const snug_pod *pod);
void snug_gang_index_unreserve(snug_cluster *cluster, const snug_pod *pod);

/* Files a record whose pod changes from one version to another. Either may be NULL. */
void snug_gang_index_move(snug_cluster *cluster, snug_record *record, const snug_pod *from,
                          const snug_pod *to);
