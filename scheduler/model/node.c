#include "scheduler/model/node.h"

#include "scheduler/model/handout.h"
#include "scheduler/model/nominees.h"
#include "scheduler/model/share.h"

static void count_request(snug_node *node, const snug_pod *pod, int sign)
{
    const snug_amounts allocatable = node->machine->allocatable;
    for (size_t i = 0; i < pod->request.count; i++) {
        const size_t slot = snug_amounts_slot(allocatable, pod->request.items[i].resource);
        if (slot < allocatable.count)
            node->requested[slot] += (snug_sum)sign * pod->request.items[i].value;
    }
}

static bool holds_indices(const snug_node *node, const snug_claim *claim)
{
    return snug_machine_places(node->machine, &claim->pod->gpu);
}

void snug_node_take_gpus(snug_node *node, const snug_gpu_ask *ask, snug_gpu_mask gpus)
{
    if (ask->percent != 0) {
        snug_share_take(node, gpus, ask->percent);
    } else {
        node->taken |= gpus;
        node->shared &= ~gpus;
    }
}

static void take(snug_node *node, const snug_claim *claim, snug_gpu_mask gpus)
{
    snug_node_take_gpus(node, &claim->pod->gpu, gpus);
}

/* Failed ones too: a pod keeps a GPU that fails under it. */
static snug_gpu_mask unheld(const snug_node *node)
{
    return node->machine->gpus.all & ~node->taken;
}

static bool could_hold(const snug_node *node, const snug_claim *claim, snug_gpu_mask gpus)
{
    const snug_gpu_ask *ask = &claim->pod->gpu;
    const snug_gpu_mask free = ask->percent != 0
                                   ? snug_share_holders(node, node->machine->gpus.all, ask->percent)
                                   : unheld(node);
    return snug_gpu_count(gpus) == ask->count && (gpus & ~free) == claim->seen;
}

static snug_gpu_mask best_set(const snug_node *node, int64_t count, snug_gpu_mask free,
                              snug_demand demand)
{
    if (count > snug_gpu_count(free))
        return 0;
    return snug_gpu_choose(NULL, node->machine->gpus.topology, free, (unsigned)count, demand).gpus;
}

/* A pod whose GPUs an enforcing agent gave to another gets that one's in return. */
static snug_gpu_mask vacated(const snug_node *node, const snug_claim *claim)
{
    if (!snug_node_is(node, SNUG_AGENT_ENFORCE) || claim->stated == 0 || claim->seen != 0)
        return 0;
    snug_gpu_mask left = claim->stated;
    for (size_t i = 0; i < node->claims.count; i++) {
        const snug_claim *other = node->claims.items[i];
        if (other->seen != 0 && other->seen != other->stated &&
            other->pod->gpu.percent == claim->pod->gpu.percent &&
            could_hold(node, claim, other->stated))
            return other->stated;
        left |= other->seen != 0 ? other->stated : 0;
    }
    return claim->pod->gpu.percent ? 0
                                   : best_set(node, claim->pod->gpu.count, left & unheld(node), 0);
}

/* A share that no GPU has room for is on one all the same, and the emptiest is the likeliest. */
static snug_gpu_mask assume_share(const snug_node *node, const snug_claim *claim)
{
    snug_gpu_mask gpu = vacated(node, claim);
    if (gpu == 0 && could_hold(node, claim, claim->gpus))
        return claim->gpus;
    if (gpu == 0)
        gpu = snug_share_fullest(
            node, snug_share_holders(node, snug_node_working_gpus(node), claim->pod->gpu.percent));
    for (unsigned room = claim->pod->gpu.percent; gpu == 0 && room > 0; room--)
        gpu = snug_share_fullest(node, snug_share_holders(node, node->machine->gpus.all, room));
    return gpu;
}

/* A guess stands for as long as it can, so that the books do not shift under other pods. */
static snug_gpu_mask assume(const snug_node *node, const snug_claim *claim)
{
    if (claim->pod->gpu.percent != 0)
        return assume_share(node, claim);
    if (could_hold(node, claim, claim->gpus))
        return claim->gpus;
    const int64_t missing = claim->pod->gpu.count - snug_gpu_count(claim->seen);
    snug_gpu_mask gpus = vacated(node, claim);
    if (gpus == 0)
        gpus = best_set(node, missing, snug_node_free_gpus(node), 0);
    if (gpus == 0)
        gpus = best_set(node, missing, unheld(node), 0);
    return claim->seen | (gpus ? gpus : unheld(node));
}

/* What the agent has seen outranks every annotation. */
static void assign_seen(snug_node *node, snug_claim *claim)
{
    const snug_holding *holding = holds_indices(node, claim)
                                      ? snug_agent_report_holding(node->report, claim->pod->key)
                                      : NULL;
    const bool credible = holding != NULL && snug_gpu_count(holding->gpus) <= claim->pod->gpu.count;
    claim->seen = credible ? holding->gpus : 0;
    take(node, claim, claim->seen);
    /* The agent hands over whatever the kubelet names, which need not be what snug wanted. */
    claim->enforced =
        credible && holding->enforced && (claim->stated == 0 || claim->stated == claim->seen) &&
        snug_gpu_meets(node->machine->gpus.topology, claim->seen, claim->pod->gpu.demand);
    if (snug_is_confirmed(claim)) {
        claim->gpus = claim->seen;
        claim->assumed = false;
    }
}

