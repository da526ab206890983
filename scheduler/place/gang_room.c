/* Counts how many alike members each node would take, by placing them on one node of each kind. */
#include "scheduler/place/gang_search.h"

enum {
    /* A node's room is counted this far even for a smaller gang, so that the tightest shows. */
    LEAST_COUNTED = 16,
};

/* The type's rules, less those that placing more members can satisfy. */
static snug_result lasting_rules(snug_gang_search *search, snug_member_type *type, size_t pod,
                                 snug_scope *scope, snug_fit *rules)
{
    snug_fit *fit;
    SNUG_TRY(snug_gang_search_fit(search, type, type->pods[pod % type->count], &fit));
    const bool awaits_others = type->follows_others && search->taken_count == 0;
    *rules = (snug_fit){ fit->cycle };
    rules->cycle.scope = scope;
    for (size_t i = 0; i < fit->active_count; i++) {
        const snug_rule *rule = fit->active[i].rule;
        if (rule != &snug_rule_spread && !(rule == &snug_rule_pod_affinity && awaits_others))
            rules->active[rules->active_count++] = fit->active[i];
    }
    return SNUG_OK;
}

/* No more can fit than their requests allow. The rules may allow fewer. */
static uint32_t most_by_request(const snug_gang_search *search, const snug_member_type *type,
                                const snug_node *node)
{
    const snug_pod *pod = &type->pods[0]->pod;
    /* Members with GPUs may be placed by another type's room; a launcher's serves only itself. */
    int64_t most =
        (int64_t)(pod->gpu.count > 0 || type->index == 0 ? search->members.count : type->count);
    if (pod->gpu.count > 0 && most < LEAST_COUNTED)
        most = LEAST_COUNTED;
    most = most < UINT16_MAX ? most : UINT16_MAX;
    const snug_amounts allocatable = node->machine->allocatable;
    for (size_t i = 0; i < pod->request.count; i++) {
        const snug_amount need = pod->request.items[i];
        const size_t slot = snug_amounts_slot(allocatable, need.resource);
        if (need.value > 0 && slot < allocatable.count &&
            snug_node_room(node, slot) / need.value < most)
            most = snug_node_room(node, slot) / need.value;
    }
    return (uint32_t)most;
}

static snug_result count_by_placing(snug_gang_search *search, snug_member_type *type, uint32_t id,
                                    uint32_t most, snug_pod_room *room)
{
    snug_transaction *transaction = search->transaction;
    const size_t mark = snug_transaction_mark(transaction);
    SNUG_SCOPED(snug_arena_release) snug_arena scratch = { 0 };
    snug_scope scope = snug_scope_within(transaction->scope, &scratch);
    *room = (snug_pod_room){ 0 };
    while (room->pods < most) {
        const snug_node *node = transaction->view.nodes[id];
        snug_fit rules;
        snug_rejection why;
        SNUG_TRY(lasting_rules(search, type, room->pods, &scope, &rules));
        SNUG_TRY(snug_fit_check(&rules, node, &why));
        if (why.reason != SNUG_FITS)
            break;
        snug_placement placement;
        SNUG_TRY(snug_place(&rules, node, &placement));
        if (room->pods++ == 0 && rules.cycle.incoming->pod.gpu.count > 1)
            room->weak_links = (uint8_t)(SNUG_TIER_NVLINK - placement.choice.tier);
        if (room->pods < most)
            SNUG_TRY(snug_transaction_place(transaction, rules.cycle.incoming, placement));
    }
    SNUG_TRY(snug_gang_search_spend(search, 1 + (size_t)SNUG_EFFORT_OF_A_CHANGE * room->pods));
    return snug_transaction_roll_back(transaction, mark);
}

/* Of the nodes that one pod fits, those of one kind take equally many. */
struct node_kind {
    snug_entry entry;
    struct node_kind_key {
        uint32_t type, machine_type, gpu_state, most;
        uint32_t exclusive; /* whether it has a label over which the pods repel each other */
    } key;
    snug_pod_room room;
};

static uint32_t repelling_labels(const snug_pod *pod, const snug_node *node)
{
    uint32_t present = 0;
    for (size_t i = 0; i < pod->anti_affinity.count; i++)
        if (snug_labels_get(node->machine->labels, pod->anti_affinity.items[i].topology_key))
            present |= UINT32_C(1) << i % 32;
    return present;
}

