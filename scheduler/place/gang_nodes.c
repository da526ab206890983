/* Places alike members: chooses nodes in the chosen domains, and has the rules judge each member.
 */
#include <stdlib.h>

#include "scheduler/place/gang_search.h"
#include "scheduler/score/scorer.h"

struct candidate_node {
    uint32_t id, room;
    uint64_t rank;
};

/* A node may be listed once for each pod that it is to get. */
struct node_list {
    uint32_t *ids;
    size_t count;
};

static int by_links_then_room(const void *first, const void *second)
{
    const struct candidate_node *a = first, *b = second;
    if (snug_rank_suitability(a->rank) != snug_rank_suitability(b->rank) ||
        (a->room == b->room && a->rank != b->rank))
        return a->rank < b->rank ? -1 : 1;
    if (a->room != b->room)
        return a->room > b->room ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

/* Fills the roomiest nodes, and gives the rest to the tightest that holds it. */
static void choose_nodes(struct candidate_node *nodes, size_t count, size_t pods,
                         struct node_list *chosen)
{
    qsort(nodes, count, sizeof *nodes, by_links_then_room);
    for (size_t at = 0; pods > 0; at++) {
        const struct candidate_node *node = &nodes[at];
        for (size_t i = at + 1;
             node->room >= pods && i < count && nodes[i].room >= pods &&
             snug_rank_suitability(nodes[i].rank) == snug_rank_suitability(node->rank);
             i++)
            node = nodes[i].rank < node->rank ? &nodes[i] : node;
        for (size_t i = 0; i < node->room && pods > 0; i++, pods--)
            chosen->ids[chosen->count++] = node->id;
    }
}

static snug_result add_share(snug_gang_search *search, const snug_fit *fit, const snug_rooms *rooms,
                             snug_domain_share share, struct node_list *chosen)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_within(fit->cycle.scope, &scratch);
    snug_fit pass = *fit;
    pass.cycle.scope = &scope;
    snug_bitset with_room;
    SNUG_TRY(snug_bitset_init(&with_room, &scratch, search->nodes.size));
    for (size_t i = 0; i < share.domain->own_count; i++)
        if (rooms->by_node[share.domain->nodes[i]].pods > 0)
            snug_bitset_add(&with_room, share.domain->nodes[i]);
    snug_ranking ranking;
    SNUG_TRY(snug_rank(&pass, &with_room, 0, &ranking));
    struct candidate_node *nodes;
    SNUG_NEW(&scratch, nodes, ranking.count);
    for (size_t i = 0; i < ranking.count; i++) {
        const uint32_t id = ranking.items[i].node->id;
        nodes[i] = (struct candidate_node){ id, rooms->by_node[id].pods, ranking.items[i].rank };
    }
    choose_nodes(nodes, ranking.count, share.pods, chosen);
    return snug_gang_search_spend(search, 4 * ranking.count);
}

/* Goes round the nodes while any takes a member, since spread may open a node that it had closed.
 */
static snug_result fill(snug_gang_search *search, snug_member_list members, const snug_rooms *rooms,
                        const snug_network_domain *domain, size_t *placed)
{
    size_t before;
    do {
        before = *placed;
        for (size_t i = 0; i < domain->node_count && *placed < members.count; i++) {
            const uint32_t id = domain->nodes[i];
            for (bool fits = true;
                 fits && rooms->by_node[id].pods > 0 && *placed < members.count;) {
                SNUG_TRY(snug_gang_search_put(search, &members.items[*placed], id, &fits));
                *placed += fits;
                rooms->by_node[id].pods -= fits;
            }
        }
    } while (*placed > before && *placed < members.count && search->effort_left > 0);
    return SNUG_OK;
}

/* With `may_skip`, a member that is refused tries the next node; else it ends there. */
static snug_result follow_shares(snug_gang_search *search, snug_member_list members,
                                 const snug_rooms *rooms, snug_domain_shares shares, bool may_skip,
                                 size_t *placed)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_member_type *type = snug_main_type(members);
    struct node_list chosen = { 0 };
    snug_fit *fit;
    SNUG_NEW(&scratch, chosen.ids, members.count);
    SNUG_TRY(snug_gang_search_fit(search, type, type->pods[0], &fit));
    for (size_t i = 0; i < shares.count; i++)
        SNUG_TRY(add_share(search, fit, rooms, shares.items[i], &chosen));
    bool fits = true;
    for (size_t i = 0; i < chosen.count && (fits || may_skip); i++) {
        SNUG_TRY(snug_gang_search_put(search, &members.items[*placed], chosen.ids[i], &fits));
        *placed += fits;
    }
    return SNUG_OK;
}

static bool are_of_one_type(snug_member_list members)
{
    for (size_t i = 1; i < members.count; i++)
        if (members.items[i].type != members.items[0].type)
            return false;
    return true;
}

static void rule_out(const snug_network *network, const snug_rooms *rooms,
                     const snug_network_domain *domain)
{
    const uint32_t index = (uint32_t)(domain - network->domains), room = rooms->by_domain[index];
    for (uint32_t at = index;; at = network->domains[at].parent) {
        rooms->by_domain[at] -= room;
        if (at == 0)
            break;
    }
}

snug_result snug_place_alike(snug_gang_search *search, snug_member_list members,
                             snug_domain_request request, bool *fits)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_member_type *type = snug_main_type(members);
    /* Members of one type can swap nodes, so those that the rules refuse may go anywhere else. */
    const bool may_move = are_of_one_type(members) && !request.has_segments;
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    request.pods = members.count;
    request.level = type->level > request.level ? type->level : request.level;
    request.level = request.domain->level > request.level ? request.domain->level : request.level;
    snug_rooms rooms;
    SNUG_TRY(snug_count_rooms(search, type, request.domain, &scratch, &rooms));
    size_t placed;
    do {
        SNUG_SCOPED(snug_arena_release) snug_arena choosing = { 0 };
        snug_domain_shares shares;
        placed = 0;
        SNUG_TRY(snug_choose_domains(search, &rooms, request, &choosing, &shares));
        if (shares.count == 0)
            break;
        const snug_network_domain *domain =
            snug_network_find(search->network, shares.items[0].domain->nodes[0], request.level);
        SNUG_TRY(follow_shares(search, members, &rooms, shares, may_move, &placed));
        if (placed < members.count && may_move)
            SNUG_TRY(fill(search, members, &rooms, domain, &placed));
        if (placed == members.count)
            break;
        SNUG_TRY(snug_gang_search_roll_back(search, mark));
        rule_out(search->network, &rooms, domain);
    } while (may_move && search->effort_left > 0);
    *fits = placed == members.count;
    return SNUG_OK;
}

snug_result snug_place_most(snug_gang_search *search, snug_member_list members,
                            const snug_network_domain *domain, size_t *placed)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_rooms rooms;
    *placed = 0;
    SNUG_TRY(snug_count_rooms(search, members.items[0].type, domain, &scratch, &rooms));
    return fill(search, members, &rooms, domain, placed);
}
