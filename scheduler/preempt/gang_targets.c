#include "scheduler/preempt/gang_targets.h"

#include <stdlib.h>

#include "scheduler/model/k8s/names.h"
#include "scheduler/rules/domains.h"

/* It stands for the gang: its lowest priority, and the job that any member names. */
static snug_result prepare_preemptor(snug_gang_targets *targets, snug_preempt_policy policy,
                                     bool *may_preempt)
{
    snug_gang_search *search = targets->search;
    snug_scope *scope = search->transaction->scope;
    snug_incoming_pod *gang;
    snug_fit *fit;
    SNUG_NEW(scope->arena, gang, 1);
    SNUG_NEW(scope->arena, fit, 1);
    SNUG_NEW(scope->arena, targets->preemptor, 1);
    *gang = *search->members.items[0].incoming;
    *may_preempt = true;
    for (size_t i = 0; i < search->members.count; i++) {
        const snug_incoming_pod *member = search->members.items[i].incoming;
        if (member->pod.priority < gang->pod.priority)
            gang->pod.priority = member->pod.priority;
        gang->pod.job = gang->pod.job ? gang->pod.job : member->pod.job;
        *may_preempt &= policy.any_pod || snug_may_preempt(member);
    }
    fit->cycle = (snug_cycle){ &search->transaction->view, gang, scope };
    return snug_preemptor_prepare(fit, policy, targets->preemptor);
}

/* The nodes that some member fits, or that only other pods keep it from. */
static snug_result find_useful_nodes(snug_gang_search *search, snug_bitset *useful)
{
    SNUG_TRY(snug_bitset_init(useful, &search->arena, search->nodes.size));
    for (size_t i = 0; i < search->type_count; i++) {
        SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
        snug_bitset nodes;
        SNUG_TRY(snug_nodes_within_reach(search, search->types[i], &scratch, &nodes));
        snug_bitset_unite(useful, &nodes);
    }
    return SNUG_OK;
}

/* Evicting a pod that members must be near would take their room away. */
static bool attracts_members(const snug_gang_search *search, const snug_pod *pod)
{
    for (size_t i = 0; i < search->type_count; i++) {
        const snug_pod_terms terms = search->types[i]->affinity;
        size_t met = 0;
        while (met < terms.count &&
               snug_term_matches(&search->transaction->view, &terms.items[met], pod))
            met++;
        if (met > 0 && met == terms.count)
            return true;
    }
    return false;
}

static bool keeps_from_domain(const snug_view *view, const snug_pod *pod, const snug_pod *other)
{
    for (size_t i = 0; i < pod->anti_affinity.count; i++) {
        const snug_pod_term *term = &pod->anti_affinity.items[i];
        if (!snug_equal(term->topology_key->text, SNUG_LABEL_HOSTNAME) &&
            snug_term_matches(view, term, other))
            return true;
    }
    return false;
}

static snug_result find_owner(snug_table *owners, size_t *count, const snug_pod *pod,
                              snug_victim_owner **owner)
{
    const snug_symbol name = pod->job ? pod->job : pod->replica_set;
    *owner = name ? snug_table_find(owners, &name, sizeof(snug_symbol)) : NULL;
    if (*owner != NULL)
        return SNUG_OK;
    SNUG_NEW(owners->arena, *owner, 1);
    **owner = (snug_victim_owner){ .name = name, .index = (*count)++ };
    return name ? snug_table_add(owners, &(*owner)->entry, &(*owner)->name, sizeof(snug_symbol))
                : SNUG_OK;
}

static int leaving_then_dearest(const void *first, const void *second)
{
    const snug_target *a = &((const snug_gang_target *)first)->target;
    const snug_target *b = &((const snug_gang_target *)second)->target;
    if ((a->disruption == NULL) != (b->disruption == NULL))
        return a->disruption == NULL ? -1 : 1;
    if (a->disruption != NULL && a->disruption->pods != b->disruption->pods)
        return a->disruption->pods > b->disruption->pods ? -1 : 1;
    return snug_importance_compare(a->assignment->pod, b->assignment->pod);
}

