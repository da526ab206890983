/*
 * Moves that make room for a gang. In each likely domain its members get a node one after another,
 * only to stand in for it: snug_place_gang has the last word.
 */
#include <stdlib.h>

#include "scheduler/defrag/state.h"

enum {
    MOST_DOMAINS = 12,          /* that are compared, once one of them will do */
    COMPARING_EFFORT = 1000000, /* likewise, so that later goals get their turn */
    MOST_AT_ONCE = 6,           /* so few members are also searched for together */
};

struct member {
    snug_tracked_fit fit;
    int32_t rank;
};

struct members {
    struct member *items;
    size_t count;
};

struct room_search {
    snug_defrag *defrag;
    const snug_gang_request *request;
    const snug_network *network;
};

struct domain {
    const snug_network_domain *domain;
    int64_t free;
};

typedef snug_result filler(const struct room_search *search, struct members members,
                           const snug_bitset *nodes, bool *found);

static snug_result fill_one_by_one(snug_defrag *defrag, struct members members,
                                   const snug_bitset *nodes, snug_cheapest *all)
{
    for (size_t i = 0; i < members.count; i++) {
        snug_cheapest one = { defrag->step_count };
        const snug_unplaced unplaced = { .fit = &members.items[i].fit, .nodes = nodes };
        SNUG_TRY(snug_search_moves(defrag, &unplaced, &one));
        if (!one.found)
            return SNUG_OK;
        SNUG_TRY(snug_cheapest_take(defrag, &one, false));
    }
    return snug_cheapest_consider(defrag, all);
}

static snug_result fill(const struct room_search *search, struct members members,
                        const snug_bitset *nodes, bool *found)
{
    snug_defrag *defrag = search->defrag;
    snug_cheapest cheapest = { defrag->step_count };
    SNUG_TRY(fill_one_by_one(defrag, members, nodes, &cheapest));
    SNUG_TRY(snug_steps_undo(defrag, cheapest.first));
    /* Moving one large pod may do for two members what moving a small one does for each. */
    if (members.count > 1 && members.count <= MOST_AT_ONCE &&
        (!cheapest.found || cheapest.cost.pods > 1)) {
        snug_unplaced list[MOST_AT_ONCE];
        for (size_t i = 0; i < members.count; i++)
            list[i] = (snug_unplaced){ NULL, &members.items[i].fit, nodes,
                                       i + 1 < members.count ? &list[i + 1] : NULL };
        SNUG_TRY(snug_search_moves(defrag, list, &cheapest));
    }
    *found = cheapest.found;
    return snug_cheapest_take(defrag, &cheapest, false);
}

static int emptiest_first(const void *first, const void *second)
{
    const struct domain *a = first, *b = second;
    if (a->free != b->free)
        return a->free > b->free ? -1 : 1;
    return (a->domain > b->domain) - (a->domain < b->domain);
}

static snug_result nodes_in(const snug_network_domain *domain, const snug_bitset *among,
                            snug_arena *arena, snug_bitset *nodes)
{
    SNUG_TRY(snug_bitset_init(nodes, arena, among->size));
    for (size_t i = 0; i < domain->node_count; i++)
        if (snug_bitset_has(among, domain->nodes[i]))
            snug_bitset_add(nodes, domain->nodes[i]);
    return SNUG_OK;
}

/* Those of the level that have any of the nodes, or only `fixed`. */
static snug_result list_domains(const struct room_search *search, int level,
                                const snug_network_domain *fixed, const snug_bitset *nodes,
                                snug_arena *arena, struct domain **domains, size_t *count)
{
    const snug_network *network = search->network;
    SNUG_NEW(arena, *domains, network->domain_count);
    *count = 0;
    for (const snug_network_domain *each = network->domains;
         each < network->domains + network->domain_count; each++) {
        if (each->level != level || (fixed != NULL && each != fixed))
            continue;
        struct domain domain = { NULL };
        for (const uint32_t *id = each->nodes; id < each->nodes + each->node_count; id++)
            if (snug_bitset_has(nodes, *id))
                domain = (struct domain){
                    each, domain.free +
                              snug_free_gpu_percent(search->defrag->transaction->view.nodes[*id])
                };
        if (domain.domain != NULL)
            (*domains)[(*count)++] = domain;
    }
    qsort(*domains, *count, sizeof **domains, emptiest_first);
    search->defrag->effort_left -= 2 * (int64_t)nodes->size;
    return SNUG_OK;
}

