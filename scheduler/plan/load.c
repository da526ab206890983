#include "scheduler/plan/load.h"

#include <stdlib.h>

#include "scheduler/model/node/device_search.h"
#include "scheduler/model/node/handout.h"
#include "scheduler/plan/displace.h"

snug_result snug_room_init(snug_room *room, snug_problem *problem, snug_arena *arena)
{
    *room = (snug_room){ problem };
    SNUG_NEW(arena, room->left, problem->resource_count);
    return SNUG_OK;
}

void snug_room_open(snug_room *room, const snug_plan_offer *offer, const snug_pod_type *lead,
                    uint32_t victims)
{
    const snug_problem *problem = room->problem;
    room->use = (snug_room_use){ { offer->node.machine } };
    for (size_t r = 0; r < problem->resource_count; r++)
        room->left[r] =
            snug_amounts_get(room->use.gpus.machine->allocatable, problem->resources[r]);
    for (size_t i = 0; i < offer->node.assignments.count; i++) {
        const snug_assignment *assignment = offer->node.assignments.items[i];
        if ((i < SNUG_MOST_VICTIMS && (victims >> i & 1)) ||
            snug_may_displace(assignment->pod, &lead->incoming, SNUG_DISPLACE_PLACEHOLDERS))
            continue;
        snug_node_take_gpus(&room->use.gpus, &assignment->pod->gpu, assignment->gpus);
        if (assignment->grants != NULL)
            snug_grants_mark(assignment->grants, offer->node.machine->devices, &room->use.devices,
                             true);
        for (size_t r = 0; r < problem->resource_count; r++) {
            const int64_t held = snug_amounts_get(assignment->pod->request, problem->resources[r]);
            room->left[r] -= held < room->left[r] ? held : room->left[r];
        }
    }
}

static bool tracks_gpus(const snug_room *room, const snug_pod_type *type)
{
    const snug_problem *problem = room->problem;
    return (problem->shares_matter ||
            (problem->links_matter && room->use.gpus.machine->gpus.topology != NULL)) &&
           snug_machine_places(room->use.gpus.machine, &type->incoming.pod.gpu);
}

/* NULL unless the type's pods take devices there. Those that only share claims take them once. */
static snug_claims *claims_on(const snug_room *room, const snug_pod_type *type)
{
    snug_claims *claims = room->use.gpus.machine->devices ? type->alone->cycle.claims : NULL;
    for (size_t i = 0; claims != NULL && i < claims->request_count; i++)
        if (claims->requests[i].claim->shared == NULL)
            return claims;
    return NULL;
}

static bool take_devices(const snug_room *room, snug_claims *claims, snug_room_use *use)
{
    enum {
        WORK = 8
    };
    snug_device_use devices = { .used = use->devices, .unassigned = use->devices };
    snug_node node = use->gpus;
    node.devices = &devices;
    room->problem->work += WORK;
    const bool is_taken = snug_devices_take(claims, &node, room->problem->memo);
    use->devices = devices.used;
    use->gpus.taken = node.taken;
    return is_taken;
}

static bool take_one(const snug_room *room, const snug_pod_type *type, snug_room_use *use)
{
    const snug_gpu_ask *ask = &type->incoming.pod.gpu;
    snug_claims *claims = claims_on(room, type);
    snug_node *node = &use->gpus;
    if (claims != NULL && !take_devices(room, claims, use))
        return false;
    if (node->machine->gpus.by_dra || !tracks_gpus(room, type))
        return true;
    const snug_gpu_mask with_room =
        snug_share_holders(node, node->machine->gpus.all, snug_gpu_ask_percent(ask));
    const snug_gpu_mask picked = snug_handout(room->problem->memo, node, ask, with_room).gpus;
    snug_node_take_gpus(node, ask, picked);
    return picked != 0;
}

/* DRA may serve an extended resource that the node does not have. */
static bool is_summed(const snug_room *room, const snug_claims *claims, size_t r)
{
    const snug_symbol resource = room->problem->resources[r];
    return !snug_claims_serve(claims, resource) ||
           snug_amounts_get(room->use.gpus.machine->allocatable, resource) > 0;
}

size_t snug_room_count(const snug_room *room, const snug_pod_type *type, size_t most)
{
    const snug_claims *claims = claims_on(room, type);
    for (size_t r = 0; most > 0 && r < room->problem->resource_count; r++)
        if (type->need[r] > 0 && (size_t)(room->left[r] / type->need[r]) < most &&
            is_summed(room, claims, r))
            most = (size_t)(room->left[r] / type->need[r]);
    if (claims == NULL && ((type->incoming.pod.gpu.demand == 0 && !room->problem->shares_matter) ||
                           !tracks_gpus(room, type)))
        return most;
    size_t count = 0;
    for (snug_room_use use = room->use; count < most && take_one(room, type, &use);)
        count++;
    return count;
}

void snug_room_take(snug_room *room, const snug_pod_type *type, size_t count)
{
    for (size_t r = 0; r < room->problem->resource_count; r++)
        room->left[r] -= type->need[r] * (int64_t)count;
    for (size_t i = 0; i < count && (tracks_gpus(room, type) || claims_on(room, type)); i++)
        take_one(room, type, &room->use);
}

void snug_room_give_back(snug_room *room, const snug_pod_type *type, size_t count,
                         const snug_room_use *before)
{
    for (size_t r = 0; r < room->problem->resource_count; r++)
        room->left[r] += type->need[r] * (int64_t)count;
    room->use = *before;
}