struct finder {
    snug_gang_targets *targets;
    bool may_preempt;
    snug_table owners;
    size_t owner_count;
};

static snug_result find_on_node(struct finder *finder, uint32_t id)
{
    snug_gang_targets *targets = finder->targets;
    snug_gang_search *search = targets->search;
    /* The claims of earlier victims are deallocated in a moment, with no further eviction. */
    SNUG_TRY(snug_transaction_release_devices(search->transaction, id));
    const snug_assignments assignments = search->transaction->view.nodes[id]->assignments;
    snug_target_node *node = &targets->nodes[id];
    for (size_t i = 0; i < assignments.count; i++) {
        snug_assignment *assignment = assignments.items[i];
        snug_gang_target each = { { assignment } };
        if (!snug_is_leaving(assignment) || assignment->state < SNUG_ASSIGNMENT_BINDING) {
            if (!finder->may_preempt || !snug_is_target(targets->preemptor, assignment) ||
                attracts_members(search, assignment->pod))
                continue;
            SNUG_TRY(snug_target_of(targets->preemptor, assignment,
                                    search->transaction->scope->arena, &each.target));
            if (each.target.immunity != SNUG_NOT_IMMUNE)
                continue;
            SNUG_TRY(
                find_owner(&finder->owners, &finder->owner_count, assignment->pod, &each.owner));
            const snug_view *view = &search->transaction->view;
            const snug_pod *member = &search->types[0]->pods[0]->pod;
            each.repels = keeps_from_domain(view, member, assignment->pod) ||
                          keeps_from_domain(view, assignment->pod, member);
        }
        SNUG_PUSH(&search->arena, node->targets, node->count, each);
    }
    if (node->count > 1)
        qsort(node->targets, node->count, sizeof *node->targets, leaving_then_dearest);
    for (size_t i = 0; i < node->count && node->targets[i].target.disruption == NULL; i++)
        snug_gang_targets_set(targets, &node->targets[i], true);
    return snug_gang_search_spend(search, assignments.count);
}

snug_result snug_gang_targets_find(snug_gang_search *search, snug_preempt_policy policy,
                                   snug_gang_targets *targets)
{
    const snug_network_domain *domain = search->domain;
    snug_arena *arena = &search->arena;
    *targets = (snug_gang_targets){ search, .counts.arena = arena };
    SNUG_NEW(arena, targets->nodes, search->nodes.size);
    SNUG_TRY(snug_bitset_init(&targets->uncounted, arena, search->nodes.size));
    SNUG_TRY(snug_bitset_init(&targets->behind, arena, search->nodes.size));
    SNUG_TRY(snug_bitset_init(&targets->used, arena, search->nodes.size));

    struct finder finder = { targets, .owners.arena = arena };
    snug_bitset useful;
    SNUG_TRY(prepare_preemptor(targets, policy, &finder.may_preempt));
    SNUG_TRY(find_useful_nodes(search, &useful));
    for (size_t i = 0; i < domain->node_count; i++)
        if (snug_bitset_has(&useful, domain->nodes[i]))
            SNUG_TRY(find_on_node(&finder, domain->nodes[i]));

    SNUG_TRY(snug_gang_targets_apply(targets));
    SNUG_TRY(snug_count_rooms(search, search->types[0], domain, arena, &targets->rooms));
    for (size_t i = 0; i < domain->node_count; i++)
        targets->nodes[domain->nodes[i]].room_before =
            targets->rooms.by_node[domain->nodes[i]].pods;
    return SNUG_OK;
}

void snug_gang_targets_set(snug_gang_targets *targets, snug_gang_target *target, bool is_victim)
{
    if (target->is_victim == is_victim)
        return;
    target->is_victim = is_victim;
    snug_bitset_add(&targets->uncounted, target->target.assignment->node);
    snug_bitset_add(&targets->behind, target->target.assignment->node);
}

