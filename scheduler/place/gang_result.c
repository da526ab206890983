/* What a gang's placement comes to: how much room it found, and in which words to say so. */
#include <stdlib.h>

#include "scheduler/place/gang_search.h"

/* Members that differ, or bear on each other, take only what placing them shows. */
static snug_result measure(snug_gang_search *search, snug_member_list members,
                           const snug_network_domain *domain, size_t *pods)
{
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    for (size_t i = 0; i < search->type_count && search->effort_left > 0; i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        snug_member_list alike;
        size_t placed;
        SNUG_TRY(snug_members_of_type(members, search->types[i], &scratch, &alike));
        if (alike.count > 0)
            SNUG_TRY(snug_place_most(search, alike, domain, &placed));
    }
    *pods = search->taken_count - mark.taken;
    return snug_gang_search_roll_back(search, mark);
}

static int roomiest_first(const void *first, const void *second)
{
    const snug_domain_room *a = first, *b = second;
    if (a->pods != b->pods)
        return a->pods > b->pods ? -1 : 1;
    return (a->domain > b->domain) - (a->domain < b->domain);
}

/* Reports the room for these members in each domain of the level, inside `domain`. */
static snug_result report_rooms(snug_gang_search *search, snug_member_list members,
                                const snug_network_domain *domain, int level)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_gang_result *result = search->result;
    const snug_network *network = search->network;
    const size_t first = snug_domain_index(search, domain);
    snug_rooms rooms;
    SNUG_TRY(snug_count_rooms(search, snug_main_type(members), domain, &scratch, &rooms));
    SNUG_NEW(search->transaction->scope->arena, result->rooms, domain->end - first);
    result->room_count = 0;
    for (size_t at = first; at < domain->end; at++) {
        snug_domain_room room = { &network->domains[at], rooms.by_domain[at] };
        if (room.domain->level != level)
            continue;
        if (!snug_gang_is_uniform(search) && search->effort_left > 0)
            SNUG_TRY(measure(search, members, room.domain, &room.pods));
        result->rooms[result->room_count++] = room;
    }
    qsort(result->rooms, result->room_count, sizeof *result->rooms, roomiest_first);
    result->label = level == SNUG_WHOLE_CLUSTER ? NULL : network->levels[level]->text;
    result->is_domain_fixed = domain != network->domains && domain->level == level;
    result->needed = members.count;
    result->room = result->room_count > 0 ? result->rooms[0].pods : 0;
    return SNUG_OK;
}

/* The most pods, in whole segments, that one domain of the gang's own level takes. */
static snug_result count_segments(snug_gang_search *search)
{
    snug_gang_result *result = search->result;
    size_t *held;
    SNUG_NEW(&search->arena, held, search->network->domain_count);
    result->segment_size = search->segment_size;
    result->room = 0;
    for (const snug_domain_room *each = result->rooms; each < result->rooms + result->room_count;
         each++) {
        const snug_network_domain *wider =
            snug_network_find(search->network, each->domain->nodes[0], search->level);
        if (wider == NULL)
            continue;
        size_t *pods = &held[snug_domain_index(search, wider)];
        *pods += each->pods - each->pods % search->segment_size;
        result->room = *pods > result->room ? *pods : result->room;
    }
    return SNUG_OK;
}

static snug_result report_segments(snug_gang_search *search)
{
    const snug_gang_result *result = search->result;
    for (size_t first = 0; first < search->members.count;) {
        const snug_network_domain *fixed;
        const snug_member_list segment = snug_segment_at(search, first, &fixed);
        first += segment.count;
        if (fixed == NULL)
            continue;
        SNUG_TRY(report_rooms(search, segment, fixed, fixed->level));
        if (result->room < result->needed)
            return SNUG_OK;
    }
    SNUG_TRY(report_rooms(search, search->members, search->domain, search->segment_level));
    return count_segments(search);
}

static void report_missing_label(const snug_gang_search *search)
{
    const snug_gang_request *request = search->request;
    snug_gang_result *result = search->result;
    const bool has_within = request->within == NULL || search->level != SNUG_WHOLE_CLUSTER;
    const bool has_segments = request->segment_within == NULL || request->segment_size == 0 ||
                              snug_network_level(search->network, request->segment_within) >= 0;
    result->verdict = SNUG_GANG_NO_LABEL;
    result->needed = search->members.count;
    result->label = has_within && !has_segments ? request->segment_within : request->within;
    result->is_domain_fixed = has_within && has_segments;
}

snug_result snug_gang_search_report(snug_gang_search *search, bool fits)
{
    snug_gang_result *result = search->result;
    if (fits) {
        result->verdict = SNUG_GANG_FITS;
        return SNUG_OK;
    }
    if (search->domain == NULL) {
        report_missing_label(search);
        return SNUG_OK;
    }
    result->verdict = search->effort_left > 0 ? SNUG_GANG_NO_ROOM : SNUG_GANG_GAVE_UP;
    /* Of several types, each may be drawn to a domain of its own. */
    const int own = search->type_count == 1 ? search->types[0]->level : SNUG_WHOLE_CLUSTER;
    SNUG_TRY(report_rooms(search, search->members, search->domain,
                          own > search->level ? own : search->level));
    if (search->segment_size > 0 && (result->room >= result->needed || result->label == NULL))
        SNUG_TRY(report_segments(search));
    if (result->room >= result->needed)
        result->room = result->needed - 1;
    return SNUG_OK;
}