snug_result snug_load_add(snug_load *load, snug_pod_type *type, snug_arena *arena)
{
    size_t at = 0;
    while (at < load->count && load->entries[at].type->index < type->index)
        at++;
    if (at == load->count || load->entries[at].type != type) {
        SNUG_PUSH(arena, load->entries, load->count, (struct snug_load_entry){ 0 });
        memmove(load->entries + at + 1, load->entries + at,
                (load->count - at - 1) * sizeof *load->entries);
        load->entries[at] = (struct snug_load_entry){ type };
    }
    load->entries[at].count++;
    return SNUG_OK;
}

static bool holds(snug_room *room, const snug_plan_offer *offer, snug_load load)
{
    /* A placeholder is sure to be gone only if it gives way to the lowest pod with GPUs. */
    const snug_pod_type *lead = load.entries[0].type;
    uint32_t victims = 0;
    for (size_t i = 0; i < load.count; i++) {
        const snug_pod_type *type = load.entries[i].type;
        if (!type->offer_fits[offer->index].usable)
            return false;
        victims |= type->offer_fits[offer->index].victims;
        lead = type->incoming.pod.gpu.resource ? type : lead;
    }
    snug_room_open(room, offer, lead, victims);
    for (size_t i = 0; i < load.count; i++) {
        const struct snug_load_entry entry = load.entries[i];
        if (snug_room_count(room, entry.type, entry.count) < entry.count)
            return false;
        snug_room_take(room, entry.type, entry.count);
    }
    return true;
}

static int cheapest_first(const void *first, const void *second)
{
    const snug_plan_offer *a = *(const snug_plan_offer *const *)first;
    const snug_plan_offer *b = *(const snug_plan_offer *const *)second;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

struct known_load {
    snug_entry entry;
    snug_holders holders;
};

static snug_result find_holders(snug_problem *problem, snug_load load, snug_holders *holders)
{
    for (size_t i = 0; i < load.count; i++)
        SNUG_TRY(snug_problem_fit_offers(problem, load.entries[i].type));
    snug_room room;
    SNUG_TRY(snug_room_init(&room, problem, &problem->arena));
    problem->work += (4 + load.count) * problem->offer_count;
    for (size_t i = 0; i < problem->offer_count; i++)
        if (holds(&room, &problem->offers[i], load))
            SNUG_PUSH(&problem->arena, holders->items, holders->count, &problem->offers[i]);
    if (holders->items != NULL)
        qsort(holders->items, holders->count, sizeof *holders->items, cheapest_first);
    return SNUG_OK;
}

snug_result snug_load_holders(snug_problem *problem, snug_load load, snug_holders *holders)
{
    const size_t size = load.count * sizeof *load.entries;
    struct known_load *known = snug_table_find(&problem->known_loads, load.entries, size);
    if (known == NULL) {
        const char *key;
        SNUG_NEW(&problem->arena, known, 1);
        SNUG_KEEP(key, snug_arena_copy(&problem->arena, load.entries, size));
        SNUG_TRY(find_holders(problem, load, &known->holders));
        SNUG_TRY(snug_table_add(&problem->known_loads, &known->entry, key, size));
    }
    *holders = known->holders;
    return SNUG_OK;
}

snug_result snug_load_misses_min_values(snug_problem *problem, snug_load load, size_t pool,
                                        const snug_min_values **missed)
{
    *missed = NULL;
    if (problem->pools.items[pool].min_values_count == 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_holders holders;
    const snug_launch **launches;
    size_t count = 0;
    SNUG_TRY(snug_load_holders(problem, load, &holders));
    SNUG_NEW(&scratch, launches, holders.count);
    for (size_t i = 0; i < holders.count; i++)
        if (holders.items[i]->pool == pool)
            launches[count++] = holders.items[i]->launch;
    problem->work += holders.count / 8;
    *missed = snug_launches_too_few(&problem->pools.items[pool], launches, count);
    return SNUG_OK;
}

snug_result snug_pod_type_misses_min_values(const snug_problem *problem, const snug_pod_type *type,
                                            size_t pool, const snug_min_values **missed)
{
    *missed = NULL;
    if (problem->pools.items[pool].min_values_count == 0)
        return SNUG_OK;
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_launch **launches;
    size_t count = 0;
    SNUG_NEW(&scratch, launches, problem->offer_count);
    for (size_t i = 0; i < problem->offer_count; i++) {
        const snug_plan_offer *offer = &problem->offers[i];
        if (offer->pool == pool && type->offer_fits[i].holds && offer->available)
            launches[count++] = offer->launch;
    }
    *missed = snug_launches_too_few(&problem->pools.items[pool], launches, count);
    return SNUG_OK;
}

/* The most DaemonSets that any of its pods would cost their place. */
static unsigned most_daemons_lost(snug_load load, const snug_plan_offer *offer)
{
    unsigned daemons_lost = 0;
    for (size_t i = 0; i < load.count; i++)
        if (load.entries[i].type->offer_fits[offer->index].daemons_lost > daemons_lost)
            daemons_lost = load.entries[i].type->offer_fits[offer->index].daemons_lost;
    return daemons_lost;
}

bool snug_load_can_move(const snug_problem *problem, snug_load load, const snug_plan_offer *from,
                        const snug_plan_offer *to)
{
    if (to->zone != from->zone || most_daemons_lost(load, to) > most_daemons_lost(load, from))
        return false;
    for (size_t i = 0; i < load.count; i++)
        if (load.entries[i].type->colocates && !snug_offers_share_daemons(from, to))
            return false;
    for (size_t i = 0; i < problem->gang_label_count; i++) {
        snug_symbol label = problem->gang_labels[i];
        if (snug_launch_settles(from->launch, label) &&
            (!snug_launch_settles(to->launch, label) ||
             snug_labels_get(from->node.machine->labels, label) !=
                 snug_labels_get(to->node.machine->labels, label)))
            return false;
    }
    return snug_problem_same_domains(problem, from->node.machine, to->node.machine);
}
