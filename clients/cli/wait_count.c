#include <inttypes.h>
#include <stdlib.h>

#include "clients/cli/phrase.h"
#include "clients/cli/wait.h"
#include "scheduler/codec/wire.h"
#include "scheduler/pool/node_template.h"

static uint64_t free_units(const snug_node *node)
{
    const snug_amounts all = node->machine->allocatable;
    uint64_t units = 0;
    for (size_t slot = SNUG_FIXED_SLOTS; slot < all.count; slot++)
        if (snug_is_gpu_resource(all.items[slot].resource->text))
            units += (uint64_t)(all.items[slot].resource == node->machine->gpus.resource
                                    ? snug_node_gpu_room(node)
                                    : snug_node_room(node, slot));
    return units;
}

static snug_result describe(const snug_arrival *arrival, snug_arena *arena,
                            Snug__Cli__Progress *progress)
{
    static const char *const states[] = { [SNUG_NODE_READY] = "ready",
                                          [SNUG_NODE_STARTING] = "starting",
                                          [SNUG_NODE_BROKEN] = "broken",
                                          [SNUG_NODE_DRAINING] = "draining" };
    const bool is_up = arrival->node != NULL && arrival->state == SNUG_NODE_READY;
    progress->state =
        is_up && arrival->expected->cordoned ? "cordoned" : (char *)states[arrival->state];
    progress->stage = (char *)snug_stage_name(arrival->stage);
    progress->detail = (char *)arrival->detail;
    SNUG_KEEP(progress->name, snug_arena_strdup(arena, arrival->name));
    if (is_up && snug_node_uses_dra(arrival->node) && !arrival->node->machine->gpus.by_dra)
        progress->detail = "its ResourceSlices list no whole GPU";
    else if (is_up)
        SNUG_KEEP(
            progress->detail,
            snug_arena_printf(
                arena, "%s, %" PRIu64 " free",
                snug_counted((uint64_t)snug_gpu_units(arrival->expected->allocatable), "GPU").text,
                free_units(arrival->node)));
    return SNUG_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(Snug__Cli__Progress *const *)a)->name,
                  (*(Snug__Cli__Progress *const *)b)->name);
}

snug_result snug_wait_count(const snug_cluster *cluster, snug_startup_clock clock,
                            bool include_used, snug_arena *arena, Snug__Cli__WaitReport *report,
                            bool *any_shows, snug_error *error)
{
    snug_scope scope = snug_scope_borrowing(&cluster->symbols, arena);
    snug_pools pools;
    snug_readiness readiness;
    SNUG_TRY(snug_pools_read(cluster, NULL, &scope, &pools, error));
    SNUG_TRY(snug_readiness_assess(cluster, &pools, clock, &scope, &readiness, error));
    snug_sum gpus = 0;
    *any_shows = false;
    for (size_t i = 0; i < readiness.count; i++) {
        const snug_arrival *each = &readiness.items[i];
        const int64_t units = snug_gpu_units(each->expected->allocatable);
        if (units == 0 && !(each->node != NULL && snug_node_uses_dra(each->node)))
            continue;
        *any_shows |= each->node != NULL && snug_gpu_units(each->node->machine->allocatable) > 0;
        if (each->node != NULL && each->state == SNUG_NODE_READY && !each->expected->cordoned)
            gpus += include_used ? (uint64_t)units : free_units(each->node);
        Snug__Cli__Progress *progress;
        SNUG_KEEP(progress, snug_message_new(&snug__cli__progress__descriptor, arena));
        SNUG_TRY(describe(each, arena, progress));
        SNUG_PUSH(arena, report->nodes, report->n_nodes, progress);
    }
    report->gpus = gpus < UINT32_MAX ? (uint32_t)gpus : UINT32_MAX;
    if (report->n_nodes > 0)
        qsort(report->nodes, report->n_nodes, sizeof *report->nodes, by_name);
    return SNUG_OK;
}
