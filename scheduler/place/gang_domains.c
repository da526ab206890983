/*
 * Chooses a gang's domains. Taking the roomiest first would miss, say, the two zones that need the
 * fewest racks, so this is a knapsack over the tree of domains: for each amount of room, every
 * domain keeps its cheapest choice of the domains inside it.
 */
#include <stdlib.h>

#include "scheduler/place/gang_search.h"

/* A sum of these fields, each of which breaks the ties of the one before. */
__extension__ typedef unsigned __int128 choice_cost;

enum {
    DOMAINS_SHIFT = 64,    /* weighed by level */
    AVOIDED_SHIFT = 52,    /* how many of them have a node that is to be avoided */
    ROOM_SHIFT = 32,       /* of the narrowest domains */
    WEAK_LINKS_SHIFT = 18, /* of their nodes, on average */
    WIDER_ROOM_SHIFT = 0,  /* of the domains around those */
};

/* A domain that gets pods, or else two such sets together. */
struct part {
    const snug_network_domain *domain;
    size_t room; /* in pods */
    const struct part *first, *second;
};

/*
 * Its size is twice the whole segments that it holds, plus 1 if it holds a short last segment too.
 * Without segments, each pod is one.
 */
struct choice {
    choice_cost cost;
    size_t size;
    const struct part *parts;
};

/* The empty choice first, and then ever larger and dearer ones. */
struct choices {
    struct choice *items;
    size_t count;
};

struct chooser {
    snug_gang_search *search;
    const snug_rooms *rooms;
    snug_domain_request request;
    snug_arena *arena;
    size_t segment, remainder, wanted; /* the last is a size */
    struct sum {
        choice_cost cost;
        const struct part *first, *second;
        bool exists;
    } * sums; /* by size */
};

static size_t size_of(const struct chooser *chooser, size_t pods)
{
    const size_t size = 2 * (pods / chooser->segment) +
                        (chooser->remainder > 0 && pods % chooser->segment >= chooser->remainder);
    return size < chooser->wanted ? size : chooser->wanted;
}

static size_t room_in(const struct chooser *chooser, const snug_network_domain *domain)
{
    return chooser->rooms->by_domain[snug_domain_index(chooser->search, domain)];
}

static bool has_members(const struct chooser *chooser, const snug_network_domain *domain)
{
    return chooser->search->members_in[snug_domain_index(chooser->search, domain)] > 0;
}

/* What a domain or node at `level` adds to the counts of the levels below `wider`. */
static choice_cost cost_of_levels(const struct chooser *chooser, int wider, int level)
{
    uint64_t weight = 0;
    for (; level > wider; level--)
        weight += chooser->search->weights[level];
    return (choice_cost)weight << DOMAINS_SHIFT;
}

static choice_cost cost_of_nodes(const struct chooser *chooser, const uint32_t *nodes, size_t count)
{
    uint64_t room = 0, weak_links = 0;
    bool is_avoided = false;
    for (size_t i = 0; i < count; i++) {
        const snug_pod_room each = chooser->rooms->by_node[nodes[i]];
        room += each.pods;
        weak_links += (uint64_t)each.pods * each.weak_links;
        is_avoided |= each.pods > 0 && each.is_avoided;
    }
    return ((choice_cost)is_avoided << AVOIDED_SHIFT) + ((choice_cost)room << ROOM_SHIFT) +
           ((choice_cost)(room > 0 ? (8 * weak_links + room - 1) / room : 0) << WEAK_LINKS_SHIFT);
}

static snug_result begin_choices(const struct chooser *chooser, size_t most,
                                 struct choices *choices)
{
    SNUG_NEW(chooser->arena, choices->items, 1 + most);
    choices->count = 1;
    return SNUG_OK;
}

static snug_result add_part(const struct chooser *chooser, const snug_network_domain *domain,
                            size_t room, choice_cost cost, struct choices *choices)
{
    const size_t size = size_of(chooser, room);
    if (size <= choices->items[choices->count - 1].size)
        return SNUG_OK;
    struct part *part;
    SNUG_NEW(chooser->arena, part, 1);
    *part = (struct part){ domain, room };
    choices->items[choices->count++] = (struct choice){ cost, size, part };
    return SNUG_OK;
}

static int descending(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a < b) - (a > b);
}

/* Nodes that lack the narrower labels each count as a domain of those levels. */
static snug_result choices_of_own_nodes(const struct chooser *chooser,
                                        const snug_network_domain *domain, struct choices *choices)
{
    uint64_t *by_room;
    size_t count = 0, room = 0;
    SNUG_NEW(chooser->arena, by_room, domain->own_count);
    for (size_t i = 0; i < domain->own_count; i++) {
        const uint64_t pods = chooser->rooms->by_node[domain->nodes[i]].pods;
        if (pods > 0)
            by_room[count++] = pods << 32 | domain->nodes[i];
    }
    qsort(by_room, count, sizeof *by_room, descending);
    SNUG_TRY(begin_choices(chooser, count, choices));
    const choice_cost of_node =
        cost_of_levels(chooser, domain->level, chooser->search->network->level_count - 1);
    choice_cost cost = 0;
    for (size_t i = 0; i < count && room < chooser->request.pods; i++) {
        /* Of the nodes that hold the rest, the tightest. */
        while (i + 1 < count && room + (by_room[i + 1] >> 32) >= chooser->request.pods)
            i++;
        room += by_room[i] >> 32;
        cost += of_node + cost_of_nodes(chooser, &(uint32_t){ (uint32_t)by_room[i] }, 1);
        SNUG_TRY(add_part(chooser, domain, room, cost, choices));
    }
    return SNUG_OK;
}

