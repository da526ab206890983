/*
 * Members that ask for the same GPUs are placed as one, which is exact. Where that fails, or they
 * differ, domains are tried from the narrowest on, each with one type or segment after another.
 */
#include <stdlib.h>

#include "scheduler/place/gang_search.h"

enum {
    TRIES_OF_A_LEVEL = 8, /* before a wider one is tried, if the gang may have that */
    ORDERS_OF_TYPES = 4,
    TYPES_COUNTED = 4, /* to rule out domains; the others' room is found by trying */
    MOST_TO_BACKTRACK = 12,
};

/* Members that must share one domain of `level`, inside `domain`. */
struct group {
    snug_member_list members;
    const snug_network_domain *domain;
    int level;
    bool has_segments;
};

/* Its members by type, in the order of the types. */
struct batches {
    snug_member_list *items;
    size_t count;
};

static int by_type_then_rank(const void *first, const void *second)
{
    const snug_ranked_member *a = first, *b = second;
    if (a->type != b->type)
        return a->type->index < b->type->index ? -1 : 1;
    return a->rank != b->rank ? (a->rank > b->rank) - (a->rank < b->rank)
                              : (a->index > b->index) - (a->index < b->index);
}

static snug_result split_by_type(snug_member_list members, snug_arena *arena,
                                 struct batches *batches)
{
    snug_ranked_member *sorted;
    SNUG_NEW(arena, sorted, members.count);
    memcpy(sorted, members.items, members.count * sizeof *sorted);
    qsort(sorted, members.count, sizeof *sorted, by_type_then_rank);
    *batches = (struct batches){ 0 };
    SNUG_NEW(arena, batches->items, members.count);
    for (size_t i = 0; i < members.count; i++) {
        if (i == 0 || sorted[i].type != sorted[i - 1].type)
            batches->items[batches->count++].items = &sorted[i];
        batches->items[batches->count - 1].count++;
    }
    return SNUG_OK;
}

/* The first batch settles the group's domain. `*failed` is the count if all fit. */
static snug_result place_batches(snug_gang_search *search, struct group group,
                                 struct batches batches, size_t *failed)
{
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    snug_domain_request request = { group.domain, .level = group.level,
                                    .has_segments = group.has_segments };
    for (*failed = 0; *failed < batches.count; ++*failed) {
        bool fits = false;
        if (search->effort_left > 0)
            SNUG_TRY(snug_place_alike(search, batches.items[*failed], request, &fits));
        if (!fits) {
            search->result->unplaced = batches.items[*failed].items[0].index;
            return snug_gang_search_roll_back(search, mark);
        }
        if (group.level > group.domain->level)
            request.domain =
                snug_network_find(search->network, search->taken[mark.taken], group.level);
    }
    return SNUG_OK;
}

static bool has_same_gpus(const snug_ranked_member *member, const snug_member_type *type)
{
    const snug_gpu_ask *a = &member->incoming->pod.gpu, *b = &type->pods[0]->pod.gpu;
    return a->resource == b->resource && a->count == b->count && a->percent == b->percent;
}

/* Whether the ranks make whole segments, but perhaps for the last, and none has begun. */
static bool are_segments_whole(const snug_gang_search *search)
{
    for (size_t first = 0; first < search->members.count;) {
        const snug_network_domain *fixed;
        const snug_member_list segment = snug_segment_at(search, first, &fixed);
        first += segment.count;
        if (fixed != NULL || segment.count > search->segment_size ||
            (segment.count < search->segment_size && first < search->members.count))
            return false;
    }
    return true;
}

/* Those with GPUs as one batch, if they ask for the same, which keeps a leader beside rank 1. */
static snug_result place_as_one(snug_gang_search *search, struct group group, struct batches types,
                                snug_arena *arena, bool *fits)
{
    const snug_member_type *first = types.items[0].items[0].type;
    struct batches batches = { .count = 1 };
    SNUG_NEW(arena, batches.items, types.count);
    for (size_t i = 1; i < types.count; i++) {
        const snug_ranked_member *member = &types.items[i].items[0];
        if (has_same_gpus(member, first))
            continue;
        if (member->incoming->pod.gpu.resource != NULL || group.has_segments)
            return SNUG_OK;
        batches.items[batches.count++] = types.items[i];
    }
    if (group.has_segments && !are_segments_whole(search))
        return SNUG_OK;
    snug_member_list *alike = &batches.items[0];
    SNUG_NEW(arena, alike->items, group.members.count);
    for (size_t i = 0; i < group.members.count; i++)
        if (has_same_gpus(&group.members.items[i], first))
            alike->items[alike->count++] = group.members.items[i];
    size_t failed;
    SNUG_TRY(place_batches(search, group, batches, &failed));
    *fits = failed == batches.count;
    return SNUG_OK;
}

