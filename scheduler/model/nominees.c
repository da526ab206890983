#include "scheduler/model/nominees.h"

#include "scheduler/model/handout.h"

/* Whose GPUs a nominee counts on, from the surest to the least sure. */
typedef enum horizon {
    AS_IT_IS,
    ONCE_LEFT,    /* the pods that are leaving */
    ONCE_EVICTED, /* and those of lower priority */
    ONCE_EMPTY,
} horizon;

static bool stays(const snug_claim *claim, const snug_pod *nominee, horizon when)
{
    return when < ONCE_EMPTY && (when < ONCE_LEFT || !snug_is_leaving(claim)) &&
           (when < ONCE_EVICTED || claim->stuck || claim->pod->priority >= nominee->priority);
}

/* The GPUs that would have room for the nominee at this place in line, after those before it. */
static snug_gpu_mask open_to(const snug_node *node, size_t place, horizon when)
{
    const snug_pod *nominee = node->nominees.items[place]->pod;
    const unsigned need = nominee->gpu.percent != 0 ? nominee->gpu.percent : SNUG_WHOLE_GPU;
    unsigned booked[SNUG_MAX_GPUS] = { 0 };
    snug_gpu_mask open = snug_node_working_gpus(node);
    for (size_t i = 0; i < place + node->claims.count; i++) {
        const snug_claim *claim =
            i < place ? node->nominees.items[i] : node->claims.items[i - place];
        if (i >= place && !stays(claim, nominee, when))
            continue;
        SNUG_EACH_GPU (gpu, claim->gpus) {
            booked[gpu] += claim->pod->gpu.percent != 0 ? claim->pod->gpu.percent : SNUG_WHOLE_GPU;
            if (booked[gpu] + need > SNUG_WHOLE_GPU)
                open &= ~snug_gpu_bit(gpu);
        }
    }
    return open;
}

static snug_gpu_mask awaited(const snug_node *node, size_t place)
{
    const snug_claim *nominee = node->nominees.items[place];
    const snug_gpu_ask *ask = &nominee->pod->gpu;
    if ((nominee->stated & ~node->machine->gpus.all) != 0)
        return 0;
    if (snug_gpu_count(nominee->stated) == ask->count &&
        (nominee->stated & ~open_to(node, place, ONCE_EMPTY)) == 0)
        return nominee->stated;

    /* Whole GPUs cannot be picked before it is known who is evicted. */
    const horizon last = ask->percent != 0 ? ONCE_EVICTED : ONCE_LEFT;
    for (horizon when = AS_IT_IS; when <= last; when++) {
        const snug_gpu_mask gpus = snug_handout(NULL, node, ask, open_to(node, place, when)).gpus;
        if (gpus != 0)
            return gpus;
    }
    /* A nomination can be seen before its victims are. Until then, any free GPU may be needed. */
    const snug_gpu_mask at_most = open_to(node, place, ONCE_EVICTED);
    const snug_topology *topology = node->machine->gpus.topology;
    if (ask->count > snug_gpu_count(at_most) ||
        snug_gpu_choose(NULL, topology, at_most, (unsigned)ask->count, ask->demand).gpus == 0)
        return 0;
    return open_to(node, place, ONCE_LEFT);
}

void snug_nominees_assign(snug_node *node)
{
    snug_claim **nominees = node->nominees.items;
    for (size_t i = 1; i < node->nominees.count; i++) {
        for (size_t j = i; j > 0 && nominees[j]->pod->priority > nominees[j - 1]->pod->priority;
             j--) {
            snug_claim *stronger = nominees[j];
            nominees[j] = nominees[j - 1];
            nominees[j - 1] = stronger;
        }
    }
    for (size_t i = 0; i < node->nominees.count; i++)
        nominees[i]->gpus =
            snug_machine_places(node->machine, &nominees[i]->pod->gpu) ? awaited(node, i) : 0;
}
