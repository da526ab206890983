/*
 * The writes by which a gang makes room or is rolled back. One batch is under way at a time, on an
 * API worker, and it ends once the watch shows it: so no two gangs count on the same victims.
 */
#pragma once

#include "server/service/tracked_gangs.h"

/* All of these need the gangs' lock. The models may be of a snapshot. */

/* Whether a batch for this gang could begin now. Otherwise the two below do nothing. */
bool snug_gang_may_evict(const snug_tracked_gangs *gangs, const snug_tracked_gang *gang);

typedef struct snug_member_hold {
    const snug_pod *pod;
    const char *node; /* NULL removes the hold */
    snug_gpu_mask gpus;
} snug_member_hold;

snug_result snug_write_holds(snug_service *service, snug_tracked_gang *gang,
                             const snug_member_hold *holds, size_t count);

/* Evicts all the victims or, if a dry run refuses one, none. `member` must stay pending. */
snug_result snug_evict_for_gang(snug_service *service, snug_tracked_gang *gang,
                                const snug_pod *member, snug_assignments victims);

/* Evicts those of the bound members that carry the id of the gang's open commit. */
snug_result snug_roll_back_gang(snug_service *service, snug_tracked_gang *gang,
                                const snug_gang *model);