static snug_result fill_cheapest_domain(const struct room_search *search, struct members members,
                                        int level, const snug_placed_member *anchor,
                                        const snug_bitset *among, filler *fill_domain, bool *found)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_defrag *defrag = search->defrag;
    const snug_network_domain *fixed =
        anchor ? snug_network_find(search->network, anchor->node, level) : NULL;
    struct domain *domains;
    size_t count;
    SNUG_TRY(list_domains(search, level, fixed, among, &scratch, &domains, &count));
    snug_cheapest cheapest = { defrag->step_count };
    const int64_t compare_until = defrag->effort_left - COMPARING_EFFORT;
    for (size_t i = 0; i < count && defrag->effort_left > 0; i++) {
        if (cheapest.found &&
            (i >= MOST_DOMAINS || cheapest.cost.pods == 0 || defrag->effort_left < compare_until))
            break;
        snug_bitset nodes;
        SNUG_TRY(nodes_in(domains[i].domain, among, &scratch, &nodes));
        SNUG_TRY(fill_domain(search, members, &nodes, found));
        if (*found)
            SNUG_TRY(snug_cheapest_consider(defrag, &cheapest));
        SNUG_TRY(snug_steps_undo(defrag, cheapest.first));
    }
    *found = cheapest.found;
    return snug_cheapest_take(defrag, &cheapest, false);
}

static int32_t segment_of(const snug_gang_request *request, int32_t rank)
{
    return rank / (int32_t)request->segment_size;
}

static snug_result fill_segments(const struct room_search *search, struct members members,
                                 const snug_bitset *nodes, bool *found)
{
    const snug_gang_request *request = search->request;
    const int level = snug_network_level(search->network, request->segment_within);
    *found = true;
    for (size_t first = 0; first < members.count && *found;) {
        const int32_t index = segment_of(request, members.items[first].rank);
        struct members segment = { &members.items[first] };
        for (; first < members.count && segment_of(request, members.items[first].rank) == index;
             first++)
            segment.count++;
        const snug_placed_member *anchor = NULL;
        for (size_t i = 0; i < request->placed_count; i++)
            if (segment_of(request, request->placed[i].rank) == index)
                anchor = &request->placed[i];
        SNUG_TRY(fill_cheapest_domain(search, segment, level, anchor, nodes, fill, found));
    }
    return SNUG_OK;
}

static int by_rank(const void *first, const void *second)
{
    const struct member *a = first, *b = second;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

snug_result snug_make_room_for_gang(snug_defrag *defrag, const snug_gang_request *request,
                                    const snug_network *network, const char *label, bool *found)
{
    const struct room_search search = { defrag, request, network };
    struct members members = { .count = request->member_count };
    SNUG_NEW(defrag->arena, members.items, members.count);
    for (size_t i = 0; i < members.count; i++)
        members.items[i] =
            (struct member){ { request->members[i].incoming }, request->members[i].rank };
    qsort(members.items, members.count, sizeof *members.items, by_rank);

    snug_cheapest room = { defrag->step_count };
    SNUG_TRY(fill_cheapest_domain(&search, members, snug_network_level(network, label),
                                  request->placed_count > 0 ? request->placed : NULL,
                                  request->nodes ? request->nodes : &defrag->destinations,
                                  request->segment_size > 0 ? fill_segments : fill, found));
    if (*found)
        SNUG_TRY(snug_cheapest_consider(defrag, &room));
    return snug_cheapest_take(defrag, &room, true);
}