static snug_result join(const struct chooser *chooser, const struct sum *sum,
                        const struct part **parts)
{
    if (sum->first == NULL || sum->second == NULL) {
        *parts = sum->first ? sum->first : sum->second;
        return SNUG_OK;
    }
    struct part *both;
    SNUG_NEW(chooser->arena, both, 1);
    *both = (struct part){ .first = sum->first, .second = sum->second };
    *parts = both;
    return SNUG_OK;
}

/* Makes `choices` the best of any of them together with any of `more`. */
static snug_result combine(const struct chooser *chooser, struct choices *choices,
                           struct choices more)
{
    size_t largest = 0;
    for (const struct choice *b = more.items; b < more.items + more.count; b++) {
        for (const struct choice *a = choices->items; a < choices->items + choices->count; a++) {
            const size_t together = a->size + b->size - (a->size & b->size & 1);
            const size_t size = together < chooser->wanted ? together : chooser->wanted;
            struct sum *sum = &chooser->sums[size];
            if (!sum->exists || a->cost + b->cost < sum->cost)
                *sum = (struct sum){ a->cost + b->cost, a->parts, b->parts, true };
            largest = size > largest ? size : largest;
            if (size == chooser->wanted)
                break;
        }
    }
    SNUG_TRY(snug_gang_search_spend(chooser->search, (choices->count * more.count + largest) / 64));
    choice_cost cheapest = ~(choice_cost)0;
    for (size_t size = largest; size > 0; size--) {
        struct sum *sum = &chooser->sums[size];
        sum->exists = sum->exists && sum->cost < cheapest;
        cheapest = sum->exists ? sum->cost : cheapest;
    }
    choices->count = 0;
    for (size_t size = 0; size <= largest; size++) {
        struct sum *sum = &chooser->sums[size];
        if (!sum->exists)
            continue;
        sum->exists = false;
        struct choice *choice = &choices->items[choices->count++];
        *choice = (struct choice){ sum->cost, size };
        SNUG_TRY(join(chooser, sum, &choice->parts));
    }
    return SNUG_OK;
}

/* Makes `choices` the cheapest one that holds everything, of itself and of `others`. */
static void keep_cheapest_whole(const struct chooser *chooser, struct choices *choices,
                                struct choices others)
{
    const struct choice other = others.items[others.count - 1];
    if (other.size == chooser->wanted &&
        (choices->count == 1 || other.cost < choices->items[1].cost)) {
        choices->items[1] = other;
        choices->count = 2;
    }
}

static snug_result choices_of(const struct chooser *chooser, const snug_network_domain *domain,
                              bool must_hold_all, struct choices *choices);

/* The cheapest way to hold everything in one of the domains directly inside. */
static snug_result choose_one_child(const struct chooser *chooser,
                                    const snug_network_domain *domain, struct choices *choices)
{
    SNUG_TRY(begin_choices(chooser, 1, choices));
    SNUG_EACH_SUBDOMAIN (child, chooser->search->network, domain) {
        if (room_in(chooser, child) < chooser->request.pods)
            continue;
        struct choices inside;
        SNUG_TRY(choices_of(chooser, child, true, &inside));
        keep_cheapest_whole(chooser, choices, inside);
    }
    return SNUG_OK;
}

static snug_result choices_inside(const struct chooser *chooser, const snug_network_domain *domain,
                                  bool must_hold_all, struct choices *choices)
{
    const snug_network *network = chooser->search->network;
    if (domain->level < chooser->request.level)
        return choose_one_child(chooser, domain, choices);
    struct choices own;
    SNUG_TRY(choices_of_own_nodes(chooser, domain, &own));
    /* One child beats any two, unless members are there already. */
    if (must_hold_all && !has_members(chooser, domain)) {
        SNUG_TRY(choose_one_child(chooser, domain, choices));
        if (choices->count > 1) {
            keep_cheapest_whole(chooser, choices, own);
            return SNUG_OK;
        }
    }
    SNUG_TRY(begin_choices(chooser, size_of(chooser, room_in(chooser, domain)) + 1, choices));
    SNUG_EACH_SUBDOMAIN (child, network, domain) {
        if (room_in(chooser, child) == 0)
            continue;
        struct choices inside;
        SNUG_TRY(choices_of(chooser, child, false, &inside));
        SNUG_TRY(combine(chooser, choices, inside));
    }
    return combine(chooser, choices, own);
}

