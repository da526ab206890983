#include "scheduler/simulate/arrivals.h"

int64_t snug_gpu_demand(const snug_gpu_ask *ask)
{
    /* No node has as many, and sums must not overflow. */
    const int64_t count = ask->count < UINT16_MAX ? ask->count : UINT16_MAX;
    return ask->percent != 0 ? ask->percent : SNUG_WHOLE_GPU * count;
}

snug_result snug_listed_pods_compile(snug_pod_list pods, snug_arena *arena, snug_listed_pods *list,
                                     snug_error *error)
{
    const snug_table no_symbols = { 0 };
    snug_scope lasting = snug_scope_borrowing(&no_symbols, arena);
    SNUG_NEW(arena, list->items, pods.count);
    for (list->count = 0; list->count < pods.count; list->count++) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        snug_scope scope = snug_scope_borrowing(&no_symbols, &scratch);
        snug_pod pod;
        SNUG_TRY(snug_pod_compile(&scope, pods.items[list->count], &pod, error));
        snug_listed_pod *listed = &list->items[list->count];
        *listed = (snug_listed_pod){
            .message = pods.items[list->count],
            .cpu = pod.request.items[SNUG_SLOT_CPU].value,
            .demand = snug_gpu_demand(&pod.gpu),
            .ask = { .count = pod.gpu.count, .percent = pod.gpu.percent, .demand = pod.gpu.demand },
        };
        if (pod.gpu.resource != NULL)
            SNUG_TRY(snug_intern(&lasting, pod.gpu.resource->text, &listed->ask.resource));
    }
    return SNUG_OK;
}

snug_result snug_arrivals_draw(snug_listed_pods list, int64_t demand, snug_rng *rng,
                               snug_arena *arena, snug_arrivals *arrivals, snug_error *error)
{
    int64_t listed = 0;
    for (size_t i = 0; i < list.count; i++)
        listed += list.items[i].demand;
    SNUG_REQUIRE(listed > 0, error, "--load", "no pod asks for a GPU, so no load can be reached");
    size_t *shuffled;
    SNUG_TRY(snug_shuffle(rng, list.count, arena, &shuffled));
    /* To cut a shuffled list short is to drop pods at random. */
    for (*arrivals = (snug_arrivals){ 0 };;) {
        const size_t next = arrivals->count < list.count ? shuffled[arrivals->count]
                                                         : snug_random_below(rng, list.count);
        demand -= list.items[next].demand;
        if (demand < 0)
            return SNUG_OK;
        SNUG_REQUIRE(arrivals->count < SNUG_MOST_ARRIVALS, error, "--load",
                     "it takes more than %d pods to reach that", SNUG_MOST_ARRIVALS);
        SNUG_PUSH(arena, arrivals->items, arrivals->count, next);
    }
}
