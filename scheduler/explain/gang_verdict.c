/* Where a gang would go, or how much room each domain has for it. */
#include "scheduler/explain/gang.h"
#include "scheduler/model/cluster/node_table.h"

enum {
    BRIEF_MEMBERS = 4,
    BRIEF_DOMAINS = 5,
    MOST_ADVISED = 32, /* gangs of one request; advice takes a few dozen searches */
};

static snug_result keep_label(snug_symbol label, snug_arena *arena, char **text)
{
    SNUG_KEEP(*text, snug_arena_strdup(arena, label ? label->text : ""));
    return SNUG_OK;
}

static snug_result open_verdict(snug_gang_evaluation *eval)
{
    snug_arena *arena = eval->state->arena;
    const snug_gang *gang = eval->outcome.gang;
    Snug__V1__GangVerdict *verdict;
    SNUG_REPLY(arena, verdict, gang_verdict);
    SNUG_PUSH(arena, eval->state->response->gangs, eval->state->response->n_gangs, verdict);
    eval->verdict = verdict;
    SNUG_KEEP(verdict->name, snug_arena_strdup(arena, gang->name));
    verdict->size = gang->size;
    verdict->bound = (uint32_t)gang->counts[SNUG_MEMBER_BOUND];
    verdict->segment_size = gang->rule.segment_size;
    SNUG_TRY(keep_label(gang->rule.within, arena, &verdict->within));
    SNUG_TRY(keep_label(gang->rule.segment_within, arena, &verdict->segment_within));
    verdict->fits = eval->outcome.reason == NULL;
    if (verdict->fits)
        return SNUG_OK;
    verdict->reason = (char *)eval->outcome.reason;
    SNUG_KEEP(verdict->message, snug_arena_strdup(arena, eval->outcome.message));
    return SNUG_OK;
}

/* SNUG_NO_NODE if it has none, and gets none now. */
static uint32_t node_of(const snug_gang_outcome *outcome, size_t index)
{
    const snug_member *member = &outcome->gang->members[index];
    if (member->state == SNUG_MEMBER_BOUND && member->assignment != NULL)
        return member->assignment->node;
    return outcome->placements[index].node ? outcome->placements[index].node->id : SNUG_NO_NODE;
}

static snug_result list_member(const snug_gang_evaluation *eval, size_t index)
{
    static char *const states[SNUG_MEMBER_STATE_COUNT] = {
        [SNUG_MEMBER_BOUND] = "bound",       [SNUG_MEMBER_RESERVED] = "pending",
        [SNUG_MEMBER_UNMANAGED] = "pending", [SNUG_MEMBER_PENDING] = "pending",
        [SNUG_MEMBER_SUPPOSED] = "supposed", [SNUG_MEMBER_GATED] = "gated",
    };
    snug_arena *arena = eval->state->arena;
    const snug_member *member = &eval->outcome.gang->members[index];
    Snug__V1__GangMember *reply;
    SNUG_REPLY(arena, reply, gang_member);
    SNUG_PUSH(arena, eval->verdict->members, eval->verdict->n_members, reply);
    SNUG_KEEP(reply->pod, snug_reply_pod_name(member->pod, arena));
    reply->rank = member->rank;
    reply->state = states[member->state];
    reply->surplus = member->is_surplus;
    const uint32_t node = node_of(&eval->outcome, index);
    if (node == SNUG_NO_NODE)
        return SNUG_OK;
    SNUG_KEEP(reply->node,
              snug_arena_strdup(arena, snug_node_table_name(eval->state->cluster, node)));
    const snug_placement *placement = &eval->outcome.placements[index];
    return snug_reply_gpus(placement->node ? placement->choice.gpus : member->assignment->gpus,
                           arena, &reply->gpus, &reply->n_gpus);
}