static snug_result choices_of(const struct chooser *chooser, const snug_network_domain *domain,
                              bool must_hold_all, struct choices *choices)
{
    const snug_gang_search *search = chooser->search;
    const int narrowest =
        chooser->request.has_segments ? search->segment_level : search->network->level_count - 1;
    const size_t room = room_in(chooser, domain);
    choice_cost cost = 0;
    if (domain->level == narrowest) {
        SNUG_TRY(begin_choices(chooser, 1, choices));
        SNUG_TRY(add_part(chooser, domain, room,
                          cost_of_nodes(chooser, domain->nodes, domain->node_count), choices));
    } else {
        SNUG_TRY(choices_inside(chooser, domain, must_hold_all, choices));
        cost = (choice_cost)room << WIDER_ROOM_SHIFT;
    }
    if (!has_members(chooser, domain))
        cost +=
            cost_of_levels(chooser, search->network->domains[domain->parent].level, domain->level);
    for (size_t i = 1; i < choices->count; i++)
        choices->items[i].cost += cost;
    return SNUG_OK;
}

/* A chosen domain, with what it gets. */
struct portion {
    const snug_network_domain *domain;
    size_t room, pods;
    int nearness; /* to the domain of a short last segment, which must come last */
};

struct portions {
    struct portion *items;
    size_t count;
};

static snug_result list_parts(const struct part *parts, snug_arena *arena, struct portions *list)
{
    for (; parts->domain == NULL; parts = parts->first)
        SNUG_TRY(list_parts(parts->second, arena, list));
    SNUG_PUSH(arena, list->items, list->count, (struct portion){ parts->domain, parts->room });
    return SNUG_OK;
}

static int in_rank_order(const void *first, const void *second)
{
    const struct portion *a = first, *b = second;
    if (a->nearness != b->nearness)
        return a->nearness - b->nearness;
    return (a->domain > b->domain) - (a->domain < b->domain);
}

static int roomiest_first(const void *first, const void *second)
{
    const struct portion *a = first, *b = second;
    return a->room != b->room ? (a->room < b->room) - (a->room > b->room) : in_rank_order(a, b);
}

/* The level of the narrowest domain that holds both. */
static int common_level(const snug_network *network, const snug_network_domain *a,
                        const snug_network_domain *b)
{
    while (b < a || b >= network->domains + a->end)
        a = &network->domains[a->parent];
    return a->level;
}

/* The roomiest are filled, so that what is left over lies in one domain. */
static void divide(const struct chooser *chooser, struct portions list)
{
    qsort(list.items, list.count, sizeof *list.items, roomiest_first);
    size_t segments = chooser->request.pods / chooser->segment;
    struct portion *last = NULL;
    for (struct portion *each = list.items; each < list.items + list.count; each++) {
        const size_t held = each->room / chooser->segment;
        each->pods = chooser->segment * (held < segments ? held : segments);
        segments -= each->pods / chooser->segment;
        if (chooser->remainder > 0 && each->room - each->pods >= chooser->remainder)
            last = each;
    }
    if (last != NULL)
        last->pods += chooser->remainder;
    for (size_t i = 0; last != NULL && i < list.count; i++)
        list.items[i].nearness =
            common_level(chooser->search->network, list.items[i].domain, last->domain);
    qsort(list.items, list.count, sizeof *list.items, in_rank_order);
}

static snug_result add_shares(snug_gang_search *search, const snug_rooms *rooms,
                              snug_domain_request request, snug_arena *arena,
                              snug_domain_shares *shares)
{
    struct chooser chooser = { search, rooms, request, arena,
                               .segment = request.has_segments ? search->segment_size : 1 };
    chooser.remainder = request.pods % chooser.segment;
    chooser.wanted = 2 * (request.pods / chooser.segment) + (chooser.remainder > 0);
    if (room_in(&chooser, request.domain) < request.pods)
        return SNUG_OK;
    SNUG_NEW(arena, chooser.sums, chooser.wanted + 1);
    struct choices choices;
    SNUG_TRY(choices_of(&chooser, request.domain, true, &choices));
    const struct choice best = choices.items[choices.count - 1];
    if (best.size < chooser.wanted || best.parts == NULL)
        return SNUG_OK;

    struct portions list = { 0 };
    SNUG_TRY(list_parts(best.parts, arena, &list));
    divide(&chooser, list);
    for (const struct portion *each = list.items; each < list.items + list.count; each++) {
        if (each->pods > 0 && request.has_segments)
            SNUG_TRY(add_shares(search, rooms,
                                (snug_domain_request){ each->domain, each->pods, request.level },
                                arena, shares));
        else if (each->pods > 0)
            SNUG_PUSH(arena, shares->items, shares->count,
                      (snug_domain_share){ each->domain, each->pods });
    }
    return SNUG_OK;
}

snug_result snug_choose_domains(snug_gang_search *search, const snug_rooms *rooms,
                                snug_domain_request request, snug_arena *arena,
                                snug_domain_shares *shares)
{
    *shares = (snug_domain_shares){ 0 };
    request.has_segments = request.has_segments && request.level < search->segment_level;
    return add_shares(search, rooms, request, arena, shares);
}