void snug_gang_result_describe(const snug_gang_result *result, snug_text *out)
{
    if (result->verdict == SNUG_GANG_FITS) {
        snug_text_puts(out, "there is room for all its pods");
        return;
    }
    if (result->verdict == SNUG_GANG_GAVE_UP) {
        snug_text_printf(out, "the search for room for %zu pods reached its limit", result->needed);
        return;
    }
    if (result->verdict == SNUG_GANG_NO_LABEL) {
        snug_text_printf(out, "%s the label %s",
                         result->is_domain_fixed ? "its placed pods are on nodes without"
                                                 : "no node has",
                         result->label);
        return;
    }
    const char *noun = result->label ? snug_level_noun(result->label) : "cluster";
    const size_t size = result->segment_size;
    if (size > 0)
        snug_text_printf(out, "the %ss have room for %zu of %zu segments of %zu pods", noun,
                         result->room / size, (result->needed + size - 1) / size, size);
    else if (result->is_domain_fixed)
        snug_text_printf(out, "the %s of its placed pods has room for %zu of %zu more", noun,
                         result->room, result->needed);
    else
        snug_text_printf(out, "the %s%s has room for %zu of %zu %s",
                         result->label ? "largest " : "", noun, result->room, result->needed,
                         result->has_placed    ? "more"
                         : result->needed == 1 ? "pod"
                                               : "pods");
    if (snug_equal(noun, "domain"))
        snug_text_printf(out, " (by %s)", result->label);
}

static int most_first(const void *first, const void *second)
{
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a < b) - (a > b);
}

static int64_t held_when_empty(const snug_node *node, const snug_pod *pod, size_t count)
{
    int64_t most = (int64_t)count;
    for (size_t i = 0; i < pod->request.count; i++) {
        const snug_amount need = pod->request.items[i];
        const int64_t have = snug_amounts_get(node->machine->allocatable, need.resource);
        if (need.value > 0 && have / need.value < most)
            most = have / need.value;
    }
    return most;
}

snug_result snug_gang_least_spread(const snug_view *view, const snug_network *network,
                                   const snug_pod *pod, size_t count,
                                   uint32_t least[SNUG_LEVEL_SLOTS])
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_network_domain *cluster = network->domains;
    int64_t *held;
    SNUG_NEW(&scratch, held, cluster->node_count);
    for (size_t i = 0; i < cluster->node_count; i++)
        held[i] = held_when_empty(view->nodes[cluster->nodes[i]], pod, count);
    memset(least, 0, SNUG_LEVEL_SLOTS * sizeof *least);
    for (int level = 0; level < network->level_count; level++) {
        /* As in snug_network_spread: by the widest domain from this level on, or else by node. */
        const size_t places = (size_t)network->domain_count + cluster->node_count;
        int64_t *rooms, sum = 0;
        SNUG_NEW(&scratch, rooms, places);
        for (size_t i = 0; i < cluster->node_count; i++) {
            size_t place = network->domain_count + i;
            for (uint32_t at = network->domain_of[cluster->nodes[i]];
                 network->domains[at].level >= level; at = network->domains[at].parent)
                place = at;
            rooms[place] += held[i];
        }
        qsort(rooms, places, sizeof *rooms, most_first);
        while (least[level] < places && sum < (int64_t)count)
            sum += rooms[least[level]++];
        if (sum < (int64_t)count)
            least[level] = 0;
    }
    return SNUG_OK;
}

/* By node id: how many of the main type it would take once its pods had gone. */
static snug_result count_when_empty(snug_gang_search *search, int64_t **held)
{
    const snug_view *view = &search->transaction->view;
    snug_member_type *type = search->types[0];
    snug_bitset nodes;
    SNUG_NEW(&search->arena, *held, view->node_count);
    SNUG_TRY(snug_nodes_within_reach(search, type, &search->arena, &nodes));
    SNUG_EACH_BIT (id, &nodes)
        (*held)[id] = held_when_empty(view->nodes[id], &type->pods[0]->pod, type->count);
    return SNUG_OK;
}

static snug_result add_nearest(snug_gang_search *search, snug_bitset *nodes)
{
    const snug_gang_result *result = search->result;
    const size_t main_count = search->types[0]->count;
    const int64_t needed = (int64_t)(result->needed < main_count ? result->needed : main_count);
    const int64_t unit =
        result->segment_size > 0 && result->segment_size < needed ? result->segment_size : needed;
    int64_t *held, found = 0;
    SNUG_TRY(count_when_empty(search, &held));
    for (size_t i = 0; i < result->room_count && found < needed; i++) {
        const snug_network_domain *domain = result->rooms[i].domain;
        int64_t pods = 0;
        for (size_t n = 0; n < domain->node_count; n++)
            pods += held[domain->nodes[n]];
        for (size_t n = 0; pods >= unit && n < domain->node_count; n++)
            snug_bitset_add(nodes, domain->nodes[n]);
        found += pods - pods % unit;
    }
    if (found < needed)
        snug_bitset_subtract(nodes, nodes);
    return SNUG_OK;
}

snug_result snug_gang_nearest_nodes(snug_transaction *transaction, const snug_gang_request *request,
                                    snug_arena *arena, snug_bitset *nodes)
{
    const size_t mark = snug_transaction_mark(transaction);
    SNUG_SCOPED(snug_gang_search_release) snug_gang_search search;
    snug_gang_result result;
    bool fits;
    SNUG_TRY(snug_gang_search_begin(&search, transaction, request, &result));
    SNUG_TRY(snug_bitset_init(nodes, arena, transaction->view.node_count));
    SNUG_TRY(snug_gang_search_run(&search, search.domain, &fits));
    SNUG_TRY(snug_gang_search_report(&search, fits));
    if (result.verdict == SNUG_GANG_NO_ROOM && result.label != NULL)
        SNUG_TRY(add_nearest(&search, nodes));
    return snug_transaction_roll_back(transaction, mark);
}
