#include "scheduler/model/cluster/gang_needs.h"

#include "scheduler/model/pod/gang_kinds.h"

struct choice {
    snug_gang *gang;
    bool *is_needed; /* by member */
    size_t left;
    snug_member_state last; /* that can be needed; a gang that has started waits for no gate */
};

/* NULL for a supposed member too. */
static const char *role_of(const snug_member *member)
{
    const snug_gang_mark *mark = member->pod->gang;
    return mark && mark->role ? mark->role->text : NULL;
}

static bool has_role(const snug_member *member, const char *role)
{
    return role_of(member) != NULL && snug_equal(role_of(member), role);
}

/* Those that are furthest along, up to `last`, and of those the lowest ranks. NULL is any role. */
static size_t take(struct choice *choice, const char *role, snug_member_state last, size_t most)
{
    snug_gang *gang = choice->gang;
    size_t taken = 0;
    for (snug_member_state state = 0; state <= last; state++)
        for (size_t i = 0; i < gang->count && taken < most && choice->left > 0; i++) {
            const snug_member *member = &gang->members[i];
            if (member->state != state || member->is_surplus || choice->is_needed[i] ||
                (role != NULL && !has_role(member, role)))
                continue;
            choice->is_needed[i] = true;
            choice->left--;
            gang->counts[state]++;
            taken++;
        }
    return taken;
}

/* Where no pod shows any of the roles, a wait for them might never end. */
static void take_minimums(struct choice *choice, const snug_gang_source *source,
                          snug_role_shortfall *shortfall)
{
    for (const snug_role_minimum *each = source->minimums;
         each < source->minimums + source->minimum_count; each++) {
        const size_t taken = take(choice, each->role, choice->last, (size_t)each->count);
        if (taken < (size_t)each->count && shortfall->minimum == NULL)
            *shortfall = (snug_role_shortfall){ each, taken };
    }
    if (choice->left == choice->gang->size)
        *shortfall = (snug_role_shortfall){ 0 };
}

/* Anyone can name a gang or PodGroup, so no later controller's pod displaces the first one's. */
static const char *first_role(const snug_gang *gang)
{
    const snug_member *oldest = NULL;
    for (const snug_member *each = gang->members; each < gang->members + gang->count; each++) {
        const snug_gang_mark *mark = each->pod->gang;
        if (mark == NULL || (mark->kind != NULL && mark->kind->controllers[0] != NULL))
            return NULL;
        if (oldest == NULL || mark->created < oldest->pod->gang->created)
            oldest = each;
    }
    return oldest ? role_of(oldest) : NULL;
}

snug_result snug_choose_needed(snug_arena *arena, const snug_gang_source *source, snug_gang *gang,
                               snug_role_shortfall *shortfall)
{
    struct choice choice = { gang, .left = gang->size,
                             .last = gang->has_started ? SNUG_MEMBER_SUPPOSED : SNUG_MEMBER_GATED };
    *shortfall = (snug_role_shortfall){ 0 };
    SNUG_NEW(arena, choice.is_needed, gang->count);
    if (source != NULL)
        take_minimums(&choice, source, shortfall);
    take(&choice, NULL, SNUG_MEMBER_UNMANAGED, SIZE_MAX);
    take(&choice, first_role(gang), SNUG_MEMBER_PENDING, SIZE_MAX);
    take(&choice, NULL, choice.last, SIZE_MAX);
    for (size_t i = 0; i < gang->count; i++)
        gang->members[i].is_surplus = !choice.is_needed[i];
    return SNUG_OK;
}
