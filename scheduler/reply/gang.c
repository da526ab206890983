#include "scheduler/reply/gang.h"

#include "scheduler/place/gang_request.h"

/* Each is a search of its own. */
enum {
    MOST_SURPLUS_TRIED = 256
};

const char *snug_gang_refusal(const snug_gang *gang)
{
    if (gang->status == SNUG_GANG_COMPLETE)
        return NULL;
    return gang->status == SNUG_GANG_INCOMPLETE ? "Incomplete" : "Malformed";
}

bool snug_gang_is_managed(const snug_gang *gang)
{
    for (const snug_member *member = gang->members; member < gang->members + gang->count; member++)
        if (member->state != SNUG_MEMBER_UNMANAGED &&
            (snug_pod_uses_gpus(member->pod) || member->pod->uses_dra))
            return true;
    return false;
}

uint32_t snug_gang_gpus_held(const snug_gang *gang)
{
    uint32_t gpus = 0;
    for (size_t i = 0; i < gang->count; i++)
        if (gang->members[i].state == SNUG_MEMBER_BOUND)
            gpus += (uint32_t)gang->members[i].pod->gpu.count;
    return gpus;
}

bool snug_gang_is_partial(const snug_gang *gang)
{
    const size_t waiting = gang->counts[SNUG_MEMBER_PENDING] + gang->counts[SNUG_MEMBER_GATED];
    return (waiting > 0 || gang->status == SNUG_GANG_INCOMPLETE) && snug_gang_gpus_held(gang) > 0;
}

static snug_result refuse(snug_gang_outcome *outcome, snug_arena *arena)
{
    static const char *const reasons[] = {
        [SNUG_GANG_NO_ROOM] = "NoRoom",
        [SNUG_GANG_NO_LABEL] = "NoLabel",
        [SNUG_GANG_GAVE_UP] = "SearchLimit",
    };
    SNUG_SCOPED(snug_text_release) snug_text text = { 0 };
    snug_gang_result_describe(&outcome->result, &text);
    outcome->reason = reasons[outcome->result.verdict];
    SNUG_KEEP(outcome->message, snug_text_take(&text, arena));
    return SNUG_OK;
}

/* The request's members are some of the gang's, in the same order. */
static void note_placements(snug_gang_outcome *outcome)
{
    size_t at = 0;
    for (size_t i = 0; i < outcome->request.member_count; i++) {
        while (outcome->gang->members[at].rank != (uint32_t)outcome->request.members[i].rank)
            at++;
        outcome->placements[at] = outcome->result.placements[i];
    }
}

/* The rest of the gang stays where it is, and so settles the domain. */
static snug_result place_surplus(snug_transaction *transaction, snug_gang_outcome *outcome,
                                 size_t index, snug_error *error)
{
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    const snug_gang *gang = outcome->gang;
    snug_gang_request request = outcome->request;
    snug_placed_member *placed;
    SNUG_NEW(&scratch, placed, gang->count);
    for (size_t i = 0; i < request.placed_count; i++)
        placed[i] = request.placed[i];
    for (size_t i = 0; i < gang->count; i++)
        if (outcome->placements[i].node != NULL)
            placed[request.placed_count++] = (snug_placed_member){ outcome->placements[i].node->id,
                                                                   (int32_t)gang->members[i].rank };
    snug_incoming_pod *incoming;
    SNUG_NEW(transaction->scope->arena, incoming, 1);
    SNUG_TRY(snug_incoming_pod_compile(transaction->scope, gang->members[index].message, incoming,
                                       error));
    request.placed = placed;
    request.members = &(snug_pod_to_place){ incoming, (int32_t)gang->members[index].rank };
    request.member_count = 1;
    snug_gang_result result;
    SNUG_TRY(snug_place_gang(transaction, &request, &result));
    if (result.verdict == SNUG_GANG_FITS)
        outcome->placements[index] = result.placements[0];
    return SNUG_OK;
}

snug_result snug_try_gang(snug_transaction *transaction, const snug_gang *gang,
                          const snug_bitset *nodes, snug_gang_outcome *outcome, snug_error *error)
{
    *outcome = (snug_gang_outcome){ gang, snug_gang_refusal(gang) };
    SNUG_NEW(transaction->scope->arena, outcome->placements, gang->count);
    if (outcome->reason != NULL) {
        outcome->message = gang->problem;
        return SNUG_OK;
    }
    SNUG_TRY(snug_gang_request_of(gang, transaction->scope, &outcome->request, error));
    outcome->request.nodes = nodes;
    if (outcome->request.member_count > 0)
        SNUG_TRY(snug_place_gang(transaction, &outcome->request, &outcome->result));
    if (outcome->result.verdict != SNUG_GANG_FITS)
        return refuse(outcome, transaction->scope->arena);
    note_placements(outcome);
    for (size_t i = 0, tried = 0; i < gang->count && tried < MOST_SURPLUS_TRIED; i++) {
        const snug_member_state state = gang->members[i].state;
        if (gang->members[i].is_surplus &&
            (state == SNUG_MEMBER_PENDING || state == SNUG_MEMBER_RESERVED)) {
            SNUG_TRY(place_surplus(transaction, outcome, i, error));
            tried++;
        }
    }
    return SNUG_OK;
}