static snug_result apply_on(snug_gang_targets *targets, size_t id)
{
    snug_transaction *transaction = targets->search->transaction;
    const snug_target_node *node = &targets->nodes[id];
    snug_bitset_remove(&targets->behind, id);
    for (size_t i = 0; i < node->count; i++) {
        snug_gang_target *each = &node->targets[i];
        if (each->is_off == each->is_victim)
            continue;
        each->is_off = each->is_victim;
        SNUG_TRY((each->is_off ? snug_transaction_evict
                               : snug_transaction_restore)(transaction, each->target.assignment));
        SNUG_TRY(snug_gang_search_spend(targets->search, SNUG_EFFORT_OF_A_CHANGE));
    }
    return SNUG_OK;
}

snug_result snug_gang_targets_apply(snug_gang_targets *targets)
{
    SNUG_EACH_BIT (id, &targets->behind)
        SNUG_TRY(apply_on(targets, id));
    return SNUG_OK;
}

/* The same few sets of victims come up for every domain around a node. */
static snug_result count_on(snug_gang_targets *targets, uint32_t id, snug_text *key, uint32_t *pods)
{
    struct count {
        snug_entry entry;
        uint32_t pods;
    };
    snug_gang_search *search = targets->search;
    const snug_target_node *node = &targets->nodes[id];
    bool has_victims = false;
    key->length = 0;
    snug_text_append(key, &id, sizeof id);
    for (size_t i = 0; i < node->count; i++) {
        snug_text_putc(key, (char)node->targets[i].is_victim);
        has_victims |= node->targets[i].is_victim && node->targets[i].target.disruption != NULL;
    }
    *pods = node->room_before;
    if (!has_victims)
        return SNUG_OK;
    SNUG_TRY(snug_text_result(key));
    struct count *count = snug_table_find(&targets->counts, key->data, key->length);
    if (count == NULL) {
        const char *kept;
        SNUG_NEW(&search->arena, count, 1);
        SNUG_KEEP(kept, snug_arena_copy(&search->arena, key->data, key->length));
        SNUG_TRY(apply_on(targets, id));
        SNUG_TRY(snug_count_room(search, search->types[0], id, &count->pods));
        SNUG_TRY(snug_table_add(&targets->counts, &count->entry, kept, key->length));
    }
    *pods = count->pods;
    return SNUG_OK;
}

snug_result snug_gang_targets_count(snug_gang_targets *targets)
{
    SNUG_SCOPED(snug_text_release) snug_text key = { 0 };
    SNUG_EACH_BIT (id, &targets->uncounted) {
        uint32_t pods;
        SNUG_TRY(count_on(targets, (uint32_t)id, &key, &pods));
        snug_rooms_set(targets->search->network, &targets->rooms, (uint32_t)id, pods);
        snug_bitset_remove(&targets->uncounted, id);
    }
    return snug_gang_search_spend(targets->search, 2);
}

snug_result snug_gang_targets_recount(snug_gang_targets *targets)
{
    snug_gang_search *search = targets->search;
    SNUG_TRY(snug_gang_targets_apply(targets));
    for (size_t i = 0; i < search->domain->node_count; i++) {
        const uint32_t id = search->domain->nodes[i];
        uint32_t pods;
        SNUG_TRY(snug_count_room(search, search->types[0], id, &pods));
        snug_rooms_set(search->network, &targets->rooms, id, pods);
        snug_bitset_add(&targets->uncounted, id);
    }
    return SNUG_OK;
}

snug_result snug_gang_targets_try(snug_gang_targets *targets, const snug_network_domain *domain,
                                  bool *fits)
{
    snug_gang_search *search = targets->search;
    SNUG_TRY(snug_gang_targets_apply(targets));
    const snug_gang_checkpoint mark = snug_gang_search_mark(search);
    SNUG_TRY(snug_gang_search_run(search, domain, fits));
    if (*fits)
        snug_bitset_subtract(&targets->used, &targets->used);
    for (size_t i = mark.taken; i < search->taken_count; i++)
        snug_bitset_add(&targets->used, search->taken[i]);
    return snug_gang_search_roll_back(search, mark);
}
