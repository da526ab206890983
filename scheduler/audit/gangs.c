/* The gangs that are partly bound, or in more domains than they need be. */
#include <stdlib.h>

#include "scheduler/audit/state.h"
#include "scheduler/reply/gang.h"

/* It takes the message, which is NULL when memory ran out. */
static snug_result report(snug_audit_state *audit, const snug_gang *gang, char *reason,
                          const char *label, char *message)
{
    Snug__Audit__GangFinding *finding;
    SNUG_AUDIT_NEW(audit, finding, gang_finding);
    SNUG_KEEP(finding->gang, snug_arena_strdup(audit->arena, gang->name));
    SNUG_KEEP(finding->message, message);
    SNUG_KEEP(finding->label, snug_arena_strdup(audit->arena, label));
    finding->reason = reason;
    finding->gpus = snug_gang_gpus_held(gang);
    SNUG_PUSH(audit->arena, audit->report->gangs, audit->report->n_gangs, finding);
    return SNUG_OK;
}

static bool are_all_in_domains(const snug_network *network, const uint32_t *nodes, size_t count,
                               int level)
{
    for (size_t i = 0; i < count; i++)
        if (snug_network_find(network, nodes[i], level) == NULL)
            return false;
    return true;
}

static snug_result check_spread(snug_audit_state *audit, const snug_view *view,
                                const snug_network *network, const snug_gang *gang)
{
    const snug_pod *example = NULL;
    uint32_t *nodes = NULL, spread[SNUG_LEVEL_SLOTS], least[SNUG_LEVEL_SLOTS];
    size_t count = 0;
    bool is_uniform = true;
    for (const snug_member *member = gang->members; member < gang->members + gang->count;
         member++) {
        if (member->state != SNUG_MEMBER_BOUND || member->pod->gpu.resource == NULL)
            continue;
        is_uniform &= example == NULL || member->pod->gpu.count == example->gpu.count;
        example = member->pod;
        SNUG_PUSH(view->arena, nodes, count, member->assignment->node);
    }
    /* The least spread is known only for pods of one size. */
    if (count < 2 || !is_uniform)
        return SNUG_OK;
    SNUG_TRY(snug_network_spread(network, nodes, count, spread));
    SNUG_TRY(snug_gang_least_spread(view, network, example, count, least));
    for (int level = 0; level < network->level_count; level++)
        if (least[level] > 0 && spread[level] > least[level] &&
            are_all_in_domains(network, nodes, count, level))
            return report(audit, gang, "Spread", network->levels[level]->text,
                          snug_arena_printf(
                              audit->arena, "its %zu pods are in %u %ss, where %u could hold them",
                              count, spread[level], snug_level_noun(network->levels[level]->text),
                              least[level]));
    return SNUG_OK;
}

static int by_gpus(const void *first, const void *second)
{
    const Snug__Audit__GangFinding *a = *(void *const *)first, *b = *(void *const *)second;
    return snug_most_first(a->gpus, a->gang, b->gpus, b->gang);
}

snug_result snug_audit_gangs(snug_audit_state *audit)
{
    SNUG_SCOPED(snug_arena_release) snug_arena arena = { 0 };
    snug_scope scope = snug_scope_borrowing(&audit->cluster->symbols, &arena);
    const snug_view view = snug_view_of(audit->cluster, &arena);
    snug_gangs gangs;
    snug_network network;
    SNUG_TRY(snug_gangs_list(&view, &scope, &gangs));
    SNUG_TRY(snug_network_of(&view, &scope, NULL, 0, &network));
    audit->gang_members.by_key.arena = &audit->scratch;
    for (const snug_gang *gang = gangs.items; gang < gangs.items + gangs.count; gang++) {
        SNUG_TRY(snug_cluster_check_cancelled(audit->cluster));
        for (size_t i = 0; i < gang->count; i++) {
            const char *key = gang->members[i].pod->key;
            SNUG_ENSURE(snug_dictionary_hold(&audit->gang_members, key, strlen(key)) != 0,
                        SNUG_ERR_NO_MEMORY);
        }
        if (snug_gang_is_partial(gang))
            SNUG_TRY(report(
                audit, gang, "Partial", "",
                snug_arena_printf(audit->arena, "only %zu of the %u pods that it needs %s a node",
                                  gang->counts[SNUG_MEMBER_BOUND], gang->size,
                                  gang->counts[SNUG_MEMBER_BOUND] == 1 ? "has" : "have")));
        else
            SNUG_TRY(check_spread(audit, &view, &network, gang));
    }
    if (audit->report->n_gangs > 1)
        qsort(audit->report->gangs, audit->report->n_gangs, sizeof *audit->report->gangs, by_gpus);
    return SNUG_OK;
}