static bool share_a_segment(const snug_gang_search *search, struct group group, size_t a, size_t b)
{
    return !group.has_segments || group.members.items[a].rank / search->segment_size ==
                                      group.members.items[b].rank / search->segment_size;
}

static bool lies_in(const snug_gang_search *search, const snug_network_domain *inner,
                    const snug_network_domain *outer)
{
    return inner >= outer && snug_domain_index(search, inner) < outer->end;
}

/* Every node for each member from `at` on. Neighbours of one type take their nodes in order. */
static snug_result backtrack(snug_gang_search *search, struct group group, size_t at, bool *fits)
{
    *fits = at == group.members.count;
    if (*fits)
        return SNUG_OK;
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    const snug_ranked_member *member = &group.members.items[at];
    const bool follows = at > 0 && share_a_segment(search, group, at - 1, at);
    const uint32_t previous = follows ? search->taken[mark.taken - 1] : 0;
    const snug_network_domain *domain = NULL;
    if (group.has_segments && follows)
        domain = snug_network_find(search->network, previous, search->segment_level);
    else if (group.has_segments)
        snug_segment_at(search, at, &domain);
    domain = domain ? domain : group.domain;
    for (size_t i = 0; lies_in(search, domain, group.domain) && i < domain->node_count; i++) {
        if (search->backtracking_left-- <= 0)
            break;
        if (follows && member[-1].type == member->type && domain->nodes[i] < previous)
            continue;
        SNUG_TRY(snug_gang_search_put(search, member, domain->nodes[i], fits));
        if (*fits)
            SNUG_TRY(backtrack(search, group, at + 1, fits));
        if (*fits)
            break;
        SNUG_TRY(snug_gang_search_roll_back(search, mark));
    }
    return SNUG_OK;
}

/* A type that finds no room goes first in the next try. */
static snug_result place_by_type(snug_gang_search *search, struct group group, struct batches types,
                                 bool *fits)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct batches order = { .count = types.count };
    SNUG_NEW(&scratch, order.items, types.count);
    memcpy(order.items, types.items, types.count * sizeof *order.items);
    for (size_t tries = 0; tries < ORDERS_OF_TYPES && tries < types.count; tries++) {
        size_t failed;
        SNUG_TRY(place_batches(search, group, order, &failed));
        *fits = failed == order.count;
        if (*fits || failed == 0)
            return SNUG_OK;
        const snug_member_list hardest = order.items[failed];
        memmove(order.items + 1, order.items, failed * sizeof *order.items);
        order.items[0] = hardest;
    }
    return SNUG_OK;
}

static snug_result place_group(snug_gang_search *search, struct group group, bool *fits);

/* Those whose domain is fixed go first, and the short ones last. */
static snug_result place_by_segment(snug_gang_search *search, const snug_network_domain *domain,
                                    bool *fits)
{
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    *fits = true;
    for (int turn = 0; turn < 3; turn++) {
        for (size_t first = 0; *fits && first < search->members.count;) {
            const snug_network_domain *fixed;
            const snug_member_list segment = snug_segment_at(search, first, &fixed);
            first += segment.count;
            if (turn != (fixed ? 0 : segment.count >= search->segment_size ? 1 : 2))
                continue;
            *fits = fixed == NULL || lies_in(search, fixed, domain);
            if (*fits)
                SNUG_TRY(place_group(
                    search,
                    (struct group){ segment, fixed ? fixed : domain, search->segment_level },
                    fits));
        }
    }
    return *fits ? SNUG_OK : snug_gang_search_roll_back(search, mark);
}

struct candidate_domain {
    const snug_network_domain *domain;
    uint32_t members, room;
};

struct candidate_domains {
    struct candidate_domain *items;
    size_t count;
};