static snug_result count_on(snug_gang_search *search, snug_member_type *type, uint32_t id,
                            bool is_plain, snug_pod_room *room)
{
    const snug_view *view = &search->transaction->view;
    const snug_columns *columns = &view->cluster->columns;
    const snug_node *node = view->nodes[id];
    const snug_pod *pod = &type->pods[0]->pod;
    const uint32_t most = most_by_request(search, type, node);
    if (!is_plain || columns->gpu_state[id] == 0)
        return count_by_placing(search, type, id, most, room);

    const struct node_kind_key key = { (uint32_t)type->index, columns->machine_type[id],
                                       columns->gpu_state[id], most, repelling_labels(pod, node) };
    struct node_kind *kind = snug_table_find(&search->counted, &key, sizeof key);
    if (kind == NULL) {
        SNUG_NEW(&search->arena, kind, 1);
        kind->key = key;
        SNUG_TRY(count_by_placing(search, type, id, most, &kind->room));
        SNUG_TRY(snug_table_add(&search->counted, &kind->entry, &kind->key, sizeof key));
    }
    *room = kind->room;
    return SNUG_OK;
}

static bool is_allowed(const snug_gang_search *search, const snug_member_type *type, uint32_t id)
{
    return snug_bitset_has(&search->nodes, id) &&
           (type->excluded == NULL || !snug_bitset_has(type->excluded, id));
}

static bool is_avoided(const snug_gang_search *search, const snug_member_type *type, size_t id)
{
    const snug_bitset *avoided = search->request->avoided;
    return (avoided != NULL && snug_bitset_has(avoided, id)) ||
           snug_taints_discourage(search->transaction->view.nodes[id]->machine->taints,
                                  type->pods[0]->tolerations);
}

snug_result snug_count_rooms(snug_gang_search *search, snug_member_type *type,
                             const snug_network_domain *domain, snug_arena *arena,
                             snug_rooms *rooms)
{
    snug_bitset nodes, plain = { 0 };
    SNUG_TRY(snug_bitset_init(&nodes, arena, search->nodes.size));
    for (size_t i = 0; i < domain->node_count; i++)
        if (is_allowed(search, type, domain->nodes[i]))
            snug_bitset_add(&nodes, domain->nodes[i]);
    snug_scope scope = snug_scope_within(search->transaction->scope, arena);
    snug_fit rules;
    SNUG_TRY(lasting_rules(search, type, 0, &scope, &rules));
    SNUG_TRY(snug_fit_narrow(&rules, &nodes, NULL));
    if (rules.cycle.claims == NULL || !rules.cycle.claims->tells_nodes_apart)
        SNUG_TRY(snug_fit_plain(&rules, &nodes, &plain));

    SNUG_NEW(arena, rooms->by_node, nodes.size);
    SNUG_NEW(arena, rooms->by_domain, search->network->domain_count);
    SNUG_EACH_BIT (id, &nodes) {
        snug_pod_room room;
        SNUG_TRY(count_on(search, type, (uint32_t)id, snug_bitset_has(&plain, id), &room));
        rooms->by_node[id].weak_links = room.weak_links;
        rooms->by_node[id].is_avoided = is_avoided(search, type, id);
        snug_rooms_set(search->network, rooms, (uint32_t)id, room.pods);
    }
    return snug_gang_search_spend(search, domain->node_count + nodes.size / 64);
}

snug_result snug_count_room(snug_gang_search *search, snug_member_type *type, uint32_t node,
                            uint32_t *pods)
{
    snug_pod_room room = { 0 };
    const uint32_t most = most_by_request(search, type, search->transaction->view.nodes[node]);
    if (most > 0 && is_allowed(search, type, node))
        SNUG_TRY(count_by_placing(search, type, node, most, &room));
    *pods = room.pods;
    return SNUG_OK;
}

snug_result snug_nodes_within_reach(snug_gang_search *search, snug_member_type *type,
                                    snug_arena *arena, snug_bitset *nodes)
{
    snug_scope scope = snug_scope_within(search->transaction->scope, arena);
    snug_fit rules;
    snug_rejections rejections;
    SNUG_TRY(snug_bitset_copy(nodes, arena, &search->nodes));
    SNUG_TRY(snug_rejections_init(&rejections, arena, nodes->size));
    SNUG_TRY(lasting_rules(search, type, 0, &scope, &rules));
    SNUG_TRY(snug_fit_narrow(&rules, nodes, &rejections));
    SNUG_EACH_BIT (id, &search->nodes) {
        if (!is_allowed(search, type, (uint32_t)id))
            snug_bitset_remove(nodes, id);
        else if (snug_reason_yields_to_eviction(snug_rejection_of(&rejections, id).reason))
            snug_bitset_add(nodes, id);
    }
    return snug_gang_search_spend(search, nodes->size);
}

void snug_rooms_set(const snug_network *network, const snug_rooms *rooms, uint32_t node,
                    uint32_t pods)
{
    const uint32_t before = rooms->by_node[node].pods;
    rooms->by_node[node].pods = (uint16_t)pods;
    for (uint32_t at = network->domain_of[node];; at = network->domains[at].parent) {
        rooms->by_domain[at] = rooms->by_domain[at] - before + pods;
        if (at == 0)
            break;
    }
}
