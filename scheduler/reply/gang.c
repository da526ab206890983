#include "scheduler/reply/gang.h"

#include "scheduler/place/gang_request.h"

/* The scheduler places surplus members singly. Beyond so many, it is quicker to try several. */
enum {
    MOST_TRIED_SINGLY = 64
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
static void note_placements(snug_gang_outcome *outcome, const snug_gang_request *request,
                            const snug_placement *placements)
{
    size_t at = 0;
    for (size_t i = 0; i < request->member_count; i++) {
        while (outcome->gang->members[at].rank != (uint32_t)request->members[i].rank)
            at++;
        outcome->placements[at] = placements[i];
    }
}

/* The rest of the gang stays where it is, and so settles the domain. */
static snug_result place_beside(snug_transaction *transaction, snug_gang_outcome *outcome,
                                snug_pod_to_place *pods, size_t count, bool *fits)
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
    request.placed = placed;
    request.members = pods;
    request.member_count = count;
    snug_gang_result result;
    SNUG_TRY(snug_place_gang(transaction, &request, &result));
    *fits = result.verdict == SNUG_GANG_FITS;
    if (*fits)
        note_placements(outcome, &request, result.placements);
    return SNUG_OK;
}

static bool ask_for_the_same(const snug_pod_to_place *a, const snug_pod_to_place *b)
{
    const snug_amounts one = a->incoming->pod.request, other = b->incoming->pod.request;
    return one.count == other.count &&
           memcmp(one.items, other.items, one.count * sizeof *one.items) == 0;
}

static snug_result list_surplus(const snug_gang *gang, snug_scope *scope, snug_pod_to_place **pods,
                                size_t *count, snug_error *error)
{
    for (const snug_member *each = gang->members; each < gang->members + gang->count; each++) {
        if (!each->is_surplus ||
            (each->state != SNUG_MEMBER_PENDING && each->state != SNUG_MEMBER_RESERVED))
            continue;
        snug_incoming_pod *incoming;
        SNUG_NEW(scope->arena, incoming, 1);
        SNUG_TRY(snug_incoming_pod_compile(scope, each->message, incoming, error));
        SNUG_PUSH(scope->arena, *pods, *count,
                  (snug_pod_to_place){ incoming, (int32_t)each->rank });
    }
    return SNUG_OK;
}

static snug_result place_surplus(snug_transaction *transaction, snug_gang_outcome *outcome,
                                 snug_error *error)
{
    snug_pod_to_place *pods = NULL;
    size_t count = 0;
    SNUG_TRY(list_surplus(outcome->gang, transaction->scope, &pods, &count, error));
    for (size_t at = 0, most = count; at < count;) {
        const size_t left = count - at, tried = at < MOST_TRIED_SINGLY ? 1
                                                : left < most          ? left
                                                                       : most;
        bool fits;
        SNUG_TRY(place_beside(transaction, outcome, pods + at, tried, &fits));
        if (fits) {
            at += tried;
        } else if (tried > 1) {
            most = tried / 2;
        } else {
            const snug_pod_to_place *refused = &pods[at];
            while (at < count && ask_for_the_same(&pods[at], refused))
                at++;
        }
    }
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
    note_placements(outcome, &outcome->request, outcome->result.placements);
    return place_surplus(transaction, outcome, error);
}