static snug_result name_domain(const snug_network *network, const snug_network_domain *domain,
                               snug_arena *arena, Snug__V1__GangDomain **reply)
{
    SNUG_REPLY(arena, *reply, gang_domain);
    if (domain->level == SNUG_WHOLE_CLUSTER)
        return SNUG_OK;
    SNUG_SCOPED(snug_text_release) snug_text path = { 0 };
    snug_network_format(&path, network, domain);
    SNUG_KEEP((*reply)->value, snug_text_take(&path, arena));
    return keep_label(network->levels[domain->level], arena, &(*reply)->label);
}

static snug_result list_placed_in(const snug_gang_evaluation *eval)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_gang_outcome *outcome = &eval->outcome;
    const snug_view *view = &eval->transaction->view;
    snug_network network = outcome->result.network;
    if (network.domains == NULL) {
        const char *const labels[] = { outcome->request.within, outcome->request.segment_within };
        SNUG_TRY(
            snug_network_of(view, eval->transaction->scope, labels, SNUG_COUNT(labels), &network));
    }
    Snug__V1__GangDomain **domains;
    snug_bitset used;
    SNUG_NEW(&scratch, domains, network.domain_count);
    SNUG_TRY(snug_bitset_init(&used, &scratch, view->node_count));
    for (size_t i = 0; i < outcome->gang->count; i++) {
        const uint32_t node = node_of(outcome, i);
        const snug_pod *pod = outcome->gang->members[i].pod;
        if (node == SNUG_NO_NODE || !(snug_pod_uses_gpus(pod) || pod->uses_dra))
            continue;
        const uint32_t at = network.domain_of[node];
        if (domains[at] == NULL) {
            SNUG_TRY(name_domain(&network, &network.domains[at], eval->state->arena, &domains[at]));
            SNUG_PUSH(eval->state->arena, eval->verdict->placed_in, eval->verdict->n_placed_in,
                      domains[at]);
        }
        domains[at]->pods++;
        domains[at]->nodes += !snug_bitset_has(&used, node);
        snug_bitset_add(&used, node);
    }
    return SNUG_OK;
}

static snug_result list_room(const snug_gang_evaluation *eval)
{
    const snug_gang_result *result = &eval->outcome.result;
    Snug__V1__GangVerdict *verdict = eval->verdict;
    const bool cut = eval->state->request->brief && result->room_count > BRIEF_DOMAINS;
    verdict->room_count = (uint32_t)result->room_count;
    verdict->n_room = cut ? BRIEF_DOMAINS : result->room_count;
    SNUG_NEW(eval->state->arena, verdict->room, verdict->n_room);
    for (size_t i = 0; i < verdict->n_room; i++) {
        SNUG_TRY(name_domain(&result->network, result->rooms[i].domain, eval->state->arena,
                             &verdict->room[i]));
        verdict->room[i]->pods = (uint32_t)result->rooms[i].pods;
        verdict->room[i]->nodes = result->rooms[i].domain->node_count;
    }
    return SNUG_OK;
}

snug_result snug_explain_gang(snug_gang_evaluation *eval, const snug_gang *gang, snug_error *error)
{
    SNUG_TRY(snug_try_gang(eval->transaction, gang, NULL, &eval->outcome, error));
    SNUG_TRY(open_verdict(eval));
    for (size_t i = 0; i < gang->count && !(eval->state->request->brief && i == BRIEF_MEMBERS); i++)
        SNUG_TRY(list_member(eval, i));
    if (eval->verdict->fits)
        return list_placed_in(eval);
    if (gang->status != SNUG_GANG_COMPLETE)
        return SNUG_OK;
    SNUG_TRY(list_room(eval));
    if (!eval->state->seeks_victims)
        return SNUG_OK;
    if (eval->state->gangs_advised++ < MOST_ADVISED)
        return snug_advise_gang(eval, error);
    return snug_notes_add(&eval->state->warnings, eval->state->arena,
                          "victims and advice were sought for only the first %d gangs that lack "
                          "room; ask about the others by the name of a pod",
                          MOST_ADVISED);
}