static void assign_stated(snug_node *node, snug_claim_state state)
{
    for (size_t i = 0; i < node->claims.count; i++) {
        snug_claim *claim = node->claims.items[i];
        if (claim->state != state || !holds_indices(node, claim) || snug_is_confirmed(claim))
            continue;
        claim->assumed = !could_hold(node, claim, claim->stated) ||
                         (claim->pod->gpu.percent != 0 && snug_handout_displaced(node, claim));
        if (!claim->assumed)
            take(node, claim, claim->gpus = claim->stated);
    }
}

static void assign_gpus(snug_node *node)
{
    node->taken = node->shared = 0;
    for (size_t i = 0; i < node->claims.count; i++)
        assign_seen(node, node->claims.items[i]);
    assign_stated(node, SNUG_CLAIM_BOUND);
    assign_stated(node, SNUG_CLAIM_BINDING);
    assign_stated(node, SNUG_CLAIM_RESERVED);
    for (size_t i = 0; i < node->claims.count; i++) {
        snug_claim *claim = node->claims.items[i];
        if (!holds_indices(node, claim)) {
            claim->gpus = 0;
            claim->assumed = false;
        } else if (claim->assumed) {
            take(node, claim, claim->gpus = assume(node, claim));
        }
    }
}

/* An agent that crashes, or is removed together with its account, cannot say so itself. */
static bool has_lost_agent(const snug_node *node)
{
    if (node->report == NULL || node->report->agent_pod == NULL)
        return false;
    for (size_t i = 0; i < node->claims.count; i++) {
        const snug_pod *pod = node->claims.items[i]->pod;
        if (snug_equal(pod->key, node->report->agent_pod))
            return pod->terminating || !pod->ready;
    }
    return true;
}

void snug_node_derive(snug_node *node)
{
    if (node->machine == NULL)
        return;
    memset(node->requested, 0, node->machine->allocatable.count * sizeof *node->requested);
    node->reservations = 0;
    for (size_t i = 0; i < node->claims.count; i++) {
        count_request(node, node->claims.items[i]->pod, +1);
        node->reservations += node->claims.items[i]->state == SNUG_CLAIM_RESERVED;
    }
    node->agent_is_gone = has_lost_agent(node);
    assign_gpus(node);
    snug_nominees_assign(node);
}

static snug_result copy_claims(snug_claims *claims, size_t spare, snug_arena *arena)
{
    snug_claim **items;
    claims->capacity = claims->count + spare;
    SNUG_NEW(arena, items, claims->capacity);
    for (size_t i = 0; i < claims->count; i++)
        items[i] = claims->items[i];
    claims->items = items;
    return SNUG_OK;
}

snug_result snug_node_copy(const snug_node *node, snug_arena *arena, snug_node **copy)
{
    SNUG_NEW(arena, *copy, 1);
    **copy = *node;
    SNUG_TRY(copy_claims(&(*copy)->claims, node->nominees.count, arena));
    SNUG_TRY(copy_claims(&(*copy)->nominees, 0, arena));
    if (node->machine == NULL)
        return SNUG_OK;
    const size_t slots = node->machine->allocatable.count;
    SNUG_NEW(arena, (*copy)->requested, slots);
    memcpy((*copy)->requested, node->requested, slots * sizeof *node->requested);
    return SNUG_OK;
}

snug_result snug_node_add(snug_node *copy, snug_claim *claim, snug_arena *arena)
{
    SNUG_TRY(snug_claims_reserve(&copy->claims, arena));
    copy->claims.items[copy->claims.count++] = claim;
    count_request(copy, claim->pod, +1);
    take(copy, claim, claim->gpus);
    return SNUG_OK;
}

void snug_node_remove(snug_node *copy, const snug_claim *claim)
{
    snug_claims_remove(&copy->claims, claim->pod);
    count_request(copy, claim->pod, -1);
    if (claim->pod->gpu.resource == NULL)
        return;
    /* Not a plain subtraction: a nominee and its victim hold the same GPUs. */
    copy->taken = copy->shared = 0;
    for (size_t i = 0; i < copy->claims.count; i++)
        take(copy, copy->claims.items[i], copy->claims.items[i]->gpus);
}

int64_t snug_node_gpu_room(const snug_node *node)
{
    const snug_machine_gpus *gpus = &node->machine->gpus;
    if (gpus->resource == NULL)
        return 0;
    int64_t room = snug_node_room(node, gpus->slot);
    if (node->shared != 0) {
        room -= snug_gpu_count(node->shared & snug_node_working_gpus(node));
        room = room > 0 ? room : 0;
    }
    const int64_t free = snug_gpu_count(snug_node_free_gpus(node));
    return gpus->source == SNUG_SOURCE_SLICED || room < free ? room : free;
}

bool snug_node_uses_dra(const snug_node *node)
{
    return node->machine->gpus.resource == NULL &&
           (node->dra_slices > 0 || node->machine->runs_dra_driver);
}