static int narrowest_then_tightest(const void *first, const void *second)
{
    const struct candidate_domain *a = first, *b = second;
    if ((a->members > 0) != (b->members > 0))
        return a->members > 0 ? -1 : 1;
    if (a->domain->level != b->domain->level)
        return b->domain->level - a->domain->level;
    if (a->room != b->room)
        return a->room < b->room ? -1 : 1;
    return (a->domain > b->domain) - (a->domain < b->domain);
}

/* The domains that the group may have, and that have room for each of its first types alone. */
static snug_result find_candidates(snug_gang_search *search, struct group group,
                                   struct batches types, snug_arena *arena,
                                   struct candidate_domains *found)
{
    snug_rooms rooms[TYPES_COUNTED];
    const size_t counted = types.count < TYPES_COUNTED ? types.count : TYPES_COUNTED;
    for (size_t i = 0; i < counted; i++)
        SNUG_TRY(
            snug_count_rooms(search, types.items[i].items[0].type, group.domain, arena, &rooms[i]));
    const size_t first = snug_domain_index(search, group.domain);
    *found = (struct candidate_domains){ 0 };
    SNUG_NEW(arena, found->items, group.domain->end - first);
    for (size_t at = first; at < group.domain->end; at++) {
        struct candidate_domain each = { &search->network->domains[at], search->members_in[at] };
        bool may_hold = each.domain->level >= group.level &&
                        !(group.has_segments && each.domain->level > search->segment_level);
        for (size_t i = 0; i < counted; i++) {
            may_hold = may_hold && rooms[i].by_domain[at] >= types.items[i].count;
            each.room = i == 0 ? rooms[i].by_domain[at] : each.room;
        }
        if (may_hold)
            found->items[found->count++] = each;
    }
    qsort(found->items, found->count, sizeof *found->items, narrowest_then_tightest);
    return SNUG_OK;
}

static snug_result try_domain(snug_gang_search *search, struct group group, struct batches types,
                              bool *fits)
{
    SNUG_TRY(group.has_segments ? place_by_segment(search, group.domain, fits)
                                : place_by_type(search, group, types, fits));
    if (*fits || group.members.count > MOST_TO_BACKTRACK)
        return SNUG_OK;
    if (!group.has_segments)
        group.members.items = types.items[0].items; /* the same members, the hardest first */
    return backtrack(search, group, 0, fits);
}

static snug_result place_group(snug_gang_search *search, struct group group, bool *fits)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    struct batches types;
    group.level = group.domain->level > group.level ? group.domain->level : group.level;
    *fits = false;
    SNUG_TRY(split_by_type(group.members, &scratch, &types));
    SNUG_TRY(place_as_one(search, group, types, &scratch, fits));
    if (*fits || (types.count == 1 && !group.has_segments))
        return SNUG_OK;

    struct candidate_domains candidates;
    size_t tries[SNUG_LEVEL_SLOTS] = { 0 };
    SNUG_TRY(find_candidates(search, group, types, &scratch, &candidates));
    for (size_t i = 0; i < candidates.count && !*fits && search->effort_left > 0; i++) {
        struct group inside = group;
        inside.domain = candidates.items[i].domain;
        const int level = inside.domain->level;
        if (level == group.level || tries[level]++ < TRIES_OF_A_LEVEL)
            SNUG_TRY(try_domain(search, inside, types, fits));
    }
    return SNUG_OK;
}

snug_result snug_gang_search_run(snug_gang_search *search, const snug_network_domain *domain,
                                 bool *fits)
{
    *fits = search->members.count == 0;
    if (*fits || domain == NULL)
        return SNUG_OK;
    return place_group(
        search, (struct group){ search->members, domain, search->level, search->segment_size > 0 },
        fits);
}

snug_result snug_place_gang(snug_transaction *transaction, const snug_gang_request *request,
                            snug_gang_result *result)
{
    const size_t mark = snug_transaction_mark(transaction);
    SNUG_SCOPED(snug_gang_search_release) snug_gang_search search;
    bool fits;
    SNUG_TRY(snug_gang_search_begin(&search, transaction, request, result));
    SNUG_TRY(snug_gang_search_run(&search, search.domain, &fits));
    SNUG_TRY(snug_gang_search_report(&search, fits));
    return fits ? SNUG_OK : snug_transaction_roll_back(transaction, mark);
}
